#include <gmock/gmock.h>

#include "tarn/iceberg/rest_commit.h"
#include "tarn/iceberg/testing.h"
#include "tarn/model/partition_name.h"

namespace tarn::iceberg {
namespace {

class CatalogTest : public testing::Test, public LakeRig {
 protected:
  /// Makes the rig the new owner.
  void TakeOverAs(const std::string& uuid) {
    const std::string former = std::exchange(source.uuid, uuid);
    ++source.table_id;
    Must(catalog->TakeOver(source, former));
    Restart();
  }

  /// A round with no rows, which is ready to be committed.
  std::unique_ptr<LakeWriter> EmptyRound(LakeTable& lake, bool replaces = false) const {
    auto writer = Must(lake.NewWriter(1, stop));
    if (replaces) Must(writer->task(0).StartBucket("", BucketNumber(0), true));
    Must(writer->task(0).End());
    Must(writer->Finish());
    return writer;
  }
};

TEST_F(CatalogTest, TheLakeCarriesTheDefinitionAndTheNewestMark) {
  EXPECT_TRUE(Must(catalog->List()).empty());
  EXPECT_TRUE(Fails(catalog->Inspect(source.path), Code::kTableNotExist, "no lake table"));
  source.definition = "first";
  Create("shelf", true, {{"iceberg.owner", "us"}, {"team", "x"}});
  EXPECT_EQ(Must(catalog->Inspect(source.path)).definition, "first");
  Append(10);
  Must(EmptyRound(*table, true)->Commit({7, committed.offsets, 0, "names"}));
  for (const char* definition : {"second", ""}) {
    table->Define(definition);
    Refresh();
  }
  std::erase_if(model, [](const auto& row) { return row.first % 2 == 0; });
  EXPECT_EQ(Read(head), model);

  Must(store->Put("/lake/README", "A file among the databases."));
  Must(store->Put("/lake/fluss/theirs/metadata/v1.metadata.json", "{}"));
  EXPECT_EQ(Must(catalog->List()), std::vector{source.path});
  EXPECT_TRUE(Fails(catalog->Inspect({"fluss", "theirs"}), Code::kInvalidTable, "did not make"));
  const FoundLake found = Must(catalog->Inspect(source.path));
  EXPECT_EQ(found.definition, "second");
  EXPECT_EQ(found.committed.value_or(CommittedOffsets()).stream, "names");
  EXPECT_EQ(found.committed_ms, now_ms);
  EXPECT_EQ(found.described.schema.primary_key, source.descriptor.schema.primary_key);
  EXPECT_EQ(found.described.custom_properties, source.descriptor.custom_properties);
  source.descriptor = found.described;
  TakeOverAs("heir");
}

TEST_F(CatalogTest, AFormerOwnerCommitsNothingAndItsSnapshotsStayReadable) {
  Create("shelf", true);
  Append(10);
  const int64_t former_head = head;
  const Json before = Metadata();
  const auto former = std::move(table);
  const auto paused = EmptyRound(*former);
  TakeOverAs("heir");
  Must(catalog->TakeOver(source, "uuid"));
  EXPECT_EQ(committed.commit_id, former_head);
  EXPECT_EQ(Must(paused->Commit({7})).outcome, CommitOutcome::kConflict);
  EXPECT_TRUE(Fails(former->Refresh(), Code::kFenced, "attached elsewhere"));
  EXPECT_TRUE(Fails(catalog->Drop(source.path, "uuid"), Code::kFenced, "another Tarn table"));
  LakeSource late = source;
  late.uuid = "late";
  EXPECT_TRUE(Fails(catalog->TakeOver(late, "uuid"), Code::kFenced, "another Tarn table"));
  // A REST catalog refuses even a commit that adds no snapshot.
  EXPECT_EQ(CommitRequest(before, before)["requirements"][1]["snapshot-id"], former_head);
  EXPECT_NE(head, former_head);

  EXPECT_EQ(Read(former_head), model);
  Change(20, 10);
  Compact({.full = true});
  EXPECT_EQ(Read(head), model);
  Must(catalog->Drop(source.path, "heir"));
  EXPECT_TRUE(Must(store->List("/lake/fluss", "")).empty());
}

TEST_F(CatalogTest, ATableThatDoesNotFitTakesNothingOver) {
  Create("shelf", true);
  const auto refuses = [&](const char* words, const std::function<void(TableDescriptor&)>& change) {
    LakeSource other = source;
    other.uuid = "other";
    change(other.descriptor);
    return Fails(catalog->TakeOver(other, "uuid"), Code::kInvalidTable, words);
  };
  EXPECT_TRUE(refuses("its columns are", [](auto& other) { other.schema.columns.pop_back(); }));
  EXPECT_TRUE(refuses("'n' is int", [](auto& other) { other.schema.columns[3].type = {}; }));
  EXPECT_TRUE(refuses("primary key is (id)", [](auto& other) { other.schema.primary_key = {}; }));
  EXPECT_TRUE(refuses("spec is 'identity(shelf)'", [](auto& other) { other.properties.clear(); }));
  EXPECT_EQ(Must(catalog->Inspect(source.path)).uuid, "uuid");
}

TEST_F(CatalogTest, APurgeTakesJustTheRowsOfOnePartitionInAnyLayout) {
  for (const char* spec : {"shelf", "n", "days(at)", "bucket(2, shelf)", ""}) {
    for (const int key : {1, 2, 3}) {
      SCOPED_TRACE(fmt::format("spec '{}', key {}", spec, key));
      (void)catalog->Drop(source.path);
      committed = {};
      model.clear();
      source.descriptor.partition_keys = {std::array{"", "at", "shelf", "n"}[key]};
      Create(spec, false, {{"iceberg.format-version", key == 2 ? "3" : "2"}});
      for (int round = 0; round < 2; ++round) Append(12);
      const Datum value = std::ranges::find_if(model, [&](const auto& row) {
                            return !row.second[key].IsNull();
                          })->second[key];
      Compact({.purged_partition =
                   PartitionValueText(source.descriptor.schema.columns[key].type, value)});
      EXPECT_EQ(committed.absent_rows,
                std::erase_if(model, [&](const auto& row) { return row.second[key] == value; }));
      EXPECT_EQ(Read(head), model);
    }
  }
}

TEST_F(CatalogTest, RowsFromBeforeTheLakeKeptNanosecondsAreSaidToBeRounded) {
  Create("");
  Write({{int64_t{0}, int64_t{1}, {}, {}}});
  // A lake with microseconds and no column for the rest is what such a table had.
  source.descriptor.schema.columns[1].type.precision = 9;
  EXPECT_EQ(Must(catalog->OpenReader(source)->RoundedColumns()), std::vector{1});
  Restart();
  model[0][1] = int64_t{1'000'000};
  Write({{int64_t{1}, int64_t{-1}, {}, {}}});
  Compact({.full = true});
  EXPECT_EQ(Read(head), model);
  EXPECT_EQ(Must(reader->RoundedColumns()), std::vector{1});
}

}  // namespace
}  // namespace tarn::iceberg
