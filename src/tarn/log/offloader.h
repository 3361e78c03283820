#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "tarn/log/log_store.h"
#include "tarn/log/remote_segments.h"

namespace tarn {

/// Moves a log's closed segments to remote storage, lets their local copies go, and deletes there
/// what has expired or was dropped. The log never waits for it. Thread-safe.
class Offloader {
 public:
  /// When a segment that is in remote storage leaves the disk. By default none does.
  struct LocalLimits {
    size_t segments = SIZE_MAX;          ///< If it is not among this many newest,
    int64_t before_time_ms = INT64_MIN;  ///< or all of it is older than this;
    int64_t before_offset = INT64_MAX;   ///< and in either case, if all of it is before this.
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

 private:
  using Logs = std::vector<std::shared_ptr<BucketLog>>;

  // These need mutex_.
  Status Upload(const Logs& logs);
  void TrimLocal(const Logs& logs);
  Status DeleteUnneeded();

  LogStore& log_;
  RemoteSegments& remote_;
  const Policy policy_;
  std::atomic<bool> stop_ = false;

  std::mutex mutex_;  ///< Taken before the log's.
  Status reported_;
};

}  // namespace tarn
