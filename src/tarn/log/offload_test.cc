#include <future>

#include "tarn/log/offloader.h"
#include "tarn/log/testing.h"
#include "tarn/store/local_object_store.h"

namespace tarn {
namespace {

TEST(BlockCacheTest, AStoreThatHangsKeepsOneReaderForAWhileAndThenNone) {
  MemoryDisk disk;
  SeededRandom random(1);
  const auto store = MakeLocalObjectStore(disk, random);
  Must(store->Put("/a", "first"));
  Must(store->Put("/b", "other"));
  ThreadPool loaders("loader", 1);
  BlockCache cache(*store, loaders, 1 << 20, Millis(50));
  std::promise<void> release;
  loaders.Post([&] { release.get_future().wait(); });
  std::string out(5, ' ');
  EXPECT_TRUE(Fails(cache.Read({"/a", 5}, 0, out), Code::kStorage, "does not answer"));
  EXPECT_TRUE(Fails(cache.Read({"/b", 5}, 0, out), Code::kStorage, "does not answer"));
  release.set_value();
  loaders.Stop();
  Must(cache.Read({"/a", 5}, 0, out));
  EXPECT_EQ(out, "first");
}

// Appends, uploads, trims and expiry meet failing calls and power cuts, on both sides.
TEST(OffloadModelTest, EveryRetainedRowIsReadAndNoObjectIsLeft) {
  struct Holds final : RetentionHolds {
    Limits LimitsOf(const BucketKey&) const override { return {INT64_MAX, released}; }
    Offset released;
  };
  for (uint64_t seed = 0; seed < 20; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    SeededRandom random(seed);
    MemoryDisk far;
    const auto store = MakeLocalObjectStore(far, random);
    ThreadPool loaders("loader", 1);
    RemoteSegments remote(*store, "/remote", loaders, 50'000);
    Holds holds;
    LogRig rig;
    rig.options.segment_bytes = 40'000;
    rig.hooks.holds = &holds;
    rig.remote = &remote;
    Must(rig.Start());
    const auto offload = [&] {
      return Offloader(*rig.log, [](const BucketKey&) { return Offloader::LocalLimits{1}; }).Run();
    };
    const auto body = [](Offset offset) { return std::string(offset.value() * 977 % 30'000, 'x'); };
    const auto flaky = [&](std::string_view action, const std::string&) {
      return action != "sync" && random.Below(12) == 0;
    };

    int64_t end = 0;
    for (int step = 0; step < 40; ++step) {
      for (size_t i = random.Below(4); i > 0; --i, ++end)
        ASSERT_EQ(Must(rig.Append(OpaqueBatch(1, body(Offset(end))))), end);
      if (random.Below(8) == 0) holds.released = Offset(end / 2);
      if (random.Below(2) == 0) Must(rig.log->WriteCheckpointNow());
      far.FailWhen(flaky);
      (void)offload();
      far.FailWhen(nullptr);
      if (random.Below(3) == 0) {
        rig.disk.CutPower(&random);
        Must(rig.Start());
      }
      ASSERT_LE(rig.Bucket()->earliest_offset(), holds.released);
      for (Offset offset = holds.released; offset < end; offset += 3)
        ASSERT_TRUE(BatchView(Must(rig.Bucket()->Read(offset, 0))).body() == body(offset));
    }
    Must(rig.log->WriteCheckpointNow());
    Must(offload());
    rig.time.RunReady();
    EXPECT_LE(Must(rig.disk.List("/log/1")).size(), 2U);  // One segment, and its index.
    EXPECT_GT(Must(store->List("/remote/1", "0-")).size(), 3U);
    holds.released = Offset(end);
    Must(rig.log->WriteCheckpointNow());
    Must(offload());
    EXPECT_THAT(Must(store->List("/remote/1", "0-")), testing::IsEmpty());
    loaders.Stop();
  }
}

}  // namespace
}  // namespace tarn
