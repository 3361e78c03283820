#include "tarn/log/offloader.h"

#include "tarn/base/logging.h"
#include "tarn/base/parallel.h"

namespace tarn {

Status Offloader::Run() {
  const MutexLock lock(mutex_);
  const Logs logs = log_.AllBuckets();
  {
    const MutexLock flush_lock(log_.flush_mutex_);
    CloseOld(logs);
  }
  const Status uploaded = Upload(UploadsOf(logs));
  TrimLocal(logs);
  return uploaded & DeleteUnneeded();
}

void Offloader::KeepRunning(Executor& executor, Millis interval) {
  executor.Post([this, &executor, interval] {
    if (stop_) return;
    const Status status = Run();
    if (!stop_ && status.ok() != reported_.ok()) {
      if (status.ok()) LogInfo("segments move to remote storage again");
      if (!status.ok()) LogWarning("segments stay on local disk for now: {}", status.message());
    }
    reported_ = status;
    executor.PostAfter(interval, [this, &executor, interval] { KeepRunning(executor, interval); });
  });
}

void Offloader::CloseOld(const Logs& logs) {
  for (const auto& log : logs) {
    const std::vector<SegmentInfo>& segments = log->stored().segments;
    if (!segments.empty() && segments.back().last_timestamp < policy_(log->key()).before_time_ms)
      log->CloseSegment();
  }
}

Offloader::Uploads Offloader::UploadsOf(const Logs& logs) {
  Uploads waiting;
  for (const auto& log : logs) {
    for (auto& [segment, end] : log->AwaitingUpload())
      waiting.emplace_back(log.get(), std::move(segment), end);
  }
  return waiting;
}

Status Offloader::Upload(const Uploads& waiting) {
  constexpr size_t kUploadsAtOnce = 4;
  Status damage;
  const Status uploaded = InParallel(helpers_, kUploadsAtOnce, waiting.size(), [&](size_t i) {
    const auto& [log, segment, end] = waiting[i];
    Status status = remote_.Upload(segment, end, stop_);
    const MutexLock flush_lock(log_.flush_mutex_);
    // Retention or a drop may have taken the segment meanwhile.
    if (log->dropped_) {
      const MutexLock lock(log_.mutex_);
      ++log_.remotely_dropped_[log->key().owner()];
    } else if (log->local_start_offset() >= end) {
      log->swept_start_ = Offset(-1);
    } else if (IsMissingOrDamaged(status)) {
      damage &= Recode(status, Code::kCorrupt, "a segment cannot be read");
    } else {
      if (status.ok()) log->MarkRemote(segment.info());
      log_.segments_moved_ = log_.segments_moved_ || status.ok();
      return status;
    }
    return Status::OK();
  });
  return uploaded & damage;
}

void Offloader::TrimLocal(const Logs& logs) {
  // In a cluster most segments are closed early. Up to this many count as one that is full.
  constexpr size_t kMostPerFull = 32;
  const MutexLock flush_lock(log_.flush_mutex_);
  for (const auto& log : logs) {
    const StoredBucket& stored = log->stored();
    if (stored.segments.empty()) continue;
    const LocalLimits limits = policy_(log->key());
    const uint64_t full = log_.options_.segment_bytes;
    uint64_t newer_bytes = 0;
    for (size_t i = stored.segments.size(), newer = 0; i-- > 0; ++newer) {
      const SegmentInfo& info = stored.segments[i];
      const bool is_old = (newer >= limits.segments && newer_bytes / full >= limits.segments - 1) ||
                          newer / kMostPerFull >= limits.segments ||
                          info.last_timestamp < limits.before_time_ms;
      newer_bytes += info.size;
      if (is_old && info.local && info.remote && stored.EndOf(i) <= limits.before_offset)
        log_.expired_.push_back(log->TakeLocalCopy(i));
    }
  }
  if (log_.segments_moved_ || !log_.expired_.empty()) log_.RequestCheckpoint();
}

Status Offloader::DeleteUnneeded() {
  MutexLock lock(log_.mutex_);
  const std::map<int64_t, int> dropped = log_.remotely_dropped_;
  auto settled = std::exchange(log_.settled_, {});
  lock.unlock();

  Status status;
  for (const auto& [owner, times] : dropped) {
    if (status.ok() && !stop_) status = remote_.store().DeleteAll(remote_.DirectoryOf(owner));
    if (!status.ok() || stop_) break;
    const MutexLock erase_lock(log_.mutex_);
    if (log_.remotely_dropped_[owner] == times) log_.remotely_dropped_.erase(owner);
  }
  while (status.ok() && !stop_ && !settled.empty()) {
    status = remote_.Sweep(settled.begin()->first, settled.begin()->second);
    if (status.ok()) settled.erase(settled.begin());
  }
  lock.lock();
  for (auto& [owner, buckets] : settled) log_.settled_[owner].merge(buckets);
  return status;
}

}  // namespace tarn
