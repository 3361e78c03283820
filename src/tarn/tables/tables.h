#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <vector>

#include "tarn/base/mutex.h"
#include "tarn/kv/key_snapshots.h"
#include "tarn/kv/key_store.h"
#include "tarn/log/log_store.h"
#include "tarn/meta/catalog.h"
#include "tarn/tables/lakes/lakes.h"
#include "tarn/tables/sharing.h"
#include "tarn/tables/table.h"

namespace tarn {

using TablePtr = std::shared_ptr<const Table>;

/// Does in the background what tables need from their lakes. Thread-safe; no call blocks.
class RecoveryQueue {
 public:
  virtual ~RecoveryQueue() = default;
  /// For a table with buckets whose keys await its lake.
  virtual void LoadKeys(TableId table) = 0;
  /// For a table that is older than its lake. It returns why the table has not caught up yet.
  virtual Status CatchUp(TableId table) = 0;
};

/// The name under which an attach keeps a table that it replaces.
TablePath KeptPathOf(const TableInfo& table);

/// The node's open tables, with their logs and their tiering, as the catalog has them. Thread-safe;
/// look-ups do not block.
class Tables final : public RetentionHolds {
 public:
  struct Options {
    int default_buckets = 1;
    int max_buckets = 128'000;  ///< Of a table, over all of its partitions.
    int max_partitions = 1000;
    Millis partition_check = std::chrono::minutes(1);
  };

  struct Dependencies {
    Catalog& catalog;
    LogStore& log;
    KeyStore& keys;
    KeySnapshots& snapshots;
    const Lakes& lakes;
    Executor& tiering;
    CompactionContext compaction_context;
    const Clock& clock;
    Random& random;
    TableSharing* sharing = nullptr;  ///< In a cluster.
    WriterPool writer_pool;
  };

  /// The exclusive right to change the catalog's tables. One thread has it at a time, and its calls
  /// block. In a cluster that is one thread of all nodes, and what its calls do, they do on every
  /// node.
  class DdlTransaction {
   public:
    /// kThisNode is for applying what others have changed.
    enum class Scope { kCluster, kThisNode };

    explicit DdlTransaction(Tables& tables, Scope scope = Scope::kCluster);
    ~DdlTransaction();

    /// Fails if the right could not be had, as the other calls then do.
    const Status& status() const { return locked_; }

    /// Makes memory agree with the catalog. Call it after every change, as one that fails may have
    /// been made all the same.
    Status Align(const TablePath& path);
    /// The table as the catalog has it.
    Result<TablePtr> Current(const TablePath& path);
    /// None of the table's rows expire until this transaction ends.
    Status HoldLog(const Table& table);
    /// Waits for the last tiering round of a table that is no longer tiered, as it may still
    /// commit.
    Status AwaitLastRound(const TablePath& path);
    /// Fails unless the table's lake, which is not being tiered, can go on from its log.
    Status CheckLakeCanResume(const Table& table);
    /// See TableRecord::closing.
    Status SetClosing(const TablePath& path, bool closing);
    /// Forgets the dropped tables and partitions whose data is gone.
    Status ClearTombstones();

   private:
    Status AlignHere(const TablePath& path);

    Tables& tables_;
    TableSharing* const sharing_;
    const Status locked_;
    /// With `sharing_` it is held only to align, so that the node goes on applying other nodes'
    /// changes.
    std::unique_lock<std::mutex> lock_;
  };

  Tables(Dependencies dependencies, const Options& options)
      : deps_(std::move(dependencies)), options_(options) {}

  /// Before Open. Without it, tables that need their lakes stay as they are.
  void RecoverWith(RecoveryQueue& recovery);
  /// Recovers and starts the log, opens every table and starts its tiering. Call it once, first.
  /// `repair`, if given, runs between the log's recovery and its first use.
  Status Open(DurabilityListener& listener, ColdReader& cold,
              const std::function<Status()>& repair = {});
  void StopTiering();

  const Dependencies& deps() const { return deps_; }
  const Options& options() const { return options_; }

  /// kTableNotExist if there is none.
  Result<TablePtr> Find(const TablePath& path) const;
  /// kUnknownTableOrBucket if there is none, upon which clients refresh their metadata.
  Result<TablePtr> Find(TableId id) const;
  /// The table that has this partition. kPartitionNotExist if clients cannot see it.
  Result<TablePtr> FindByPartition(PartitionId partition_id) const;
  /// In order of name.
  std::vector<TablePtr> All() const;
  /// It has all tables at first, and is then given each that is added, replaced or dropped.
  std::shared_ptr<ChangedTables> WatchDefinitions() const;
  /// Likewise, and it is also given those of LogStore::feed.
  std::shared_ptr<ChangedTables> WatchDefinitionsAndLogs() const;

  Limits LimitsOf(const BucketKey& bucket) const override;
  bool MayExpireNow(const BucketKey& bucket) const override;
  std::string_view WhoNeeds(const BucketKey& bucket, Offset start) const override;
  /// As DdlTransaction::HoldLog, for a DDL transaction on any node, until the next call. It may be
  /// kNoTable.
  void HoldForCluster(TableId table);
  /// Tells whether the rounds that this node has stopped for a table end in time.
  bool AwaitStoppedRounds(const TablePath& path, Millis timeout);

 private:
  // These need edit_mutex_.
  Result<std::shared_ptr<Table>> Load(const TableRecord& record);
  TieringSource SourceOf(const Table& table) const;
  /// As TieringRounds::Load does for one table, but in one write for all.
  Status BeginEpochs(const std::vector<std::shared_ptr<Table>>& tables) const;
  /// With `has_epoch`, BeginEpochs has succeeded.
  Status OpenLake(Table& table, const Table* before, bool has_epoch = false);
  /// Replaces `before` with `after`, and lets go of what only `before` had. Either may be null.
  void Replace(const TablePtr& before, const TablePtr& after);

  const Dependencies deps_;
  const Options options_;
  RecoveryQueue* recovery_ = nullptr;
  mutable TableFeed feed_;

  Mutex edit_mutex_;
  std::set<TablePath> unaligned_ GUARDED_BY(edit_mutex_);  ///< Where the last Align failed.
  std::atomic<TableId> held_ = kNoTable;  ///< The table of DdlTransaction::HoldLog.
  std::atomic<TableId> held_for_cluster_ = kNoTable;

  mutable SharedMutex mutex_;
  std::multimap<TablePath, std::weak_ptr<TableTiering>> stopped_ GUARDED_BY(mutex_);
  std::map<TablePath, TablePtr> by_path_ GUARDED_BY(mutex_);
  std::map<TableId, TablePtr> by_id_ GUARDED_BY(mutex_);
  std::map<PartitionId, TableId> table_of_partition_ GUARDED_BY(mutex_);
};

}  // namespace tarn
