#include "tarn/log/invariants.h"

#include "tarn/log/testing.h"

namespace tarn {
namespace {

std::string TwoRowsAt(Offset offset) {
  std::string batch = OpaqueBatch(2, "rows");
  StampBatch(batch, offset, 0);
  return batch;
}

TEST(FindFaultInReadTest, OnlyContiguousDurableBatchesMayBeServed) {
  using testing::HasSubstr;
  EXPECT_EQ(FindFaultInRead(TwoRowsAt(Offset(4)) + TwoRowsAt(Offset(6)), Offset(5), Offset(8)), "");
  EXPECT_THAT(FindFaultInRead(TwoRowsAt(Offset(4)), Offset(3), Offset(8)),
              HasSubstr("pass over offsets 3 to 3"));
  EXPECT_THAT(FindFaultInRead(TwoRowsAt(Offset(4)) + TwoRowsAt(Offset(8)), Offset(4), Offset(10)),
              HasSubstr("pass over offsets 6 to 7"));
  EXPECT_THAT(FindFaultInRead(TwoRowsAt(Offset(4)) + TwoRowsAt(Offset(4)), Offset(4), Offset(8)),
              HasSubstr("go back"));
  EXPECT_THAT(FindFaultInRead(TwoRowsAt(Offset(4)) + TwoRowsAt(Offset(6)), Offset(4), Offset(6)),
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

}  // namespace
}  // namespace tarn
