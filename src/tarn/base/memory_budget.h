#pragma once

// The memory of this process, divided among those who hold much of it.

#include <cstdint>
#include <optional>
#include <utility>

namespace tarn {

enum class MemoryUse {
  kObjectCache,  ///< Manifests, footers and small files of object stores.
  kReadAhead,    ///< Fetched from a store before it is needed.
  kWriteBehind,  ///< On its way to a store, while its writer goes on.
};

/// How many bytes this use may hold.
int64_t MemoryShareOf(MemoryUse use);

/// Bytes of a use's share, which go back when this is destroyed.
class MemoryReservation {
 public:
  /// Never waits. Nothing if fewer than `leaving` bytes of the share would then be free. One who
  /// passes what it holds already leaves something for those who come later.
  static std::optional<MemoryReservation> Try(MemoryUse use, int64_t bytes, int64_t leaving = 0);

  MemoryReservation(MemoryReservation&& other) noexcept
      : use_(other.use_), bytes_(std::exchange(other.bytes_, 0)) {}
  MemoryReservation& operator=(MemoryReservation&& other) noexcept {
    std::swap(use_, other.use_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~MemoryReservation();

  int64_t bytes() const { return bytes_; }

 private:
  MemoryReservation(MemoryUse use, int64_t bytes) : use_(use), bytes_(bytes) {}

  MemoryUse use_;
  int64_t bytes_;
};

}  // namespace tarn
