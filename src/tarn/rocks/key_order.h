#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace tarn {

/// The places of the keys, in RocksDB's order. Their first eight bytes settle most comparisons, as
/// one number.
inline std::vector<size_t> OrderOfKeys(std::span<const std::string_view> keys) {
  std::vector<std::pair<uint64_t, size_t>> heads;
  heads.reserve(keys.size());
  for (const std::string_view key : keys) {
    uint64_t head = 0;
    key.copy(reinterpret_cast<char*>(&head), sizeof head);
    heads.emplace_back(__builtin_bswap64(head), heads.size());
  }
  std::ranges::sort(heads, [&](const auto& a, const auto& b) {
    return a.first != b.first ? a.first < b.first : keys[a.second] < keys[b.second];
  });
  std::vector<size_t> order(heads.size());
  std::ranges::transform(heads, order.begin(), [](const auto& head) { return head.second; });
  return order;
}

}  // namespace tarn
