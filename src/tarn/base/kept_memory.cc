#include "tarn/base/kept_memory.h"

#include <array>
#include <atomic>

namespace tarn {

bool KeptMemory::Keep(int64_t bytes) {
  const int64_t share = MemoryShareOf(use_) / (IsMemoryShort() ? 4 : 1);
  return KeepWithin(bytes, share / 2, share);
}

bool KeptMemory::Insist(int64_t bytes) {
  return KeepWithin(bytes, 2 * MemoryShareOf(use_), INT64_MAX);
}

bool KeptMemory::KeepWithin(int64_t bytes, int64_t most_of_all, int64_t most_alone) {
  static std::array<std::atomic<int64_t>, kMemoryUses> kept_by_use;
  std::atomic<int64_t>& kept = kept_by_use[static_cast<size_t>(use_)];
  const int64_t own = memory_.bytes();
  int64_t all = kept;
  do {
    if (bytes > own && all - own + bytes > (all == own ? most_alone : most_of_all)) return false;
  } while (!kept.compare_exchange_weak(all, all - own + bytes));
  memory_.Resize(bytes);
  return true;
}

}  // namespace tarn
