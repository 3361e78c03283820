#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <thread>

#include "tarn/base/clock.h"

namespace tarn::stream {

using Instant = std::chrono::steady_clock::time_point;

/// Between a failure and the next attempt.
inline constexpr Millis kRetryPause{100};
/// Stands for no limit, and can still be added to an Instant.
inline constexpr Millis kForever = std::chrono::years(100);

inline Instant Now() { return std::chrono::steady_clock::now(); }

/// A setting in milliseconds as a duration that can be added to an Instant, however large it is.
inline Millis Bounded(uint64_t milliseconds) {
  return Millis(std::min<uint64_t>(milliseconds, kForever.count()));
}

/// Calls `attempt`, which returns a Result, for as long as `is_passing` says of its status that
/// another try is worth it, and time and retries are left.
template <typename IsPassing, typename Attempt>
auto RetryingWhile(const IsPassing& is_passing, Millis max_wait, int64_t retries,
                   const Attempt& attempt) {
  const Instant start = Now();
  auto result = attempt();
  while (is_passing(result.status()) && retries-- > 0 && Now() - start < max_wait) {
    std::this_thread::sleep_for(kRetryPause);
    result = attempt();
  }
  return result;
}

}  // namespace tarn::stream
