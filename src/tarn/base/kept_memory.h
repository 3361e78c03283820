#pragma once

#include <cstdint>

#include "tarn/base/memory_budget.h"

namespace tarn {

/// What work holds between two of its steps, while it waits for its client. Nobody ever waits for
/// this memory, so a slow client holds up no other. Work that cannot keep its state spills it.
/// For one thread at a time.
class KeptMemory {
 public:
  explicit KeptMemory(MemoryUse use) : use_(use), memory_(MemoryReservation::Take(use)) {}
  KeptMemory(const KeptMemory&) = delete;
  ~KeptMemory() { Release(); }

  /// Holds `bytes` in place of what it held, if all that the use keeps then fits half of its share.
  /// One who is alone may have all of the share. Less than before is never refused.
  bool Keep(int64_t bytes);
  /// Likewise, for state that cannot be spilled: up to twice the share, or anything if it is alone.
  bool Insist(int64_t bytes);
  void Release() { KeepWithin(0, 0, 0); }

 private:
  bool KeepWithin(int64_t bytes, int64_t most_of_all, int64_t most_alone);

  const MemoryUse use_;
  MemoryReservation memory_;
};

}  // namespace tarn
