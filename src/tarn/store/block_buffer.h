#pragma once

#include <algorithm>
#include <memory>
#include <new>
#include <string_view>

#include "tarn/store/disk.h"

namespace tarn {

constexpr uint64_t RoundUpToBlock(uint64_t size) {
  return (size + File::kBlockBytes - 1) / File::kBlockBytes * File::kBlockBytes;
}

/// Collects bytes in memory that File::WriteBlocks can take.
class BlockBuffer {
 public:
  explicit BlockBuffer(size_t capacity)
      : capacity_(RoundUpToBlock(capacity)),
        bytes_(static_cast<char*>(::operator new(capacity_, kAlignment))) {}

  /// Takes as many of the bytes as fit, and returns the others.
  std::string_view Add(std::string_view bytes) {
    const size_t taken = bytes.copy(bytes_.get() + size_, capacity_ - size_);
    size_ += taken;
    return bytes.substr(taken);
  }
  /// They must fit.
  void AddZeros(size_t count) {
    std::fill_n(bytes_.get() + size_, count, '\0');
    size_ += count;
  }
  void Clear() { size_ = 0; }

  std::string_view view() const { return {bytes_.get(), size_}; }

 private:
  static constexpr std::align_val_t kAlignment{File::kBlockBytes};

  struct Free {
    void operator()(char* bytes) const { ::operator delete(bytes, kAlignment); }
  };

  const size_t capacity_;
  const std::unique_ptr<char, Free> bytes_;
  size_t size_ = 0;
};

}  // namespace tarn
