#include "tarn/base/page_crcs.h"

#include <gmock/gmock.h>

#include "tarn/base/hash.h"
#include "tarn/base/testing.h"

namespace tarn {
namespace {

TEST(PageCrcsTest, AnyRangeHasTheCrcOfItsBytes) {
  SeededRandom random(1);
  std::string bytes(40'000, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random.Next());
  const PageCrcs known(std::string_view(bytes).substr(5000, 30'000));
  for (int trial = 0; trial < 500; ++trial) {
    const size_t start = random.Below(bytes.size());
    const std::string_view range = std::string_view(bytes).substr(start, random.Below(40'000));
    const auto so_far = static_cast<uint32_t>(random.Next());
    ASSERT_EQ(known.Crc(range, so_far), Crc32c(range, so_far));
  }
}

}  // namespace
}  // namespace tarn
