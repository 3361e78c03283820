#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include <fmt/format.h>

#include "tarn/base/memory_budget.h"

namespace tarn {

/// The largest size of something that has to be in memory all at once, such as a row or an answer.
/// docs/limits.md lists these.
class MemoryCap {
 public:
  /// It is `most`, or that part of the process's memory limit if this is less.
  MemoryCap(int64_t most, int64_t divisor)
      : most_(most),
        bytes_(MemoryLimitBytes() == 0 ? most : std::min(most, MemoryLimitBytes() / divisor)) {}

  int64_t bytes() const { return bytes_; }

  /// For a message. It names the setting if that is what lowers it.
  std::string ToString() const {
    if (bytes_ < most_) return fmt::format("{} MiB (under this 'memory.limit')", bytes_ >> 20);
    return bytes_ % (1 << 30) == 0 ? fmt::format("{} GiB", bytes_ >> 30)
                                   : fmt::format("{} MiB", bytes_ >> 20);
  }

 private:
  int64_t most_;
  int64_t bytes_;
};

/// Of the stored rows that one read of keys gives.
inline MemoryCap KeyRowsCap() { return {256 << 20, 16}; }

}  // namespace tarn
