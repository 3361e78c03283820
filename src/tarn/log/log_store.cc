#include "tarn/log/log_store.h"

#include <algorithm>
#include <iterator>

#include "tarn/base/logging.h"
#include "tarn/base/parallel.h"

namespace tarn {

LogStore::LogStore(LogOptions options, Disk& disk, Journal& journal, Executor& background,
                   const Clock& clock, RemoteSegments* remote)
    : options_(std::move(options)),
      disk_(disk),
      journal_(journal),
      background_(background),
      clock_(clock),
      context_{{disk, options_.max_open_files},
               options_.directory,
               options_.segment_bytes,
               options_.large_batch_bytes,
               remote} {}

void LogStore::PlaceLargeBatches(Executor& journal_thread, Executor* helpers) {
  journal_thread_ = &journal_thread;
  segment_writers_ = helpers;
}

std::shared_ptr<BucketLog> LogStore::OpenBucket(const BucketKey& key, Offset first_offset) {
  const MutexLock lock(mutex_);
  auto log = BucketLocked(key, first_offset);
  // The files of a dropped table or partition are deleted by its id, in the background.
  if (dropped_.contains(key.owner()) || remotely_dropped_.contains(key.owner()))
    (void)log->StopTable("the id of a dropped table or partition is in use again");
  return log;
}

std::shared_ptr<BucketLog>& LogStore::BucketLocked(const BucketKey& key, Offset first_offset) {
  auto& log = buckets_[key];
  if (log == nullptr) {
    log = std::make_shared<BucketLog>(context_, key, StoredBucket{.end_offset = first_offset});
    owners_.insert(key.owner());
  }
  return log;
}

Status LogStore::CheckWritable() const {
  if (stopping_) return Error(Code::kCancelled, "the server is stopping");
  if (CodeOf(journal_error_) == Code::kFenced) return journal_error_;
  ARROW_RETURN_NOT_OK(
      Recode(sync_error_ & journal_error_, Code::kLogStorage, "writes are refused"));
  if (AreTailsFull() && !flush_errors_.empty())
    return CheckTableWritable(flush_errors_.begin()->first);
  if (queued_.bytes < options_.max_queued_bytes) return Status::OK();
  return Error(Code::kOverloaded, "the {} is not keeping up with writes; try again",
               timers_ == nullptr ? "disk" : "object store");
}

Status LogStore::CheckTableWritable(TableId table) const {
  const auto failing = flush_errors_.find(table);
  return failing == flush_errors_.end()
             ? Status::OK()
             : Recode(failing->second, Code::kLogStorage, "writes are refused");
}

int64_t LogStore::BytesOfBatches() const {
  const MutexLock lock(mutex_);
  uint64_t bytes = queued_.bytes + unflushed_bytes_;
  for (const Group& group : in_flight_) bytes += group.bytes;
  return static_cast<int64_t>(bytes);
}

void LogStore::Append(std::vector<Batch> batches, bool wait_for_sync, AppendDone done) {
  Enqueue(std::move(batches), wait_for_sync, false, std::move(done));
}

void LogStore::AppendTogether(std::vector<Batch> batches, AppendDone done) {
  Enqueue(std::move(batches), true, true, std::move(done));
}

void LogStore::Enqueue(std::vector<Batch> batches, bool wait_for_sync, bool together,
                       AppendDone done) {
  Waiter waiter{{}, std::move(done)};
  waiter.results.reserve(batches.size());
  const int64_t now = clock_.NowMs();
  {
    const MutexLock lock(mutex_);
    const Status admitted = CheckWritable();
    Status all_served;
    for (size_t i = 0; together && i < batches.size(); ++i)
      all_served &= batches[i].log->CheckServed();
    bool undurable = false;
    for (Batch& batch : batches) {
      const Status allowed = (together ? all_served : batch.log->CheckServed()) & admitted &
                             CheckTableWritable(batch.log->key().table);
      auto accepted = allowed.ok() ? batch.log->Accept(std::move(batch.bytes), now) : allowed;
      if (!accepted.ok()) {
        waiter.results.emplace_back(accepted.status());
        continue;
      }
      waiter.results.emplace_back(accepted->base_offset);
      // This holds for a duplicate too, since its original may not be durable yet.
      undurable = undurable || accepted->base_offset >= batch.log->durable_offset();
      if (accepted->batch.empty()) continue;
      if (accepted->batch.size() >= options_.large_batch_bytes && journal_thread_ != nullptr)
        queued_.large.emplace_back(queued_.logs.size(), std::move(batch.crcs));
      queued_.bytes += accepted->batch.size();
      queued_.record->entries.push_back({batch.log->key(), std::move(accepted->batch)});
      queued_.logs.push_back(std::move(batch.log));
    }
    const bool waits =
        undurable && (wait_for_sync || queued_.bytes > options_.max_queued_bytes / 4);
    if (waits) {
      (queued_.logs.empty() ? in_flight_.back() : queued_).waiters.push_back(std::move(waiter));
      return StartNextGroup();
    }
    StartNextGroup();
  }
  waiter.done(std::move(waiter.results));
}

std::shared_ptr<void> LogStore::ExpectAppend() {
  if (timers_ == nullptr) return nullptr;
  const MutexLock lock(mutex_);
  ++expected_appends_;
  return {nullptr, [this](void*) {
            const MutexLock end_lock(mutex_);
            if (--expected_appends_ == 0 && !stopping_) StartNextGroup();
          }};
}

void LogStore::StartNextGroup(bool waits_for_expected) {
  if (queued_.logs.empty() || in_flight_.size() >= journal_.most_in_flight() ||
      !journal_error_.ok() || (AreTailsFull() && !stopping_))
    return;
  uint64_t bytes = queued_.bytes;
  for (const Group& group : in_flight_) bytes += group.bytes;
  if (!in_flight_.empty() && bytes > options_.max_queued_bytes) return;

  const Millis length = std::max(options_.group_window, journal_.spacing());
  if (timers_ != nullptr && length > Millis(0) && !stopping_) {
    if (window_ == Window::kAfterGroup) return;
    if (waits_for_expected && expected_appends_ > 0) {
      if (window_ == Window::kClosed) OpenWindow(Window::kForExpected, length);
      return;
    }
    OpenWindow(Window::kAfterGroup, length);
  }
  if (waits_for_expected && AwaitsWriters()) return;
  Group& group = in_flight_.emplace_back(std::exchange(queued_, {}));
  group.record->sequence = durable_sequence_ + in_flight_.size();
  SendGroup(group);
}

void LogStore::OpenWindow(Window window, Millis length) {
  window_ = window;
  timers_->PostAfter(length, [this, number = ++windows_opened_] {
    const MutexLock lock(mutex_);
    if (number != windows_opened_) return;
    window_ = Window::kClosed;
    StartNextGroup(false);
  });
}

// Writers that wait for their answers come back soon after them. Without this they would fall into
// two sets that take turns, and each set would pay for a sync.
bool LogStore::AwaitsWriters() {
  constexpr Millis kLongest(1);
  constexpr int kGroupsAfterMiss = 64;
  if (!options_.gathers_writers || journal_thread_ == nullptr) return false;
  if (queued_.waiters.size() >= recent_writers_ || queued_.bytes >= options_.large_batch_bytes ||
      stopping_ || impatient_groups_ > 0 || clock_.NowMs() - last_group_ms_ > kLongest.count()) {
    impatient_groups_ -= impatient_groups_ > 0 ? 1 : 0;
    journal_thread_->Cancel(std::exchange(gathering_, {}));
    return false;
  }
  if (gathering_ != Executor::Timer()) return true;
  gathering_ = journal_thread_->PostAfter(kLongest, [this, sequence = durable_sequence_] {
    const MutexLock lock(mutex_);
    if (sequence != durable_sequence_ || !in_flight_.empty()) return;
    impatient_groups_ = kGroupsAfterMiss;
    StartNextGroup();
  });
  return true;
}

void LogStore::SendGroup(Group& group) {
  const auto append = [this, &group] {
    journal_.Append(group.record, [this](const Status& status) { OnJournaled(status); });
  };
  if (group.large.empty()) return append();
  journal_thread_->Post([this, &group, append] {
    PlaceBatches(group);
    append();
  });
}

void LogStore::PlaceBatches(Group& group) {
  constexpr size_t kBucketsAtOnce = 4;
  struct Share {
    BucketLog* log;
    std::vector<size_t> entries;
    std::vector<std::pair<SharedBytes, PageCrcs>> batches;
    std::vector<SegmentPlace> placements;
  };
  std::vector<Share> shares;
  MutexLock lock(mutex_);
  std::set<int64_t> new_owners;
  for (auto& [entry, crcs] : std::exchange(group.large, {})) {
    BucketLog* const log = group.logs[entry].get();
    if (log->dropped_) continue;
    if (!placing_owners_.contains(log->key().owner())) {
      new_owners.insert(log->key().owner());
      continue;
    }
    auto share = std::ranges::find(shares, log, &Share::log);
    if (share == shares.end()) share = shares.insert(share, {log});
    share->entries.push_back(entry);
    share->batches.emplace_back(group.record->entries[entry].batch, std::move(crcs));
  }
  placing_owners_.merge(new_owners);  // No other group starts before this one is durable.
  lock.unlock();

  const auto sync = [this](File& file) { return SyncSegmentFile([&] { return file.Sync(); }); };
  (void)InParallel(segment_writers_, kBucketsAtOnce, shares.size(), [&](size_t i) {
    Share& share = shares[i];
    // Batches that cannot be placed go through the journal, and the flush reports the cause.
    share.placements = share.log->Place(std::move(share.batches), disk_, sync).ValueOr({});
    return Status::OK();
  });
  for (const Share& share : shares) {
    for (size_t i = 0; i < share.placements.size(); ++i)
      group.record->placements[share.entries[i]] = share.placements[i];
  }
}

void LogStore::OnJournaled(const Status& status) {
  constexpr Millis kRetryDelay(200);
  MutexLock lock(mutex_);
  if (status.ok() != journal_error_.ok()) {
    if (status.ok()) LogInfo("the journal takes writes again");
    if (!status.ok()) LogWarning("refusing writes until the journal works: {}", status.message());
  }
  journal_error_ = status;
  if (!status.ok()) {
    if (CodeOf(status) != Code::kFenced) {
      background_.PostAfter(kRetryDelay, [this] {
        const MutexLock retry_lock(mutex_);
        SendGroup(in_flight_.front());
      });
    }
    std::vector<Waiter> waiters;
    for (Group& group : in_flight_)
      std::ranges::move(std::exchange(group.waiters, {}), std::back_inserter(waiters));
    std::ranges::move(std::exchange(queued_.waiters, {}), std::back_inserter(waiters));
    const Status refusal = CheckWritable();
    lock.unlock();
    return Answer(std::move(waiters), refusal);
  }

  Group group = std::move(in_flight_.front());
  in_flight_.pop_front();
  std::set<TableId> tables;
  for (size_t i = 0; i < group.logs.size(); ++i) {
    const JournalGroup::Entry& entry = group.record->entries[i];
    group.logs[i]->MarkDurable(BatchView(entry.batch));
    AddUnflushed(group.logs[i], entry.batch.size());
    tables.insert(entry.bucket.table);
  }
  durable_sequence_ = group.record->sequence;
  recent_writers_ = group.waiters.size() + queued_.waiters.size();
  last_group_ms_ = clock_.NowMs();
  ScheduleFlush();
  StartNextGroup();
  lock.unlock();
  for (const TableId table : tables) feed_.Publish(table);
  if (context_.hooks.listener != nullptr) context_.hooks.listener->OnDurable(tables);
  Answer(std::move(group.waiters), status);
}

void LogStore::AddUnflushed(const std::shared_ptr<BucketLog>& log, uint64_t bytes) {
  unflushed_.insert(log);
  unflushed_bytes_ += bytes;
  bytes_since_checkpoint_ += bytes;
  if (bytes_since_checkpoint_ >= options_.checkpoint_bytes) checkpoint_wanted_ = true;
}

void LogStore::Answer(std::vector<Waiter> waiters, const Status& status) {
  for (Waiter& waiter : waiters) {
    for (Result<Offset>& result : waiter.results) {
      if (result.ok() && !status.ok()) result = status;
    }
    waiter.done(std::move(waiter.results));
  }
}

void LogStore::SetSealed(BucketLog& log, bool sealed) {
  const MutexLock lock(mutex_);
  log.SetSealed(sealed);
}

void LogStore::SkipTo(const std::shared_ptr<BucketLog>& log, Offset offset,
                      int64_t last_old_writer) {
  const MutexLock lock(mutex_);
  log->resume_offset_ = offset;
  log->last_old_writer_ = last_old_writer;
  QueueGap(log);
}

void LogStore::QueueGap(const std::shared_ptr<BucketLog>& log) {
  SharedBytes gap = log->TakeGap(clock_.NowMs());
  if (gap.empty()) return;
  queued_.bytes += gap.size();
  queued_.record->entries.push_back({log->key(), std::move(gap)});
  queued_.logs.push_back(log);
  StartNextGroup();
}

void LogStore::Drop(TableId table, PartitionId partition) {
  const MutexLock lock(mutex_);
  const BucketKey first{table, {partition, BucketNumber(0)}};
  auto at = buckets_.lower_bound(first);
  for (; at != buckets_.end() && at->first.owner() == first.owner(); at = buckets_.erase(at)) {
    at->second->MarkDropped();
    context_.cache.Forget(at->first);
  }
  placing_owners_.erase(first.owner());
  owners_.erase(first.owner());
  if (context_.remote != nullptr) ++remotely_dropped_[first.owner()];
  dropped_[first.owner()] = durable_sequence_ + in_flight_.size() + (queued_.logs.empty() ? 0 : 1);
  checkpoint_wanted_ = true;
  ScheduleFlush();
}

bool LogStore::Remembers(int64_t id) const {
  const MutexLock lock(mutex_);
  return dropped_.contains(id) || remotely_dropped_.contains(id) || owners_.contains(id);
}

std::vector<std::shared_ptr<BucketLog>> LogStore::AllBuckets() const {
  const MutexLock lock(mutex_);
  std::vector<std::shared_ptr<BucketLog>> logs;
  logs.reserve(buckets_.size());
  for (const auto& [key, log] : buckets_) logs.push_back(log);
  return logs;
}

Status LogStore::disk_error() const {
  const MutexLock lock(mutex_);
  return flush_errors_.empty() ? sync_error_ : sync_error_ & flush_errors_.begin()->second;
}

bool LogStore::HasRemoteSegments() const {
  return std::ranges::any_of(AllBuckets(), [](const auto& log) {
    const MutexLock lock(log->mutex_);
    return std::ranges::any_of(log->stored().segments, &SegmentInfo::remote);
  });
}

void LogStore::StopAppends() {
  const MutexLock lock(mutex_);
  stopping_ = true;
  StartNextGroup();
}

}  // namespace tarn
