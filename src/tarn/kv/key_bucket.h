#pragma once

#include <atomic>
#include <deque>
#include <memory>

#include "tarn/base/executor.h"
#include "tarn/base/memory_budget.h"
#include "tarn/base/mutex.h"
#include "tarn/kv/changes.h"
#include "tarn/kv/hot_rows.h"
#include "tarn/log/log_store.h"
#include "tarn/rocks/database.h"

namespace tarn {

using KeyTablePtr = std::shared_ptr<const KeyTable>;

/// A bucket's rows as of one offset of its changelog. For one thread at a time.
class KeyCursor {
 public:
  /// Some keys and their values, in order. None at the end.
  using Page = std::vector<std::pair<std::string, std::string>>;
  using Pages = std::function<Result<Page>()>;

  /// A cursor over rows that are not in this node's RocksDB.
  static KeyCursor Over(Pages pages, Offset offset, int64_t rows);

  Offset offset() const { return offset_; }
  int64_t rows() const { return rows_; }
  bool AtEnd() const { return at_end_; }
  /// Visits the next keys and values in order, for as long as `visit` asks for more.
  Status Next(const RocksDatabase::Visit& visit);

 private:
  friend class KeyBucket;

  Status NextOfPages(const RocksDatabase::Visit& visit);

  Pages pages_;
  Page page_;
  size_t in_page_ = 0;
  const RocksDatabase* database_ = nullptr;
  RocksDatabase::Snapshot moment_;
  std::string prefix_, next_key_;
  Offset offset_;
  int64_t rows_ = 0;
  bool at_end_ = false;
};

/// The nodes of a cluster, as keys see them. Thread-safe.
class KeyPeers {
 public:
  virtual ~KeyPeers() = default;
  /// On the bucket's owner. It waits for a bucket that is between owners, up to a point.
  virtual Result<KeyCursor> OpenCursor(const BucketKey& bucket) = 0;
  /// KeyBucket::Correct, on the bucket's owner.
  virtual Status Correct(const BucketKey& bucket, Offset since, const KeyValues& values) = 0;
  /// KeyBucket's calls, likewise.
  virtual Result<FoundValues> Get(const BucketKey& bucket, std::span<const std::string_view> keys,
                                  size_t& capacity) = 0;
  virtual Result<std::vector<std::string>> GetByPrefix(const BucketKey& bucket,
                                                       std::string_view prefix,
                                                       size_t max_bytes) = 0;
  /// Asks that one node serves all buckets of this one's partition from now on.
  virtual Status KeepTogether(const BucketKey& bucket) = 0;
};

/// The keys of one bucket. The changelog is their write-ahead log:
///
///     flushed | in RocksDB's memory | written | in HotRows | applied | durable | pending | end
///
/// A change is applied, so that readers find it, only once its batch is durable. Until then it
/// is pending, and later writes alone see it. Thread-safe; all but Put may block.
///
/// In a cluster the keys are here only between Load and Unload. Otherwise OpenCursor goes to the
/// owner, and other calls are kNotLeader.
class KeyBucket : public std::enable_shared_from_this<KeyBucket> {
 public:
  struct Context {
    RocksDatabase& database;
    LogStore& log;
    Executor& workers;
    KeyPeers* peers = nullptr;  ///< Null on a single node.
    /// Told the id of a table when one of its buckets AwaitsLake. It must not block.
    std::function<void(TableId)> wants_lake = [](TableId) {};
  };

  /// Gets the changelog's offset after the batch.
  using PutDone = std::function<void(Result<Offset>)>;

  /// Gives the bucket of each of a batch's records, or nothing if all stay in this one. It may
  /// block.
  using Router = std::function<Result<std::vector<KeyBucket*>>(const KvBatch&)>;

  /// One bucket's share of a write.
  struct Part {
    KeyBucket* bucket;
    Planner planner;
  };

  /// Reads how far RocksDB is, and replays the changelog from there. If that fails, so does every
  /// later call, with the cause.
  KeyBucket(Context context, std::shared_ptr<BucketLog> log, Offset first_offset,
            KeyTablePtr table);

  /// What all of a bucket's keys in RocksDB start with.
  static std::string RootOf(const BucketKey& bucket);
  /// The changelog offset that a bucket's keys stand at, or 0 if they have none.
  static Result<Offset> StoredOffset(const RocksDatabase& database, const BucketKey& bucket);

  /// Applies a client's batch, all of it or nothing, in call order. `done` runs once it is durable
  /// and readers see it. `table` is the latest that the caller knows.
  void Put(KeyTablePtr table, SharedBytes batch, PutMode mode, PutDone done, Router router = {});
  /// Writes to distinct buckets of one table, to all or to none, also across a crash. Unless it
  /// fails, `done` gets the last bucket's offset once they are durable, and must not block.
  static Status WriteTogether(const KeyTablePtr& table, const std::vector<Part>& parts,
                              PutDone done);

  /// The size of the values is subtracted from `capacity`. Fails with kTooLarge if they do not fit.
  Result<std::vector<std::optional<std::string>>> Get(std::span<const std::string_view> keys,
                                                      size_t& capacity);
  /// In key order. Fails with kTooLarge past `max_bytes`.
  Result<std::vector<std::string>> GetByPrefix(std::string_view prefix, int64_t max_rows,
                                               size_t max_bytes);
  /// The values of those of the keys that are there, or of all keys that start with one of them.
  /// As OpenCursor does, it asks the bucket's owner. Fails with kTooLarge past `max_bytes`.
  Result<std::vector<std::string>> Find(std::span<const std::string> keys, bool are_prefixes,
                                        size_t max_bytes);
  Result<KeyCursor> OpenCursor();
  /// As OpenCursor, but it never asks another node.
  Result<KeyCursor> OpenOwnCursor();

  /// Takes the rows of a checkpoint, or none without one, and replays the changelog after it.
  /// kCancelled if Unload is called after `unloads()` gave `unloads`.
  Status Load(std::optional<KeyCursor> checkpoint, KeyTablePtr table, uint64_t unloads);
  void Unload();
  /// Says that remote storage has a checkpoint at this offset.
  void MarkSaved(Offset offset, uint64_t unloads);
  uint64_t unloads() const { return unloads_; }
  bool is_loaded() const { return loaded_; }
  bool is_served() const { return loaded_ && log_->CheckServed().ok(); }
  bool is_closed() const { return closed_; }
  const BucketLog& log() const { return *log_; }

  // key_bucket_lake.cc: what the keys take from their table's lake.

  /// Whether the keys are older than the log's floor. Until they have been loaded from the lake,
  /// they are neither read nor written.
  bool AwaitsLake() const { return loaded_ && applied_ < log_->floor_offset(); }
  /// A load clears the keys, adds the lake's rows in any order, and ends with the offset that those
  /// stand at. `unloads` is as for Load.
  Status BeginLoadFromLake(uint64_t unloads);
  Status AddFromLake(const KeyCursor::Page& rows, uint64_t unloads);
  Status EndLoadFromLake(Offset offset, KeyTablePtr table, uint64_t unloads);

  /// Durably gives keys the values that another engine has given them in the lake, which stands at
  /// offset `since`. A key that has been written from that offset on is left as it is.
  Status Correct(const KeyTablePtr& table, Offset since, KeyValues values);
  /// As Correct, but it never asks another node.
  Status CorrectOwn(const KeyTablePtr& table, Offset since, KeyValues values);

  /// What recovery would start from, so the changelog must be kept from here on. In a cluster that
  /// is the last checkpoint in remote storage.
  Offset flushed_offset() const { return flushed_; }
  /// Hands RocksDB what is durable, and returns what a flush that starts now will cover.
  Result<Offset> PrepareFlush();
  void MarkFlushed(Offset offset) { flushed_ = offset; }
  /// No write reaches RocksDB after this returns.
  void Close();

 private:
  struct Request {
    KeyTablePtr table;
    SharedBytes batch;
    PutMode mode;
    PutDone done;
    Router router;
    std::shared_ptr<void> expected;  ///< See LogStore::ExpectAppend.
  };

  struct Pending {
    Offset end_offset;
    KeyChanges changes;
  };

  /// Runs the first request of the queue on a worker, once there is memory for a batch of its size.
  void StartRequest(size_t batch_bytes);
  /// For work on a worker that may write to RocksDB. While that stalls, it waits without a thread.
  void RunInTurn(const Task& task);
  /// `memory` is held until the request is answered.
  void RunRequest(const std::shared_ptr<MemoryReservation>& memory);
  Status Append(const Request& request, const std::shared_ptr<MemoryReservation>& memory);
  Status CatchUp();
  Status CheckLoaded() const;
  /// Whether what was read since `unloads()` gave `unloads` may be shown.
  Status CheckRead(uint64_t unloads);

  Status Recover(uint64_t unloads) REQUIRES(mutex_);
  Status Recount(KeyChanges& changes) REQUIRES(mutex_);
  Status Clear() REQUIRES(mutex_);
  Status CheckWanted(uint64_t unloads) const;
  /// Takes out the keys that have been written from offset `since` on.
  Status EraseWritten(Offset since, KeyValues& values) const REQUIRES(mutex_);
  Result<std::vector<std::optional<std::string>>> GetWithPending(
      std::span<const std::string_view> keys) REQUIRES(mutex_);
  Status ApplyDurable() REQUIRES(mutex_);
  /// After a failure, `pending` is as it was.
  Status Apply(Pending& pending) REQUIRES(mutex_);
  /// Says that the rows in RocksDB, with `added_rows` more than before, stand at this offset.
  Status StandAt(Offset offset, int64_t added_rows) REQUIRES(mutex_);
  /// Hands RocksDB the applied changes, with the offset that they reach.
  Status WriteApplied() REQUIRES(mutex_);
  /// As CatchUp, for a reader of RocksDB itself.
  Status CatchUpDatabase();

  const Context context_;
  const std::shared_ptr<BucketLog> log_;
  const Offset first_offset_;
  const std::string state_key_;
  const std::string prefix_;
  Status recovery_error_;  ///< Set by the constructor alone.
  HotRows hot_rows_{context_.database, prefix_};
  std::atomic<Offset> applied_;
  std::atomic<bool> has_unwritten_ = false;  ///< Whether RocksDB stands before `applied_`.
  std::atomic<Offset> flushed_;
  std::atomic<bool> closed_ = false;
  std::atomic<bool> loaded_;
  std::atomic<uint64_t> unloads_ = 0;

  Mutex queue_mutex_;
  std::deque<Request> queue_ GUARDED_BY(queue_mutex_);
  bool running_ GUARDED_BY(queue_mutex_) = false;

  Mutex mutex_;
  KeyTablePtr table_ GUARDED_BY(mutex_);
  int64_t rows_ GUARDED_BY(mutex_) = 0;
  bool is_write_failing_ GUARDED_BY(mutex_) = false;
  std::deque<Pending> pending_ GUARDED_BY(mutex_);
};

}  // namespace tarn
