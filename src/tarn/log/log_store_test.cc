#include "tarn/log/testing.h"

namespace tarn {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

TEST_F(LogTest, ManyBucketsShareOneSync) {
  Must(Append(OpaqueBatch(1, "opens the file")));
  int syncs = 0;
  disk.FailWhen([&](std::string_view action, const std::string&) {
    syncs += action.starts_with("sync") ? 1 : 0;
    return false;
  });
  Send(OpaqueBatch(1, "in flight"));
  std::vector<Answer> answers(1000);
  for (int bucket = 0; bucket < 1000; ++bucket)
    answers[bucket] = Send(OpaqueBatch(1, "queued"), BucketNumber(bucket + 1));
  time.RunReady();
  EXPECT_EQ(syncs, 2);
  for (const Answer& answer : answers) EXPECT_EQ(Must(answer->value()), 0);
}

TEST_F(LogTest, NeitherReadersNorRepeatsSeeAWriteBeforeItsSync) {
  const Answer early = Send(OpaqueBatch(2, "a", 7, 0), BucketNumber(0), false);
  const Answer duplicate = Send(OpaqueBatch(2, "a", 7, 0));
  EXPECT_EQ(Must(early->value()), 0);
  EXPECT_FALSE(duplicate->has_value());
  EXPECT_THAT(Must(Bodies()), IsEmpty());
  EXPECT_EQ(Must(Bucket()->OffsetAt(0)), 0);
  time.RunReady();
  EXPECT_EQ(Must(duplicate->value()), 0);
  EXPECT_THAT(Must(Bodies()), ElementsAre("a"));
}

TEST_F(LogTest, AFailedSyncKeepsItsOffsetsAndIsWrittenAgain) {
  Must(Append(OpaqueBatch(1, "a", 7, 0)));
  FailOn("sync", ".journal");
  const Answer second = Send(OpaqueBatch(1, "b", 7, 1));
  EXPECT_TRUE(Fails(Append(OpaqueBatch(1, "c", 7, 2)), Code::kLogStorage, "injected"));
  EXPECT_TRUE(Fails(second->value(), Code::kLogStorage, "injected"));
  EXPECT_TRUE(Fails(Append(OpaqueBatch(1, "b", 7, 1)), Code::kLogStorage, "refused"));
  EXPECT_THAT(Must(Bodies()), ElementsAre("a"));

  disk.FailWhen(nullptr);
  time.Advance(Millis(1000));
  EXPECT_EQ(Must(Append(OpaqueBatch(1, "b", 7, 1))), 1);
  disk.CutPower();
  Must(Start());
  EXPECT_THAT(Must(Bodies()), ElementsAre("a", "b", "c"));
}

TEST_F(LogTest, AFencedJournalEndsAllWrites) {
  struct Fenced final : Journal {
    Status Replay(uint64_t, const std::function<Status(const JournalGroup&)>&) override {
      return {};
    }
    void Append(std::shared_ptr<const JournalGroup>,
                std::function<void(const Status&)> done) override {
      waiting.push_back(std::move(done));
    }
    Result<bool> Trim(uint64_t) override { return false; }
    std::vector<std::function<void(const Status&)>> waiting;
  } fenced;
  time.Clear();
  log.emplace(options, disk, fenced, time, time);
  const Answer answer = Send(OpaqueBatch(1, "a"));
  fenced.waiting.at(0)(Error(Code::kFenced, "taken over"));
  time.Advance(Millis(10'000));
  EXPECT_TRUE(Fails(answer->value(), Code::kFenced, "taken over"));
  EXPECT_TRUE(Fails(Append(OpaqueBatch(1, "b")), Code::kFenced, "taken over"));
  EXPECT_EQ(fenced.waiting.size(), 1U);
}

TEST_F(LogTest, WhatRecoveryShowedSurvivesALaterPowerCut) {
  Must(Append(OpaqueBatch(1, "a")));
  // The server dies between the write and its sync.
  disk.FailWhen([](std::string_view action, const std::string&) -> bool {
    if (action == "sync") throw std::runtime_error("killed");
    return false;
  });
  Send(OpaqueBatch(1, "b"));
  EXPECT_THROW(time.RunReady(), std::runtime_error);
  disk.FailWhen(nullptr);
  Must(Start());
  EXPECT_THAT(Must(Bodies()), ElementsAre("a", "b"));
  disk.CutPower();
  Must(Start());
  EXPECT_THAT(Must(Bodies()), ElementsAre("a", "b"));
}

TEST_F(LogTest, ACheckpointWhoseNameWasNeverSyncedDoesNotCostTheJournal) {
  Must(Append(OpaqueBatch(1, "a")));
  bool renamed = false;
  disk.FailWhen([&](std::string_view action, const std::string&) {
    renamed = renamed || action == "rename";
    return renamed && action == "sync-directory";
  });
  EXPECT_TRUE(Fails(log->WriteCheckpointNow(), Code::kStorage, "injected"));
  disk.FailWhen(nullptr);
  Must(Start());
  Must(log->WriteCheckpointNow());
  disk.CutPower();
  Must(Start());
  EXPECT_THAT(Must(Bodies()), ElementsAre("a"));
}

TEST_F(LogTest, ATornTailIsCutWhereverItEnds) {
  Must(Append(OpaqueBatch(1, "kept")));
  const std::string path = OnlyFile("/journal", ".journal");
  const std::string mark = Must(ReadFile(disk, "/journal/synced"));
  const size_t kept = GroupsOf(path).size();
  Must(Append(OpaqueBatch(1, "torn")));
  const std::string whole = GroupsOf(path);
  for (size_t cut = kept; cut < whole.size(); ++cut) {
    // At the file's end, or over the zeros that were written ahead.
    Must(WriteFile(disk, path, whole.substr(0, cut) + std::string(cut % 2 * 1000, '\0')));
    Must(WriteFile(disk, "/journal/synced", mark));
    Must(Start());
    const bool has_body = whole.substr(kept, cut - kept).find("torn") != std::string::npos;
    EXPECT_EQ(Must(Bodies()).size(), has_body ? 2U : 1U) << cut;
  }
}

TEST_F(LogTest, ALostSegmentDoesNotStopItsBucketsWrites) {
  Must(Append(OpaqueBatch(1, "lost")));
  Must(log->WriteCheckpointNow());
  Must(disk.Remove(OnlyFile("/log/1", ".log")));
  Must(Start());
  Must(Append(OpaqueBatch(1, "new")));
  Must(log->WriteCheckpointNow());
  EXPECT_TRUE(Fails(Bucket()->Read(Offset(), 1000), Code::kCorrupt, "a segment is missing"));
  EXPECT_EQ(BatchView(Must(Bucket()->Read(Offset(1), 1000))).body(), "new");
}

TEST_F(LogTest, EveryOffsetAndTimeIsFoundWithOrWithoutASoundIndex) {
  options.segment_bytes = 100'000;
  Must(Start());
  const int64_t start = time.NowMs();
  constexpr int64_t kBatches = 150;
  for (int64_t i = 0; i < kBatches; ++i) {
    Must(Append(OpaqueBatch(3, std::string(i * i % 5000, 'x'))));
    if (i % 2 == 1) time.Jump(Millis(10));
    if (i % 40 == 0) Must(log->WriteCheckpointNow());
  }
  for (const bool damaged : {false, true}) {
    if (damaged) Flip("/log/1/0-00000000000000000000.index", 16 + 28 * 2 + 9);
    for (int64_t i = 0; i < kBatches; ++i) {
      EXPECT_EQ(BatchView(Must(Bucket()->Read(Offset(3 * i + i % 3), 0))).base_offset(), 3 * i);
      EXPECT_EQ(Must(Bucket()->OffsetAt(start + i / 2 * 10 - i % 2)), i / 2 * 6);
    }
    EXPECT_EQ(Must(Bucket()->OffsetAt(INT64_MAX)), 3 * kBatches);
    EXPECT_EQ(Must(Bodies(BucketNumber(0), 7000)).size(), kBatches);
  }
}

TEST_F(LogTest, AnyPartOfALargeBatchIsReadAloneWhereverTheBatchStarts) {
  SeededRandom random(1);
  std::vector<std::string> bodies;
  // The headers end, straddle and start a block of the file.
  for (const size_t size : {73'728 - 16 - 48, 73'728 + 20, 73'728 + 28, 65'536, 200'001}) {
    std::string& body = bodies.emplace_back(size - BatchView::kHeaderSize, '\0');
    for (char& byte : body) byte = static_cast<char>(random.Next());
    Must(Append(OpaqueBatch(2, body)));
    if (bodies.size() % 2 == 0) Must(log->WriteCheckpointNow());
  }
  Must(Append(OpaqueBatch(1, "small")));
  Must(log->WriteCheckpointNow());
  const auto compare = [&](BatchView batch, const PartLoader& load) -> Result<bool> {
    const std::string& body = bodies.at(batch.base_offset().value() / 2);
    for (int i = 0; i < 5; ++i) {
      const size_t start = random.Next() % body.size();
      const size_t size = i == 4 ? body.size() : random.Next() % 9000;
      ARROW_RETURN_NOT_OK(load(batch.body().substr(start, size)));
      EXPECT_TRUE(batch.body().substr(start, size) == body.substr(start, size));
    }
    return true;
  };
  for (Offset offset{0}; offset <= 11; ++offset)
    EXPECT_EQ(Bucket()->VisitInParts(offset, compare), std::max<int64_t>(offset, 10));

  Flip(OnlyFile("/log/1", ".log"), 2 * 73'728 + 100);
  EXPECT_EQ(Bucket()->VisitInParts(Offset(), compare), 4);
}

TEST_F(LogTest, WritesGoOnDuringACheckpointAndTheNextOneSyncsThem) {
  Must(Append(OpaqueBatch(1, "before")));
  options.flush_bytes = 100;
  // A checkpoint asks for the limits after it has flushed the tails, and before it syncs them.
  struct Interrupting final : RetentionHolds {
    Limits LimitsOf(const BucketKey&) const override {
      if (task) std::exchange(task, nullptr)();
      return {};
    }
    mutable Task task;
  } holds;
  ManualExecutor never;
  journal = MakeLocalJournal(disk, "/journal", time, journal_file_bytes, MissingGroups::kFail);
  time.Clear();
  log.emplace(options, disk, *journal, never, time);
  Must(log->Recover(live, dropped));
  log->Start({.holds = &holds});
  const std::string during(200, 'd');
  holds.task = [&] { Must(Append(OpaqueBatch(1, during))); };
  Must(log->WriteCheckpointNow());
  EXPECT_GT(Bucket()->usage().local_bytes, during.size());

  Must(log->WriteCheckpointNow());
  disk.CutPower();
  Must(Start());
  EXPECT_THAT(Must(Bodies()), ElementsAre("before", during));
}

TEST_F(LogTest, TimeNeverGoesBackEvenAcrossARestart) {
  Must(Append(OpaqueBatch(1, "a")));
  const int64_t first = time.NowMs();
  Must(log->WriteCheckpointNow());
  time.Jump(Millis(-5000));
  Must(Start());
  Must(Append(OpaqueBatch(1, "b")));
  EXPECT_EQ(BatchView(Must(Bucket()->Read(Offset(1), 0))).timestamp(), first);
}

TEST_F(LogTest, AfterAFailedSegmentSyncOnlyTheJournalIsTrusted) {
  Must(Append(OpaqueBatch(1, "a")));
  FailOn("sync", ".log");
  EXPECT_FALSE(log->WriteCheckpointNow().ok());
  disk.FailWhen(nullptr);
  EXPECT_TRUE(Fails(log->WriteCheckpointNow(), Code::kStorage, "restart Tarn"));
  EXPECT_TRUE(Fails(Append(OpaqueBatch(1, "b")), Code::kLogStorage, "restart Tarn"));
  disk.CutPower();
  Must(Start());
  EXPECT_THAT(Must(Bodies()), ElementsAre("a"));
}

TEST_F(LogTest, WhileSegmentsTakeNoWritesRowsAreServedFromMemoryAndNewOnesRefused) {
  options.flush_bytes = 1;
  Must(Start());
  FailOn("write", ".log");
  Must(Append(OpaqueBatch(1, "a")));
  EXPECT_TRUE(Fails(Append(OpaqueBatch(1, "b")), Code::kLogStorage, "injected"));
  Must(Start());
  EXPECT_THAT(Must(Bodies()), ElementsAre("a"));
  time.RunReady();
  disk.FailWhen(nullptr);
  time.Advance(Millis(1000));
  Must(Append(OpaqueBatch(1, "c")));
  EXPECT_THAT(Must(Bodies()), ElementsAre("a", "c"));
}

TEST_F(LogTest, OneTablesSegmentsDoNotStopAnothersWrites) {
  live.insert(2);
  Must(Start());
  disk.FailWhen(
      [](std::string_view, const std::string& path) { return path.starts_with("/log/2"); });
  const auto append_to_sick = [&] {
    Status status;
    log->Append({{log->OpenBucket({TableId(2), {}}), OpaqueBatch(1, "sick")}}, true,
                [&](const auto& results) { status = results[0].status(); });
    time.RunReady();
    return status;
  };
  Must(append_to_sick());
  Must(Append(OpaqueBatch(1, "a")));
  EXPECT_TRUE(Fails(log->WriteCheckpointNow(), Code::kStorage, "/log/2"));
  EXPECT_TRUE(Fails(append_to_sick(), Code::kLogStorage, "/log/2"));
  Must(Append(OpaqueBatch(1, "b")));

  disk.CutPower();
  Must(Start());
  EXPECT_THAT(Must(Bodies()), ElementsAre("a", "b"));
  EXPECT_EQ(log->OpenBucket({TableId(2), {}})->durable_offset(), 1);
}

TEST_F(LogTest, ABacklogFirstSlowsWritersAndThenRefusesThem) {
  options.max_queued_bytes = 4000;
  Must(Start());
  const auto send = [&] {
    return Send(OpaqueBatch(1, std::string(952, 'x')), BucketNumber(0), false);
  };
  EXPECT_TRUE(send()->has_value());  // In flight.
  EXPECT_TRUE(send()->has_value());
  for (int i = 0; i < 3; ++i) EXPECT_FALSE(send()->has_value());
  EXPECT_TRUE(Fails(send()->value(), Code::kOverloaded, "not keeping up"));
  time.RunReady();
  EXPECT_EQ(Must(send()->value()), 5);
}

TEST_F(LogTest, AnIdleWriterIsForgottenAndGoesOnCounting) {
  for (int32_t sequence = 0; sequence < 2; ++sequence)
    Must(Append(OpaqueBatch(1, "old", 7, sequence)));
  time.Jump(options.writer_expiry + Millis(1));
  Must(log->WriteCheckpointNow());
  Must(Start());
  EXPECT_TRUE(Fails(Append(OpaqueBatch(1, "x", 8, 2)), Code::kOutOfOrderSequence, "0 is next"));
  EXPECT_EQ(Must(Append(OpaqueBatch(1, "new", 7, 2))), 2);
  EXPECT_TRUE(Fails(Append(OpaqueBatch(1, "x", 7, 4)), Code::kOutOfOrderSequence, "3 is next"));
}

TEST_F(LogTest, RetentionNeedsBothLimitsAndKeepsOffsetsAndSequences) {
  struct Hooks final : RetentionHolds, ColdReader {
    Limits LimitsOf(const BucketKey&) const override { return limits; }
    Offset EarliestOffset(const BucketKey&, Offset) const override { return Offset(1); }
    Result<std::string> Read(const BucketKey&, Offset, size_t) override { return "cold"; }
    Result<std::optional<Offset>> OffsetAt(const BucketKey&, int64_t, Offset) override {
      return Offset(1);
    }
    Limits limits;
  } fake;
  options.segment_bytes = 1;
  hooks.holds = &fake;
  Must(Start());
  const int64_t start = time.NowMs();
  for (int32_t sequence = 0; sequence < 3; ++sequence, time.Jump(Millis(10)))
    Must(Append(OpaqueBatch(1, "x", 7, sequence)));
  for (const auto& [limits, earliest] :
       std::vector<std::pair<RetentionHolds::Limits, int64_t>>{{{}, 0},
                                                               {{start + 10, Offset(3)}, 1},
                                                               {{INT64_MAX, Offset(2)}, 2},
                                                               {{INT64_MAX, Offset(3)}, 3}}) {
    fake.limits = limits;
    Must(log->WriteCheckpointNow());
    EXPECT_EQ(Bucket()->earliest_offset(), earliest);
  }
  EXPECT_TRUE(
      Fails(Bucket()->Read(Offset(2), 100), Code::kOffsetOutOfRange, "holds offsets 3 to 3"));

  disk.CutPower();
  hooks.cold = &fake;
  Must(Start());
  EXPECT_THAT(Must(disk.List("/log/1")), IsEmpty());
  EXPECT_EQ(Must(Append(OpaqueBatch(1, "x", 7, 2))), 2);
  EXPECT_EQ(Must(Bucket()->Read(Offset(2), 100)), "cold");
  EXPECT_EQ(Must(Bucket()->OffsetAt(0)), 1);
  EXPECT_TRUE(
      Fails(Bucket()->Read(Offset(), 100), Code::kOffsetOutOfRange, "holds offsets 1 to 3"));
  time.Clear();
}

TEST_F(LogTest, ADroppedTableIsForgottenOnlyWhenNoReplayCanMentionIt) {
  Must(Append(OpaqueBatch(1, "stored")));
  Must(log->WriteCheckpointNow());
  const auto bucket = Bucket();
  Send(OpaqueBatch(1, "in flight"));
  Send(OpaqueBatch(1, "queued"));
  log->Drop(TableId(1));
  Must(log->WriteCheckpointNow());
  EXPECT_TRUE(log->Remembers(1));
  time.Advance(options.checkpoint_interval);
  EXPECT_FALSE(log->Remembers(1));
  EXPECT_TRUE(Fails(bucket->Read(Offset(), 100), Code::kUnknownTableOrBucket, "dropped"));

  disk.CutPower();
  live.clear();
  Must(Start());
  EXPECT_THAT(Must(disk.List("/log")), ElementsAre("checkpoint"));
}

// Writers retry through kills, power cuts and failing calls. Every batch that was acknowledged or
// seen by a reader must stay, once, in order.
TEST(LogModelTest, NothingAcknowledgedOrReadIsLostOrDoubled) {
  constexpr int kBuckets = 3;
  size_t acknowledged = 0;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    SeededRandom random(seed);
    LogRig rig;
    rig.options = {.directory = "/log",
                   .segment_bytes = 30'000,
                   .checkpoint_bytes = 60'000,
                   .flush_bytes = 9'000,
                   .max_open_files = 2};
    rig.journal_file_bytes = 20'000;
    Must(rig.Start());
    const auto flaky = [&](std::string_view, const std::string&) { return random.Below(15) == 0; };
    const auto body = [](int32_t sequence) {
      return std::string(sequence * 977 % 6000, static_cast<char>(sequence));
    };
    int32_t next[kBuckets] = {};
    int64_t seen[kBuckets] = {};

    for (int step = 0; step < 80; ++step) {
      std::vector<std::tuple<int, int32_t, LogRig::Answer>> sent;
      for (int bucket = 0; bucket < kBuckets; ++bucket) {
        for (int32_t sequence = next[bucket],
                     end = sequence + static_cast<int32_t>(random.Below(3));
             sequence < end; ++sequence) {
          sent.emplace_back(
              bucket, sequence,
              rig.Send(OpaqueBatch(1, body(sequence), 7, sequence), BucketNumber(bucket)));
        }
      }
      rig.disk.FailWhen(nullptr);
      if (random.Below(3) == 0) rig.disk.FailWhen(flaky);
      if (random.Below(10) > 0) rig.time.Advance(Millis(random.Below(600)));
      for (const auto& [bucket, sequence, answer] : sent) {
        if (!*answer || !(*answer)->ok()) continue;
        ASSERT_EQ(***answer, sequence);
        next[bucket] = std::max(next[bucket], sequence + 1);
      }
      for (int bucket = 0; bucket < kBuckets; ++bucket)
        seen[bucket] = rig.Bucket(BucketNumber(bucket))->durable_offset();
      if (random.Below(6) > 0) continue;

      rig.disk.FailWhen(nullptr);
      if (random.Below(2) == 0) rig.disk.CutPower(&random);
      Must(rig.Start());
      for (int bucket = 0; bucket < kBuckets; ++bucket) {
        const Offset end = rig.Bucket(BucketNumber(bucket))->durable_offset();
        ASSERT_GE(end, std::max<int64_t>(next[bucket], seen[bucket]));
        for (int32_t offset = 0; offset < end; ++offset) {
          ASSERT_TRUE(
              BatchView(Must(rig.Bucket(BucketNumber(bucket))->Read(Offset(offset), 0))).body() ==
              body(offset));
        }
      }
    }
    acknowledged += next[0];
  }
  EXPECT_GT(acknowledged, 5000U);
}

}  // namespace
}  // namespace tarn
