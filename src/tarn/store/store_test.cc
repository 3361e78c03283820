#include <filesystem>

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>

#include "tarn/base/testing.h"
#include "tarn/store/local_object_store.h"
#include "tarn/store/memory_disk.h"

namespace tarn {
namespace {

using testing::ElementsAre;

TEST(PosixDiskTest, WritesMorePartsThanOneCallTakesAndNamesItsFailures) {
  const auto disk = MakePosixDisk();
  const std::string root = std::filesystem::temp_directory_path() / SystemRandom().NextUuid();
  Must(MakeDirectories(*disk, root + "/a/b"));
  const std::vector<std::string_view> parts(3000, "xy");
  Must(Must(disk->Open(root + "/a/f", Disk::Mode::kReplace))->WriteAt(1, parts));
  EXPECT_EQ(Must(ReadFile(*disk, root + "/a/f")).size(), 6001U);
  EXPECT_THAT(Must(disk->List(root + "/a")), ElementsAre("b", "f"));
  EXPECT_TRUE(Fails(disk->Link(root + "/a/f", root + "/a/b"), Code::kAlreadyExists, "/a/b"));
  EXPECT_TRUE(Fails(disk->Open(root + "/no", Disk::Mode::kUpdate), Code::kNotFound, "/no"));
  {
    const auto held = Must(disk->Lock(root + "/lock"));
    EXPECT_TRUE(Fails(disk->Lock(root + "/lock"), Code::kAlreadyExists, "locked"));
  }
  Must(disk->Lock(root + "/lock"));
  Must(RemoveTree(*disk, root));
  EXPECT_FALSE(std::filesystem::exists(root));
}

TEST(MemoryDiskTest, APowerCutTakesWhatWasNotSynced) {
  MemoryDisk disk;
  Must(WriteFile(disk, "/kept", "old"));
  Must(disk.SyncDirectory("/"));
  Must(Must(disk.Open("/kept", Disk::Mode::kUpdate))->Write(0, "newer"));
  Must(WriteFile(disk, "/unnamed", "x"));
  disk.CutPower();
  EXPECT_THAT(Must(disk.List("/")), ElementsAre("kept"));
  EXPECT_EQ(Must(ReadFile(disk, "/kept")), "old");
}

class LocalObjectStoreTest : public testing::Test {
 protected:
  MemoryDisk disk;
  SeededRandom random{1};
  const std::unique_ptr<ObjectStore> store = MakeLocalObjectStore(disk, random);
};

TEST_F(LocalObjectStoreTest, EveryKindOfWriteSurvivesAPowerCut) {
  Must(store->Put("file:///w/a/put", "1"));
  Must(store->PutIfAbsent("file:/w/b/new", "2"));
  const auto out = Must(store->OpenForWrite("/w/c/stream"));
  Must(out->Write("head"));
  Must(out->Write(std::string(100'000, 'x')));
  Must(out->Write("tail"));
  Must(out->Close());
  disk.CutPower();
  EXPECT_EQ(Must(store->Get("/w/a/put")), "1");
  EXPECT_THAT(Must(store->List("/w/b", "")), ElementsAre("new"));
  EXPECT_EQ(Must(Must(store->OpenForRead("/w/c/stream"))->ReadAt(100'003, 5))->ToString(), "xtail");
}

TEST_F(LocalObjectStoreTest, PutIfAbsentNeverReplaces) {
  Must(store->PutIfAbsent("/w/v1", "first"));
  EXPECT_TRUE(Fails(store->PutIfAbsent("/w/v1", "second"), Code::kAlreadyExists, "v1"));
  EXPECT_EQ(Must(store->Get("/w/v1")), "first");
  EXPECT_THAT(Must(store->List("/w", "")), ElementsAre("v1"));
}

TEST_F(LocalObjectStoreTest, WhatAListingShowedIsDurable) {
  disk.FailWhen([](std::string_view action, const std::string& path) {
    return action == "sync-directory" && path == "/w";
  });
  EXPECT_FALSE(store->PutIfAbsent("/w/v1", "x").ok());
  disk.FailWhen(nullptr);
  EXPECT_THAT(Must(store->List("/w", "v")), ElementsAre("v1"));
  disk.CutPower();
  EXPECT_EQ(Must(store->Get("/w/v1")), "x");
}

TEST_F(LocalObjectStoreTest, OtherStoresAreRefused) {
  EXPECT_TRUE(Fails(store->Get("s3://bucket/key"), Code::kInvalidConfig, "s3://bucket/key"));
}

}  // namespace
}  // namespace tarn
