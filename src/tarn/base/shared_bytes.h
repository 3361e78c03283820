#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tarn {

/// A range of a buffer that lives for as long as any range of it does. Copying it copies no byte.
class SharedBytes {
 public:
  SharedBytes() = default;
  SharedBytes(std::string bytes);

  /// Its bytes hold anything.
  static SharedBytes OfSize(size_t size);
  static SharedBytes CopyOf(std::string_view bytes);

  const char* data() const { return data_.get(); }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  std::string_view view() const { return {data(), size_}; }
  operator std::string_view() const { return view(); }
  /// Only for as long as nobody else reads this range.
  std::span<char> writable() const { return {data_.get(), size_}; }

  /// `part` lies within these bytes.
  SharedBytes Share(std::string_view part) const {
    return {{data_, const_cast<char*>(std::to_address(part.begin()))}, part.size()};
  }
  SharedBytes Slice(size_t start, size_t size = SIZE_MAX) const {
    return Share(view().substr(start, size));
  }

  /// The same bytes, which count as received until the last range of them has gone.
  SharedBytes CountedAsReceived() const;
  /// The size of all buffers that count so. A small range can keep a large one alive.
  static int64_t ReceivedBytes();

 private:
  SharedBytes(std::shared_ptr<char> data, size_t size) : data_(std::move(data)), size_(size) {}

  std::shared_ptr<char> data_;
  size_t size_ = 0;
};

/// Bytes that follow one another, though they lie apart in memory.
using ByteParts = std::vector<SharedBytes>;

size_t SizeOf(const ByteParts& parts);
std::string Joined(const ByteParts& parts);

}  // namespace tarn
