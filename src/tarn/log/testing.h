#pragma once

// A log on a disk in memory, for unit tests.

#include <optional>

#include "tarn/log/local_journal.h"
#include "tarn/log/log_store.h"
#include "tarn/record/testing.h"
#include "tarn/store/memory_disk.h"

namespace tarn {

/// Table 1 is live unless a test drops it. Nothing happens until the test runs `time`.
struct LogRig {
  /// Empty until the append is answered.
  using Answer = std::shared_ptr<std::optional<Result<int64_t>>>;

  /// Starts, or starts again as after a kill.
  Status Start() {
    time.Clear();
    log.reset();
    journal = MakeLocalJournal(disk, "/journal", time, journal_file_bytes);
    log.emplace(options, disk, *journal, time, time, remote);
    ARROW_RETURN_NOT_OK(log->Recover(live, dropped));
    log->Start(hooks);
    return Status::OK();
  }

  std::shared_ptr<BucketLog> Bucket(int32_t bucket = 0) {
    return log->OpenBucket({1, {kNoPartition, bucket}});
  }

  Answer Send(std::string batch, int32_t bucket = 0, bool wait_for_sync = true) {
    auto answer = std::make_shared<Answer::element_type>();
    log->Append({{Bucket(bucket), std::move(batch)}}, wait_for_sync,
                [answer](const std::vector<Result<int64_t>>& results) { *answer = results[0]; });
    return answer;
  }

  Result<int64_t> Append(std::string batch, int32_t bucket = 0) {
    const Answer answer = Send(std::move(batch), bucket);
    time.RunReady();
    return answer->value();
  }

  void FailOn(std::string_view action, std::string_view suffix) {
    disk.fail = [=](std::string_view doing, const std::string& path) {
      return doing == action && path.ends_with(suffix);
    };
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

}  // namespace tarn
