#pragma once

// What a lake format implements. A format knows nothing of the log.

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "tarn/base/executor.h"
#include "tarn/lake/reading.h"
#include "tarn/lake/rows/spill_file.h"
#include "tarn/model/table.h"
#include "tarn/record/split.h"

namespace tarn {

/// The threads that share the work of a large tiering round, and where they spill rows. A round
/// moves new rows from the log to the lake, and ends in one commit.
struct WriterPool {
  /// Without any, the round's own thread does the parts one after another.
  Executor* helpers = nullptr;
  size_t width = 1;  ///< How many threads there are, counting the round's own.
  Scratch scratch;
  /// A round gets one writer task for each `task_rows` rows or `task_bytes` bytes, since every task
  /// makes files of its own.
  int64_t task_rows = 250'000;
  int64_t task_bytes = 16 << 20;
};

/// The stream table that a lake table belongs to.
struct LakeSource {
  TablePath path;
  std::string uuid;
  TableDescriptor descriptor;
  TableId table_id;  ///< Names its part of the key index.
  WriterPool writer_pool;
  /// Text that the lake keeps, from which the stream table can be made again. A format does not
  /// look into it. If it is empty, the lake keeps what it has.
  std::string definition;
};

/// The table's columns, then `__bucket`, `__offset` and `__timestamp`.
std::vector<Field> LakeColumns(const Schema& schema);

struct LakeLayout {
  /// Laid out as Fluss would, so that its connectors can read the lake and the log together.
  bool mirrored = true;
  std::string partition_spec;  ///< For people to read.
  std::string mode;            ///< Likewise, of a format that has several.
};

/// What a commit of Tarn's carries, and makes true at the same instant as its rows.
struct CommittedOffsets {
  int64_t commit_id = 0;  ///< Random and positive.
  BucketOffsets offsets;  ///< Of all buckets, not only those that moved.
  /// Of a log table: how many of those offsets have no row on purpose. They belong to empty
  /// batches, to dead letters, and to partitions that retention has dropped.
  int64_t absent_rows = 0;
  /// Text that says more of the stream, such as the names of its partitions. A format does not look
  /// into it. Older commits have none.
  std::string stream;
};

/// A lake table of Tarn's, as a server that does not know it finds it.
struct FoundLake {
  std::string uuid;        ///< Of the stream table that owns it.
  std::string definition;  ///< LakeSource's. It is empty in a lake that was never given one.
  /// What the lake's own schema and options tell. Types are the lake's, which may be wider than the
  /// stream's were. Keys that it does not show are empty, and such a bucket count is 0.
  TableDescriptor described;
  std::optional<int64_t> snapshot_id;         ///< The head.
  std::optional<CommittedOffsets> committed;  ///< The newest in the head's ancestry.
  /// When the snapshot with those offsets was committed.
  int64_t committed_ms = 0;
};

/// The error for a snapshot whose committed offsets have a version that this build does not know.
Status NewerOffsetsVersion(int64_t snapshot_id, std::string_view version);

/// The ancestry of the lake's head, as far back as it is needed or known.
struct LakeHistory {
  /// The head, then its parent and so on, ending with the newest snapshot that has committed
  /// offsets. If an ancestor has expired, its id comes last.
  std::vector<int64_t> snapshots;
  /// The committed offsets of the last of `snapshots`, if it has any.
  std::optional<CommittedOffsets> committed;
  /// A snapshot's sequence is higher than those of the snapshots that the table had when it was
  /// made. These are the head's, and that of the last of `snapshots` that has not expired.
  int64_t head_sequence = 0, oldest_sequence = 0;
  /// Since the last Refresh, the stream has been given a column that another engine had added. The
  /// lake's rows may have values in it.
  bool has_taken_columns = false;
};

/// By the name of the partition, which is empty for a table with none, and by bucket.
using NamedOffsets = std::map<std::pair<std::string, BucketNumber>, Offset>;

enum class CommitOutcome {
  kCommitted,
  kConflict,  ///< Not committed: the lake has moved on.
  kUnknown,   ///< It may have been committed, or may be yet. Delete nothing.
};

struct CommitResult {
  CommitOutcome outcome;
  Status cause;  ///< Of an unknown outcome, or of a refusal that is no mere conflict.
};

/// Consecutive rows of one bucket, with the columns of LakeColumns.
struct LakeRows {
  RowsPtr rows;
  /// The protocol's change type of each row. Empty means that all are appends.
  std::string_view change_types;
};

/// Takes the rows of some of a round's buckets, and routes them to partitions in bounded memory.
/// Each writer task of a round may be on a thread of its own.
class TaskWriter {
 public:
  virtual ~TaskWriter() = default;

  /// Comes before the rows of each bucket. With `replaces`, for a primary-key table, they are all
  /// that the bucket holds, each key once, and they replace what the lake has of it.
  virtual Status StartBucket(const std::string& partition, BucketNumber bucket, bool replaces) = 0;
  /// Rows come ordered by bucket, then offset, and each file keeps that order. kInvalid means that
  /// the lake cannot hold one of these rows: none of them was taken, and the task goes on, unless
  /// the table has a primary key.
  virtual Status Write(const LakeRows& rows) = 0;
  /// True when the task holds its share of what one round should.
  virtual bool IsFull() const = 0;
  /// Ends the task's files, which may still be on their way to the store. No Write follows.
  virtual Status End() = 0;
};

/// What each of a round's writer tasks may hold in memory. It shrinks under the node's limit.
int64_t TaskMemoryBytes(size_t tasks);
/// Whether one commit should carry no more files of that many columns.
bool IsCommitFull(size_t files, size_t columns);

/// One round's files, and their commit.
class LakeWriter {
 public:
  virtual ~LakeWriter() = default;

  /// A bucket goes to one writer task only.
  virtual TaskWriter& task(size_t index) = 0;
  /// After every task's End, writes what the commit needs beside their files.
  virtual Status Finish() = 0;
  /// Commits the files on top of what the table's last Refresh saw. It may be called again after
  /// another Refresh. An error means that nothing was sent, and kStale that the round should be run
  /// again at once.
  virtual Result<CommitResult> Commit(const CommittedOffsets& committed) = 0;
  /// Deletes the files. Only for a round that is certain not to have been committed.
  virtual void Discard() = 0;
};

/// What `tarn lake compact` asks for. The default is what runs unasked.
struct CompactionRequest {
  bool merges = true;                ///< False leaves only the dropping of old partitions.
  bool full = false;                 ///< Merge all that can be, whether or not it is due.
  std::vector<std::string> sort_by;  ///< Rewrite all of a log table in this order.
  bool z_order = false;
  Scratch scratch;  ///< For the spill files of its sorts and merges.
  /// The name of a partition of a log table's stream. The work is then only to delete the rows
  /// whose partition keys name it. A piece may find none, and is committed all the same.
  std::optional<std::string> purged_partition;
};

/// A change of the lake's files that leaves its offsets as they are: a merge of files, or the
/// dropping of old partitions.
class LakeCompaction {
 public:
  virtual ~LakeCompaction() = default;

  /// The heavy part. It runs on another thread, beside the table's rounds, so it touches nothing
  /// that they change. The table outlives it.
  virtual Status Rewrite(const std::atomic<bool>& stop) = 0;
  /// The size of the files that Rewrite reads, which tells how much memory it needs.
  virtual int64_t input_bytes() const = 0;
  /// How many live rows the commit takes out of the table, for
  /// `table.datalake.partition-retention` or a purged partition. It is known after Rewrite.
  virtual int64_t dropped_rows() const { return 0; }
  /// As LakeWriter's, on the table's thread. Rounds and other engines may have committed since the
  /// plan. kStale means that they have made this work useless.
  virtual Result<CommitResult> Commit(const CommittedOffsets& committed) = 0;
  /// As LakeWriter's.
  virtual void Discard() = 0;
};

/// The part of an expiry that waits for a remote store: it finds the files that nothing needs, and
/// deletes them. It runs on another thread, beside the table's rounds. The table outlives it, and
/// is not expired again until it has ended.
using LakeCleanup = std::function<Status(const std::atomic<bool>& stop)>;

/// An open lake table. One thread at a time uses it and its writers, but for their writer tasks.
class LakeTable {
 public:
  virtual ~LakeTable() = default;

  /// Takes the table as ALTER TABLE has left it. The next Refresh applies the change to the lake
  /// table.
  virtual void UpdateTable(TableDescriptor descriptor) = 0;

  /// Takes a new LakeSource::definition. The next Refresh stores it, if the lake has another.
  virtual void Define(std::string definition) = 0;

  /// Finds the head afresh, trusting no hint. Fails if the lake table is missing, or was changed in
  /// a way that Tarn cannot write to, and with kFenced if it belongs to another table.
  virtual Result<LakeHistory> Refresh() = 0;

  /// The offset after each bucket's last row in the head, read from the rows themselves.
  virtual Result<NamedOffsets> ScanOffsets() = 0;
  /// Whether the head's oldest ancestor that is left names a file that the snapshot with this
  /// sequence added, and so descends from it. A format that never forgets a parent's id need not
  /// look.
  virtual Result<bool> NamesFileOf(int64_t /*sequence*/) { return false; }

  /// After a Refresh, brings what the next round needs up to date with the head. NewWriter does so
  /// too, so this only moves the work out of that round's way.
  virtual Status Prepare(const std::atomic<bool>& stop) = 0;
  /// After a Refresh. Once `stop` is set, the writer's calls fail soon, with kCancelled.
  virtual Result<std::unique_ptr<LakeWriter>> NewWriter(size_t tasks,
                                                        const std::atomic<bool>& stop) = 0;

  /// After a Refresh, the next bounded piece of work, or null if there is none. A table has one at
  /// a time, and is asked again after each, except that one piece does all of a `sort_by`. When
  /// nothing has changed, the answer costs next to no I/O.
  virtual Result<std::unique_ptr<LakeCompaction>> PlanCompaction(
      const CompactionRequest& request) = 0;
  /// After a Refresh, whether the next round must wait for compaction to catch up.
  virtual bool AwaitsCompaction() const { return false; }
  /// After a Refresh, between rounds; a Rewrite may be running. Expires snapshots, but for the head
  /// and `kept`, and deletes the files that nothing needs. What is left of that work is returned,
  /// and is null on a local disk.
  virtual Result<LakeCleanup> Expire(const std::set<int64_t>& kept,
                                     const std::atomic<bool>& stop) = 0;

  /// After a Refresh. Expire has nothing to do before this time, as far as the lake is known and
  /// stays as it is. It does no I/O.
  virtual int64_t ExpiryDueMs(const std::set<int64_t>& kept) const = 0;

  /// After a Refresh, what an operator should know though tiering works, or "".
  virtual std::string Warning() const { return ""; }
};

/// The file that describes a lake table as it is now.
struct LakeMetadata {
  std::string file;
  std::string json;
};

/// Runs a short step of a drop, unless a new table may have taken the dropped one's name meanwhile.
/// No table can take it during the step.
using DropGuard = std::function<Status(const std::function<Status()>& step)>;

/// A format, with a catalog and a warehouse. Thread-safe.
class LakeCatalog {
 public:
  virtual ~LakeCatalog() = default;

  /// Checks that the table can be laid out as it asks, and says how. It does no I/O.
  virtual Result<LakeLayout> Plan(const TableDescriptor& descriptor) const = 0;
  /// For CREATE and ALTER TABLE: refuses each option of `after` that is new or changed since
  /// `before`, and that the lake would not obey. Plan lets those pass, so that a table which has
  /// one already still opens. It does no I/O.
  virtual Status CheckNewOptions(const TableDescriptor& before,
                                 const TableDescriptor& after) const = 0;
  virtual std::string LocationOf(const TablePath& path) const = 0;
  /// Creates the lake table. One that Tarn left behind with no snapshot is taken over; any other
  /// is kLakeTableExists.
  virtual Status Create(const LakeSource& source) = 0;

  /// kInvalidAlter if the lake table could not follow ALTER TABLE in adding these columns.
  virtual Status CheckNewColumns(const LakeSource& /*source*/,
                                 const std::vector<Field>& /*added*/) {
    return Status::OK();
  }

  /// The tables that Tarn made, in order. One whose metadata cannot be read is listed too, so that
  /// Inspect can say why.
  virtual Result<std::vector<TablePath>> List() = 0;
  /// Writes nothing. kTableNotExist if there is no such table, and kInvalidTable if Tarn did not
  /// make it.
  virtual Result<FoundLake> Inspect(const TablePath& path) = 0;
  /// Makes `source` the owner, with its definition, if its columns and layout fit the lake's. Fails
  /// with kFenced unless `former_uuid` or `source` owns the table, and can be called again after
  /// any failure. Once it has succeeded, no earlier owner can commit. Until then they can, and it
  /// adds an empty snapshot without committed offsets, so the head and the offsets must be read
  /// again afterwards.
  virtual Status TakeOver(const LakeSource& source, const std::string& former_uuid) = 0;

  /// What Drop would say before it deletes anything.
  virtual Status CheckDroppable(const TablePath& path, const std::string& uuid) = 0;
  /// Deletes a lake table and its files. kTableNotExist if there is none. It refuses one that Tarn
  /// did not make, one that forbids the deletion of its files and, with kFenced, one whose owner is
  /// not `uuid`, unless that is empty. It can be called again while the table is listed.
  ///
  /// Whatever it deletes outside `guard` has a name that no other table can come to use. It needs
  /// none while nothing else can create or drop a table of that name.
  Status Drop(const TablePath& path, const std::string& uuid = "",
              const DropGuard& guard = nullptr) {
    return DropOwned(path, uuid,
                     guard ? guard : DropGuard([](const auto& step) { return step(); }));
  }
  /// Of a table that has no catalog service of its own, so that Tarn can be one for its readers.
  virtual Result<LakeMetadata> CurrentMetadata(const TablePath& path) {
    return Error(Code::kTableNotExist, "{} has no Iceberg table in a Hadoop catalog",
                 path.ToString());
  }

  /// Does no I/O, so it works while the lake is down.
  virtual std::unique_ptr<LakeTable> Open(LakeSource source) = 0;
  /// Likewise. The reader outlives the catalog, and knows the columns that `source` has.
  virtual std::shared_ptr<LakeReader> OpenReader(LakeSource source) = 0;

 private:
  virtual Status DropOwned(const TablePath& path, const std::string& uuid,
                           const DropGuard& guard) = 0;
};

}  // namespace tarn
