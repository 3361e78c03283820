#pragma once

// A log on a disk in memory, for unit tests.

#include <optional>

#include "tarn/log/group_frame.h"
#include "tarn/log/local_journal.h"
#include "tarn/log/log_store.h"
#include "tarn/record/testing.h"
#include "tarn/store/memory_disk.h"

namespace tarn {

/// Table 1 is live unless a test drops it. Nothing happens until the test runs `time`.
struct LogRig {
  /// Empty until the append is answered.
  using Answer = std::shared_ptr<std::optional<Result<Offset>>>;

  /// Starts, or starts again as after a kill.
  Status Start() {
    time.Clear();
    log.reset();
    journal =
        MakeLocalJournal(disk, "/journal", time, journal_file_bytes,
                         options.gives_up_groups ? MissingGroups::kGiveUp : MissingGroups::kFail);
    log.emplace(options, disk, *journal, time, time, remote);
    log->PlaceLargeBatches(time, nullptr);
    ARROW_RETURN_NOT_OK(log->Recover(live, dropped));
    log->Start(hooks);
    return Status::OK();
  }

  std::shared_ptr<BucketLog> Bucket(BucketNumber bucket = {}) {
    return log->OpenBucket({TableId(1), {kNoPartition, bucket}});
  }

  Answer Send(std::string batch, BucketNumber bucket = {}, bool wait_for_sync = true) {
    auto answer = std::make_shared<Answer::element_type>();
    log->Append({{Bucket(bucket), std::move(batch)}}, wait_for_sync,
                [answer](const std::vector<Result<Offset>>& results) { *answer = results[0]; });
    return answer;
  }

  Result<Offset> Append(std::string batch, BucketNumber bucket = {}) {
    const Answer answer = Send(std::move(batch), bucket);
    time.RunReady();
    return answer->value();
  }

  void FailOn(std::string_view action, std::string_view suffix) {
    disk.FailWhen([=](std::string_view doing, const std::string& path) {
      return doing == action && path.ends_with(suffix);
    });
  }

  MemoryDisk disk;
  ManualExecutor time;
  LogOptions options{.directory = "/log"};
  uint64_t journal_file_bytes = 1 << 20;
  LogHooks hooks;
  RemoteSegments* remote = nullptr;
  std::set<int64_t> live{1}, dropped;
  std::unique_ptr<Journal> journal;
  std::optional<LogStore> log;
};

class LogTest : public testing::Test, public LogRig {
 protected:
  void SetUp() override {
    Must(Start());
    time.RunReady();
  }

  /// The body of each batch that a reader gets.
  Result<std::vector<std::string>> Bodies(BucketNumber bucket = {}, size_t max_bytes = 1 << 20) {
    std::vector<std::string> bodies;
    for (Offset offset = Bucket(bucket)->earliest_offset();;) {
      ARROW_ASSIGN_OR_RAISE(const std::string bytes, Bucket(bucket)->Read(offset, max_bytes));
      if (bytes.empty()) return bodies;
      for (const BatchView batch : Must(SplitBatches(bytes))) {
        EXPECT_EQ(batch.base_offset(), offset);
        EXPECT_EQ(batch.crc(), batch.ComputeCrc());
        bodies.emplace_back(batch.body());
        offset = batch.next_offset();
      }
    }
  }

  std::string OnlyFile(const std::string& directory, std::string_view suffix) {
    auto names = Must(disk.List(directory));
    std::erase_if(names, [&](const std::string& name) { return !name.ends_with(suffix); });
    EXPECT_EQ(names.size(), 1U);
    return directory + "/" + names.at(0);
  }

  /// A journal file without the zeros that follow its groups.
  std::string GroupsOf(const std::string& path) {
    std::string file = Must(ReadFile(disk, path));
    uint64_t end = 0;
    while (const auto frame = GroupFrame::Find(file, end)) end = frame->end;
    return file.erase(end);
  }

  void Flip(const std::string& path, size_t at) {
    const auto file = Must(disk.Open(path, Disk::Mode::kUpdate));
    Must(file->Write(at, std::string(1, static_cast<char>(Must(file->Read(at, 1))[0] ^ 0x10))));
  }
};

}  // namespace tarn
