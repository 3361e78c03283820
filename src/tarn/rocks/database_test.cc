#include "tarn/rocks/database.h"

#include <thread>

#include "tarn/base/testing.h"
#include "tarn/store/memory_disk.h"

namespace tarn {
namespace {

using Kind = RocksDatabase::Kind;

constexpr size_t kMemoryBytes = 8 << 20;

void PutKey(RocksDatabase& database, std::string_view key) {
  RocksDatabase::Batch batch;
  batch.Put("", key, "value");
  Must(database.Write(batch));
}

/// The disk before each change that a second flush makes. The first has stored the key "old".
std::vector<std::unique_ptr<MemoryDisk>> DisksDuringAFlush(Kind kind) {
  std::vector<std::unique_ptr<MemoryDisk>> disks;
  MemoryDisk disk;
  RocksContext rocks(disk, kMemoryBytes);
  const auto database = Must(RocksDatabase::Open(rocks, "/db", kind));
  PutKey(*database, "old");
  Must(database->Flush());
  PutKey(*database, "new");
  disk.FailWhen([&](std::string_view, const std::string&) {
    disks.push_back(disk.Copy());
    return false;
  });
  Must(database->Flush());
  disk.FailWhen(nullptr);
  return disks;
}

TEST(RocksDatabaseTest, WhileWritesStallThereIsOneTurn) {
  MemoryDisk disk;
  RocksContext rocks(disk, kMemoryBytes);
  const auto database = Must(RocksDatabase::Open(rocks, "/db", Kind::kReplayable));
  std::shared_ptr<void> first = database->TakeWriteTurn();
  EXPECT_NE(database->TakeWriteTurn(), nullptr);

  std::atomic<bool> hangs = true;
  disk.FailWhen([&](std::string_view, const std::string& path) {
    if (path.ends_with(".sst")) hangs.wait(true);
    return false;
  });
  std::thread writer([&] {
    for (int i = 0; hangs; ++i) PutKey(*database, std::to_string(i) + std::string(1000, 'k'));
  });
  while (database->TakeWriteTurn() != nullptr) std::this_thread::yield();
  first.reset();
  first = database->TakeWriteTurn();
  EXPECT_NE(first, nullptr);
  EXPECT_EQ(database->TakeWriteTurn(), nullptr);

  hangs = false;
  hangs.notify_all();
  writer.join();
  while (database->TakeWriteTurn() == nullptr) std::this_thread::yield();
  Must(database->Flush());
  disk.FailWhen(nullptr);
}

TEST(RocksDatabaseTest, APowerCutAnywhereInAFlushIsNotTakenForDamage) {
  SeededRandom tears(1);
  for (const Kind kind : {Kind::kDurable, Kind::kReplayable}) {
    const auto disks = DisksDuringAFlush(kind);
    ASSERT_FALSE(disks.empty());
    for (const auto& before : disks) {
      for (int cut = 0; cut < 20; ++cut) {
        const auto disk = before->Copy();
        disk->CutPower(&tears);
        RocksContext rocks(*disk, kMemoryBytes);
        const auto database = Must(RocksDatabase::Open(rocks, "/db", kind));
        EXPECT_EQ(Must(database->Get("old")), "value");
        EXPECT_TRUE(kind != Kind::kDurable || Must(database->Get("new")));
      }
    }
  }
}

}  // namespace
}  // namespace tarn
