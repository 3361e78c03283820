// What a log does only in a cluster, where buckets come and go.

#include "tarn/log/log_store.h"

namespace tarn {

Status BucketLog::CheckServed() const {
  ARROW_RETURN_NOT_OK(CheckNotStopped());
  if (!is_shared()) return Status::OK();
  if (role_ != Role::kServed)
    return Error(Code::kNotLeader, "this node does not serve {}", key_.ToString());
  if (context_.peers->HasLease()) return Status::OK();
  return Error(Code::kNotLeader, "this node has lost touch with etcd, and may no longer own {}",
               key_.ToString());
}

Offset BucketLog::held_end_offset() const {
  const MutexLock lock(mutex_);
  return end_offset_;
}

Status BucketLog::Refresh(const std::vector<std::shared_ptr<BucketLog>>& logs) {
  std::vector<BucketKey> foreign;
  for (const auto& log : logs) {
    if (!log->CheckServed().ok()) foreign.push_back(log->key());
  }
  if (foreign.empty()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const auto extents, logs[0]->context_.peers->ExtentsOf(std::move(foreign)));
  for (const auto& log : logs) {
    const auto found = extents.find(log->key());
    if (found == extents.end()) continue;
    const MutexLock lock(log->mutex_);
    // A later call has already stored a newer answer.
    if (found->second.durable < log->seen_durable_) continue;
    log->seen_ = found->second;
    log->seen_durable_ = found->second.durable;
  }
  return Status::OK();
}

uint64_t BucketLog::Replace(BucketCheckpoint checkpoint, Role role) {
  const MutexLock lock(mutex_);
  ++replacements_;
  context_.cache.Forget(key_);
  uint64_t old_bytes = 0;
  for (const SharedBytes& batch : std::exchange(tail_, {})) old_bytes += batch.size();
  seen_durable_ = durable_offset();
  seen_.end = std::max<Offset>(seen_.end, seen_durable_);
  if (role_ != Role::kElsewhere) seen_.start = stored_.start_offset();

  stored_ = std::move(checkpoint.stored);
  end_offset_ = stored_.end_offset;
  last_timestamp_ = stored_.last_timestamp;
  writers_ = stored_.writers;
  for (const SharedBytes& batch : checkpoint.tail) Push(batch);
  durable_offset_ = end_offset_;
  first_unsynced_ = Offset::Max();
  swept_start_ = Offset(-1);
  role_ = role;
  return old_bytes;
}

void LogStore::Share(LogPeers& peers, Executor& timers) {
  context_.peers = &peers;
  timers_ = &timers;
}

void LogStore::SetServed(BucketLog& log, bool served) {
  const MutexLock lock(mutex_);
  log.role_ = served ? BucketLog::Role::kServed : BucketLog::Role::kFrozen;
  feed_.Publish(log.key().table);
  if (const auto found = buckets_.find(log.key()); found != buckets_.end()) QueueGap(found->second);
}

Status LogStore::Adopt(const std::shared_ptr<BucketLog>& log, BucketCheckpoint checkpoint) {
  return Replace(log, std::move(checkpoint), BucketLog::Role::kFrozen);
}

Status LogStore::Evict(const std::shared_ptr<BucketLog>& log) {
  return Replace(log, {}, BucketLog::Role::kElsewhere);
}

Status LogStore::Replace(const std::shared_ptr<BucketLog>& log, BucketCheckpoint checkpoint,
                         BucketLog::Role role) {
  const MutexLock flush_lock(flush_mutex_);
  // Those that wait for a checkpoint go now too, as their names may be used again.
  for (Segment& segment : log->Segments()) expired_.push_back(std::move(segment));
  uint64_t bytes = 0;
  for (const SharedBytes& batch : checkpoint.tail) bytes += batch.size();
  if (const MutexLock lock(mutex_); !log->dropped_) {
    unflushed_bytes_ -= log->Replace(std::move(checkpoint), role);
    if (bytes > 0) AddUnflushed(log, bytes);
    ScheduleFlush();
  }
  for (; !expired_.empty(); expired_.pop_back()) ARROW_RETURN_NOT_OK(expired_.back().Remove());
  return Status::OK();
}

}  // namespace tarn
