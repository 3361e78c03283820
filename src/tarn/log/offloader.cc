#include "tarn/log/offloader.h"

#include "tarn/base/logging.h"

namespace tarn {

Status Offloader::Run() {
  const std::scoped_lock lock(mutex_);
  const Logs logs = log_.AllBuckets();
  {
    const std::scoped_lock upkeep_lock(log_.upkeep_mutex_);
    for (const auto& log : logs) {
      const std::vector<SegmentInfo>& segments = log->stored().segments;
      if (!segments.empty() && segments.back().last_timestamp < policy_(log->key()).before_time_ms)
        log->CloseSegment();
    }
  }
  const Status uploaded = Upload(logs);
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

Status Offloader::Upload(const Logs& logs) {
  Status damage;
  for (const auto& log : logs) {
    for (const auto& [segment, end] : log->AwaitingUpload()) {
      const Status status = remote_.Upload(segment, end, stop_);
      const std::scoped_lock upkeep_lock(log_.upkeep_mutex_);
      // Retention or a drop may have taken the segment meanwhile.
      if (log->dropped_ || log->local_start_offset() >= end) {
        log->swept_start_ = -1;
        continue;
      }
      if (IsMissingOrDamaged(status)) {
        damage &= status;
        continue;
      }
      ARROW_RETURN_NOT_OK(status);
      log->MarkRemote(segment.info());
      log_.places_changed_ = true;
    }
  }
  return damage;
}

void Offloader::TrimLocal(const Logs& logs) {
  const std::scoped_lock upkeep_lock(log_.upkeep_mutex_);
  for (const auto& log : logs) {
    const StoredBucket& stored = log->stored();
    if (stored.segments.empty()) continue;
    const LocalLimits limits = policy_(log->key());
    for (size_t i = 0; i < stored.segments.size() && stored.EndOf(i) <= limits.before_offset; ++i) {
      const SegmentInfo& info = stored.segments[i];
      const bool is_old = stored.segments.size() - i > limits.segments ||
                          info.last_timestamp < limits.before_time_ms;
      if (is_old && info.local && info.remote) log_.expired_.push_back(log->TakeLocalCopy(i));
    }
  }
  if (log_.places_changed_ || !log_.expired_.empty()) log_.RequestCheckpoint();
}

Status Offloader::DeleteUnneeded() {
  std::unique_lock lock(log_.mutex_);
  const std::set<int64_t> dropped = log_.remotely_dropped_;
  auto settled = std::exchange(log_.settled_, {});
  lock.unlock();

  Status status;
  for (const int64_t owner : dropped) {
    if (status.ok() && !stop_) status = remote_.store().DeleteAll(remote_.DirectoryOf(owner));
    if (!status.ok() || stop_) break;
    const std::scoped_lock erase_lock(log_.mutex_);
    log_.remotely_dropped_.erase(owner);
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
