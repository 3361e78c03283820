#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include <condition_variable>
#include "tarn/base/executor.h"
#include "tarn/tiering/rounds.h"

namespace tarn {

/// Runs a table's rounds: one every `table.datalake.freshness`, more when asked or behind, and with
/// growing pauses while they fail. Thread-safe; only AwaitIdle blocks.
class TableTiering : public std::enable_shared_from_this<TableTiering> {
 public:
  struct State {
    LakeProgress progress;
    /// False until the lake has been looked at. Until then `progress` is the catalog's copy.
    bool checked = false;
    Status error;  ///< Why the last round failed.
  };

  /// The first round starts at once. Rounds block, so `executor` is for them alone.
  static Result<std::shared_ptr<TableTiering>> Start(TieringSource source, Executor& executor);

  /// The next round takes the table as DDL has left it.
  void Follow(std::shared_ptr<const TieredStream> stream);

  /// Calls `done` once every row appended before this call is in the lake or set aside, or a
  /// round has failed.
  void Sync(std::function<void(const Status&)> done);

  /// Ends a running round soon, and starts no other. Waiting syncs fail with kCancelled.
  void Stop();
  /// After Stop, waits for the running round to end, and tells if it has.
  bool AwaitIdle(Millis patience);

  State state() const;

  /// The offset below which the log may let rows go: 0 unless the last round went well.
  int64_t ReleasedOffset(BucketId bucket) const;

 private:
  struct Waiter {
    BucketOffsets targets;
    std::function<void(const Status&)> done;
  };

  TableTiering(TieringSource source, Executor& executor);

  Millis Freshness() const;  ///< Needs mutex_.

  /// Needs mutex_.
  void Schedule(Millis delay);
  void RunRound();

  const std::string name_;

  const Clock& clock_;

  Executor& executor_;
  std::shared_ptr<const TieredStream> stream_;  ///< Under mutex_.
  TieringRounds rounds_;
  std::atomic<bool> stop_ = false;

  mutable std::mutex mutex_;
  State state_;
  std::vector<Waiter> waiters_;
  Executor::Timer timer_;
  bool running_ = false;
  std::condition_variable idle_;
  Millis backoff_{0};
};

}  // namespace tarn
