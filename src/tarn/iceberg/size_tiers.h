#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace tarn::iceberg {

/// Keeps those of the items that should be merged now: as many of the smallest as outweigh the
/// largest among them, or with `all` any. So what is merged at least doubles, and is not merged
/// often. It keeps two at least, and stops once they weigh `limit`.
template <typename Item, typename Weigh>
void KeepSmallestTier(std::vector<Item>& items, const Weigh& weigh, int64_t limit, bool all) {
  constexpr size_t kMostItems = 1000;
  std::ranges::stable_sort(items, {}, weigh);
  size_t count = std::min<size_t>(items.size(), 2);
  int64_t sum = 0;
  for (size_t i = 0; i < std::min(items.size(), kMostItems) && sum < limit; ++i) {
    if (all || weigh(items[i]) <= sum) count = std::max(count, i + 1);
    sum += weigh(items[i]);
  }
  items.resize(count);
}

}  // namespace tarn::iceberg
