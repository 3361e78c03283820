#include "tarn/rocks/key_order.h"

#include <string>

#include <gtest/gtest.h>

namespace tarn {
namespace {

TEST(OrderOfKeys, IsThatOfUnsignedBytes) {
  std::vector<std::string> all;
  for (const size_t shared : {0, 6, 8}) {
    std::vector<std::string> made{std::string(shared, '\0')};
    for (size_t i = 0; made[i].size() < shared + 3; ++i) {
      for (const char byte : {'\xff', '\0', '\x80', 'a'}) made.push_back(made[i] + byte);
    }
    all.insert(all.end(), made.begin(), made.end());
  }
  const std::vector<std::string_view> keys(all.begin(), all.end());
  std::vector<std::string> ordered;
  for (const size_t place : OrderOfKeys(keys)) ordered.emplace_back(keys[place]);
  std::ranges::sort(all);
  EXPECT_EQ(ordered, all);
}

}  // namespace
}  // namespace tarn
