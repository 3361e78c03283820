#include <arrow/record_batch.h>

#include "tarn/iceberg/testing.h"
#include "tarn/lake/files/parquet_reader.h"
#include "tarn/lake/rows/row_filter.h"

namespace tarn::iceberg {
namespace {

class CompactionTest : public testing::Test, public LakeRig {
 protected:
  void RollBackTo(int64_t snapshot) {
    Json metadata = Metadata();
    metadata["current-snapshot-id"] = metadata["refs"]["main"]["snapshot-id"] = snapshot;
    CommitAsOther(metadata);
  }

  const CompactionRequest full{.full = true};
};

class KeyCompactionTest : public CompactionTest, public testing::WithParamInterface<int> {};

TEST_P(KeyCompactionTest, RoundsRestartsAndExpiryDuringRewritesLoseNothing) {
  const int seed = GetParam();
  random = SeededRandom(seed);
  Create(seed % 2 == 0 ? "" : "truncate(1, shelf)", true,
         {{"iceberg.format-version", seed % 3 == 0 ? "3" : "2"},
          {"iceberg.write.target-file-size-bytes", seed < 3 ? "99999999" : "9000"}});
  Set("snapshot.time-retained", "0s");
  Set("snapshot.num-retained", "3");
  int commits = 0;
  for (int step = 0; step < 14; ++step) {
    if (step == 7 && seed % 3 == 1) {
      source.descriptor.custom_properties["iceberg.format-version"] = "3";
      Restart();
    }
    Change(step == 0 ? 500 : 30, 300);
    auto compaction = Rewrite({.full = random.Below(4) == 0});
    for (size_t rounds = random.Below(3); rounds > 0; --rounds) Change(15, 300);
    Expire();
    if (compaction != nullptr && random.Below(6) == 0) {
      compaction.reset();  // A kill, which leaves orphans.
      Restart();
    }
    // Only a round that replaces delete files with vectors makes work useless.
    if (compaction != nullptr) {
      const Status status = Commit(*compaction);
      ASSERT_TRUE(status.ok() || (seed % 3 == 1 && CodeOf(status) == Code::kStale))
          << status.message();
      ++commits;
    }
    ASSERT_TRUE(Read(head) == model) << "after step " << step;
  }
  EXPECT_GT(commits, 1);
  Compact(full);
  EXPECT_TRUE(Read(head) == model);
  EXPECT_EQ(Total("delete-files"), 0);
  EXPECT_EQ(Total("records"), std::ssize(model));
  now_ms += 4 * kDay;
  Expire();
  EXPECT_EQ(StoredFiles(), NeededFiles());
}

INSTANTIATE_TEST_SUITE_P(Seeds, KeyCompactionTest, testing::Range(0, 6));

TEST_F(CompactionTest, FilesStayFewAndOrderedAndRowsAreRewrittenSeldom) {
  Create("");
  Set("snapshot.time-retained", "0s");
  Set("snapshot.num-retained", "1");
  int64_t rewritten = 0;
  for (int round = 0; round < 60; ++round) {
    Append(300);
    if (Compact() > 0) {
      rewritten += Must(reader->ListSnapshots()).back().added_rows.value_or(0);
      Expire();
      ASSERT_EQ(StoredFiles(), NeededFiles());
    }
    ASSERT_LT(Total("data-files"), 8);
  }
  EXPECT_LT(rewritten, 3 * next_id);
  EXPECT_TRUE(Read(head) == model);
  for (const LakeSplit& split : Splits())
    EXPECT_TRUE(std::ranges::is_sorted(RowsIn(split, {4, 5}), [](const Row& a, const Row& b) {
      return std::ranges::lexicographical_compare(a, b, IsLess);
    }));
}

TEST_F(CompactionTest, ManifestsAreMergedWhereNoFilesAreAndKeepTheirBounds) {
  Create("id");
  for (int round = 0; round < 20; ++round) {
    Write({{int64_t{round}, Datum(), Datum(), int64_t{round}}});
    Compact();
  }
  EXPECT_EQ(Must(ReadManifestList(*store, Metadata()["snapshots"].back()["manifest-list"])).size(),
            5U);
  EXPECT_EQ(Splits({{3, Condition::kIn, {int64_t{4}}}}).size(), 1U);
  EXPECT_TRUE(Read(head) == model);
}

TEST_F(CompactionTest, ALargeFileIsRewrittenOnceAQuarterOfItsRowsAreDeleted) {
  Create("", true);
  Append(44'000);
  for (const int64_t start : {0, 6000}) {
    EXPECT_EQ(Compact(), 0);
    std::vector<Row> deletes;
    for (int64_t id = start; id < start + 6000; ++id) deletes.push_back({id});
    Write(deletes);
  }
  EXPECT_EQ(Compact(), 1);
  EXPECT_EQ(Total("records"), 32'000);
  EXPECT_EQ(Total("delete-files"), 0);
}

TEST_F(CompactionTest, ARollbackOfFilesOrOfDeletesMakesARewriteStale) {
  for (const char* version : {"2", "3"}) {
    source.path.table = "t";
    (void)catalog->Drop(source.path);
    committed = {};
    model.clear();
    Create("", true, {{"iceberg.format-version", version}});
    Change(20, 10);
    for (const bool adds_files : {true, false}) {
      const auto [before, rows] = std::pair(head, model);
      Write({adds_files ? RandomRow(99) : Row{model.begin()->first}});
      const auto compaction = Rewrite(full);
      RollBackTo(before);
      model = rows;
      EXPECT_TRUE(Fails(Commit(*compaction), Code::kStale, "has changed the files"));
      EXPECT_TRUE(Read(head) == model);
      EXPECT_EQ(StoredFiles(), NeededFiles());
    }
  }
}

TEST_F(CompactionTest, RowsKeepTheirIdsAndSequenceNumbersInVersion3) {
  Create("", false, {{"iceberg.format-version", "3"}});
  for (int64_t id = 0; id < 4; ++id) {
    Append(1);
    if (id > 0) Compact(full);
  }
  std::map<int64_t, std::pair<int64_t, int64_t>> lineage;
  Must(ForEachBatch(ReadParquet(*store, {Splits().at(0).name},
                                {{.name = "n", .type = {TypeKind::kBigInt}, .id = 1},
                                 {.name = "n", .type = {TypeKind::kBigInt}, .id = kRowIdId},
                                 {.name = "n", .type = {TypeKind::kBigInt}, .id = kRowSequenceId}}),
                    [&](const RowsPtr& batch) {
                      const arrow::RecordBatch& rows = *batch;
                      const auto at = [&](int column, int64_t row) {
                        return std::get<int64_t>(DatumAt(*rows.column(column), row));
                      };
                      for (int64_t i = 0; i < rows.num_rows(); ++i)
                        lineage[at(0, i)] = {at(1, i), at(2, i)};
                      return Status::OK();
                    }));
  int64_t id = 0;
  const Json metadata = Metadata();
  for (const Json& snapshot : metadata["snapshots"]) {
    if (snapshot["summary"]["operation"] != "append") continue;
    EXPECT_EQ(lineage[id].first, snapshot["first-row-id"]);
    EXPECT_EQ(lineage[id++].second, snapshot["sequence-number"]);
  }
  EXPECT_EQ(id, 4);
}

TEST_F(CompactionTest, AnOrderThatWasAskedForIsNotUndone) {
  Create("");
  Append(50);
  Append(50);
  EXPECT_EQ(Compact({.sort_by = {"n"}}), 1);
  Append(1);
  Append(1);
  Compact(full);
  ASSERT_EQ(Splits().size(), 2U);
  const std::vector<Row> rows = RowsIn(Splits()[0], {3});
  EXPECT_EQ(rows.size(), 100U);
  EXPECT_TRUE(std::ranges::is_sorted(rows, IsLess, [](const Row& row) { return row[0]; }));
  EXPECT_EQ(Compact({.sort_by = {"n", "shelf"}, .z_order = true}), 1);
  EXPECT_TRUE(Read(head) == model);
  EXPECT_TRUE(Fails(table->PlanCompaction({.sort_by = {"shelv"}}), Code::kInvalid, "shelf"));
}

TEST_F(CompactionTest, ADamagedPartitionDoesNotHoldUpTheOthers) {
  Create("bucket(2, id)");
  for (int round = 0; round < 8; ++round) Append(10);
  Must(store->Put(Splits()[0].name, "no Parquet"));
  const auto failing = Must(table->PlanCompaction({}));
  EXPECT_FALSE(failing->Rewrite(stop).ok());
  Must(Commit(*Rewrite()));
  EXPECT_LT(Total("data-files"), 12);
  EXPECT_FALSE(Must(table->PlanCompaction({}))->Rewrite(stop).ok());
}

TEST_F(CompactionTest, RetentionDropsWholePartitionsOfAnySpecAndCountsTheirRows) {
  Create("months(at)");
  Append(30);
  Set("iceberg.partition-spec", "days(at), shelf");
  Append(30);
  // The cut-off is in the last millisecond of 1969, and then at its end.
  now_ms = 7 * kDay - 1;
  Set("partition-retention", "7d");
  const auto early = Rewrite({.merges = false});
  EXPECT_EQ(StoredFiles(), NeededFiles());
  Must(Commit(*early));
  EXPECT_FALSE(Read(head, {{1, Condition::kLess, {int64_t{0}}}}).empty());
  ++now_ms;
  EXPECT_EQ(Compact({.merges = false}), 1);
  std::erase_if(model, [](const auto& row) {
    return !row.second[1].IsNull() && IsLess(row.second[1], int64_t{0});
  });
  EXPECT_TRUE(Read(head) == model);
  EXPECT_EQ(committed.absent_rows, 60 - std::ssize(model));
}

}  // namespace
}  // namespace tarn::iceberg
