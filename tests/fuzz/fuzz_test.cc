// Each fuzz target with its seeds, with what the fuzzer has found, and with seeded changes.

#include <filesystem>
#include <fstream>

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

TEST_P(FuzzTest, ChangedSeedsBreakNoPromise) {
  const Inputs seeds = GetParam().seeds();
  SeededRandom random(1);
  int accepted = 0;
  for (int run = 0; run < GetParam().quick_runs; ++run) {
    std::string input = seeds[run % seeds.size()];
    if (random.Below(2) == 0 || !ChangeJson(random, input)) ChangeBytes(random, input);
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

// The files are named TARGET.WHAT.
TEST(FoundInputsTest, BreakNoPromise) {
  for (const auto& entry : std::filesystem::directory_iterator("found")) {
    const auto target = std::ranges::find(Targets(), entry.path().stem().string(), &Target::name);
    ASSERT_NE(target, Targets().end()) << entry.path();
    std::ifstream file(entry.path());
    EXPECT_NO_THROW((void)target->run(std::string(std::istreambuf_iterator<char>(file), {})))
        << entry.path();
  }
}

}  // namespace
}  // namespace tarn::fuzz
