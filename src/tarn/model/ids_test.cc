#include "tarn/model/ids.h"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

namespace tarn {

TEST(TypedIntTest, IsMadeOnlyByNamingItsType) {
  EXPECT_TRUE((std::is_constructible_v<Offset, int64_t>));
  EXPECT_FALSE((std::is_convertible_v<int64_t, Offset>));
  EXPECT_FALSE((std::is_constructible_v<Offset, TableId>));
  EXPECT_FALSE((std::is_constructible_v<PartitionId, TableId>));
}

TEST(TypedIntTest, IsNotComparedWithAnotherMeaningOrCutShort) {
  const auto can_order = [](auto left, auto right) { return requires { left < right; }; };
  const auto can_equal = [](auto left, auto right) { return requires { left == right; }; };
  EXPECT_TRUE(can_order(Offset(), Offset()) && can_equal(Offset(), 0));
  EXPECT_FALSE(can_order(Offset(), TableId()));
  EXPECT_FALSE(can_equal(BucketNumber(), SchemaId()));
  EXPECT_FALSE((std::is_convertible_v<Offset, int32_t>));
}

TEST(TypedIntTest, CountsAndIsWrittenAsItsNumber) {
  const Offset far(10'000'000'000);
  EXPECT_EQ(far + 2 - far, 2);
  EXPECT_LT(kNoPartition, size_t{0});
  EXPECT_EQ(fmt::format("{}", far), "10000000000");
  EXPECT_EQ(nlohmann::json(far).dump(), "10000000000");
  EXPECT_EQ(nlohmann::json::parse("10000000000").get<Offset>(), far);
}

}  // namespace tarn
