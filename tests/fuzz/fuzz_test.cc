// Each fuzz target with its seeds, and with seeded changes to them.

#include "samples.h"
#include "targets.h"

namespace tarn::fuzz {

void PrintTo(const Target& target, std::ostream* out) { *out << target.name; }

namespace {

class FuzzTest : public testing::TestWithParam<Target> {};

TEST_P(FuzzTest, SeedsAreAccepted) {
  const Inputs seeds = GetParam().seeds();
  ASSERT_FALSE(seeds.empty());
  for (size_t i = 0; i < seeds.size(); ++i)
    EXPECT_EQ(GetParam().run(seeds[i]), Status::OK()) << "seed " << i;
}

// Most seeds start with a byte that picks a file or a variant, so this leaves each one empty.
TEST_P(FuzzTest, TheFirstByteOfASeedBreaksNoPromise) {
  for (const std::string& seed : GetParam().seeds())
    ASSERT_NO_THROW((void)GetParam().run(seed.substr(0, 1))) << testing::PrintToString(seed);
}

TEST_P(FuzzTest, ChangedSeedsBreakNoPromise) {
  const Inputs seeds = GetParam().seeds();
  static std::map<std::string_view, uint64_t> repeats;  // --gtest_repeat tries other changes.
  SeededRandom random(++repeats[GetParam().name]);
  int accepted = 0;
  for (int run = 0; run < GetParam().quick_runs; ++run) {
    std::string input = seeds[run % seeds.size()];
    if (random.Below(2) == 0 || !ChangeJson(random, input))
      (random.Below(3) == 0 ? ChangeVarint : ChangeBytes)(random, input);
    ASSERT_NO_THROW(accepted += GetParam().run(input).ok() ? 1 : 0)
        << testing::PrintToString(input);
  }
  EXPECT_GT(accepted, 0);
  EXPECT_LT(accepted, GetParam().quick_runs);
}

INSTANTIATE_TEST_SUITE_P(, FuzzTest, testing::ValuesIn(Targets().begin(), Targets().end()),
                         [](const auto& test) {
                           std::string name(test.param.name);
                           std::ranges::replace(name, '-', '_');
                           return name;
                         });

}  // namespace
}  // namespace tarn::fuzz
