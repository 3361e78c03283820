#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>

#include "tarn/store/disk.h"

namespace tarn {

/// How much of a streamed file may wait for a sync. The journal's sync also waits for all else that
/// the disk has been given, so that is kept to about a millisecond's worth. Where syncs are slow in
/// any case, the steps grow until they cost little. Thread-safe.
class SyncPace {
 public:
  uint64_t step() const { return step_; }

  Status Sync(File& file) {
    const auto start = std::chrono::steady_clock::now();
    ARROW_RETURN_NOT_OK(file.Sync());
    const auto millis = (std::chrono::steady_clock::now() - start) / std::chrono::milliseconds(1);
    // It falls at once, and rises only over many syncs, so that one that was held up counts little.
    const uint64_t step = step_;
    step_ = std::min(kLeastStep * std::clamp<uint64_t>(millis, 1, 64), step + step / 8);
    return Status::OK();
  }

 private:
  static constexpr uint64_t kLeastStep = 256 << 10;

  std::atomic<uint64_t> step_ = kLeastStep;
};

}  // namespace tarn
