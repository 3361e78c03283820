#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <shared_mutex>
#include <span>
#include <string>
#include <vector>

#include "tarn/base/executor.h"
#include "tarn/base/memory_budget.h"
#include "tarn/base/mutex.h"
#include "tarn/log/bucket_log.h"
#include "tarn/log/journal.h"
#include "tarn/log/table_feed.h"

namespace tarn {

struct LogOptions {
  std::string directory;
  uint64_t segment_bytes = 128 << 20;
  Millis writer_expiry = std::chrono::days(7);
  /// Once the writers' sequences take this much memory, or their share of the node's, the buckets
  /// that have more than an even part of it refuse new writers. It is checked at each checkpoint.
  uint64_t max_writer_bytes = UINT64_MAX;
  /// Checkpoints, and with them retention, come this often or after this many bytes.
  Millis checkpoint_interval = std::chrono::minutes(1);
  uint64_t checkpoint_bytes = 256 << 20;
  /// Tails go to the segments once they hold this much. At eight times that, the journal waits.
  uint64_t flush_bytes = 16 << 20;
  /// With this much waiting for the journal, appends are refused. From a quarter of it on, every
  /// append is answered only after its sync, which slows the writers down. The groups that the
  /// journal is writing hold as much again.
  uint64_t max_queued_bytes = 256 << 20;
  /// From this size on, a batch is written to its segment alone, and kept in the batch cache.
  uint64_t large_batch_bytes = 256 << 10;
  /// Whether a group waits a moment for the writers of the one before.
  bool gathers_writers = false;
  size_t max_open_files = 256;
  /// In a cluster, the least time between the starts of two of the journal's groups.
  Millis group_window{0};
  bool repairs = false;  ///< Whether this run is `tarn repair`.
  /// For a journal that gives up missing groups: the offsets that they leave out count as lost.
  bool gives_up_groups = false;
};

/// The logs of all buckets of a node, behind one journal. Thread-safe.
class LogStore {
 public:
  struct Batch {
    std::shared_ptr<BucketLog> log;
    SharedBytes bytes;  ///< One valid batch of magic 0, which nobody else reads.
    PageCrcs crcs;      ///< Any that are known of those bytes.
  };

  /// For each batch, its base offset or why it failed.
  using AppendDone = std::function<void(std::vector<Result<Offset>>)>;

  /// `background` flushes and checkpoints. With `remote`, an Offloader must run too.
  LogStore(LogOptions options, Disk& disk, Journal& journal, Executor& background,
           const Clock& clock, RemoteSegments* remote = nullptr);

  /// For a journal on the same disk, which runs on `journal_thread`: large batches then go straight
  /// to their segments. `helpers`, which may be null, write those of several buckets at a time.
  void PlaceLargeBatches(Executor& journal_thread, Executor* helpers);

  /// Loads the checkpoint and replays the journal. Call it once, first. The ids are those of tables
  /// and partitions. The data of `dropped` ones is deleted; any other data must belong to a `live`
  /// one, or nothing is touched. `first_offsets` has the buckets that did not start at 0.
  Status Recover(const std::set<int64_t>& live, const std::set<int64_t>& dropped,
                 const std::map<BucketKey, Offset>& first_offsets = {}) NO_THREAD_SAFETY_ANALYSIS;

  /// Starts the background work. Call it once, after Recover.
  void Start(const LogHooks& hooks);

  /// An empty log if the bucket is new. It costs nothing on disk until it is written.
  std::shared_ptr<BucketLog> OpenBucket(const BucketKey& key, Offset first_offset = {});

  /// Gives the batches their offsets, in call order, without blocking. `done` runs once they are
  /// durable or, without `wait_for_sync`, perhaps at once, in this call.
  ///
  /// kLogStorage means that the disk is failing and the outcome is unknown. Batches that were given
  /// offsets keep them and are retried, so an idempotent writer's retry is still applied once.
  void Append(std::vector<Batch> batches, bool wait_for_sync, AppendDone done);
  /// As Append, for the batches of one table, and it waits for the sync. If any of their buckets is
  /// leaving this node, it takes none. Otherwise they are in one group of the journal.
  void AppendTogether(std::vector<Batch> batches, AppendDone done);

  /// Says that an append is about to come, until the result is destroyed. In a cluster, an idle
  /// journal waits for it, for a window at most, so that the parts of one request share a group.
  std::shared_ptr<void> ExpectAppend();

  /// It tells of the tables that have new durable rows, have lost segments to retention, or have
  /// buckets that this node begins or ceases to serve.
  TableFeed& feed() { return feed_; }

  /// While a log is sealed it refuses appends, so that its end offset is final.
  void SetSealed(BucketLog& log, bool sealed);

  /// Makes the log go on at `offset`, after a gap, unless it has come that far. In a cluster the
  /// gap is made by the node that serves the bucket, now or later. See MakeGap for the writer.
  void SkipTo(const std::shared_ptr<BucketLog>& log, Offset offset, int64_t last_old_writer);

  /// Refuses the appends of a table with no partitions, or of one partition, and deletes its data
  /// in the background. Until `Remembers` turns false, its id must be passed to Recover as dropped.
  void Drop(TableId table, PartitionId partition = kNoPartition);
  bool Remembers(int64_t id) const;

  /// Returns once every later expiry will see the holds as they are now.
  void AwaitRetention() { const MutexLock lock(flush_mutex_); }

  /// Writes the durable tails to the segments, syncs them, applies retention, and frees the
  /// journal. It blocks.
  Status WriteCheckpointNow();

  /// Refuses further appends, and lets those that wait through to the journal.
  void StopAppends();

  bool HasRemoteSegments() const;
  /// Why segments cannot be written, if they cannot.
  Status disk_error() const;

  // moves.cc. In a cluster the disk is a cache, and what is durable is an Offloader's remote
  // checkpoint with the journal after it.

  /// Call it before Recover, on an empty directory. Every bucket then starts out elsewhere.
  void Share(LogPeers& peers, Executor& timers);
  /// With false, freezes a bucket, so that it takes no more appends and its pending ones finish.
  /// With true, serves one that is frozen, or was never written.
  void SetServed(BucketLog& log, bool served);
  /// Takes over a bucket from another node, and leaves it frozen. It blocks, as Evict does.
  Status Adopt(const std::shared_ptr<BucketLog>& log, BucketCheckpoint checkpoint);
  /// Lets go of a bucket that is frozen and drained.
  Status Evict(const std::shared_ptr<BucketLog>& log);

  // repair.cc. These are for a log that takes no appends, and whose background work is stopped.

  /// Gives stamped batches that lie within a range, in order: all, some or none of it.
  using Rebuild = std::function<Result<std::vector<SharedBytes>>(OffsetRange)>;

  bool repairs() const { return options_.repairs; }
  /// Reads both copies of the segments that have two, since an ordinary read stops at the first
  /// sound copy.
  Status CheckCopies(const BucketLog& log);
  /// Reads all of a bucket, and returns the offsets that are lost. The result is nothing if the
  /// bucket is sound, and an empty list if a sound copy makes up for all damage.
  Result<std::optional<std::vector<OffsetRange>>> FindDamage(BucketLog& log);
  /// Makes the log reach `end`, with offsets that count as lost.
  Status RestoreGap(const std::shared_ptr<BucketLog>& log, Offset end);
  /// Durably replaces what is lost with the batches that `rebuild` gives, and the rest with holes
  /// (empty batches). Returns the holes. Call it before Start.
  Result<std::vector<OffsetRange>> Repair(BucketLog& log, const Rebuild& rebuild = nullptr);

 private:
  friend class Offloader;

  struct Waiter {
    std::vector<Result<Offset>> results;
    AppendDone done;
  };

  /// Batches on their way to the journal together, and who waits for them.
  struct Group {
    std::shared_ptr<JournalGroup> record = std::make_shared<JournalGroup>();
    std::vector<std::shared_ptr<BucketLog>> logs;  ///< One for each entry.
    std::vector<Waiter> waiters;
    uint64_t bytes = 0;
    /// The entries that are to be placed in their segments.
    std::vector<std::pair<size_t, PageCrcs>> large;
  };

  /// Why the next group of a cluster's node is still collecting.
  enum class Window { kClosed, kAfterGroup, kForExpected };

  void Enqueue(std::vector<Batch> batches, bool wait_for_sync, bool together, AppendDone done);

  // log_store.cc: the way into the journal.
  Status CheckWritable() const REQUIRES(mutex_);
  Status CheckTableWritable(TableId table) const REQUIRES(mutex_);
  bool AreTailsFull() const REQUIRES(mutex_) {
    return unflushed_bytes_ >= 8 * options_.flush_bytes;
  }
  /// Of those that wait for the journal, and of the tails.
  int64_t BytesOfBatches() const;
  std::shared_ptr<BucketLog>& BucketLocked(const BucketKey& key, Offset first_offset = {})
      REQUIRES(mutex_);
  void QueueGap(const std::shared_ptr<BucketLog>& log) REQUIRES(mutex_);
  void StartNextGroup(bool waits_for_expected = true) REQUIRES(mutex_);
  void OpenWindow(Window window, Millis length) REQUIRES(mutex_);
  /// Whether the queued group should wait for more writers, and if so, sees to its start.
  bool AwaitsWriters() REQUIRES(mutex_);
  void SendGroup(Group& group) REQUIRES(mutex_);
  /// It runs on the journal's thread, while the group is in flight.
  void PlaceBatches(Group& group);
  /// A failure is permanent.
  Status SyncSegmentFile(const std::function<Status()>& sync);
  /// It is about the oldest group in flight.
  void OnJournaled(const Status& status);
  void AddUnflushed(const std::shared_ptr<BucketLog>& log, uint64_t bytes) REQUIRES(mutex_);
  static void Answer(std::vector<Waiter> waiters, const Status& status);

  // log_store_flush.cc: the way from the journal to the segments, and back after a crash.
  void ScheduleFlush() REQUIRES(mutex_);
  void RunFlush();
  void ScheduleCheckpoint();
  void RequestCheckpoint();
  std::vector<std::shared_ptr<BucketLog>> AllBuckets() const;
  /// Lets the Offloader delete what a durable state does not name.
  void Settle(BucketLog& log, const StoredBucket& durable) REQUIRES(flush_mutex_);
  Status FlushTails() REQUIRES(flush_mutex_);
  void LimitWriters(std::span<const std::shared_ptr<BucketLog>> logs) REQUIRES(flush_mutex_);
  /// Flushes the tails between the slow steps of a checkpoint, so that writers need not wait for
  /// its end.
  void KeepTailsShort() REQUIRES(flush_mutex_);
  Status SyncSegments(const std::vector<Segment>& segments) REQUIRES(flush_mutex_);
  // These are part of Recover, beside which no other thread runs.
  Status ReplayEntry(const JournalGroup& group, size_t entry) NO_THREAD_SAFETY_ANALYSIS;
  Status RemoveStrayFiles() NO_THREAD_SAFETY_ANALYSIS;
  Status Replace(const std::shared_ptr<BucketLog>& log, BucketCheckpoint checkpoint,
                 BucketLog::Role role);
  Result<Segment::Salvage> SalvageOf(const BucketLog& log, size_t index) const;
  Status RecordNow(BucketLog& log, const std::function<void(StoredBucket&)>& change);
  Status RewriteSegment(BucketLog& log, size_t index, std::span<const SharedBytes> batches);
  std::string CheckpointPath() const { return options_.directory + "/checkpoint"; }

  const LogOptions options_;
  Disk& disk_;
  Journal& journal_;
  Executor& background_;
  const Clock& clock_;
  BucketLog::Context context_;
  Executor* timers_ = nullptr;          ///< In a cluster.
  Executor* journal_thread_ = nullptr;  ///< With PlaceLargeBatches.
  Executor* segment_writers_ = nullptr;
  TableFeed feed_;
  /// Shared by each sync of a segment until its failure has been noted, as the system reports that
  /// only once.
  std::shared_mutex syncs_mutex_;

  Mutex flush_mutex_;
  uint64_t checkpointed_sequence_ GUARDED_BY(flush_mutex_) = 0;
  /// To be removed once a checkpoint has left them out.
  std::vector<Segment> expired_ GUARDED_BY(flush_mutex_);
  /// Segments were uploaded since the last checkpoint.
  bool segments_moved_ GUARDED_BY(flush_mutex_) = false;

  mutable Mutex mutex_;
  std::map<BucketKey, std::shared_ptr<BucketLog>> buckets_ GUARDED_BY(mutex_);
  /// The tables and partitions that have a bucket in buckets_.
  std::set<int64_t> owners_ GUARDED_BY(mutex_);
  /// By owner, the last group that may mention it.
  std::map<int64_t, uint64_t> dropped_ GUARDED_BY(mutex_);
  /// Owners that may still have remote segments, and how often that has been noted.
  std::map<int64_t, int> remotely_dropped_ GUARDED_BY(mutex_);
  /// By owner and bucket.
  std::map<int64_t, std::map<int32_t, RemoteSegments::Settled>> settled_ GUARDED_BY(mutex_);
  Group queued_ GUARDED_BY(mutex_);
  std::deque<Group> in_flight_ GUARDED_BY(mutex_);  ///< The oldest first.
  uint64_t durable_sequence_ GUARDED_BY(mutex_) = 0;
  std::set<std::shared_ptr<BucketLog>> unflushed_ GUARDED_BY(mutex_);
  uint64_t unflushed_bytes_ GUARDED_BY(mutex_) = 0;
  uint64_t bytes_since_checkpoint_ GUARDED_BY(mutex_) = 0;
  bool flush_scheduled_ GUARDED_BY(mutex_) = false;
  bool checkpoint_wanted_ GUARDED_BY(mutex_) = false;
  bool stopping_ GUARDED_BY(mutex_) = false;
  Window window_ GUARDED_BY(mutex_) = Window::kClosed;
  uint64_t windows_opened_ GUARDED_BY(mutex_) = 0;
  int expected_appends_ GUARDED_BY(mutex_) = 0;
  /// How many requests were waiting when the last group ended, and when that was.
  size_t recent_writers_ GUARDED_BY(mutex_) = 0;
  int64_t last_group_ms_ GUARDED_BY(mutex_) = 0;
  Executor::Timer gathering_ GUARDED_BY(mutex_);  ///< While the queued group waits for them.
  /// Groups that start at once, since waiting for writers has just been in vain.
  int impatient_groups_ GUARDED_BY(mutex_) = 0;
  /// The tables and partitions that the journal has had a large batch of. Recovery refuses
  /// segments of one that neither it nor the checkpoint knows.
  std::set<int64_t> placing_owners_ GUARDED_BY(mutex_);
  Status journal_error_ GUARDED_BY(mutex_);  ///< While a group is being retried.
  /// By table, while its segments take no writes.
  std::map<TableId, Status> flush_errors_ GUARDED_BY(mutex_);
  /// This error is permanent: after a failed sync only the journal can be trusted.
  Status sync_error_ GUARDED_BY(mutex_);

  std::atomic<int64_t> writer_bytes_ = 0;  ///< As of the last checkpoint.
  MemoryGauge writer_gauge_{MemoryUse::kWriters, [this] { return writer_bytes_.load(); }};
  MemoryGauge batch_gauge_{MemoryUse::kLog, [this] { return BytesOfBatches(); }};
};

}  // namespace tarn
