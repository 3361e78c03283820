#include "tarn/iceberg/testing.h"

namespace tarn::iceberg {
namespace {

class ExpiryTest : public testing::Test, public LakeRig {
 protected:
  void SetUp() override {
    Create("", true);
    Set("snapshot.num-retained", "2");
  }

  /// Each replaces all files.
  void Rounds(int count) {
    while (count-- > 0) {
      Change(10, 10);
      history[head] = model;
      while (const auto compaction = Rewrite({.full = true})) {
        Must(Commit(*compaction));
        history[head] = model;
      }
    }
  }

  std::set<int64_t> Listed() {
    std::set<int64_t> ids;
    for (const SnapshotInfo& snapshot : Must(reader->ListSnapshots())) {
      ids.insert(snapshot.id);
      EXPECT_TRUE(Read(snapshot.id) == history.at(snapshot.id));
    }
    EXPECT_EQ(StoredFiles(), NeededFiles());
    return ids;
  }

  std::map<int64_t, Rows> history;
};

TEST_F(ExpiryTest, ASnapshotIsKeptForAnHourAfterTheNextCame) {
  Rounds(2);
  const int64_t idle = head;
  now_ms += kDay;
  Rounds(2);
  now_ms += kHour - 1;
  Expire();
  EXPECT_TRUE(Listed().contains(idle));
  EXPECT_LT(Listed().size(), history.size());
  ++now_ms;
  Expire();
  EXPECT_EQ(Listed().size(), 2U);
  EXPECT_EQ(Metadata()["snapshot-log"].size(), 2U);
}

TEST_F(ExpiryTest, TagsBranchesAndPinsKeepTheirFiles) {
  Rounds(1);
  const int64_t root = head;
  Rounds(1);
  const int64_t branch = head;
  Rounds(1);
  const int64_t tagged = head;
  Rounds(1);
  const int64_t pinned = head;
  Rounds(2);
  Json metadata = Metadata();
  metadata["refs"]["audit"] = {{"type", "branch"}, {"snapshot-id", branch}};
  metadata["refs"]["release"] = {{"type", "tag"}, {"snapshot-id", tagged}};
  CommitAsOther(metadata);
  now_ms += kDay;
  Expire({pinned});
  EXPECT_THAT(Listed(), testing::IsSupersetOf({root, branch, tagged, pinned, head}));
  now_ms += 5 * kDay;
  Expire();
  EXPECT_THAT(Listed(), testing::IsSupersetOf({branch, tagged, head}));
  EXPECT_EQ(Listed().size(), 4U);
}

TEST_F(ExpiryTest, ATagThatAnotherEngineAddsMeanwhileCounts) {
  Rounds(1);
  const int64_t tagged = head;
  Rounds(2);
  Json metadata = Metadata();
  metadata["refs"]["late"] = {{"type", "tag"}, {"snapshot-id", tagged}};
  versions.Commit(Must(versions.Load()), metadata);
  now_ms += kDay;
  Expire();
  EXPECT_TRUE(Listed().contains(tagged));
  EXPECT_EQ(Listed().size(), 3U);
}

TEST_F(ExpiryTest, NothingGoesWhileGarbageCollectionIsOff) {
  Rounds(3);
  Json metadata = Metadata();
  metadata["properties"]["gc.enabled"] = "false";
  CommitAsOther(metadata);
  now_ms += 9 * kDay;
  Expire();
  EXPECT_EQ(Listed().size(), history.size());
}

TEST_F(ExpiryTest, OnlyOurOwnOrphansGoAndOnlyAfterThreeDays) {
  Rounds(1);
  Change(10, 10);
  Rewrite({.full = true});
  // Another engine's, and that of a table which had this location before.
  for (const char* name : {"00000000-0005-4000-8000-0000uuid0000-00000.parquet",
                           "00000000-0005-8000-8000-000012345678-00000.parquet"})
    Must(store->Put(fmt::format("{}/data/{}", kLocation, name), ""));
  now_ms += 3 * kDay;
  Expire();
  EXPECT_EQ(StoredFiles().size(), NeededFiles().size() + 3);
  now_ms += 6 * kHour;
  Expire();
  EXPECT_EQ(StoredFiles().size(), NeededFiles().size() + 2);
  EXPECT_THAT(StoredFiles(), testing::IsSupersetOf(NeededFiles()));
}

TEST_F(ExpiryTest, AWriterThatWasPausedTakesNoLaterFileForAnOrphan) {
  Rounds(1);
  const auto paused = catalog->Open(source);
  Must(paused->Refresh());
  Rounds(1);
  now_ms += 4 * kDay;
  Must(paused->Expire({}, stop));
  EXPECT_THAT(StoredFiles(), testing::IsSupersetOf(NeededFiles()));
}

}  // namespace
}  // namespace tarn::iceberg
