#include <numeric>

#include <arrow/record_batch.h>
#include <gmock/gmock.h>

#include "tarn/base/testing.h"
#include "tarn/lake/testing.h"
#include "tarn/paimon/catalog.h"
#include "tarn/paimon/hash_index.h"
#include "tarn/paimon/pending_commit.h"
#include "tarn/paimon/picking.h"
#include "tarn/store/local_object_store.h"
#include "tarn/store/memory_disk.h"

namespace tarn::paimon {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(BinaryRow, HashesAsPaimonDoes) {
  const auto hash = [](TypeKind kind, const Datum& value) {
    return HashRow(std::vector<Field>{{"", {kind}}}, Values{value});
  };
  EXPECT_EQ(hash(TypeKind::kInt, int64_t{1}), 1465514398);
  EXPECT_EQ(hash(TypeKind::kInt, int64_t{-1}), 1133687267);
  EXPECT_EQ(hash(TypeKind::kBigInt, int64_t{-1}), -821098432);
  EXPECT_EQ(hash(TypeKind::kString, std::string("abc")), -101922419);
  EXPECT_EQ(hash(TypeKind::kString, std::string("2026-05-01")), -1872342204);
  EXPECT_EQ(BucketOfHash(-821098432, 5), 2);
  EXPECT_EQ(EncodeRow({}, {}), std::string(12, '\0'));
}

TEST(BinaryRow, DecodesWhatItEncodesAndRefusesWhatIsCutShort) {
  const std::vector<std::pair<DataType, Datum>> samples{
      {{TypeKind::kTinyInt}, int64_t{-3}},
      {{TypeKind::kFloat}, -1.5},
      {{TypeKind::kString}, std::string("7 bytes")},
      {{TypeKind::kDecimal, true, 38, 2}, Int128{-128}},
      {{TypeKind::kDecimal, true, 38, 2}, {}},
      {{TypeKind::kTimestamp, true, 9}, int64_t{-1}},
      {{TypeKind::kBytes}, std::string("8 bytes!")}};
  std::vector<Field> fields;
  Values values;
  // More fields than one word of the header has bits for.
  for (size_t i = 0; i < 10 * samples.size(); ++i) {
    fields.push_back({"", samples[i % samples.size()].first});
    values.push_back(samples[i % samples.size()].second);
  }
  const std::string bytes = EncodeRow(fields, values);
  EXPECT_TRUE(Must(DecodeRow(fields, bytes)) == values);
  for (size_t size = 0; size < bytes.size(); ++size)
    EXPECT_TRUE(Fails(DecodeRow(fields, bytes.substr(0, size)), Code::kCorrupt, "row")) << size;
}

TEST(BucketsByHash, FindsWhatWasAddedInAnyBatches) {
  SeededRandom random(1);
  BucketsByHash index;
  std::map<int32_t, int32_t> model{{INT32_MIN, 1}, {-1, 32766}, {0, 2}};
  for (const auto& [hash, bucket] : model) index.Add(hash, bucket);
  for (int i = 0; i < 5000; ++i) {
    const auto [at, is_new] = model.emplace(random.Next(), random.Below(32767));
    if (is_new) index.Add(at->first, at->second);
    if (i % 700 == 0) index.Sort();
  }
  index.Sort();
  for (const auto& [hash, bucket] : model) {
    EXPECT_EQ(index.Find(hash), bucket);
    EXPECT_EQ(index.Find(hash ^ 1).has_value(), model.contains(hash ^ 1));
  }
}

/// From levels and sizes, newest first.
Entries FilesAt(const std::vector<std::pair<int, int64_t>>& runs) {
  Entries files;
  for (const auto& [level, bytes] : runs) {
    const int64_t sequence = 1000 - std::ssize(files);
    files.push_back(
        {.file = std::make_shared<DataFile>(DataFile{
             .bytes = bytes, .max_sequence = sequence, .level = level, .retractions = 0})});
  }
  return files;
}

/// How many files are picked, and for which level.
std::pair<size_t, int> Picked(const std::vector<std::pair<int, int64_t>>& runs) {
  const Pick pick = PickRuns(FilesAt(runs), {}, false).value_or(Pick());
  EXPECT_EQ(pick.has_all, pick.files.size() == runs.size());
  return {pick.files.size(), pick.level};
}

TEST(Picking, FollowsTheRulesOfUniversalCompaction) {
  using Outcome = std::pair<size_t, int>;
  EXPECT_EQ(Picked({{0, 1}, {0, 1}, {0, 1}, {0, 1}}), Outcome(0, 0));
  EXPECT_EQ(Picked({{0, 1}, {0, 9}, {0, 90}, {4, 900}, {5, 400}}), Outcome(5, 5));
  EXPECT_EQ(Picked({{0, 1}, {0, 1}, {3, 9}, {4, 90}, {5, 900}}), Outcome(2, 2));
  EXPECT_EQ(Picked({{0, 1}, {0, 1}, {1, 9}, {4, 90}, {5, 900}}), Outcome(3, 3));
  EXPECT_EQ(Picked({{0, 1}, {2, 4}, {3, 16}, {4, 64}, {5, 256}}), Outcome(0, 0));
  EXPECT_EQ(Picked({{0, 1}, {1, 4}, {2, 16}, {3, 64}, {4, 256}, {5, 1024}}), Outcome(2, 1));
}

TEST(Picking, KeepsSmallFilesFewWithoutWritingRowsOften) {
  constexpr int kCommits = 2000;
  Entries files;
  int64_t written = 0;
  for (int commit = 0; commit < kCommits; ++commit) {
    files.push_back(FilesAt({{0, 1}})[0]);
    while (const auto pick = PickSmallFiles(files, {}, 1 << 20, true, false)) {
      ASSERT_EQ(pick->files.back().file, files.back().file);
      files.resize(files.size() - pick->files.size());
      files.push_back(FilesAt({{0, FileBytesOf(pick->files)}})[0]);
      written += files.back().file->bytes;
    }
    ASSERT_LT(files.size(), 10);
  }
  EXPECT_LT(written, 10 * kCommits);
}

TEST(Picking, NeverMergesAQueueAcrossALargeFile) {
  const Entries files = FilesAt({{0, 1}, {0, 99}, {0, 1}});
  EXPECT_FALSE(PickSmallFiles(files, {}, 100, true, true));
  EXPECT_EQ(PickSmallFiles(files, {}, 100, false, true).value_or(Pick()).files.size(), 2);
}

/// A table of keys in one fixed bucket, opened twice, as by two engines.
class PaimonTest : public testing::Test {
 protected:
  void SetUp() override {
    source.descriptor.schema = {{{"k", {TypeKind::kInt, false}}}, {"k"}};
    source.descriptor.custom_properties = {{"paimon.bucket", "1"}};
    Must(catalog->Create(source));
    ours = catalog->Open(source);
    theirs = catalog->Open(source);
  }

  std::unique_ptr<LakeWriter> Written(LakeTable& table, int64_t key) {
    Must(table.Refresh());
    const auto builder =
        Must(BatchBuilder::Make(ToArrowSchema(LakeColumns(source.descriptor.schema))));
    Must(builder->Append({key, int64_t{0}, key, int64_t{0}}));
    auto writer = Must(table.NewWriter(1, stop));
    Must(writer->task(0).Write({Must(builder->Finish())}));
    Must(writer->task(0).End());
    Must(writer->Finish());
    return writer;
  }

  void Put(LakeTable& table, int64_t key) {
    ASSERT_EQ(Must(Written(table, key)->Commit({key})).outcome, CommitOutcome::kCommitted);
    Must(table.Refresh());
  }

  std::unique_ptr<LakeCompaction> Rewritten(LakeTable& table) {
    Must(table.Refresh());
    auto compaction = Must(table.PlanCompaction({.full = true}));
    Must(compaction->Rewrite(stop));
    return compaction;
  }

  TableState StateAt(int64_t snapshot) {
    TableState state{std::make_shared<Definition>(
        folder, source, Must(PlanLayout(source.descriptor)), 0, Properties())};
    Must(state.contents.MoveTo(folder, Must(folder.ReadSnapshot(snapshot))));
    return state;
  }

  std::vector<int64_t> Keys(std::optional<int64_t> snapshot = {}) {
    const auto reader = catalog->OpenReader(source);
    std::vector<int64_t> keys;
    for (const LakeSplit& split :
         Must(reader->Plan(snapshot.value_or(Must(reader->ListSnapshots()).back().id), {}))) {
      const RowSource source_of_rows = Must(Must(split.open())->Read(0, {0}));
      while (const RowsPtr rows = Must(source_of_rows())) {
        for (int64_t row = 0; row < rows->num_rows(); ++row)
          keys.push_back(std::get<int64_t>(DatumAt(*rows->column(0), row)));
      }
    }
    return keys;
  }

  const std::atomic<bool> stop = false;
  ManualExecutor time;
  SeededRandom random{1};
  MemoryDisk disk;
  const std::unique_ptr<ObjectStore> store = MakeLocalObjectStore(disk, random);
  const Folder folder{{*store, time, random, nullptr, {&disk, "/scratch"}}, "/lake/fluss.db/t"};
  const std::unique_ptr<LakeCatalog> catalog = MakeCatalog(folder.deps, "/lake");
  LakeSource source{{"fluss", "t"}, "uuid"};
  std::unique_ptr<LakeTable> ours, theirs;
};

TEST_F(PaimonTest, ARoundGoesOnTopOfAnotherEnginesCompactionButNotOfItsRows) {
  Put(*ours, 1);
  auto writer = Written(*ours, 2);
  Must(Rewritten(*theirs)->Commit({9}));
  EXPECT_EQ(Must(writer->Commit({2})).outcome, CommitOutcome::kConflict);
  Must(ours->Refresh());
  EXPECT_EQ(Must(writer->Commit({2})).outcome, CommitOutcome::kCommitted);

  writer = Written(*ours, 3);
  Put(*theirs, 4);
  Must(ours->Refresh());
  EXPECT_TRUE(Fails(writer->Commit({3}), Code::kStale, "another engine"));
  EXPECT_THAT(Keys(), ElementsAre(1, 2, 4));
}

TEST_F(PaimonTest, ACompactionGoesOnTopOfRoundsButNotOfAnotherCompaction) {
  for (const int64_t key : {1, 2}) Put(*ours, key);
  auto compaction = Rewritten(*ours);
  Put(*ours, 1);
  EXPECT_EQ(Must(compaction->Commit({9})).outcome, CommitOutcome::kCommitted);

  compaction = Rewritten(*ours);
  Must(Rewritten(*theirs)->Commit({9}));
  Must(ours->Refresh());
  EXPECT_TRUE(Fails(compaction->Commit({9}), Code::kStale, "another engine"));
  compaction->Discard();
  EXPECT_THAT(Keys(), ElementsAre(1, 2));
}

TEST_F(PaimonTest, RoundsWaitOnlyPastTheStopTrigger) {
  for (int64_t key = 1; key <= 9; ++key) {
    EXPECT_FALSE(ours->AwaitsCompaction());
    Put(*ours, key);
  }
  EXPECT_TRUE(ours->AwaitsCompaction());
  source.descriptor.custom_properties["paimon.num-sorted-run.stop-trigger"] = "2147483647";
  ours->UpdateTable(source.descriptor);
  Must(ours->Refresh());
  EXPECT_FALSE(ours->AwaitsCompaction());
}

TEST_F(PaimonTest, SnapshotsStayForAnHourAfterTheNextAndWhileTheyAreKept) {
  const auto expired = [&](const std::set<int64_t>& kept) {
    Must(ours->Expire(kept, stop));
    return Must(folder.ListNumbered("snapshot")).front() - 1;
  };
  for (int64_t key = 1; key <= 15; ++key) {
    Put(*ours, key);
    if (key == 4) time.Jump(std::chrono::minutes(59));
  }
  EXPECT_EQ(expired({}), 0);
  time.Jump(std::chrono::minutes(2));
  EXPECT_EQ(expired({3}), 2);
  EXPECT_EQ(expired({}), 3);
  time.Jump(std::chrono::hours(100));
  EXPECT_EQ(expired({}), 5);
  EXPECT_EQ(Keys().size(), 15);
  EXPECT_TRUE(Fails(catalog->OpenReader(source)->Plan(5, {}), Code::kStale, "expired"));
}

TEST_F(PaimonTest, ACommitUnderANameThatExpiryHasFreedDoesNotCount) {
  const auto paused = Written(*ours, 99);
  for (int64_t key = 1; key <= 12; ++key) Put(*theirs, key);
  time.Jump(std::chrono::hours(2));
  Must(theirs->Expire({}, stop));
  EXPECT_EQ(Must(paused->Commit({99})).outcome, CommitOutcome::kCommitted);
  EXPECT_EQ(Must(ours->Refresh()).committed.value_or(CommittedOffsets()).commit_id, 12);
  Must(ours->Expire({}, stop));
  EXPECT_EQ(Must(folder.ListNumbered("snapshot")).front(), 3);
  EXPECT_EQ(Keys().size(), 12);
}

TEST_F(PaimonTest, ExpirySparesAFileThatALaterSnapshotHasBroughtBack) {
  for (const int64_t key : {1, 2}) Put(*ours, key);
  Must(Rewritten(*ours)->Commit({9}));
  const TableState state = StateAt(3);
  PendingCommit back(state.definition, kOverwriteKind);
  back.entries = Must(ReadEntries(folder, Must(folder.ReadSnapshot(3)).delta));
  for (Entry& entry : back.entries) entry.deletes = !entry.deletes;
  Must(back.Commit(state, CommittedOffsets{9}));
  for (int64_t key = 3; key <= 10; ++key) Put(*ours, key);
  time.Jump(std::chrono::hours(2));
  Must(ours->Expire({}, stop));
  EXPECT_EQ(Must(folder.ListNumbered("snapshot")).front(), 3);
  EXPECT_EQ(Keys().size(), 10);
}

TEST_F(PaimonTest, ExpiryDeletesNothingAfterARollbackThatItHasNotSeen) {
  for (int64_t key = 1; key <= 15; ++key) Put(*ours, key);
  for (const int64_t id : {15, 14, 13}) Must(store->Delete(folder.SnapshotUri(id)));
  time.Jump(std::chrono::hours(100));
  EXPECT_TRUE(Fails(ours->Expire({}, stop), Code::kStale, "has changed"));
  EXPECT_EQ(Must(folder.ListNumbered("snapshot")).size(), 12);
  EXPECT_EQ(Keys().size(), 12);
}

TEST_F(PaimonTest, NoFileIsTakenForAnOrphanAfterALookThatFailed) {
  for (int64_t key = 1; key <= 15; ++key) Put(*theirs, key);
  time.Jump(std::chrono::hours(100));
  Must(theirs->Expire({}, stop));
  Must(ours->Refresh());
  Put(*theirs, 16);
  const std::string list = folder.ManifestUri(Must(folder.ReadSnapshot(16)).delta.name);
  Must(disk.Rename(list, "/away"));
  EXPECT_FALSE(ours->Refresh().ok());
  Must(disk.Rename("/away", list));
  EXPECT_TRUE(Fails(ours->Expire({}, stop), Code::kStale, "has changed"));
  EXPECT_EQ(Keys().size(), 16);
}

TEST_F(PaimonTest, OrphansAreRemovedAfterAClockThatWasAheadIsSetBack) {
  const auto files = [&] { return Must(store->List(folder.location + "/bucket-0", "")).size(); };
  const auto expire_after = [&](std::chrono::days span) {
    time.Jump(span);
    Must(ours->Refresh());
    Must(ours->Expire({}, stop));
  };
  Put(*ours, 1);
  expire_after(std::chrono::days(365));
  time.Jump(-std::chrono::days(365));
  const size_t live = files();
  const auto abandoned = Written(*theirs, 1);
  ASSERT_GT(files(), live);
  expire_after(std::chrono::days(4));
  EXPECT_EQ(files(), live);
}

TEST_F(PaimonTest, ExpirySparesWhatABranchShares) {
  for (const int64_t key : {1, 2}) Put(*ours, key);
  const Snapshot shared = Must(folder.ReadSnapshot(2));
  Must(store->Put(folder.location + "/branch/branch-b/snapshot/snapshot-2",
                  Must(store->Get(folder.SnapshotUri(2)))));
  Must(Rewritten(*ours)->Commit({9}));
  for (int64_t key = 3; key <= 15; ++key) Put(*ours, key);
  time.Jump(std::chrono::hours(100));
  Must(ours->Expire({}, stop));
  EXPECT_GT(Must(folder.ListNumbered("snapshot")).front(), 3);
  Must(store->Put(folder.SnapshotUri(2),
                  Must(store->Get(folder.location + "/branch/branch-b/snapshot/snapshot-2"))));
  EXPECT_THAT(Keys(shared.id), ElementsAre(1, 2));
}

TEST_F(PaimonTest, AFileUnderAnotherNumberIsDamage) {
  for (const int64_t key : {1, 2}) Put(*ours, key);
  Must(store->Put(folder.SnapshotUri(3), Must(store->Get(folder.SnapshotUri(1)))));
  EXPECT_TRUE(Fails(ours->Refresh(), Code::kCorrupt, "says that it is snapshot 1"));
  Must(store->Put(folder.SchemaUri(1), Must(store->Get(folder.SchemaUri(0)))));
  EXPECT_TRUE(Fails(catalog->Open(source)->Refresh(), Code::kCorrupt, "schema 1 says that it is"));
}

TEST_F(PaimonTest, AManifestOrAListThatEndsAfterItsHeaderIsDamage) {
  Put(*ours, 1);
  const Snapshot::List list = Must(folder.ReadSnapshot(1)).delta;
  for (const std::string& name : {Must(ReadManifestList(folder, list)).at(0).name, list.name}) {
    CutAfterAvroHeader(*store, folder.ManifestUri(name));
    EXPECT_TRUE(Fails(catalog->Open(source)->Refresh(), Code::kCorrupt, name + " is cut short"));
    EXPECT_TRUE(Fails(catalog->OpenReader(source)->Plan(1, {}), Code::kCorrupt, "is cut short"));
  }
}

TEST_F(PaimonTest, FilesOfARescaleStopTheRoundsAndAreReadFromEveryBucket) {
  Put(*ours, 1);
  const TableState state = StateAt(1);
  PendingCommit pending_commit(state.definition, kOverwriteKind);
  Entry old = Must(ReadEntries(folder, Must(folder.ReadSnapshot(1)).delta)).at(0), moved = old;
  old.deletes = true;
  moved.slot.bucket = 1;
  moved.total_buckets = 2;
  pending_commit.entries = {old, moved};
  Must(pending_commit.Commit(state, CommittedOffsets{2}));
  EXPECT_TRUE(Fails(ours->Refresh(), Code::kInvalidTable, "written for 2 buckets, not 1"));
  const Filter one_key{{0, Condition::kIn, {int64_t{1}}}};
  EXPECT_EQ(Must(catalog->OpenReader(source)->Plan(2, one_key)).size(), 1);
}

TEST_F(PaimonTest, TheHighestLevelThatAnOptionAllowsCanBeReadAgain) {
  source.descriptor.custom_properties["paimon.num-sorted-run.compaction-trigger"] = "2147483647";
  ours->UpdateTable(source.descriptor);
  for (const int64_t key : {1, 2}) Put(*ours, key);
  Must(Rewritten(*ours)->Commit({9}));
  Put(*ours, 3);
  EXPECT_THAT(Keys(), testing::UnorderedElementsAre(1, 2, 3));
}

TEST_F(PaimonTest, AFixedBucketOfMoreThanAGigabyteIsWarnedOf) {
  Put(*ours, 1);
  EXPECT_EQ(ours->Warning(), "");
  const TableState state = StateAt(1);
  PendingCommit pending_commit(state.definition, kAppendKind);
  pending_commit.entries = FilesAt({{0, 1'200'000'000}});
  pending_commit.entries[0].slot.partition = EncodeRow({}, {});
  pending_commit.entries[0].total_buckets = 1;
  Must(pending_commit.Commit(state, CommittedOffsets{2}));
  Must(ours->Refresh());
  EXPECT_THAT(ours->Warning(), HasSubstr("bucket 0 holds 1.2 GB"));
}

}  // namespace
}  // namespace tarn::paimon
