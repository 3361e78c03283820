#include "tarn/rocks/row_cache.h"

#include <map>
#include <thread>

#include "tarn/base/memory_budget.h"
#include "tarn/base/testing.h"
#include "tarn/store/memory_disk.h"

namespace tarn {
namespace {

class RowCacheTest : public testing::Test {
 protected:
  static constexpr int64_t kShare = 64 << 10;

  RowCacheTest() { SetMemoryLimit({.ceilings = {{MemoryUse::kHotRows, kShare}}}); }
  ~RowCacheTest() override { SetMemoryLimit({}); }

  void Set(RowCache& cache, std::string_view prefix, std::string_view key,
           std::optional<std::string_view> value) {
    RocksDatabase::Batch batch;
    value ? batch.Put(prefix, key, *value) : batch.Delete(prefix, key);
    Must(database->Write(batch));
    cache.Update(std::array{RowCache::Change(key, value)});
  }

  static std::optional<std::string> Get(RowCache& cache, std::string_view key) {
    size_t capacity = SIZE_MAX;
    return Must(cache.GetAll({&key, 1}, capacity))[0];
  }

  /// Afterwards, only what a cache holds is found.
  void EmptyDatabase(std::string_view prefix) {
    RocksDatabase::Batch batch;
    batch.DeleteAll(prefix);
    Must(database->Write(batch));
  }

  MemoryDisk disk;
  RocksContext rocks{disk, 8 << 20};
  const std::unique_ptr<RocksDatabase> database =
      Must(RocksDatabase::Open(rocks, "/db", RocksDatabase::Kind::kReplayable));
};

TEST_F(RowCacheTest, CachesAgreeWithTheirDatabaseAndKeepToOneShare) {
  SeededRandom random(1);
  {
    RowCache caches[] = {{*database, "a"}, {*database, "b"}};
    std::map<std::string, std::optional<std::string>> models[2];
    for (int step = 0; step < 40'000; ++step) {
      const size_t which = random.Below(2);
      const std::string key = std::to_string(random.Below(2000));
      std::optional<std::string>& value = models[which][key];
      if (const size_t dice = random.Below(10); dice < 4) {
        const size_t size = random.Below(2000) == 0 ? 70'000 : random.Below(3) * 40;
        value = dice == 0 ? std::optional<std::string>() : std::to_string(step).append(size, '.');
        Set(caches[which], which == 0 ? "a" : "b", key, value);
      }
      ASSERT_EQ(Get(caches[which], key), value);
      ASSERT_LE(MemoryHeldBy(MemoryUse::kHotRows), kShare);
    }
  }
  EXPECT_EQ(MemoryHeldBy(MemoryUse::kHotRows), 0);
}

TEST_F(RowCacheTest, RowsThatAreReadTakeThePlaceOfAnIdleTablesRows) {
  RowCache idle(*database, "a"), busy(*database, "b");
  const std::string value(50, '.');
  for (int key = 0; key < 5000; ++key) Set(idle, "a", std::to_string(key), value);
  for (int key = 0; key < 300; ++key) Set(busy, "b", std::to_string(key), value);
  for (int turn = 0; turn < 40; ++turn) {
    for (int key = 0; key < 300; ++key) Get(busy, std::to_string(key));
  }
  EmptyDatabase("b");
  int cached = 0;
  for (int key = 0; key < 300; ++key) cached += Get(busy, std::to_string(key)) ? 1 : 0;
  EXPECT_GT(cached, 250);
}

TEST_F(RowCacheTest, ARowThatKeepsChangingItsSizeTakesNoMoreMemory) {
  RowCache cache(*database, "a");
  for (int turn = 0; turn < 5000; ++turn) Set(cache, "a", "key", std::string(turn % 50, '.'));
  EXPECT_LT(MemoryHeldBy(MemoryUse::kHotRows), 4 << 10);
}

TEST_F(RowCacheTest, CachedValuesCountAgainstTheCapacityOfARead) {
  RowCache cache(*database, "a");
  Set(cache, "a", "key", "12345");
  const std::array<std::string_view, 2> keys{"key", "key"};
  size_t capacity = 11;
  Must(cache.GetAll(keys, capacity));
  EXPECT_EQ(capacity, 1U);
  capacity = 9;
  EXPECT_TRUE(Fails(cache.GetAll(keys, capacity), Code::kTooLarge, "fewer keys"));
}

TEST_F(RowCacheTest, AReadBesideAWriteNeverBringsAnOldValueBack) {
  RowCache cache(*database, "a");
  const std::jthread reader([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) Get(cache, "key");
  });
  for (int turn = 0; turn < 20'000; ++turn) {
    cache.Clear();
    Set(cache, "a", "key", turn % 2 == 0 ? std::optional<std::string_view>("value") : std::nullopt);
    ASSERT_EQ(Get(cache, "key").has_value(), turn % 2 == 0);
  }
}

}  // namespace
}  // namespace tarn
