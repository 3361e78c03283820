#include <ranges>

#include <nlohmann/json.hpp>

#include "tarn/iceberg/hadoop_catalog.h"
#include "tarn/iceberg/manifest.h"
#include "tarn/iceberg/version_files.h"
#include "tarn/lake/files/parquet_reader.h"
#include "tarn/lake/rows/row_filter.h"
#include "tarn/log/testing.h"
#include "tarn/meta/embedded_store.h"
#include "tarn/model/table_options.h"
#include "tarn/store/local_object_store.h"
#include "tarn/tiering/definition.h"
#include "tarn/tiering/table_tiering.h"

namespace tarn {
namespace {

constexpr char kLocation[] = "/lake/fluss/t";

/// The local store, with a hook that lets a test interfere with a commit.
class MeddlingStore final : public ObjectStore {
 public:
  /// Gets the real put, and returns what the committer is told. It is used once.
  std::function<Status(const std::function<Status()>& put)> on_commit;

  MeddlingStore(Disk& disk, Random& random) : real_(MakeLocalObjectStore(disk, random)) {}

  Status PutIfAbsent(const std::string& uri, std::string_view bytes) override {
    const auto put = [this, uri, copy = std::string(bytes)] {
      return real_->PutIfAbsent(uri, copy);
    };
    return on_commit ? std::exchange(on_commit, nullptr)(put) : put();
  }
  Result<std::string> Get(const std::string& uri) override { return real_->Get(uri); }
  Result<std::shared_ptr<arrow::io::RandomAccessFile>> OpenForRead(
      const std::string& uri) override {
    return real_->OpenForRead(uri);
  }
  Status Put(const std::string& uri, std::string_view bytes) override {
    return real_->Put(uri, bytes);
  }
  Result<std::shared_ptr<arrow::io::OutputStream>> OpenForWrite(const std::string& uri) override {
    return real_->OpenForWrite(uri);
  }
  Result<std::vector<std::string>> List(const std::string& directory,
                                        std::string_view prefix) override {
    return real_->List(directory, prefix);
  }
  Result<std::vector<std::string>> ListTree(const std::string& directory) override {
    return real_->ListTree(directory);
  }
  Status Delete(const std::string& uri) override { return real_->Delete(uri); }
  Status DeleteAll(const std::string& directory) override { return real_->DeleteAll(directory); }

 private:
  const std::unique_ptr<ObjectStore> real_;
};

/// The real log, catalog and Iceberg writer. The table's rows are the numbers from 0.
class TieringTest : public testing::Test, public LogRig {
 protected:
  void SetUp() override {
    Must(Start());
    Must(catalog.Initialize());
    TableDescriptor descriptor{{{{"n", {TypeKind::kBigInt}}}}, "", {}, {}, 2};
    descriptor.properties[std::string(table_option::kIcebergPartitionSpec.key)] = "bucket(2, n)";
    table = Must(catalog.CreateTable({"fluss", "t"}, descriptor, "uuid")).info;
    Must(lakes->Create({.path = table.path,
                        .uuid = "uuid",
                        .descriptor = descriptor,
                        .definition = LakeDefinition{{table, "uuid"}}.Encode()}));
    Restart();
  }

  void TearDown() override { time.Clear(); }

  TieringSource Source() {
    return {catalog,
            time,
            random,
            std::make_shared<TieredStream>(
                TieredStream{{table, "uuid"},
                             nullptr,
                             {{{kNoPartition, BucketNumber(0)}, {Bucket(BucketNumber(0))}},
                              {{kNoPartition, BucketNumber(1)}, {Bucket(BucketNumber(1))}}}}),
            lakes->Open({table.path, "uuid", table.descriptor}),
            {store, "/set-aside"},
            [] { return Status::OK(); },
            writer_pool};
  }

  void Restart(const TieringRounds::Limits& limits = {}) {
    rounds.emplace(Source(), limits);
    Must(rounds->Load());
  }

  std::string NextBatch() {
    const auto rows = RowsOf(ToArrowSchema(table.descriptor.schema.columns),
                             fmt::format("[[{}], [{}]]", written, written + 1));
    written += 2;
    return Must(EncodeArrowBatch(*rows, SchemaId(1), nullptr));
  }

  void Write(int batches = 1) {
    while (batches-- > 0)
      Must(Append(NextBatch(), BucketNumber(static_cast<int32_t>(random.Below(2)))));
  }

  Result<bool> Round() { return rounds->Run(stop); }

  Json Metadata() { return *Must(versions.Load()).metadata; }

  void CommitAsOther(const Json& metadata) {
    ASSERT_EQ(versions.Commit(Must(versions.Load()), metadata).outcome, CommitOutcome::kCommitted);
  }

  /// Adds a snapshot with the same files and no committed offsets, and expires all others.
  void ExpireOurSnapshots(bool keep_parent_id) {
    Json metadata = Metadata();
    Json snapshot = *iceberg::CurrentSnapshot(metadata);
    snapshot["parent-snapshot-id"] = keep_parent_id ? snapshot["snapshot-id"] : Json();
    metadata["current-snapshot-id"] = snapshot["snapshot-id"] = random.NextId();
    snapshot["summary"] = {{"operation", "replace"}};
    metadata["snapshots"] = Json::array({snapshot});
    CommitAsOther(metadata);
  }

  std::vector<std::string> LiveFiles() {
    const Json metadata = Metadata();
    std::vector<std::string> files;
    if (const Json* snapshot = iceberg::CurrentSnapshot(metadata)) {
      for (const auto& manifest :
           Must(iceberg::ReadManifestList(store, snapshot->at("manifest-list")))) {
        for (const auto& entry : Must(iceberg::ReadLiveFiles(store, manifest)))
          files.push_back(entry.file.uri);
      }
    }
    return files;
  }

  size_t StoredFiles() { return Must(store.List(std::string(kLocation) + "/data", "")).size(); }

  testing::AssertionResult LakeHasEachRowOnce() {
    std::multiset<int64_t> found;
    for (const std::string& file : LiveFiles()) {
      Must(ForEachBatch(
          ReadParquet(store, {file}, {{.name = "n", .type = {TypeKind::kBigInt}, .id = 1}}),
          [&](const RowsPtr& batch) {
            const arrow::RecordBatch& rows = *batch;
            for (int64_t i = 0; i < rows.num_rows(); ++i)
              found.insert(std::get<int64_t>(DatumAt(*rows.column(0), i)));
            return Status::OK();
          }));
    }
    if (std::ranges::equal(found, std::views::iota(int64_t{0}, written)))
      return testing::AssertionSuccess();
    return testing::AssertionFailure()
           << "of " << written << " rows it has " << testing::PrintToString(found);
  }

  SeededRandom random{1};
  MemoryDisk meta_disk, lake_disk;
  RocksContext rocks{meta_disk, 8 << 20};
  const std::unique_ptr<MetaStore> meta = Must(OpenEmbeddedStore(rocks, "/meta", time));
  Catalog catalog{*meta, time};
  MeddlingStore store{lake_disk, random};
  const std::unique_ptr<LakeCatalog> lakes =
      iceberg::MakeHadoopCatalog({store, time, random}, "/lake");
  iceberg::VersionFiles versions{store, kLocation};
  TableInfo table;
  WriterPool writer_pool;
  std::optional<TieringRounds> rounds;
  std::atomic<bool> stop = false;
  int64_t written = 0;
};

TEST_F(TieringTest, OnlyDurableRowsAreTiered) {
  Send(NextBatch(), BucketNumber(0), false);
  Must(Round());
  EXPECT_TRUE(Metadata()["snapshots"].empty());
  time.RunReady();
  Must(Round());
  EXPECT_TRUE(LakeHasEachRowOnce());
}

TEST_F(TieringTest, AnEpochThatCannotBeStoredAtTheStartIsStoredByTheFirstRound) {
  Write();
  meta_disk.FailWhen([](std::string_view, const std::string&) { return true; });
  Restart();
  meta_disk.FailWhen(nullptr);
  Write();
  time.Advance(std::chrono::minutes(1));
  Must(Round());
  EXPECT_EQ(Must(catalog.GetTiering(table.id)).epochs.size(), 2U);
  EXPECT_TRUE(LakeHasEachRowOnce());
}

TEST_F(TieringTest, ACommitIsRecordedBeforeItIsSent) {
  Write();
  std::optional<TieringRecord::Commit> pending;
  store.on_commit = [&](const auto& put) {
    pending = Must(catalog.GetTiering(table.id)).pending;
    return put();
  };
  Must(Round());
  EXPECT_EQ(pending,
            (TieringRecord::Commit{Metadata()["current-snapshot-id"], rounds->progress().offsets}));
}

TEST_F(TieringTest, ACommitThatLandsAndReportsAnythingElseCountsOnce) {
  for (const Code answer : {Code::kTimeout, Code::kAlreadyExists}) {
    Write();
    store.on_commit = [&](const auto& put) { return put() & Error(answer, "no"); };
    Must(Round());
    EXPECT_TRUE(LakeHasEachRowOnce());
  }
  EXPECT_EQ(Metadata()["snapshots"].size(), 2U);
}

TEST_F(TieringTest, ACommitThatLandsLateBeatsItsOwnRetry) {
  Write();
  store.on_commit = [&](const std::function<Status()>& slow) {
    store.on_commit = [slow](const auto& retry) {
      Must(slow());
      return retry();
    };
    return Error(Code::kTimeout, "no answer");
  };
  Must(Round());
  EXPECT_TRUE(LakeHasEachRowOnce());
}

TEST_F(TieringTest, ACommitThatLandsInALaterRoundStillHasItsFiles) {
  Write();
  std::function<Status()> slow;
  store.on_commit = [&](const std::function<Status()>& put) {
    slow = put;
    lake_disk.FailWhen(
        [](std::string_view action, const std::string&) { return action != "remove"; });
    return Error(Code::kTimeout, "no answer");
  };
  EXPECT_FALSE(Round().ok());
  lake_disk.FailWhen(nullptr);
  Write();
  store.on_commit = [&](const auto& put) {
    Must(slow());
    return put();
  };
  EXPECT_TRUE(Fails(Round(), Code::kStorage, "abandoned"));
  Must(Round());
  EXPECT_TRUE(LakeHasEachRowOnce());
}

TEST_F(TieringTest, ACommitIsRebasedOverAnotherEnginesChange) {
  Write();
  store.on_commit = [&](const auto& put) {
    Json metadata = Metadata();
    metadata["properties"]["theirs"] = "kept";
    metadata["unknown-to-tarn"] = 1;
    CommitAsOther(metadata);
    return put();
  };
  Must(Round());
  EXPECT_TRUE(LakeHasEachRowOnce());
  EXPECT_EQ(Metadata()["properties"]["theirs"], "kept");
  EXPECT_EQ(Metadata()["unknown-to-tarn"], 1);
  EXPECT_EQ(StoredFiles(), LiveFiles().size());
}

TEST_F(TieringTest, APausedCommitterThatWinsAFreedNameIsNotBelieved) {
  Write();
  store.on_commit = [&](const auto& put) {
    for (int i = 0; i < iceberg::VersionFiles::kKeptVersions + 5; ++i) CommitAsOther(Metadata());
    Must(put());
    return Status::OK();
  };
  Must(Round());
  EXPECT_TRUE(LakeHasEachRowOnce());
}

TEST_F(TieringTest, ARoundThatFailsOrIsTooOldLeavesNoFiles) {
  Write(4);
  lake_disk.FailWhen(
      [](std::string_view, const std::string& path) { return path.ends_with("-m0.avro"); });
  EXPECT_TRUE(Fails(Round(), Code::kStorage, "injected"));
  lake_disk.FailWhen([&](std::string_view action, const std::string& path) {
    if (action == "create" && path.ends_with(".parquet")) time.Jump(std::chrono::hours(37));
    return false;
  });
  EXPECT_TRUE(Fails(Round(), Code::kTimeout, "orphans"));
  lake_disk.FailWhen(nullptr);
  stop = true;
  EXPECT_TRUE(Fails(Round(), Code::kCancelled, "stopped"));
  EXPECT_EQ(StoredFiles(), 0U);
}

TEST_F(TieringTest, AnExpiredAncestorProvesProgressWithoutReadingRows) {
  Write();
  // The server dies after the commit, so only the pending record knows its id.
  store.on_commit = [&](const auto& put) -> Status {
    Must(put());
    throw std::runtime_error("killed");
  };
  EXPECT_THROW((void)Round(), std::runtime_error);
  ExpireOurSnapshots(true);
  for (const std::string& file : LiveFiles()) Must(store.Delete(file));
  Restart();
  Must(Round());
  EXPECT_EQ(Metadata()["snapshots"].size(), 1U);
  EXPECT_EQ(OffsetOf(rounds->progress().offsets, {kNoPartition, BucketNumber(0)}),
            Bucket(BucketNumber(0))->durable_offset());
}

TEST_F(TieringTest, ABacklogIsTakenInRoundsThatMoveEveryBucket) {
  Write(20);
  Restart({.log_bytes = 1000});
  EXPECT_TRUE(Must(Round()));
  EXPECT_EQ(rounds->progress().offsets.size(), 2U);
  while (Must(Round())) {
  }
  EXPECT_TRUE(LakeHasEachRowOnce());
}

TEST_F(TieringTest, ALaneThatFailsTakesTheFilesOfTheOthersWithIt) {
  writer_pool = {.width = 4, .task_rows = 1};
  Restart();
  Write(20);
  // Each of the two writer tasks has a file for each of the two partitions.
  lake_disk.FailWhen([](std::string_view action, const std::string& path) {
    return action == "create" && path.ends_with("-00003.parquet");
  });
  EXPECT_TRUE(Fails(Round(), Code::kStorage, "injected"));
  lake_disk.FailWhen(nullptr);
  EXPECT_EQ(StoredFiles(), 0U);
  Must(Round());
  EXPECT_TRUE(LakeHasEachRowOnce());
}

TEST_F(TieringTest, EachRowArrivesOnceThroughFaultsPowerCutsRollbacksAndExpiry) {
  writer_pool = {.width = 2, .task_rows = 2};
  int failures = 0;
  for (int step = 0; step < 150; ++step) {
    SCOPED_TRACE(testing::Message() << "step " << step);
    Write(static_cast<int>(random.Below(2)));
    // From some call on, the lake's disk fails for a while or for the rest of the round.
    lake_disk.FailWhen([from = random.Below(60), length = random.Below(2) * 1000 + 1,
                        calls = size_t{0}](std::string_view, const std::string&) mutable {
      ++calls;
      return calls > from && calls <= from + length;
    });
    const bool succeeded = Round().ok();
    failures += succeeded ? 0 : 1;
    lake_disk.FailWhen(nullptr);
    if (random.Below(2) == 0) {
      lake_disk.CutPower(&random);
      Restart();
    }
    if (succeeded) {
      ASSERT_TRUE(LakeHasEachRowOnce());
    }
    Json metadata = Metadata();
    if (metadata["snapshots"].empty() || random.Below(5) > 0) continue;
    if (random.Below(2) == 0) {
      ExpireOurSnapshots(random.Below(2) == 0);
    } else {
      metadata["current-snapshot-id"] =
          metadata["snapshots"][random.Below(metadata["snapshots"].size())]["snapshot-id"];
      CommitAsOther(metadata);
    }
  }
  Must(Round());
  EXPECT_TRUE(LakeHasEachRowOnce());
  EXPECT_GT(failures, 20);
}

TEST_F(TieringTest, AClockThatIsSetBackLengthensNoPause) {
  for (int i = 0; i < 20; ++i) Write(), Must(Round());
  Maintenance maintenance(*rounds, time, {time, {&lake_disk, "/spill"}}, stop);
  const Task failing = maintenance.Begin();
  ASSERT_TRUE(failing);
  lake_disk.FailWhen([](std::string_view, const std::string&) { return true; });
  failing();
  maintenance.Conclude();
  lake_disk.FailWhen(nullptr);
  EXPECT_FALSE(maintenance.Begin());
  time.Jump(-std::chrono::days(1));
  const Task again = maintenance.Begin();
  ASSERT_TRUE(again);
  again();
  maintenance.Conclude();
  EXPECT_EQ(maintenance.Warning(), "");

  maintenance.Ask({.full = true}, [](const Status&) {});
  ASSERT_TRUE(maintenance.Begin());
  EXPECT_TRUE(maintenance.WantsQuiet());
  time.Jump(-std::chrono::days(1));
  EXPECT_FALSE(maintenance.WantsQuiet());
}

TEST_F(TieringTest, RoundsFollowTheFreshnessAndHoldTheLogWhileTheyFail) {
  table.descriptor.properties[std::string(table_option::kLakeFreshness.key)] = "5s";
  const auto tiering = Must(TableTiering::Start(Source(), time, {time, {&lake_disk, "/spill"}}));
  time.Advance(Millis(0));
  Must(Append(NextBatch()));
  time.Advance(Millis(4999));
  EXPECT_TRUE(LiveFiles().empty());
  time.Advance(Millis(1));
  EXPECT_TRUE(LakeHasEachRowOnce());
  EXPECT_EQ(tiering->ReleasedOffset({}), 2);

  lake_disk.FailWhen([](std::string_view, const std::string&) { return true; });
  Write();
  Status synced;
  tiering->Sync([&](const Status& status) { synced = status; });
  time.Advance(Millis(0));
  EXPECT_TRUE(Fails(synced, Code::kStorage, "injected"));
  EXPECT_EQ(tiering->ReleasedOffset({}), 0);

  lake_disk.FailWhen(nullptr);
  time.Advance(Millis(1000));
  Must(tiering->state().error);
  EXPECT_TRUE(LakeHasEachRowOnce());

  tiering->Sync([&](const Status& status) { synced = status; });
  tiering->Stop();
  EXPECT_TRUE(Fails(synced, Code::kCancelled, "stopped"));
}

}  // namespace
}  // namespace tarn
