#include "tarn/base/memory_budget.h"

#include <atomic>

namespace tarn {
namespace {

std::atomic<int64_t>& HeldBy(MemoryUse use) {
  static std::atomic<int64_t> held[3];
  return held[static_cast<int>(use)];
}

}  // namespace

int64_t MemoryShareOf(MemoryUse use) { return use == MemoryUse::kReadAhead ? 256 << 20 : 64 << 20; }

std::optional<MemoryReservation> MemoryReservation::Try(MemoryUse use, int64_t bytes,
                                                        int64_t leaving) {
  const int64_t held = HeldBy(use) += bytes;
  MemoryReservation reservation(use, bytes);
  if (held + leaving > MemoryShareOf(use)) return std::nullopt;
  return reservation;
}

MemoryReservation::~MemoryReservation() { HeldBy(use_) -= bytes_; }

}  // namespace tarn
