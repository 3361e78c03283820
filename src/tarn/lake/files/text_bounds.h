#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "tarn/base/bytes.h"

namespace tarn {

/// The least and the greatest of some texts, by their bytes. Most are ruled out by comparing their
/// first bytes as one number, which is several times as fast as comparing the texts.
class TextBounds {
 public:
  /// The texts lie before `end`, up to which bytes may be read, and outlive this.
  TextBounds(std::string_view first, const char* end) : end_(end), min_(first), max_(first) {
    Narrow();
  }

  void Add(std::string_view text) {
    if (const Key key = KeyOf(text); key >= first_inside_ && key <= last_inside_) return;
    min_ = std::min(min_, text);
    max_ = std::max(max_, text);
    Narrow();
  }

  std::string_view min() const { return min_; }
  std::string_view max() const { return max_; }

 private:
  /// Fifteen bytes of text, filled up with zeros, and then its length up to sixteen. A lower key
  /// means a lower text, and equal keys mean equal texts if these are shorter than that.
  using Key = unsigned __int128;
  static constexpr size_t kKeyBytes = sizeof(Key);

  Key KeyOf(std::string_view text) const {
    static constexpr auto kMasks = [] {
      std::array<Key, kKeyBytes + 1> masks{};
      for (size_t size = 1; size <= kKeyBytes; ++size)
        masks[size] = ~(~Key{0} >> (8 * std::min(size, kKeyBytes - 1)));
      return masks;
    }();
    const size_t size = std::min(text.size(), kKeyBytes);
    const auto key_at = [size](const char* bytes) {
      const Key high = __builtin_bswap64(Load<uint64_t>(bytes));
      return ((high << 64 | __builtin_bswap64(Load<uint64_t>(bytes + 8))) & kMasks[size]) | size;
    };
    if (end_ - text.data() >= ptrdiff_t{kKeyBytes}) [[likely]]
      return key_at(text.data());
    std::array<char, kKeyBytes> copy{};
    std::copy_n(text.data(), size, copy.data());
    return key_at(copy.data());
  }

  void Narrow() {
    first_inside_ = KeyOf(min_) + (min_.size() >= kKeyBytes ? 1 : 0);
    last_inside_ = KeyOf(max_) - (max_.size() >= kKeyBytes ? 1 : 0);
  }

  const char* const end_;
  std::string_view min_, max_;
  Key first_inside_ = 0, last_inside_ = 0;
};

}  // namespace tarn
