#include "tarn/base/testing.h"
#include "tarn/meta/catalog.h"
#include "tarn/meta/embedded_store.h"
#include "tarn/store/memory_disk.h"

namespace tarn {
namespace {

using testing::ElementsAre;

class MetaTest : public testing::Test {
 protected:
  MetaTest() { Reopen(); }

  /// As after a power cut: RocksDB gets no chance to write on its way out.
  void Reopen() {
    disk.FailWhen([](std::string_view, const std::string&) { return true; });
    catalog.reset();
    store.reset();
    time.Clear();
    disk.FailWhen(nullptr);
    disk.CutPower(&random);
    store = Must(OpenEmbeddedStore(rocks, "/data/metadata", time));
    catalog.emplace(*store, time);
    Must(catalog->Initialize());
  }

  Result<TableRecord> Create(const TablePath& path) {
    return catalog->CreateTable(path, {{{{"a"}}}}, "uuid");
  }

  MemoryDisk disk;
  ManualExecutor time;
  SeededRandom random{1};
  RocksContext rocks{disk, 8 << 20};
  std::unique_ptr<MetaStore> store;
  std::optional<Catalog> catalog;
};

TEST_F(MetaTest, ATransactionNeedsTheRevisionsThatItExpects) {
  EXPECT_TRUE(Must(store->Commit({{{"k", 0}}, {{"k", "1"}, {"k2", "x"}}})));
  const int64_t revision = Must(store->Get("k"))->revision;
  EXPECT_FALSE(Must(store->Commit({{{"k", 0}}, {{"k", "2"}}})));
  Reopen();
  EXPECT_TRUE(Must(store->Commit({{{"k", revision}}, {{"k", "3"}, {"k2"}}})));
  const auto entries = Must(store->List("k"));
  ASSERT_EQ(entries.size(), 1U);
  EXPECT_EQ(std::pair(entries[0].value, entries[0].revision),
            std::pair(std::string("3"), revision + 1));
}

TEST_F(MetaTest, IdsAreNeverReusedWhateverFails) {
  std::set<int64_t> given;
  for (int round = 0; round < 10; ++round) {
    disk.FailWhen([&, calls = 0](std::string_view, const std::string& path) mutable {
      return path.ends_with(".log") && ++calls == round;
    });
    for (int i = 0; i < 6; ++i) {
      if (const auto id = store->AllocateIds("test", 1); id.ok()) {
        EXPECT_TRUE(given.insert(*id).second);
      }
    }
    Reopen();
  }
  EXPECT_GE(given.size(), 50U);
}

TEST_F(MetaTest, WatchersSeeLeasedKeysComeAndGo) {
  std::vector<std::string> seen;
  auto watch = store->Watch("node/", [&](const MetaStore::Change& change, int64_t) {
    seen.push_back(change.value.value_or("gone"));
  });
  const int64_t lease = Must(store->GrantLease(Millis(100)));
  Must(store->Apply({"node/1", "here", lease}));
  Must(store->Apply({"other", "unseen"}));
  time.Advance(Millis(90));
  Must(store->KeepAlive(lease));
  time.Advance(Millis(90));
  EXPECT_THAT(seen, ElementsAre("here"));
  time.Advance(Millis(10));
  EXPECT_THAT(seen, ElementsAre("here", "gone"));
  EXPECT_TRUE(Fails(store->KeepAlive(lease), Code::kFenced, "has ended"));
  EXPECT_TRUE(Fails(store->Apply({"node/1", "late", lease}), Code::kFenced, "has ended"));

  watch.reset();
  Must(store->Apply({"node/2", "here", Must(store->GrantLease(Millis(100)))}));
  EXPECT_EQ(seen.size(), 2U);
  Reopen();
  EXPECT_TRUE(Must(store->List("node/")).empty());
}

TEST_F(MetaTest, ADroppedTableLeavesATombstoneAndTakesNoMoreProgress) {
  const TableId id = Must(Create({"fluss", "t"})).info.id;
  Must(catalog->PutTiering(id, {.pending = {{5, {{{kNoPartition, BucketNumber(1)}, Offset(9)}}}}}));
  Reopen();
  EXPECT_EQ(Must(catalog->GetTiering(id)).pending->offsets.at({kNoPartition, BucketNumber(1)}), 9);
  Must(catalog->DropTable({"fluss", "t"}));
  Reopen();
  EXPECT_THAT(Must(catalog->ListTombstones()), ElementsAre(id));
  EXPECT_TRUE(Fails(catalog->PutTiering(id, {}), Code::kCancelled, "dropped"));
  EXPECT_GT(Must(Create({"fluss", "t"})).info.id, id);
}

TEST_F(MetaTest, ADatabaseOwnsOnlyItsOwnTables) {
  Must(catalog->CreateDatabase("a", {}));
  Must(catalog->CreateDatabase("ab", {}));
  Must(Create({"ab", "t"}));
  EXPECT_TRUE(Fails(catalog->DropDatabase("ab"), Code::kDatabaseNotEmpty, "CASCADE"));
  Must(catalog->DropDatabase("a"));
  EXPECT_TRUE(Fails(Create({"a", "t"}), Code::kDatabaseNotExist, "'a'"));
}

TEST_F(MetaTest, ANewerFormatIsRefused) {
  Must(store->Apply({"format", "3"}));
  EXPECT_TRUE(Fails(catalog->Initialize(), Code::kUnsupportedVersion, "upgrade Tarn"));
  catalog.reset();
  store.reset();
  disk.FailWhen([](std::string_view action, const std::string& path) {
    ADD_FAILURE() << action << " " << path;
    return true;
  });
  EXPECT_TRUE(Fails(OpenEmbeddedStore(rocks, "/data/metadata", time), Code::kUnsupportedVersion,
                    "upgrade Tarn"));
}

TEST_F(MetaTest, AFlippedBitInAnyFileLosesNothing) {
  Must(store->Apply({"in a table file", "1"}));
  Reopen();
  for (const char* key : {"in the log", "last"}) Must(store->Apply({key, "2"}));
  const size_t count = Must(store->List("")).size();
  catalog.reset();
  store.reset();
  for (const std::string directory : {"/data/metadata/a", "/data/metadata/b"}) {
    for (const std::string& name : Must(disk.List(directory))) {
      const std::string path = fmt::format("{}/{}", directory, name);
      const std::string sound = Must(ReadFile(disk, path));
      const size_t step = name.ends_with(".log") ? 1 : sound.size() / 20 + 1;
      for (size_t at = 0; at < sound.size(); at += step) {
        const auto copy = disk.Copy();
        std::string damaged = sound;
        damaged[at] = static_cast<char>(damaged[at] ^ (1 << at % 8));
        Must(WriteFile(*copy, path, damaged));
        RocksContext context(*copy, 8 << 20);
        const auto opened = Must(OpenEmbeddedStore(context, "/data/metadata", time));
        EXPECT_EQ(Must(opened->List("")).size(), count) << path << " at " << at;
      }
    }
  }
}

TEST_F(MetaTest, DamageToBothCopiesStopsTheStart) {
  catalog.reset();
  store.reset();
  for (const char* path : {"/data/metadata/a/CURRENT", "/data/metadata/b/CURRENT"})
    Must(WriteFile(disk, path, "damaged"));
  EXPECT_TRUE(
      Fails(OpenEmbeddedStore(rocks, "/data/metadata", time), Code::kCorrupt, "neither copy"));
}

}  // namespace
}  // namespace tarn
