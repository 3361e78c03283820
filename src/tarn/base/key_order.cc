#include "tarn/base/key_order.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "tarn/base/bytes.h"

namespace tarn {
namespace {

/// Eight bytes of a key, as a number that sorts as they do.
struct KeyHead {
  uint64_t head;
  uint32_t position;
};

/// A radix sort, over the bytes in which the heads differ.
void SortByHead(std::vector<KeyHead>& heads) {
  if (heads.size() < 32) {
    std::ranges::sort(heads, {}, &KeyHead::head);
    return;
  }
  uint64_t differing = 0;
  for (const KeyHead& one : heads) differing |= one.head ^ heads[0].head;
  std::vector<KeyHead> moved(heads.size());
  for (int shift = 0; shift < 64; shift += 8) {
    if ((differing >> shift & 0xff) == 0) continue;
    std::array<uint32_t, 256> next{};
    for (const KeyHead& one : heads) ++next[one.head >> shift & 0xff];
    std::exclusive_scan(next.begin(), next.end(), next.begin(), uint32_t{0});
    for (const KeyHead& one : heads) moved[next[one.head >> shift & 0xff]++] = one;
    heads.swap(moved);
  }
}

}  // namespace

std::vector<uint32_t> SortedPositions(std::span<const std::string_view> keys) {
  std::vector<uint32_t> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  if (std::ranges::is_sorted(keys)) return order;

  std::string_view common = keys[0];
  for (const std::string_view key : keys)
    common = common.substr(0, std::ranges::mismatch(common, key).in1 - common.begin());
  std::vector<KeyHead> heads(keys.size());
  for (uint32_t i = 0; i < keys.size(); ++i) {
    std::array<char, 8> bytes{};
    keys[i].copy(bytes.data(), bytes.size(), common.size());
    heads[i] = {__builtin_bswap64(Load<uint64_t>(bytes.data())), i};
  }
  SortByHead(heads);
  std::ranges::transform(heads, order.begin(), &KeyHead::position);
  for (size_t start = 0, end = 0; start < heads.size(); start = end) {
    while (end < heads.size() && heads[end].head == heads[start].head) ++end;
    if (end - start < 2) continue;
    std::ranges::sort(std::span(order).subspan(start, end - start), {},
                      [&](uint32_t i) { return std::pair(keys[i], i); });
  }
  return order;
}

}  // namespace tarn
