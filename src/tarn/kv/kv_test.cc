#include <gmock/gmock.h>

#include "tarn/kv/key_checkpoints.h"
#include "tarn/kv/key_scans.h"
#include "tarn/kv/key_snapshots.h"
#include "tarn/kv/key_store.h"
#include "tarn/log/testing.h"
#include "tarn/meta/embedded_store.h"
#include "tarn/store/local_object_store.h"

namespace tarn {
namespace {

/// One bucket of a table that sums v by k, with its log and its keys on one disk.
class KeyTest : public testing::Test, public LogRig {
 protected:
  void SetUp() override { Restart(); }
  void TearDown() override { time.Clear(); }

  /// As after a power cut. RocksDB gets no chance to flush.
  void Restart() {
    time.Clear();
    disk.FailWhen([](std::string_view, const std::string&) { return true; });
    bucket.reset();
    keys.reset();
    rocks.reset();
    disk.CutPower(&random);
    disk.FailWhen(nullptr);
    Must(Start());
    rocks.emplace(disk, 16 << 20);
    keys.emplace(Must(RocksDatabase::Open(*rocks, "/keys", RocksDatabase::Kind::kReplayable)),
                 catalog, *meta, *log, time);
    TableRecord record{{{"fluss", "t"}, TableId(1)}};
    record.info.descriptor = {
        {{{"k", {TypeKind::kInt, false}}, {"v", {TypeKind::kBigInt}, "", 1, "sum"}}, {"k"}},
        "",
        {},
        {"k"},
        1,
        {{"table.merge-engine", "aggregation"}}};
    table = Must(keys->OpenTable(record));
    bucket = keys->OpenBucket(Bucket(), Offset(), table);
  }

  std::string KeyOf(int64_t k) const {
    std::string key;
    Must(table->key().Encode(Row{k}, key));
    return key;
  }

  Answer Add(int64_t k, std::optional<int64_t> v, int32_t sequence = -1) {
    std::string row, record;
    if (v) Must(PutRow(RowFormat::kCompacted, table->columns(), Row{k, *v}, row));
    PutKvRecord({KeyOf(k), row}, record);
    std::string batch = MakeKvBatch(SchemaId(1), 1, record);
    if (sequence >= 0) SetKvBatchWriter(batch, 7, sequence);
    auto answer = std::make_shared<Answer::element_type>();
    bucket->Put(table, std::move(batch), {},
                [answer](Result<Offset> end) { *answer = std::move(end); });
    return answer;
  }

  std::optional<int64_t> Find(int64_t k) {
    const std::string key = KeyOf(k);
    size_t capacity = SIZE_MAX;
    const auto value = Must(bucket->Get(std::array<std::string_view, 1>{key}, capacity))[0];
    return value ? std::optional(std::get<int64_t>(Must(table->ParseStored(*value))[1]))
                 : std::nullopt;
  }

  SeededRandom random{1};
  MemoryDisk meta_disk;
  RocksContext meta_rocks{meta_disk, 8 << 20};
  const std::unique_ptr<MetaStore> meta = Must(OpenEmbeddedStore(meta_rocks, "/meta", time));
  Catalog catalog{*meta, time};
  std::optional<RocksContext> rocks;
  std::optional<KeyStore> keys;
  KeyTablePtr table;
  std::shared_ptr<KeyBucket> bucket;
};

TEST_F(KeyTest, ChangesThatRocksDbHasYetToGetAreSeenByEveryKindOfRead) {
  for (const int64_t k : {1, 2, 3}) Add(k, k);
  time.RunReady();
  Must(keys->Flush());
  Add(1, 10);
  Add(5, 5);
  time.RunReady();
  EXPECT_EQ(Must(keys->StoredOffset(Bucket()->key())), 3);
  EXPECT_EQ(Find(1), 11);
  EXPECT_EQ(Find(3), 3);
  EXPECT_EQ(Must(bucket->GetByPrefix("", INT64_MAX, SIZE_MAX)).size(), 4U);

  Add(4, 4);
  time.RunReady();
  size_t seen = 0;
  Must(Must(bucket->OpenCursor()).Next([&](auto, auto) { return ++seen > 0; }));
  EXPECT_EQ(seen, 5U);

  Add(1, 100);
  time.RunReady();
  Must(keys->Flush());
  EXPECT_EQ(Must(keys->StoredOffset(Bucket()->key())), Bucket()->durable_offset());
  Add(1, 1000);
  time.RunReady();
  Restart();
  EXPECT_EQ(Find(1), 1111);
}

TEST_F(KeyTest, ALookupShowsAChangeOnlyOnceItIsDurableThoughWritesBuildOnIt) {
  FailOn("sync", "");
  const Answer first = Add(1, 5, 0);
  const Answer second = Add(1, 6, 1);
  time.RunReady();
  EXPECT_TRUE(Fails(first->value(), Code::kLogStorage, "injected"));
  EXPECT_FALSE(second->value().ok());
  EXPECT_EQ(Find(1), std::nullopt);
  EXPECT_EQ(Must(bucket->OpenCursor()).rows(), 0);

  disk.FailWhen(nullptr);
  time.Advance(Millis(1000));
  Add(1, 5, 0);
  const Answer retried = Add(1, 6, 1);
  time.RunReady();
  EXPECT_EQ(Must(retried->value()), 3);
  EXPECT_EQ(Find(1), 11);
}

TEST_F(KeyTest, WhatWasAcknowledgedOrReadSurvivesPowerCuts) {
  std::map<int64_t, int64_t> model;
  for (int step = 0; step < 60; ++step) {
    for (size_t writes = random.Below(5); writes > 0; --writes) {
      const auto k = static_cast<int64_t>(random.Below(8));
      const bool deletes = random.Below(4) == 0;
      Add(k, deletes ? std::nullopt : std::optional(step));
      deletes ? model.erase(k) : model[k] += step;
    }
    time.RunReady();
    if (random.Below(3) == 0) Must(keys->Flush());
    if (random.Below(3) == 0) Must(log->WriteCheckpointNow());
    if (random.Below(2) == 0) Restart();
    for (int64_t k = 0; k < 8; ++k)
      ASSERT_EQ(Find(k), model.contains(k) ? std::optional(model[k]) : std::nullopt)
          << "step " << step;
    ASSERT_EQ(Must(bucket->OpenCursor()).rows(), std::ssize(model));
  }
}

TEST_F(KeyTest, KeysInANewerFormatAreRefusedAndKept) {
  const auto restart_as_version = [&](char version) {
    time.Clear();
    bucket.reset();
    keys.reset();
    auto database = Must(RocksDatabase::Open(*rocks, "/keys", RocksDatabase::Kind::kReplayable));
    const std::string key = KeyBucket::RootOf(Bucket()->key()) + 's';
    RocksDatabase::Batch batch;
    batch.Put(key, "", version + Must(database->Get(key)).value().substr(1));
    Must(database->Write(batch));
    Must(database->Flush());
    database.reset();
    Restart();
  };
  Add(1, 5);
  time.RunReady();
  Must(keys->Flush());
  restart_as_version(2);
  const Answer refused = Add(1, 1);
  time.RunReady();
  EXPECT_TRUE(Fails(refused->value(), Code::kInvalidTable, "upgrade Tarn"));
  EXPECT_TRUE(Fails(bucket->OpenCursor(), Code::kInvalidTable, "upgrade Tarn"));
  restart_as_version(1);
  EXPECT_EQ(Find(1), 5);
}

TEST_F(KeyTest, TheFlushedOffsetMovesOnlyWithAFlushThatWorked) {
  Add(1, 1);
  time.RunReady();
  EXPECT_EQ(bucket->flushed_offset(), 0);
  FailOn("sync", ".sst");
  EXPECT_FALSE(keys->Flush().ok());
  EXPECT_EQ(bucket->flushed_offset(), 0);
  disk.FailWhen(nullptr);
  Must(keys->Flush());
  const Answer later = Add(1, 1);
  time.RunReady();
  Must(later->value());
  Restart();
  EXPECT_EQ(bucket->flushed_offset(), 1);
  EXPECT_EQ(Find(1), 2);
}

TEST_F(KeyTest, AScanGoesInOrderOfItsCallsAndEndsWhenIdle) {
  for (int64_t k = 0; k < 3; ++k) Add(k, k);
  time.RunReady();
  KeyScans scans(random, time);
  const std::string id = Must(scans.Open(Must(bucket->OpenCursor()), INT64_MAX));
  EXPECT_TRUE(Must(scans.Next(id, 0, 1)).has_more);
  EXPECT_TRUE(Fails(scans.Next(id, 0, 1), Code::kInvalidScan, "1 is next"));
  time.Advance(KeyScans::kIdleTime - Millis(1));
  EXPECT_EQ(Must(scans.Next(id, 1, 1)).values.size(), 1U);
  time.Advance(KeyScans::kIdleTime);
  EXPECT_TRUE(Fails(scans.Next(id, 2, 1), Code::kUnknownScanner, "idle"));
}

TEST_F(KeyTest, OnlySoManyScansAreOpenAtOnce) {
  KeyScans scans(random, time);
  const auto open = [&] { return scans.Open(Must(bucket->OpenCursor()), INT64_MAX); };
  for (int i = 0; i < 200; ++i) Must(open());
  EXPECT_TRUE(Fails(open(), Code::kTooManyScanners, "200 scans are open"));
  time.Advance(KeyScans::kIdleTime);
  EXPECT_TRUE(open().ok());
}

TEST_F(KeyTest, AnImageOfWritesThatTheChangelogLacksIsNotPassedOver) {
  const auto store = MakeLocalObjectStore(disk, random);
  RemoteSegments segments(*store, "/remote", time, 1 << 20);
  KeyCheckpoints checkpoints(segments, random);
  const auto restore = [&] {
    bucket->Unload();
    return checkpoints.Restore(*bucket, table, bucket->unloads(),
                               Must(checkpoints.List(Bucket()->key().owner()))[0]);
  };
  Add(1, 5);
  time.RunReady();
  const int64_t ahead = Bucket()->held_offset() + 1;
  Must(checkpoints.Save(*bucket,
                        KeyCursor::Over([] { return KeyCursor::Page(); }, Offset(ahead), 0)));
  EXPECT_TRUE(Fails(restore(), Code::kCorrupt, "up to offset 2, but the changelog ends at 1"));
  EXPECT_FALSE(bucket->is_loaded());

  Must(store->DeleteAll("/remote"));
  EXPECT_EQ(Must(restore()), 0);
  Must(checkpoints.Save(*bucket, Must(bucket->OpenOwnCursor())));
  EXPECT_GT(Must(restore()), 0);
  EXPECT_EQ(Find(1), 5);
}

TEST_F(KeyTest, ASnapshotHoldsTheChangelogUntilItsLeaseEnds) {
  const auto store = MakeLocalObjectStore(disk, random);
  const auto opened = [&] {
    auto snapshots = std::make_unique<KeySnapshots>(
        KeySnapshots::Dependencies{*meta, *rocks, disk, *store, time, random},
        KeySnapshots::Options{"/remote", "/scratch"});
    Must(snapshots->Load());
    return snapshots;
  };
  const auto exists = [](const BucketKey&) { return true; };
  const BucketKey key = Bucket()->key();
  auto snapshots = opened();
  EXPECT_FALSE(Must(snapshots->Latest({"fluss", "t"}, *Bucket(), *bucket)));
  Add(1, 1);
  time.RunReady();
  const KeySnapshot made = *Must(snapshots->Latest({"fluss", "t"}, *Bucket(), *bucket));
  EXPECT_THAT(made.files, testing::Contains(testing::EndsWith(".sst")));
  EXPECT_TRUE(Must(snapshots->Acquire("job", std::chrono::hours(3), {{key, made.id}})).empty());

  snapshots = opened();
  time.Jump(std::chrono::hours(2));
  Must(snapshots->Expire(exists));
  EXPECT_EQ(snapshots->HeldOffset(key), 1);
  time.Jump(std::chrono::hours(2));
  Must(snapshots->Expire(exists));
  EXPECT_EQ(snapshots->HeldOffset(key), INT64_MAX);
  EXPECT_TRUE(Must(store->List(made.uri, "")).empty());
  EXPECT_EQ(Must(snapshots->Acquire("job", Millis(1), {{key, made.id}})).size(), 1U);
}

}  // namespace
}  // namespace tarn
