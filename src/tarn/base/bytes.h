#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace tarn {

static_assert(std::endian::native == std::endian::little);

/// Reads a little-endian value from memory that need not be aligned.
template <typename T>
T Load(const char* at) {
  T value;
  std::memcpy(static_cast<void*>(&value), at, sizeof value);
  return value;
}

template <typename T>
void Store(char* at, T value) {
  std::memcpy(at, &value, sizeof value);
}

template <typename T>
void Put(std::string& out, T value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

/// As resize, but the new bytes are not zeroed. It is C++23's resize_and_overwrite.
inline void GrowForOverwrite(std::string& bytes, size_t size) {
  bytes.__resize_and_overwrite(size, [size](char*, size_t) { return size; });
}

/// Appends an unsigned LEB128 number.
inline void PutVarint(std::string& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) out.push_back(static_cast<char>(value | 0x80));
  out.push_back(static_cast<char>(value));
}

/// Reads little-endian values in sequence. Past the end it gives zeros and `ok()` turns false, so
/// a caller checks once, after a group of reads.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  template <typename T>
  T Get() {
    T value{};
    Take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

  std::string_view Take(size_t size) {
    if (size > rest_.size()) ok_ = false;
    if (!ok_) return {};
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  /// An unsigned LEB128 number.
  uint64_t GetVarint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = Get<uint8_t>();
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
    ok_ = false;
    return 0;
  }

  bool ok() const { return ok_; }
  size_t remaining() const { return rest_.size(); }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

/// Division that rounds towards minus infinity, as calendars do. `divisor` is positive.
template <typename T>
constexpr T FloorDiv(T value, T divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

template <typename T>
constexpr T FloorMod(T value, T divisor) {
  const T remainder = value % divisor;
  return remainder < 0 ? remainder + divisor : remainder;
}

__extension__ using Int128 = __int128;

/// Two's complement, big-endian, in as few bytes as hold the sign.
std::string MinimalBigEndian(Int128 value);

/// Reads up to 16 big-endian bytes in two's complement.
Int128 FromBigEndian(std::string_view bytes);

}  // namespace tarn
