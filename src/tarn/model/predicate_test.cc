#include "tarn/model/predicate.h"

#include <cmath>
#include <limits>

#include "tarn/base/testing.h"

namespace tarn {
namespace {

ValueBounds BoundsOfValues(const std::vector<Datum>& values) {
  ValueBounds bounds{.may_have_nulls = false, .may_have_values = false, .may_have_nans = false};
  for (const Datum& value : values) {
    const auto* real = std::get_if<double>(&value);
    (value.IsNull() ? bounds.may_have_nulls : bounds.may_have_values) = true;
    if (real != nullptr && std::isnan(*real)) bounds.may_have_nans = true;
    if (value.IsNull() || (real != nullptr && std::isnan(*real))) continue;
    if (bounds.min.IsNull() || IsLess(value, bounds.min)) bounds.min = value;
    if (bounds.max.IsNull() || IsLess(bounds.max, value)) bounds.max = value;
  }
  return bounds;
}

TEST(PredicateTest, BoundsNeverHideAValueThatPasses) {
  using Limits = std::numeric_limits<double>;
  const std::vector<Datum> reals{
      Datum(), -1.5, -0.0, 0.0, 2.0, Limits::infinity(), Limits::quiet_NaN()};
  int pruned = 0;
  for (unsigned subset = 1; subset < 1U << reals.size(); ++subset) {
    std::vector<Datum> file;
    for (size_t i = 0; i < reals.size(); ++i) {
      if ((subset >> i & 1) != 0) file.push_back(reals[i]);
    }
    for (int test = Condition::kIn; test <= Condition::kIsNotNull; ++test) {
      for (size_t i = 1; i < reals.size(); ++i) {
        const Condition condition{0, static_cast<Condition::Test>(test), {reals[i]}};
        if (MayPass(condition, BoundsOfValues(file))) continue;
        ++pruned;
        for (const Datum& value : file)
          EXPECT_FALSE(condition.Passes(value))
              << "subset " << subset << ", test " << test << ", value " << i;
      }
    }
  }
  EXPECT_GT(pruned, 500);
}

TEST(PredicateTest, BoundsInAnotherUnitAllowForLostDigits) {
  const ValueBounds micros{int64_t{-1}, int64_t{1500}};
  EXPECT_EQ(micros.InUnit(1'000'000, 1'000'000'000).min, Datum(int64_t{-1000}));
  EXPECT_EQ(micros.InUnit(1'000'000, 1'000'000'000).max, Datum(int64_t{1'500'999}));
  EXPECT_EQ(micros.InUnit(1'000'000, 1000).min, Datum(int64_t{-1}));
  EXPECT_EQ(micros.InUnit(1'000'000, 1000).max, Datum(int64_t{1}));
  EXPECT_TRUE(ValueBounds::Exactly(int64_t{INT64_MAX}).InUnit(1, 1000).max.IsNull());
}

}  // namespace
}  // namespace tarn
