#include "tarn/log/padding.h"
#include "tarn/log/testing.h"

namespace tarn {
namespace {

class PlacingTest : public LogTest {
 protected:
  static constexpr size_t kLarge = 70'000;

  void SetUp() override {
    options.large_batch_bytes = 20'000;
    LogTest::SetUp();
    Write(kLarge, BucketNumber(9));  // The first large batch of a table goes through the journal.
  }

  std::string NewBody(size_t size) {
    std::string body = fmt::format("<{}>", ++bodies_made_);
    while (body.size() < size) body += static_cast<char>('a' + random.Below(26));
    return body;
  }

  std::string Write(size_t size, BucketNumber bucket = {}) {
    const std::string body = NewBody(size);
    Must(Append(OpaqueBatch(1, body), bucket));
    if (bucket == 0) written.push_back(body);
    return body;
  }

  bool IsInJournal(std::string_view body) {
    return std::ranges::any_of(Must(disk.List("/journal")), [&](const std::string& name) {
      return Must(ReadFile(disk, "/journal/" + name)).find(body) != std::string::npos;
    });
  }

  std::vector<std::string> SegmentsOfFirstBucket() {
    auto names = Must(disk.List("/log/1"));
    std::erase_if(names, [](const std::string& name) {
      return !name.starts_with("0-") || !name.ends_with(".log");
    });
    for (std::string& name : names) name.insert(0, "/log/1/");
    return names;
  }

  void CutPowerAndStart() {
    disk.CutPower(&random);
    Must(Start());
  }

  /// The bodies are too long to print.
  void ExpectAllWritten() {
    for (const size_t max_bytes : {size_t{0}, size_t{150'000}, size_t{1} << 20})
      EXPECT_TRUE(Must(Bodies({}, max_bytes)) == written) << "in reads of " << max_bytes;
  }

  SeededRandom random{1};
  std::vector<std::string> written;

 private:
  int bodies_made_ = 0;
};

TEST(PaddingTest, ItIsNeverShorterThanItsHeader) {
  EXPECT_EQ(PadTo(8192), 8192U);
  EXPECT_EQ(PadTo(4080), 4096U);
  EXPECT_EQ(PadTo(4081), 8192U);
  EXPECT_EQ(PadTo(16, 20), 4116U);
  EXPECT_EQ(SizeOfPadding(MakePadding(100)), 100U);
  EXPECT_EQ(SizeOfPadding(OpaqueBatch(1, "rows")), 0U);
}

TEST_F(PlacingTest, ALargeBatchIsWrittenOnceAndReadFromTheBufferThatItCameIn) {
  const std::string body = NewBody(kLarge);
  const SharedBytes sent = OpaqueBatch(1, body);
  log->Append({{Bucket(), sent}}, true, [](const auto&) {});
  time.RunReady();
  written.push_back(body);
  EXPECT_FALSE(IsInJournal(body));
  EXPECT_TRUE(IsInJournal(Write(100)));
  EXPECT_EQ(Must(Bucket()->ReadParts(Offset(), 0)).at(0).data(), sent.data());
  Must(log->WriteCheckpointNow());
  EXPECT_EQ(Must(Bucket()->ReadParts(Offset(), 0)).at(0).data(), sent.data());
  ExpectAllWritten();

  time.Advance(std::chrono::minutes(3));
  EXPECT_NE(Must(Bucket()->ReadParts(Offset(), 0)).at(0).data(), sent.data());
  ExpectAllWritten();
}

TEST_F(PlacingTest, AReadGoesOnPastTheBatchesThatAreCached) {
  for (const size_t size : {kLarge, size_t{100}, kLarge, size_t{100}}) Write(size);
  Must(log->WriteCheckpointNow());
  const auto batches_within = [&](size_t max_bytes) {
    return Must(SplitBatches(Must(Bucket()->ReadParts(Offset(), max_bytes)))).size();
  };
  EXPECT_EQ(batches_within(3 * kLarge), 4U);
  EXPECT_EQ(batches_within(kLarge + 1000), 2U);
  EXPECT_EQ(batches_within(kLarge + 100), 1U);
}

TEST_F(PlacingTest, LargeAndSmallBatchesInTurnShareASegment) {
  for (int turn = 0; turn < 10; ++turn) {
    EXPECT_FALSE(IsInJournal(Write(kLarge + turn)));
    Write(100);
    if (turn == 5) Must(log->WriteCheckpointNow());
  }
  CutPowerAndStart();
  time.RunReady();
  ExpectAllWritten();
  EXPECT_EQ(SegmentsOfFirstBucket().size(), 1U);
  EXPECT_FALSE(Must(log->FindDamage(*Bucket())));
}

TEST_F(PlacingTest, NoPowerCutLosesOneWhateverTheSegmentsOfTheNextStartAre) {
  for (int life = 0; life < 60; ++life) {
    SCOPED_TRACE(life);
    // The disk dies after some changes, perhaps while the last life is still being recovered.
    auto changes_left = static_cast<int>(random.Below(80));
    disk.FailWhen([&](std::string_view, const std::string&) { return --changes_left < 0; });
    std::string unanswered;
    for (bool is_alive = Start().ok(); is_alive;) {
      unanswered = NewBody(random.Below(2) == 0 ? 20'000 + random.Below(9000) : random.Below(9000));
      is_alive = Append(OpaqueBatch(1, unanswered)).ok();
      if (is_alive) written.push_back(std::exchange(unanswered, ""));
      if (random.Below(10) == 0) (void)log->WriteCheckpointNow();
    }
    disk.FailWhen(nullptr);
    options.segment_bytes = 10'000 + random.Below(200'000);
    options.flush_bytes = 1 + random.Below(100'000);
    CutPowerAndStart();
    if (Bucket()->durable_offset() > written.size()) written.push_back(unanswered);
    ASSERT_TRUE(Must(Bodies()) == written);
  }
  EXPECT_GT(written.size(), 60U);
  EXPECT_FALSE(Must(log->FindDamage(*Bucket())));
}

TEST_F(PlacingTest, OneThatItsSegmentRefusesGoesThroughTheJournal) {
  Write(kLarge);
  FailOn("write", ".log");
  EXPECT_TRUE(IsInJournal(Write(kLarge)));
  disk.FailWhen(nullptr);
  EXPECT_FALSE(IsInJournal(Write(kLarge)));
  CutPowerAndStart();
  ExpectAllWritten();
}

TEST_F(PlacingTest, AFailedSyncOfItsSegmentLosesNothingAndEndsTheWrites) {
  Write(kLarge);
  Write(100);
  FailOn("sync", ".log");
  EXPECT_TRUE(IsInJournal(Write(kLarge)));
  disk.FailWhen(nullptr);
  EXPECT_TRUE(Fails(Append(OpaqueBatch(1, "next")), Code::kLogStorage, "restart"));
  EXPECT_FALSE(log->WriteCheckpointNow().ok());
  CutPowerAndStart();
  ExpectAllWritten();
}

TEST_F(PlacingTest, ASegmentThatTheJournalNeverHeardOfIsRemoved) {
  FailOn("sync", ".journal");
  EXPECT_FALSE(Append(OpaqueBatch(1, NewBody(kLarge))).ok());
  EXPECT_EQ(SegmentsOfFirstBucket().size(), 1U);
  disk.FailWhen(nullptr);
  disk.CutPower();
  Must(Start());
  EXPECT_EQ(Bucket()->durable_offset(), 0);
  EXPECT_TRUE(SegmentsOfFirstBucket().empty());
}

TEST_F(PlacingTest, DamageBeforeACheckpointCostsOnlyTheBatchThatItIsIn) {
  for (int batch = 0; batch < 3; ++batch) Write(kLarge);
  const std::string path = SegmentsOfFirstBucket().at(0);
  Flip(path, Must(ReadFile(disk, path)).find(written[1]) + 5000);
  Flip(path, 3);
  Must(Start());
  for (int flushes = 0; flushes < 2; ++flushes, time.RunReady()) {
    EXPECT_TRUE(BatchView(Must(Bucket()->Read(Offset(0), 1 << 20))).body() == written[0]);
    EXPECT_EQ(CodeOf(Bucket()->Read(Offset(1), 0).status()), Code::kCorrupt);
    EXPECT_TRUE(BatchView(Must(Bucket()->Read(Offset(2), 0))).body() == written[2]);
  }
  const auto lost = Must(log->FindDamage(*Bucket())).value();
  ASSERT_EQ(lost.size(), 1U);
  EXPECT_EQ(lost[0].start, 1);
  EXPECT_EQ(lost[0].end, 2);
}

TEST_F(PlacingTest, AMissingSegmentCostsItsLargeBatchesAndStopsNoWrite) {
  for (int batch = 0; batch < 2; ++batch) Write(kLarge);
  const std::string small = Write(100);
  Must(disk.Remove(SegmentsOfFirstBucket().at(0)));
  Must(Start());
  Must(log->WriteCheckpointNow());
  const std::string next = Write(kLarge);
  CutPowerAndStart();
  EXPECT_EQ(CodeOf(Bucket()->Read(Offset(1), 0).status()), Code::kCorrupt);
  EXPECT_EQ(BatchView(Must(Bucket()->Read(Offset(2), 0))).body(), small);
  EXPECT_TRUE(BatchView(Must(Bucket()->Read(Offset(3), 0))).body() == next);
}

TEST_F(PlacingTest, DamagedPaddingIsFoundAndRepairedWithoutALoss) {
  Write(kLarge);
  Write(100);
  Write(kLarge);
  Must(log->WriteCheckpointNow());
  const std::string path = SegmentsOfFirstBucket().at(0);
  Flip(path, Must(ReadFile(disk, path)).find(written[1]) + written[1].size() + 9);
  options.repairs = true;
  Must(Start());
  time.Clear();
  EXPECT_TRUE(Must(log->FindDamage(*Bucket())).value().empty());
  EXPECT_TRUE(Must(log->Repair(*Bucket())).empty());
  CutPowerAndStart();
  ExpectAllWritten();
}

TEST_F(PlacingTest, ItsPartsAreVerifiedByTheCrcsThatWereTakenOnArrival) {
  for (int batch = 0; batch < 3; ++batch) {
    const SharedBytes sent = OpaqueBatch(1, written.emplace_back(NewBody(kLarge)));
    log->Append({{Bucket(), sent, PageCrcs(sent.view().substr(BatchView::kHeaderSize))}}, true,
                [](const auto&) {});
    time.RunReady();
  }
  Must(log->WriteCheckpointNow());
  Must(Start());
  std::vector<std::string> seen;
  const Offset next = Bucket()->VisitInParts(
      Offset(), [&](BatchView batch, const PartLoader& load) -> Result<bool> {
        ARROW_RETURN_NOT_OK(load(batch.body()));
        seen.emplace_back(batch.body());
        return true;
      });
  EXPECT_EQ(next, 3);
  EXPECT_TRUE(seen == written);
}

TEST_F(PlacingTest, RetentionKeepsASegmentThatTheJournalIsAboutToName) {
  struct Holds final : RetentionHolds {
    Limits LimitsOf(const BucketKey&) const override { return {INT64_MAX, released}; }
    Offset released;
  } holds;
  hooks.holds = &holds;
  Must(Start());
  time.RunReady();
  Write(kLarge, BucketNumber(9));
  Write(kLarge);
  FailOn("sync", ".journal");
  EXPECT_FALSE(Append(OpaqueBatch(1, written.emplace_back(NewBody(kLarge)))).ok());
  disk.FailWhen(nullptr);
  holds.released = Offset(1);
  Must(log->WriteCheckpointNow());
  holds.released = Offset(0);
  time.Advance(Millis(200));
  ASSERT_EQ(Bucket()->durable_offset(), 2);
  hooks.holds = nullptr;
  CutPowerAndStart();
  ExpectAllWritten();
}

TEST_F(LogTest, WritersThatComeBackTogetherShareASyncAndOneAloneWaitsForNobody) {
  options.gathers_writers = true;
  Must(Start());
  time.RunReady();
  int syncs = 0;
  disk.FailWhen([&](std::string_view action, const std::string& path) {
    syncs += action == "sync" && path.ends_with(".journal") ? 1 : 0;
    return false;
  });
  for (int turn = 0; turn < 3; ++turn) Must(Append(OpaqueBatch(1, "alone")));

  // The first has a group of its own, and the second then waits for the first to come back.
  Send(OpaqueBatch(1, "first"));
  const Answer second = Send(OpaqueBatch(1, "second"));
  time.RunReady();
  EXPECT_FALSE(second->has_value());
  syncs = 0;
  Must(Append(OpaqueBatch(1, "first again")));
  Must(second->value());
  EXPECT_EQ(syncs, 1);

  // If the other stays away, the wait ends and is not tried again soon.
  const Answer left = Send(OpaqueBatch(1, "left alone"));
  time.Advance(Millis(1));
  Must(left->value());
  Send(OpaqueBatch(1, "first"));
  Must(Append(OpaqueBatch(1, "second")));
  disk.FailWhen(nullptr);
}

}  // namespace
}  // namespace tarn
