#include <gmock/gmock.h>

#include "tarn/backup/lake_links.h"
#include "tarn/backup/path_mover.h"
#include "tarn/base/testing.h"
#include "tarn/store/memory_disk.h"

namespace tarn::backup {

TEST(PathMoverTest, MovesOnlyPathsThatStartInTheOldPlace) {
  PathMover paths("/old/warehouse/new/warehouse");
  paths.AddOldPath("/old/warehouse");
  EXPECT_EQ(paths.Moved("file:///old/warehouse/a"), "file:///old/warehouse/new/warehouse/a");
  EXPECT_EQ(paths.Moved("file:/old/warehouse"), "file:/old/warehouse/new/warehouse");
  EXPECT_EQ(paths.Moved(R"(["/old/warehouse","/old/warehouse/b"])"),
            R"(["/old/warehouse/new/warehouse","/old/warehouse/new/warehouse/b"])");
  for (const char* other : {"/mnt/old/warehouse/a", "/old/warehouse2/a", "s3://b/old/warehouse/a"})
    EXPECT_EQ(paths.Moved(other), other);
}

TEST(PathMoverTest, FindsAnOldPlaceThatJsonHasEscaped) {
  PathMover paths("/new");
  paths.AddOldPath("/a\"\xc3\xa9");
  EXPECT_EQ(paths.Moved(R"({"p":"/a\"\u00e9/x"})"), R"({"p":"/new/x"})");
  EXPECT_EQ(paths.Moved("\"{\\\"p\\\":\\\"/a\\\\\\\"\xc3\xa9\\\"}\""), R"("{\"p\":\"/new\"}")");
}

TEST(LakeLinksTest, ALakeThatCommitsDuringEveryListingIsFrozenOnceItCommitsLessOften) {
  MemoryDisk disk;
  Must(MakeDirectories(disk, "/lake/snapshot"));
  LakeLinks links(disk, "/links");
  int commits = 0, listings = 0;
  const auto commit_every = [&](int period) {
    return [&, period] {
      if (++listings % period != 0) return Status::OK();
      return WriteFile(disk, fmt::format("/lake/snapshot/snapshot-{}", ++commits), "{}");
    };
  };
  EXPECT_TRUE(Fails(links.Freeze("/lake", commit_every(1)), Code::kTimeout,
                    "raise its 'table.datalake.freshness'"));
  listings = 1;
  EXPECT_THAT(Must(links.Freeze("/lake", commit_every(2))), testing::SizeIs(21));
  EXPECT_EQ(commits, 21);
}

}  // namespace tarn::backup
