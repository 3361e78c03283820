#include "tarn/base/key_order.h"

#include <algorithm>
#include <numeric>

#include "tarn/base/testing.h"

namespace tarn {
namespace {

TEST(SortedPositionsTest, AgreesWithAStableSortOnKeysThatShareTheirStarts) {
  constexpr std::string_view kBytes("\0a\xff", 3);
  SeededRandom random(1);
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<std::string> keys(random.Below(60), std::string(random.Below(10), 'p'));
    for (std::string& key : keys) {
      key.append(random.Below(2) * 7, kBytes[random.Below(3)]);
      for (size_t more = random.Below(4); more > 0; --more) key += kBytes[random.Below(3)];
    }
    std::vector<uint32_t> expected(keys.size());
    std::iota(expected.begin(), expected.end(), 0);
    std::ranges::stable_sort(expected, {}, [&](uint32_t i) { return keys[i]; });
    EXPECT_EQ(SortedPositions(std::vector<std::string_view>(keys.begin(), keys.end())), expected);
  }
}

}  // namespace
}  // namespace tarn
