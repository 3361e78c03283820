#include <algorithm>

#include "tarn/log/offloader.h"

namespace tarn {

// A remote checkpoint carries the open segments itself, so that its requests do not grow with the
// number of buckets. That costs their bytes each time, so the largest and the idle ones are closed.
void Offloader::CloseForCheckpoint(const Logs& logs) {
  constexpr uint64_t kMostCarriedBytes = 16 << 20;
  constexpr Millis kIdleTime = std::chrono::minutes(10);
  int idle_quota = 16;
  std::vector<std::pair<uint64_t, BucketLog*>> open;
  uint64_t carried = 0;
  for (const auto& log : logs) {
    const std::vector<SegmentInfo>& segments = log->stored().segments;
    if (segments.empty() || log->IsClosed(segments.back())) continue;
    if (log_.clock_.NowMs() - segments.back().last_timestamp > kIdleTime.count() &&
        idle_quota-- > 0) {
      log->CloseSegment();
    } else {
      carried += open.emplace_back(segments.back().size, log.get()).first;
    }
  }
  std::ranges::sort(open);
  for (; carried > kMostCarriedBytes; open.pop_back()) {
    open.back().second->CloseSegment();
    carried -= open.back().first;
  }
}

Result<RemoteCheckpoint> Offloader::TakeCheckpoint() {
  const MutexLock lock(mutex_);
  RemoteCheckpoint checkpoint;
  {
    const MutexLock log_lock(log_.mutex_);
    checkpoint.journal_sequence = log_.durable_sequence_;
  }
  Logs logs = log_.AllBuckets();
  std::erase_if(logs, [](const auto& log) { return log->role() == BucketLog::Role::kElsewhere; });

  std::vector<StoredBucket> states;
  Uploads waiting;
  {
    const MutexLock flush_lock(log_.flush_mutex_);
    ARROW_RETURN_NOT_OK(log_.FlushTails());
    CloseOld(logs);
    CloseForCheckpoint(logs);
    states.reserve(logs.size());
    for (const auto& log : logs) states.push_back(log->stored());
    waiting = UploadsOf(logs);
  }
  ARROW_RETURN_NOT_OK(Upload(std::move(waiting)));
  for (size_t i = 0; i < logs.size(); ++i) {
    if (states[i].end_offset == 0) continue;
    auto bucket = CheckpointOf(*logs[i], std::move(states[i]));
    if (logs[i]->dropped_) continue;
    ARROW_RETURN_NOT_OK(std::move(bucket).Value(&checkpoint.buckets[logs[i]->key()]));
  }
  TrimLocal(logs);
  return checkpoint;
}

/// `stored` is from before the uploads, and says how far the checkpoint goes.
Result<BucketCheckpoint> Offloader::CheckpointOf(const BucketLog& log, StoredBucket stored) {
  constexpr size_t kReadBytes = 4 << 20;
  const Offset end = stored.end_offset;
  {
    const MutexLock lock(log.mutex_);
    stored.segments = log.stored().segments;
    stored.end_offset = log.stored().remote_end();
  }
  std::erase_if(stored.segments,
                [&](const SegmentInfo& info) { return info.base_offset >= stored.end_offset; });
  for (SegmentInfo& info : stored.segments) info.local = false;
  if (stored.end_offset > end)
    return Error(Code::kStale, "a segment expired during the log's checkpoint");
  BucketCheckpoint checkpoint{std::move(stored)};
  while (checkpoint.end_offset() < end) {
    ARROW_ASSIGN_OR_RAISE(const ByteParts read,
                          log.ReadLocal({checkpoint.end_offset()}, kReadBytes));
    ARROW_ASSIGN_OR_RAISE(const auto batches, SplitBatches(read));
    if (batches.empty() || batches[0].base_offset() != checkpoint.end_offset())
      return Error(Code::kStale, "a segment expired during the log's checkpoint");
    for (const BatchView batch : batches) {
      if (batch.base_offset() < end) checkpoint.tail.push_back(SharedBytes::CopyOf(batch.bytes()));
    }
  }
  return checkpoint;
}

void Offloader::Settle(const RemoteCheckpoint& checkpoint) {
  const MutexLock flush_lock(log_.flush_mutex_);
  for (const auto& log : log_.AllBuckets()) {
    const auto found = checkpoint.buckets.find(log->key());
    // The next owner of a bucket that is frozen may have read an earlier checkpoint.
    if (found != checkpoint.buckets.end() && log->role() == BucketLog::Role::kServed)
      log_.Settle(*log, found->second.stored);
  }
}

}  // namespace tarn
