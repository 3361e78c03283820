#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <string_view>

#include "tarn/base/bytes.h"

namespace tarn {

/// The start of a text as one number: fifteen bytes, filled up with zeros, and then its length up
/// to sixteen. A lower key means a lower text. Equal keys mean equal texts if these are short.
using TextKey = unsigned __int128;

inline bool IsShortText(std::string_view text) { return text.size() < sizeof(TextKey); }

/// Bytes after the text may be read, up to `readable_end`.
inline TextKey KeyOfText(std::string_view text, const char* readable_end) {
  constexpr size_t kBytes = sizeof(TextKey);
  static constexpr auto kMasks = [] {
    std::array<TextKey, kBytes + 1> masks{};
    for (size_t size = 1; size <= kBytes; ++size)
      masks[size] = ~(~TextKey{0} >> (8 * std::min(size, kBytes - 1)));
    return masks;
  }();
  const size_t size = std::min(text.size(), kBytes);
  const auto key_at = [size](const char* bytes) {
    const TextKey high = __builtin_bswap64(Load<uint64_t>(bytes));
    return ((high << 64 | __builtin_bswap64(Load<uint64_t>(bytes + 8))) & kMasks[size]) | size;
  };
  const char* const start = std::to_address(text.begin());
  if (readable_end - start >= ptrdiff_t{kBytes}) [[likely]]
    return key_at(start);
  std::array<char, kBytes> copy{};
  std::copy_n(start, size, copy.data());
  return key_at(copy.data());
}

/// The least and the greatest of some texts, by their bytes. Most are ruled out by their keys,
/// which is several times as fast as comparing the texts.
class TextBounds {
 public:
  /// The texts outlive this.
  TextBounds(std::string_view first, const char* readable_end)
      : end_(readable_end), min_(first), max_(first) {
    Narrow();
  }

  void Add(std::string_view text) {
    const TextKey key = KeyOfText(text, end_);
    if (key >= first_inside_ && key <= last_inside_) return;
    min_ = std::min(min_, text);
    max_ = std::max(max_, text);
    Narrow();
  }

  std::string_view min() const { return min_; }
  std::string_view max() const { return max_; }

 private:
  void Narrow() {
    first_inside_ = KeyOfText(min_, end_) + (IsShortText(min_) ? 0 : 1);
    last_inside_ = KeyOfText(max_, end_) - (IsShortText(max_) ? 0 : 1);
  }

  const char* const end_;
  std::string_view min_, max_;
  TextKey first_inside_ = 0, last_inside_ = 0;
};

}  // namespace tarn
