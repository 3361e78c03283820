#include "tarn/log/invariants.h"

#include "tarn/log/testing.h"

namespace tarn {
namespace {

std::string TwoRowsAt(Offset offset) {
  std::string batch = OpaqueBatch(2, "rows");
  StampBatch(batch, offset, 0);
  return batch;
}

std::string FaultIn(const std::string& batches, Offset offset, Offset durable_offset) {
  return FindFaultInRead(Must(SplitBatches(batches)), offset, durable_offset);
}

TEST(FindFaultInReadTest, OnlyContiguousDurableBatchesMayBeServed) {
  using testing::HasSubstr;
  EXPECT_EQ(FaultIn(TwoRowsAt(Offset(4)) + TwoRowsAt(Offset(6)), Offset(5), Offset(8)), "");
  EXPECT_THAT(FaultIn(TwoRowsAt(Offset(4)), Offset(3), Offset(8)),
              HasSubstr("pass over offsets 3 to 3"));
  EXPECT_THAT(FaultIn(TwoRowsAt(Offset(4)) + TwoRowsAt(Offset(8)), Offset(4), Offset(10)),
              HasSubstr("pass over offsets 6 to 7"));
  EXPECT_THAT(FaultIn(TwoRowsAt(Offset(4)) + TwoRowsAt(Offset(4)), Offset(4), Offset(8)),
              HasSubstr("go back"));
  EXPECT_THAT(FaultIn(TwoRowsAt(Offset(4)) + TwoRowsAt(Offset(6)), Offset(4), Offset(6)),
              HasSubstr("not durable"));
}

TEST_F(LogTest, AStoppedTableTakesAndServesNothingUntilARestartAndHarmsNoOther) {
  live.insert(2);
  Must(Append(OpaqueBatch(1, "kept")));
  EXPECT_TRUE(Fails(Bucket(BucketNumber(1))->StopTable("a test says so"), Code::kInvariantBroken,
                    "says so"));
  EXPECT_TRUE(Fails(Append(OpaqueBatch(1, "refused")), Code::kInvariantBroken, "Restart"));
  EXPECT_TRUE(Fails(Bucket()->Read(Offset(), 100), Code::kInvariantBroken, "says so"));
  EXPECT_TRUE(Fails(Bucket()->OffsetAt(0), Code::kInvariantBroken, "says so"));
  EXPECT_TRUE(log->OpenBucket({TableId(2), {kNoPartition, BucketNumber(0)}})->CheckServed().ok());

  Must(Start());
  EXPECT_EQ(Must(Append(OpaqueBatch(1, "next"))), 1);
  EXPECT_THAT(Must(Bucket()->Read(Offset(), 0)), testing::HasSubstr("kept"));
}

TEST_F(LogTest, RetentionThatWouldDeleteWhatIsStillNeededStopsTheTableAndDeletesNothing) {
  struct WrongLimits final : RetentionHolds {
    Limits LimitsOf(const BucketKey&) const override { return {INT64_MAX, released}; }
    std::string_view WhoNeeds(const BucketKey&, Offset start) const override {
      if (falls_meanwhile) released = Offset(1);
      return start > 1 ? "its lake" : "";
    }
    mutable Offset released;
    bool falls_meanwhile = false;
  } holds;
  options.segment_bytes = 1;
  hooks.holds = &holds;
  Must(Start());
  for (const char* body : {"tiered", "needed", "needed too"}) Must(Append(OpaqueBatch(1, body)));

  holds.released = Offset(3);
  holds.falls_meanwhile = true;
  for (int run = 0; run < 2; ++run) Must(log->WriteCheckpointNow());
  EXPECT_THAT(Must(Bodies()), testing::ElementsAre("needed", "needed too"));

  holds.released = Offset(3);
  holds.falls_meanwhile = false;
  Must(log->WriteCheckpointNow());
  EXPECT_TRUE(Fails(Bucket()->Read(Offset(1), 0), Code::kInvariantBroken, "its lake still needs"));
  hooks.holds = nullptr;
  Must(Start());
  EXPECT_THAT(Must(Bodies()), testing::ElementsAre("needed", "needed too"));
}

TEST_F(LogTest, ATableUnderTheIdOfADroppedOneTakesNoWrite) {
  Must(Append(OpaqueBatch(1, "dropped")));
  log->Drop(TableId(1));
  EXPECT_TRUE(Fails(Append(OpaqueBatch(1, "new")), Code::kInvariantBroken, "in use again"));
}

}  // namespace
}  // namespace tarn
