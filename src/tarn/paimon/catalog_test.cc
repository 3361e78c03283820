#include "tarn/paimon/catalog.h"

#include <arrow/record_batch.h>
#include <gmock/gmock.h>

#include "tarn/base/testing.h"
#include "tarn/lake/files/parquet_reader.h"
#include "tarn/lake/testing.h"

namespace tarn::paimon {
namespace {

/// The columns are `id`, `p`, which is "a" for an even id and "b" for an odd one, and `g`.
class PaimonCatalogTest : public testing::Test, public MemoryWarehouse {
 protected:
  void Create(bool keyed, const std::string& spec, Properties options) {
    (void)catalog->Drop(source.path);
    ++source.table_id;
    source.descriptor = {.schema = {{{"id", {TypeKind::kInt, false}},
                                     {"p", {TypeKind::kString}},
                                     {"g", {TypeKind::kDecimal, true, 5, 2}}}},
                         .properties = {{"table.datalake.paimon.partition-spec", spec}},
                         .custom_properties = std::move(options)};
    keyed ? void(source.descriptor.schema.primary_key = {"id"})
          : void(source.descriptor.partition_keys = {"p"});
    Must(catalog->Create(source));
    table = catalog->Open(source);
  }

  std::unique_ptr<LakeWriter> Round(const std::vector<int64_t>& ids, bool replaces = false) {
    Must(table->Refresh());
    const auto builder =
        Must(BatchBuilder::Make(ToArrowSchema(LakeColumns(source.descriptor.schema))));
    for (const int64_t id : ids) {
      Must(builder->Append(
          {id, std::string(id % 2 == 0 ? "a" : "b"), Int128{id / 4}, int64_t{0}, id, int64_t{0}}));
    }
    auto writer = Must(table->NewWriter(1, stop));
    if (replaces) Must(writer->task(0).StartBucket("", BucketNumber(0), true));
    if (!ids.empty()) Must(writer->task(0).Write({Must(builder->Finish())}));
    Must(writer->task(0).End());
    Must(writer->Finish());
    return writer;
  }

  std::vector<int64_t> Ids(std::optional<int64_t> snapshot = {}) const {
    const auto reader = catalog->OpenReader(source);
    std::vector<int64_t> ids;
    for (const LakeSplit& split :
         Must(reader->Plan(snapshot.value_or(Must(reader->Head()).value_or(0)), {}))) {
      const RowSource batches = ReadParts(Must(split.open()), {0});
      while (const RowsPtr rows = Must(batches())) {
        for (int64_t row = 0; row < rows->num_rows(); ++row)
          ids.push_back(std::get<int64_t>(DatumAt(*rows->column(0), row)));
      }
    }
    std::ranges::sort(ids);
    return ids;
  }

  const std::atomic<bool> stop = false;
  ManualExecutor time;
  const std::unique_ptr<LakeCatalog> catalog =
      MakeCatalog({*store, time, random, index.get(), {&disk, "/scratch"}}, "/lake");
  LakeSource source{{"fluss", "t"}, "uuid"};
  std::unique_ptr<LakeTable> table;
};

TEST_F(PaimonCatalogTest, ARoundWithNoRowsCarriesItsMarkInEveryMode) {
  const Properties fixed{{"paimon.bucket", "2"}, {"paimon.bucket-key", "id"}};
  for (const bool keyed : {false, true}) {
    for (const auto& [spec, options] :
         std::vector<std::pair<std::string, Properties>>{{"", fixed}, {"", {}}, {"g", {}}}) {
      Create(keyed, spec, options);
      Must(Round({})->Commit({1, {}, 0, "first"}));
      EXPECT_EQ(Must(table->Refresh()).committed.value_or(CommittedOffsets()).stream, "first");
      Must(Round({1, 2, 5})->Commit({2}));
      Must(Round({}, keyed)->Commit({3, {}, 0, "last"}));
      EXPECT_EQ(Must(catalog->Inspect(source.path)).committed.value_or(CommittedOffsets()).stream,
                "last");
      EXPECT_EQ(Ids().size(), keyed ? 0 : 3);
    }
  }
}

TEST_F(PaimonCatalogTest, AFormerOwnerCommitsNothingAndItsSnapshotsStayReadable) {
  EXPECT_TRUE(Must(catalog->List()).empty());
  Create(true, "g", {{"paimon.snapshot.num-retained.max", "1"}});
  table->Define("first");
  Must(Round({1})->Commit({6}));
  Must(Round({5})->Commit({7}));
  auto paused = Round({2});
  EXPECT_EQ(Must(catalog->List()), std::vector{source.path});
  const FoundLake found = Must(catalog->Inspect(source.path));
  EXPECT_EQ(found.definition, "first");

  source = {source.path, "heir", found.described, TableId(9), {}, "second"};
  source.descriptor.schema.columns.push_back({"more"});
  EXPECT_TRUE(Fails(catalog->TakeOver(source, "uuid"), Code::kInvalidTable, "its columns are"));
  source.descriptor = found.described;
  EXPECT_TRUE(Fails(catalog->TakeOver(source, "other"), Code::kFenced, "another Tarn table"));
  for (int again = 0; again < 2; ++again) Must(catalog->TakeOver(source, "uuid"));
  EXPECT_EQ(Must(paused->Commit({8})).outcome, CommitOutcome::kConflict);
  paused.reset();
  EXPECT_TRUE(Fails(table->Expire({}, stop), Code::kFenced, "attached elsewhere"));
  EXPECT_TRUE(Fails(table->Refresh(), Code::kFenced, "attached elsewhere"));
  EXPECT_TRUE(Fails(catalog->Drop(source.path, "uuid"), Code::kFenced, "another Tarn table"));

  table = catalog->Open(source);
  EXPECT_EQ(Must(table->Refresh()).committed.value_or(CommittedOffsets()).commit_id, 7);
  EXPECT_EQ(Must(catalog->Inspect(source.path)).definition, "second");
  Must(Round({1, 3})->Commit({9}));
  EXPECT_THAT(Ids(1), testing::ElementsAre(1));
  EXPECT_THAT(Ids(), testing::ElementsAre(1, 3, 5));
}

TEST_F(PaimonCatalogTest, APurgeTakesJustTheRowsOfOnePartitionInAnyLayout) {
  const Properties queue{{"paimon.bucket", "2"}, {"paimon.bucket-key", "id"}};
  for (const char* spec : {"p", "g", ""}) {
    for (const Properties& options : {Properties(), queue}) {
      Create(false, spec, options);
      for (const std::vector<int64_t>& ids : {std::vector<int64_t>{0, 1, 2, 3, 4}, {5, 7}, {6}})
        Must(Round(ids)->Commit({1}));
      int64_t dropped = 0;
      for (int pieces = 0; pieces < 5; ++pieces) {
        Must(table->Refresh());
        const auto piece = Must(table->PlanCompaction({.purged_partition = "a"}));
        if (piece == nullptr) break;
        EXPECT_EQ(pieces, 0);
        Must(piece->Rewrite(stop));
        Must(piece->Commit({1}));
        dropped += piece->dropped_rows();
      }
      EXPECT_EQ(dropped, 4);
      EXPECT_THAT(Ids(), testing::ElementsAre(1, 3, 5, 7));
    }
  }
}

}  // namespace
}  // namespace tarn::paimon
