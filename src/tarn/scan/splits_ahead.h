#pragma once

#include <algorithm>
#include <optional>

#include "tarn/base/memory_budget.h"
#include "tarn/lake/reading.h"
#include "tarn/store/object_cache.h"

namespace tarn {

/// Decides how many remote splits one reader opens before it needs them. For one thread at a time.
class SplitsAhead {
 public:
  /// What a split that is open ahead holds.
  struct Ticket {
    MemoryReservation memory;
    int64_t file_bytes;
  };

  explicit SplitsAhead(size_t columns) : columns_(static_cast<int64_t>(columns)) {}

  /// Nothing if enough are open, or memory is short.
  std::optional<Ticket> Admit(const LakeSplit& split) {
    constexpr int64_t kMostFileBytes = 32 << 20, kMostFiles = 96;
    constexpr int64_t kBytesPerFile = 32 << 10, kBytesPerColumn = 2 << 10;
    // It starts with a few, as a reader may want only the first rows.
    if (!split.is_remote || file_bytes_ >= kMostFileBytes ||
        open_ >= std::min(16 * (1 + used_), kMostFiles))
      return std::nullopt;
    const int64_t bytes = kBytesPerFile + kBytesPerColumn * columns_ +
                          std::clamp<int64_t>(split.bytes, 0, kSmallObjectBytes);
    auto memory = MemoryReservation::Try(MemoryUse::kReadAhead, bytes, held_bytes_);
    if (!memory) return std::nullopt;
    Ticket ticket{*std::move(memory), std::clamp<int64_t>(split.bytes, 0, kMostFileBytes)};
    ++open_;
    held_bytes_ += bytes;
    file_bytes_ += ticket.file_bytes;
    return ticket;
  }

  /// The reader has come to the split, or has given it up.
  void Reached(const Ticket& ticket) {
    --open_;
    ++used_;
    held_bytes_ -= ticket.memory.bytes();
    file_bytes_ -= ticket.file_bytes;
  }

 private:
  const int64_t columns_;
  int64_t open_ = 0, used_ = 0, held_bytes_ = 0, file_bytes_ = 0;
};

}  // namespace tarn
