#include "tarn/log/offloader.h"

#include <algorithm>

#include "tarn/base/logging.h"
#include "tarn/store/concurrent_requests.h"
#include "tarn/store/request_scope.h"

namespace tarn {

Status Offloader::Run() {
  const RequestScope scope(Purpose::kMaintenance, &stop_);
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

Status Offloader::Upload(Uploads waiting) {
  // An upload holds several parts of a large segment in memory, so few of those go at once.
  constexpr uint64_t kSmallBytes = 256 << 10;
  constexpr size_t kLargeAtOnce = 4;
  Status damage;
  const auto upload = [&](size_t i) {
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
  };
  const auto is_small = [](const auto& one) { return std::get<1>(one).info().size <= kSmallBytes; };
  const size_t small = waiting.size() - std::ranges::stable_partition(waiting, is_small).size();
  const auto upload_large = [&](size_t i) { return upload(small + i); };
  Status uploaded = ForEachAtOnce(remote_.root(), small, upload);
  if (uploaded.ok())
    uploaded = ForEachAtOnce(remote_.root(), waiting.size() - small, upload_large, kLargeAtOnce);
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
      if (is_old && info.local && info.remote && stored.EndOf(i) <= limits.before_offset &&
          !log->HasPlacedIn(info.base_offset))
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

  const std::vector<std::pair<int64_t, int>> owners(dropped.begin(), dropped.end());
  const auto delete_dropped = [&](size_t i) {
    const auto& [owner, times] = owners[i];
    if (stop_) return Status::OK();
    ARROW_RETURN_NOT_OK(remote_.store().DeleteAll(remote_.DirectoryOf(owner)));
    const MutexLock erase_lock(log_.mutex_);
    if (log_.remotely_dropped_[owner] == times) log_.remotely_dropped_.erase(owner);
    return Status::OK();
  };
  std::vector<int64_t> unswept;
  unswept.reserve(settled.size());
  for (const auto& [owner, buckets] : settled) unswept.push_back(owner);
  const auto sweep = [&](size_t i) {
    if (stop_) return Status::OK();
    auto& buckets = settled.at(unswept[i]);
    ARROW_RETURN_NOT_OK(remote_.Sweep(unswept[i], buckets));
    buckets.clear();
    return Status::OK();
  };
  constexpr size_t kOwnersAtOnce = 16;
  Status status = ForEachAtOnce(remote_.root(), owners.size(), delete_dropped, kOwnersAtOnce);
  if (status.ok()) status = ForEachAtOnce(remote_.root(), unswept.size(), sweep, kOwnersAtOnce);
  lock.lock();
  for (auto& [owner, buckets] : settled) {
    if (!buckets.empty()) log_.settled_[owner].merge(buckets);
  }
  return status;
}

}  // namespace tarn
