#include "tarn/log/lost_batches.h"
#include "tarn/log/remote_checkpoint.h"
#include "tarn/log/testing.h"

namespace tarn {
namespace {

class DamageTest : public LogTest {
 protected:
  using Words = std::vector<std::string>;

  /// The body at each offset, with "" for a hole and "?" where the read fails.
  Words Offsets(BucketNumber bucket = {}) {
    Words words;
    const auto opened = Bucket(bucket);
    for (Offset offset = opened->earliest_offset(); offset < opened->durable_offset(); ++offset) {
      const auto bytes = opened->Read(offset, 0);
      EXPECT_TRUE(bytes.ok() || CodeOf(bytes.status()) == Code::kCorrupt) << bytes.status();
      words.emplace_back(bytes.ok() ? BatchView(*bytes).body() : "?");
    }
    return words;
  }

  /// As `tarn repair`, with a power cut after it.
  void Repair(const LogStore::Rebuild& rebuild = nullptr) {
    options.gives_up_groups = true;
    Must(Start());
    time.Clear();
    if (Must(log->FindDamage(*Bucket()))) Must(log->Repair(*Bucket(), rebuild));
    Must(log->WriteCheckpointNow());
    options.gives_up_groups = false;
    disk.CutPower();
    Must(Start());
  }

  /// Rebuilds one offset.
  static LogStore::Rebuild Giving(Offset offset, const std::string& body) {
    return [=](OffsetRange range) {
      std::string batch = OpaqueBatch(1, body);
      StampBatch(batch, offset, 0);
      return std::vector<SharedBytes>(range.start == offset ? 1 : 0, SharedBytes(batch));
    };
  }

  /// Runs `judge` once for each byte of a file, on the files as they are now but for that byte.
  void ForEachFlip(const std::string& path, const std::function<void(size_t at)>& judge) {
    std::map<std::string, std::string> files;
    for (const std::string directory : {"/journal", "/log", "/log/1"}) {
      for (const std::string& name : disk.List(directory).ValueOr(Words())) {
        const std::string file = fmt::format("{}/{}", directory, name);
        if (!Must(disk.Stat(file)).is_directory) files[file] = Must(ReadFile(disk, file));
      }
    }
    for (size_t at = 0; at < files.at(path).size(); ++at) {
      SCOPED_TRACE(testing::Message() << "byte " << at << " of " << path);
      for (const char* directory : {"/journal", "/log"}) Must(RemoveTree(disk, directory));
      for (const auto& [name, bytes] : files) {
        Must(MakeDirectories(disk, ParentOf(name)));
        Must(ReplaceFile(disk, name, bytes));
      }
      std::string damaged = files.at(path);
      damaged[at] = static_cast<char>(damaged[at] ^ (1 << at % 8));
      Must(ReplaceFile(disk, path, damaged));
      judge(at);
    }
  }

  /// Whether the byte of `file` is one of those of `word`.
  static bool Hits(const std::string& file, size_t at, std::string_view word) {
    return at - file.find(word) < word.size();
  }
};

TEST_F(DamageTest, InTheJournalItCostsAtMostTheBatchThatItIsIn) {
  Send(OpaqueBatch(1, "first", 7, 0));
  Send(OpaqueBatch(1, "other"), BucketNumber(1));
  Must(Append(OpaqueBatch(1, "second", 7, 1)));
  const std::string path = OnlyFile("/journal", ".journal");
  const std::string file = GroupsOf(path) + std::string(20, '\0');
  Must(WriteFile(disk, path, file));
  ForEachFlip(path, [&](size_t at) {
    const auto unless_hit = [&](const char* word) { return Hits(file, at, word) ? "?" : word; };
    for (int start = 0; start < 2; ++start) {
      Must(Start());
      EXPECT_EQ(Offsets(), (Words{unless_hit("first"), unless_hit("second")}));
      EXPECT_EQ(Offsets(BucketNumber(1)), Words{unless_hit("other")});
      EXPECT_EQ(Must(Append(OpaqueBatch(1, "second", 7, 1))), 1);
      Must(log->WriteCheckpointNow());
    }
  });
}

TEST_F(DamageTest, ALaterGroupTellsItFromATornTailWhateverTheMarkSays) {
  const std::string mark = Must(ReadFile(disk, "/journal/synced"));
  Must(Append(OpaqueBatch(1, "first")));
  Must(Append(OpaqueBatch(1, "second")));
  Must(WriteFile(disk, "/journal/synced", mark));
  const std::string path = OnlyFile("/journal", ".journal");
  Flip(path, Must(ReadFile(disk, path)).find("first"));
  Must(Start());
  EXPECT_EQ(Offsets(), (Words{"?", "second"}));
  EXPECT_TRUE(Fails(Bodies(), Code::kCorrupt, "offsets 0 to 0"));
}

TEST_F(DamageTest, RowsThatHoldAJournalAreNotTakenForOne) {
  for (int i = 0; i < 3; ++i) Must(Append(OpaqueBatch(1, "old")));
  const std::string old = GroupsOf(OnlyFile("/journal", ".journal"));
  for (const char* directory : {"/journal", "/log"}) Must(RemoveTree(disk, directory));
  Must(Start());
  const std::string mark = Must(ReadFile(disk, "/journal/synced"));
  Must(Append(OpaqueBatch(1, old)));
  const std::string path = OnlyFile("/journal", ".journal");
  const std::string whole = GroupsOf(path);
  Must(WriteFile(disk, path, whole.substr(0, whole.size() - 20).replace(16, 8, 8, '\0')));
  Must(WriteFile(disk, "/journal/synced", mark));
  Must(Start());
  EXPECT_EQ(Offsets(), Words());
}

TEST_F(DamageTest, AGroupOfWhichNothingIsLeftStopsTheStartUntilItIsGivenUp) {
  Must(Append(OpaqueBatch(1, "first")));
  const std::string path = OnlyFile("/journal", ".journal");
  const size_t start = GroupsOf(path).size();
  Must(Append(OpaqueBatch(2, "gone")));
  const size_t size = GroupsOf(path).size() - start;
  Must(Append(OpaqueBatch(1, "last")));
  Must(WriteFile(disk, path, Must(ReadFile(disk, path)).replace(start, size, size, '\0')));
  EXPECT_TRUE(Fails(Start(), Code::kCorrupt, "groups 2 to 2"));
  Repair();
  EXPECT_EQ(Offsets(), (Words{"first", "", "", "last"}));

  Must(Append(OpaqueBatch(1, "in a file that goes")));
  Must(RemoveTree(disk, "/journal/00000000000000000004.journal"));
  EXPECT_TRUE(Fails(Start(), Code::kCorrupt, "a file is missing"));
  Repair();
  EXPECT_EQ(Must(Append(OpaqueBatch(1, "new"))), 4);
}

TEST_F(DamageTest, InTheCheckpointOrTheMarkItCostsNothing) {
  Must(Append(OpaqueBatch(1, "stored", 7, 0)));
  Must(log->WriteCheckpointNow());
  Must(Append(OpaqueBatch(1, "journaled")));
  const auto judge = [&](size_t) {
    Must(Start());
    EXPECT_EQ(Offsets(), (Words{"stored", "journaled"}));
  };
  const std::string checkpoint = Must(ReadFile(disk, "/log/checkpoint"));
  ForEachFlip("/journal/synced", judge);
  ForEachFlip("/log/checkpoint", judge);
  EXPECT_EQ(Must(ReadFile(disk, "/log/checkpoint")), checkpoint);

  for (const size_t at : {size_t{30}, checkpoint.size() - 30}) Flip("/log/checkpoint", at);
  EXPECT_TRUE(Fails(Start(), Code::kCorrupt, "both of its copies"));
}

TEST_F(DamageTest, InASegmentItIsAnErrorAndARepairKeepsEveryOtherBatch) {
  const Words words{"first", "second", "third"};
  for (const std::string& word : words) Must(Append(OpaqueBatch(1, word)));
  Must(log->WriteCheckpointNow());
  const std::string path = OnlyFile("/log/1", ".log");
  const std::string file = Must(ReadFile(disk, path));
  ForEachFlip(path, [&](size_t at) {
    Must(Start());
    EXPECT_TRUE(Fails(Bodies(), Code::kCorrupt, path));
    Repair();
    Words left = words;
    for (std::string& word : left) {
      if (at + BatchView::kHeaderSize - file.find(word) < BatchView::kHeaderSize + word.size())
        word = "";
    }
    EXPECT_EQ(Offsets(), left);
    EXPECT_EQ(Must(log->FindDamage(*Bucket())).has_value(), false);
    EXPECT_EQ(Must(Append(OpaqueBatch(1, "next"))), 3);
  });
}

TEST_F(DamageTest, ARepairThatIsCutShortCanBeRunAgain) {
  const std::string large(40'000, 'x');
  for (const std::string& body : Words{large, "damaged", large}) Must(Append(OpaqueBatch(1, body)));
  Must(log->WriteCheckpointNow());
  const std::string path = OnlyFile("/log/1", ".log");
  const std::string sound = Must(ReadFile(disk, path));
  const std::string checkpoint = Must(ReadFile(disk, "/log/checkpoint"));
  // The repaired file is shorter than the old one, or longer.
  for (const std::string& rebuilt : Words{"", large}) {
    const LogStore::Rebuild rebuild = rebuilt.empty() ? nullptr : Giving(Offset(1), rebuilt);
    Status repaired = Error(Code::kStorage, "not yet");
    for (int changes = 0; !repaired.ok(); ++changes) {
      Must(ReplaceFile(disk, path, std::string(sound).replace(sound.find("damaged"), 1, "?")));
      Must(ReplaceFile(disk, "/log/checkpoint", checkpoint));
      Must(Start());
      disk.FailWhen(
          [left = changes](std::string_view, const std::string&) mutable { return left-- <= 0; });
      repaired = log->Repair(*Bucket(), rebuild).status();
      disk.FailWhen(nullptr);
      if (changes % 2 == 0) (void)log->WriteCheckpointNow();  // As the next bucket would.
      disk.CutPower();
      Repair(rebuild);
      EXPECT_TRUE(Offsets() == (Words{large, rebuilt, large})) << changes;
    }
  }
}

TEST_F(DamageTest, ARepairLeavesAHoleForWhatCannotBeRebuilt) {
  for (const char* word : {"first", "second", "third", "last"}) Must(Append(OpaqueBatch(1, word)));
  Must(log->WriteCheckpointNow());
  const std::string path = OnlyFile("/log/1", ".log");
  for (const char* word : {"second", "third"}) Flip(path, Must(ReadFile(disk, path)).find(word));
  Repair(Giving(Offset(1), "rebuilt"));
  EXPECT_EQ(Offsets(), (Words{"first", "rebuilt", "", "last"}));
}

TEST_F(DamageTest, InAnImageItCostsAtMostTheBatchThatItIsIn) {
  RemoteCheckpoint remote_checkpoint{5};
  const Words words{"first", "other"};
  for (const TableId table : {TableId(0), TableId(1)})
    remote_checkpoint.buckets[{table, {}}].tail = {OpaqueBatch(1, words[table])};
  const std::string file = remote_checkpoint.Encode();
  for (size_t at = 0; at < file.size(); ++at) {
    std::string damaged = file;
    damaged[at] = static_cast<char>(damaged[at] ^ (1 << at % 8));
    const RemoteCheckpoint read = Must(RemoteCheckpoint::Decode(damaged, "the image"));
    EXPECT_EQ(read.journal_sequence, 5U);
    for (const auto& [key, bucket] : remote_checkpoint.buckets) {
      const std::string_view batch = read.buckets.at(key).tail.at(0);
      EXPECT_EQ(IsLost(BatchView(batch)), Hits(file, at, words[key.table])) << at;
      EXPECT_TRUE(IsLost(BatchView(batch)) || batch == bucket.tail[0].view()) << at;
    }
  }
}

}  // namespace
}  // namespace tarn
