#include "tarn/lake/orphans.h"

#include "tarn/base/testing.h"
#include "tarn/store/local_object_store.h"
#include "tarn/store/memory_disk.h"

namespace tarn {

TEST(OrphanRemovalTest, DeletesNothingIfALiveFileWasNotSpared) {
  MemoryDisk disk;
  SeededRandom random{1};
  const auto store = MakeLocalObjectStore(disk, random);
  const std::atomic<bool> stop = false;
  OrphanRemoval orphans(std::chrono::milliseconds(std::chrono::days(4)).count());
  for (const char* uri : {"/t/an-orphan", "/t/live"}) {
    Must(store->Put(uri, "rows"));
    orphans.Consider(uri, 0);
  }
  const IsLiveFile is_live = [](const std::string& uri) { return uri == "/t/live"; };
  EXPECT_TRUE(Fails(orphans.Delete(*store, "t", is_live, stop), Code::kInvariantBroken, "/t/live"));
  EXPECT_THAT(Must(store->List("/t", "")), testing::SizeIs(2));

  orphans.Spare("/t/live");
  Must(orphans.Delete(*store, "t", is_live, stop));
  EXPECT_THAT(Must(store->List("/t", "")), testing::ElementsAre("live"));
}

}  // namespace tarn
