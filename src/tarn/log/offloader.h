#pragma once

#include <atomic>
#include <functional>

#include "tarn/base/mutex.h"
#include "tarn/log/log_store.h"
#include "tarn/log/remote_segments.h"

namespace tarn {

/// Moves a log's closed segments to remote storage, lets their local copies go, and deletes there
/// what has expired or was dropped. The log never waits for it. Thread-safe.
class Offloader {
 public:
  /// When a segment that is in remote storage leaves the disk. By default none does.
  struct LocalLimits {
    size_t segments = SIZE_MAX;            ///< If it is not among this many newest,
    int64_t before_time_ms = INT64_MIN;    ///< or all of it is older than this;
    Offset before_offset = Offset::Max();  ///< and in either case, if all of it is before this.
  };
  using Policy = std::function<LocalLimits(const BucketKey&)>;

  /// The log was made with remote segments.
  Offloader(LogStore& log, Policy policy)
      : log_(log), remote_(*log.context_.remote), policy_(std::move(policy)) {}

  /// One pass over all buckets. It blocks, and goes on past a segment that is damaged.
  Status Run();
  /// Runs a pass now, and then at each interval.
  void KeepRunning(Executor& executor, Millis interval);
  /// A running pass ends soon.
  void Stop() { stop_ = true; }

  // A node of a cluster calls these instead of Run. The first two are for the thread that adopts
  // and evicts buckets.

  /// A checkpoint of all buckets that are held. It first uploads what would make that too large,
  /// and the buckets that have gone idle.
  Result<RemoteCheckpoint> TakeCheckpoint();
  /// Says that the checkpoint is durable, so that what it does not name may be deleted.
  void Settle(const RemoteCheckpoint& checkpoint);
  Status DeleteUnneeded();

 private:
  using Logs = std::vector<std::shared_ptr<BucketLog>>;
  /// Each has its end offset.
  using Uploads = std::vector<std::tuple<BucketLog*, Segment, Offset>>;

  static Uploads UploadsOf(const Logs& logs);
  Status Upload(Uploads waiting) REQUIRES(mutex_);
  void TrimLocal(const Logs& logs) REQUIRES(mutex_);
  void CloseOld(const Logs& logs)
      REQUIRES(mutex_);  ///< This and the next need the log's flush lock too.
  void CloseForCheckpoint(const Logs& logs) REQUIRES(mutex_);
  Result<BucketCheckpoint> CheckpointOf(const BucketLog& log, StoredBucket stored) REQUIRES(mutex_);

  LogStore& log_;
  RemoteSegments& remote_;
  const Policy policy_;
  std::atomic<bool> stop_ = false;

  Mutex mutex_;  ///< Guards the remote segments: one pass at a time changes them.
  Status reported_;
};

}  // namespace tarn
