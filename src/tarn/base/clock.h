#pragma once

#include <chrono>
#include <cstdint>

namespace tarn {

using Millis = std::chrono::milliseconds;

/// Calendar time. It can jump, so timers use an Executor instead. Thread-safe.
class Clock {
 public:
  virtual ~Clock() = default;
  /// Milliseconds since 1970 in UTC.
  virtual int64_t NowMs() const = 0;

  /// For pauses and ages. A time in the future counts as that long ago, so a clock that is set far
  /// back ends a pause instead of lengthening it.
  Millis Since(int64_t then_ms) const { return std::chrono::abs(Millis(NowMs() - then_ms)); }
};

class SystemClock final : public Clock {
 public:
  int64_t NowMs() const override {
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    return std::chrono::duration_cast<Millis>(now).count();
  }
};

}  // namespace tarn
