#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <set>

#include "tarn/base/memory_budget.h"

namespace tarn {

/// What to ask for when a step's rows may be of any size. Two such steps fit the share.
inline int64_t UnknownStepBytes(MemoryUse use) {
  return std::min<int64_t>(MemoryShareOf(use) / 2, 32 << 20);
}

/// The memory for one step of a client's request, which usually takes milliseconds.
///
/// A step can also hang on a store, or have a whole file to read. So that it holds up no other
/// client then, a step may begin beyond the share while all others of its use are over a second
/// old, and resident memory is far below the limit.
class MemoryStep {
 public:
  /// Blocks as MemoryReservation::Wait does. Null if it gives up.
  static std::unique_ptr<MemoryStep> Begin(MemoryUse use, int64_t bytes,
                                           const std::function<bool()>& gives_up = nullptr);
  MemoryStep(const MemoryStep&) = delete;
  ~MemoryStep();

  /// For a step that turns out to hold more than it asked for.
  void GrowTo(int64_t bytes);

 private:
  using Starts = std::multiset<std::chrono::steady_clock::time_point>;
  struct Running;

  explicit MemoryStep(MemoryUse use) : use_(use) {}
  /// Counts it among those that run. With `only_if_others_stall` it may not, and tells.
  bool Start(bool only_if_others_stall);

  const MemoryUse use_;
  MemoryReservation memory_;
  Starts::iterator start_;
  bool has_started_ = false;
};

}  // namespace tarn
