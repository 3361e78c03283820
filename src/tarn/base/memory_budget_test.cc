#include "tarn/base/memory_budget.h"

#include <atomic>
#include <numeric>
#include <thread>
#include <vector>

#include <gmock/gmock.h>

namespace tarn {
namespace {

constexpr MemoryUse kTestedUse = MemoryUse::kUploads;

class MemoryBudgetTest : public testing::Test {
 protected:
  MemoryBudgetTest() { SetMemoryLimit({.ceilings = {{kTestedUse, 100}}}); }
  ~MemoryBudgetTest() override {
    served_.clear();
    EXPECT_EQ(MemoryHeldBy(kTestedUse), 0);
    EXPECT_EQ(MemoryWaitersOf(kTestedUse), 0);
    SetMemoryLimit({});
  }

  void Ask(int64_t bytes) {
    MemoryReservation::WhenFree(kTestedUse, bytes, [this](MemoryReservation given) {
      served_.push_back(std::move(given));
    });
  }

  std::vector<MemoryReservation> served_;
};

TEST(DivideMemoryTest, SharesLeaveRoomWithinAnyLimitAndKeepToTheirCeilings) {
  const auto ceilings = DivideMemory({});
  for (int64_t limit = kLeastMemoryLimit; limit < int64_t{1} << 40; limit *= 2) {
    const auto shares = DivideMemory({limit});
    EXPECT_LT(std::accumulate(shares.begin(), shares.end(), int64_t{0}), limit / 100 * 85);
    for (size_t use = 0; use < kMemoryUses; ++use) {
      EXPECT_GT(shares[use], 1 << 20);
      EXPECT_LE(shares[use], ceilings[use]);
    }
  }
  EXPECT_EQ(DivideMemory({int64_t{1} << 40}), ceilings);
}

TEST(DivideMemoryTest, WhatACeilingSavesGoesToTheOthers) {
  const auto keys = static_cast<size_t>(MemoryUse::kKeys);
  const auto scans = static_cast<size_t>(MemoryUse::kScans);
  const auto shares = DivideMemory({512 << 20, {{MemoryUse::kKeys, 16 << 20}}});
  EXPECT_EQ(shares[keys], 16 << 20);
  EXPECT_GT(shares[scans], DivideMemory({512 << 20})[scans]);
}

TEST_F(MemoryBudgetTest, SmallRequestsDoNotOvertakeALargeOne) {
  auto first = MemoryReservation::Wait(kTestedUse, 60);
  Ask(80);
  Ask(10);
  EXPECT_TRUE(served_.empty());
  EXPECT_FALSE(MemoryReservation::Try(kTestedUse, 1));
  first.reset();
  ASSERT_EQ(served_.size(), 2);
  EXPECT_EQ(served_[0].bytes(), 80);
}

TEST_F(MemoryBudgetTest, MoreThanTheShareIsServedAloneWhateverOthersHaveTaken) {
  const auto kept = MemoryReservation::Take(kTestedUse, 100);
  auto first = MemoryReservation::Wait(kTestedUse, 500);
  Ask(500);
  EXPECT_TRUE(served_.empty());
  first.reset();
  EXPECT_EQ(served_.size(), 1);
}

TEST_F(MemoryBudgetTest, AWaiterThatGivesUpLeavesTheQueue) {
  const auto first = MemoryReservation::Wait(kTestedUse, 60);
  EXPECT_FALSE(MemoryReservation::Wait(kTestedUse, 60, [] { return true; }));
  EXPECT_TRUE(MemoryReservation::Try(kTestedUse, 40));
}

TEST_F(MemoryBudgetTest, ManyThreadsAllFinishWithinTheShare) {
  std::atomic<int> excesses = 0;
  std::vector<std::jthread> threads;
  for (int64_t bytes = 10; bytes <= 80; bytes += 10) {
    threads.emplace_back([&excesses, bytes] {
      for (int i = 0; i < 500; ++i) {
        const auto memory = MemoryReservation::Wait(kTestedUse, bytes);
        if (MemoryHeldBy(kTestedUse) > 100) ++excesses;
      }
    });
  }
  threads.clear();
  EXPECT_EQ(excesses, 0);
}

TEST_F(MemoryBudgetTest, GaugesAndResizedReservationsShowInWhatIsHeld) {
  const MemoryGauge gauge(kTestedUse, [] { return 7; });
  auto memory = MemoryReservation::Take(kTestedUse);
  memory.Resize(90);
  EXPECT_FALSE(memory.TryGrow(11));
  EXPECT_TRUE(memory.TryGrow(10));
  EXPECT_EQ(MemoryHeldBy(kTestedUse), 107);
}

}  // namespace
}  // namespace tarn
