#include <algorithm>

#include "tarn/base/logging.h"
#include "tarn/base/text.h"
#include "tarn/log/log_store.h"
#include "tarn/log/lost_batches.h"

namespace tarn {

Status LogStore::Recover(const std::set<int64_t>& live, const std::set<int64_t>& dropped,
                         const std::map<BucketKey, Offset>& first_offsets) {
  const MutexLock flush_lock(flush_mutex_);
  const auto is_wanted = [&](int64_t id) -> Result<bool> {
    if (live.contains(id) || dropped.contains(id)) return live.contains(id);
    return Error(Code::kCorrupt,
                 "the log in {} holds a table or partition {}, which the metadata does not know. "
                 "Nothing was "
                 "changed; restore both from the same backup",
                 options_.directory, id);
  };
  ARROW_RETURN_NOT_OK(MakeDirectories(disk_, options_.directory));
  // The last run may have died before it synced its checkpoint's name, and the journal is about to
  // be trimmed by that checkpoint.
  ARROW_RETURN_NOT_OK(disk_.SyncDirectory(options_.directory));
  ARROW_ASSIGN_OR_RAISE(Checkpoint checkpoint, ReadCheckpoint(disk_, CheckpointPath()));
  for (auto& [key, stored] : checkpoint.buckets) {
    ARROW_ASSIGN_OR_RAISE(const bool wanted, is_wanted(key.owner()));
    if (!wanted) continue;
    buckets_[key] = std::make_shared<BucketLog>(context_, key, std::move(stored));
    owners_.insert(key.owner());
  }
  if (context_.remote == nullptr && HasRemoteSegments()) {
    return Error(Code::kInvalidConfig,
                 "segments of the log in {} have moved to remote storage; set 'remote.data.dir' "
                 "as it was",
                 options_.directory);
  }
  for (const auto& [key, offset] : first_offsets) BucketLocked(key, offset);
  durable_sequence_ = checkpointed_sequence_ = checkpoint.journal_sequence;

  uint64_t unwritable_bytes = 0;
  ARROW_RETURN_NOT_OK(journal_.Replay(
      durable_sequence_, [&](const JournalGroup& group) NO_THREAD_SAFETY_ANALYSIS -> Status {
        for (size_t i = 0; i < group.entries.size(); ++i) {
          ARROW_ASSIGN_OR_RAISE(const bool wanted, is_wanted(group.entries[i].bucket.owner()));
          if (wanted) ARROW_RETURN_NOT_OK(ReplayEntry(group, i));
        }
        durable_sequence_ = group.sequence;
        // Tails that cannot be written stay in memory, where reads find them.
        if (unflushed_bytes_ - unwritable_bytes >= options_.flush_bytes) {
          (void)FlushTails();
          unwritable_bytes = unflushed_bytes_;
        }
        return Status::OK();
      }));
  for (const int64_t id : dropped) {
    dropped_[id] = durable_sequence_;
    if (context_.remote != nullptr) ++remotely_dropped_[id];
  }
  return RemoveStrayFiles();
}

Status LogStore::ReplayEntry(const JournalGroup& group, size_t entry) {
  auto [key, batch] = group.entries[entry];
  const auto& log = BucketLocked(key);
  if (options_.gives_up_groups)
    ARROW_RETURN_NOT_OK(RestoreGap(log, BatchView(batch).base_offset()));
  const auto placed = group.placements.find(entry);
  if (placed != group.placements.end()) {
    ARROW_ASSIGN_OR_RAISE(batch, log->RestorePlaced(BatchView(batch), placed->second));
    if (batch.empty()) return Status::OK();
  } else {
    ARROW_ASSIGN_OR_RAISE(const bool added, log->Restore(batch));
    if (!added) return Status::OK();
  }
  if (const BatchView view(batch); IsLost(view)) {
    LogWarning("offsets {} to {} of {} are damaged in {}, and cannot be read", view.base_offset(),
               view.next_offset() - 1, key.ToString(),
               placed == group.placements.end() ? "the journal" : "their segment");
  }
  AddUnflushed(log, batch.size());
  return Status::OK();
}

// A crash leaves segments that were written after the checkpoint, or that it had let expire.
Status LogStore::RemoveStrayFiles() {
  std::set<std::string> known;
  for (const auto& [key, log] : buckets_) {
    for (const Segment& segment : log->Segments()) {
      known.insert({segment.data_path(), segment.index_path(), segment.checksums_path()});
    }
    for (const Segment& segment : log->SegmentsOfPlaced()) known.insert(segment.data_path());
  }
  ARROW_ASSIGN_OR_RAISE(const auto tables, disk_.List(options_.directory));
  for (const std::string& table : tables) {
    const auto id = ParseNumber<int64_t>(table);
    if (!id || dropped_.contains(*id)) continue;
    const std::string directory = Segment::DirectoryOf(options_.directory, *id);
    ARROW_ASSIGN_OR_RAISE(const auto names, disk_.List(directory));
    // Segments come after the journal, so without a trace of their table both have been lost.
    if (!names.empty() && !Remembers(*id) && !options_.gives_up_groups) {
      return Error(Code::kCorrupt,
                   "{} holds segments that neither the checkpoint nor the journal knows. Restore "
                   "the data directory from a backup",
                   directory);
    }
    for (const std::string& name : names) {
      const std::string path = fmt::format("{}/{}", directory, name);
      const bool ours =
          name.ends_with(".log") || name.ends_with(".index") || name.ends_with(".sums");
      if (ours && !known.contains(path)) ARROW_RETURN_NOT_OK(context_.files.Remove(path));
    }
  }
  return Status::OK();
}

void LogStore::Start(const LogHooks& hooks) {
  context_.hooks = hooks;
  context_.fills_cache = !options_.repairs;
  ScheduleCheckpoint();
}

void LogStore::RequestCheckpoint() {
  const MutexLock lock(mutex_);
  checkpoint_wanted_ = true;
  ScheduleFlush();
}

void LogStore::ScheduleCheckpoint() {
  // By then tiering has had them, unless it is behind, and an idle node should hold little.
  constexpr Millis kCachedTime = std::chrono::minutes(1);
  context_.cache.Expire(clock_.NowMs() - kCachedTime.count());
  RequestCheckpoint();
  background_.PostAfter(options_.checkpoint_interval, [this] { ScheduleCheckpoint(); });
}

void LogStore::ScheduleFlush() {
  const bool due = checkpoint_wanted_ || unflushed_bytes_ >= options_.flush_bytes;
  if (!due || flush_scheduled_) return;
  flush_scheduled_ = true;
  background_.Post([this] { RunFlush(); });
}

void LogStore::RunFlush() {
  constexpr Millis kRetryDelay(500);
  MutexLock lock(mutex_);
  const bool checkpoint = checkpoint_wanted_;
  const bool was_failing = !flush_errors_.empty();
  lock.unlock();

  Status status;
  if (checkpoint) {
    status = WriteCheckpointNow();
  } else {
    const MutexLock flush_lock(flush_mutex_);
    status = FlushTails();
  }
  if (!status.ok() && !was_failing) LogWarning("cannot store the log: {}", status.message());

  lock.lock();
  if (flush_errors_.empty()) {
    flush_scheduled_ = false;
    return ScheduleFlush();
  }
  background_.PostAfter(kRetryDelay, [this] { RunFlush(); });
  if (!AreTailsFull()) return;
  // The journal is waiting for the tails to be flushed, which will not happen soon.
  auto waiters = std::exchange(queued_.waiters, {});
  const Status refusal = CheckWritable();
  lock.unlock();
  Answer(std::move(waiters), refusal);
}

Status LogStore::FlushTails() {
  MutexLock lock(mutex_);
  auto logs = std::exchange(unflushed_, {});
  lock.unlock();

  std::map<TableId, Status> errors;
  uint64_t moved = 0;
  std::erase_if(logs, [&](const auto& log) {
    const Status flushed = log->Flush(moved);
    if (!flushed.ok()) errors.emplace(log->key().table, flushed);
    return flushed.ok();
  });

  lock.lock();
  unflushed_.merge(logs);
  unflushed_bytes_ -= moved;
  flush_errors_ = std::move(errors);
  StartNextGroup();
  return flush_errors_.empty() ? Status::OK() : flush_errors_.begin()->second;
}

// To forget a writer before its time would let its retries in twice, so new ones wait instead.
void LogStore::LimitWriters(std::span<const std::shared_ptr<BucketLog>> logs) {
  uint64_t total = 0, holders = 0;
  for (const auto& log : logs) {
    const uint64_t bytes = log->stored().writers.bytes();
    total += bytes;
    holders += bytes > 0 ? 1 : 0;
  }
  writer_bytes_ = static_cast<int64_t>(total);
  const uint64_t most =
      std::min<uint64_t>(options_.max_writer_bytes, MemoryShareOf(MemoryUse::kWriters));
  const uint64_t share = total > most && holders > 0 ? most / holders : UINT64_MAX;
  for (const auto& log : logs) {
    const bool is_full = share != UINT64_MAX && log->stored().writers.bytes() > share;
    if (!log->has_most_writers_.exchange(is_full) && is_full)
      LogWarning("{}", log->TooManyWriters().message());
  }
}

void LogStore::KeepTailsShort() {
  MutexLock lock(mutex_);
  if (unflushed_bytes_ < options_.flush_bytes || !flush_errors_.empty()) return;
  lock.unlock();
  if (const Status status = FlushTails(); !status.ok())
    LogWarning("cannot store the log: {}", status.message());
}

Status LogStore::SyncSegmentFile(const std::function<Status()>& sync) {
  const std::shared_lock sync_lock(syncs_mutex_);
  Status synced = sync();
  if (synced.ok()) return synced;
  const MutexLock lock(mutex_);
  sync_error_ = Error(Code::kStorage,
                      "{}; check the disk, then restart Tarn, which recovers from its journal",
                      synced.message());
  return sync_error_;
}

Status LogStore::SyncSegments(const std::vector<Segment>& segments) {
  std::set<std::string> directories;
  for (const Segment& segment : segments) {
    const auto data = segment.Open();
    // Failing to open, for want of descriptors say, loses nothing and can be tried again.
    if (CodeOf(data.status()) == Code::kStorage) return data.status();
    ARROW_RETURN_NOT_OK(
        SyncSegmentFile([&] { return data.ok() ? segment.Sync(**data) : data.status(); }));
    directories.insert({ParentOf(segment.data_path()), options_.directory});
    KeepTailsShort();
  }
  for (const std::string& directory : directories)
    ARROW_RETURN_NOT_OK(disk_.SyncDirectory(directory));
  // The sync of a placed batch may have been told of a failure in place of one of these.
  const std::unique_lock sync_lock(syncs_mutex_);
  const MutexLock lock(mutex_);
  return sync_error_;
}

Status LogStore::WriteCheckpointNow() {
  const MutexLock flush_lock(flush_mutex_);
  MutexLock lock(mutex_);
  checkpoint_wanted_ = false;
  bytes_since_checkpoint_ = 0;
  ARROW_RETURN_NOT_OK(sync_error_);
  Checkpoint checkpoint{durable_sequence_};
  const auto dropped = dropped_;
  std::vector<std::shared_ptr<BucketLog>> logs;
  logs.reserve(buckets_.size());
  for (const auto& [key, log] : buckets_) logs.push_back(log);
  lock.unlock();

  // This comes first, as it frees space for the rest.
  for (const auto& [owner, sequence] : dropped) {
    ARROW_RETURN_NOT_OK(context_.files.Remove(Segment::DirectoryOf(options_.directory, owner)));
  }
  // If a tail cannot be written the journal must be kept, but retention goes on.
  const Status flushed = FlushTails();
  if (!flushed.ok()) checkpoint.journal_sequence = checkpointed_sequence_;

  bool changed = checkpoint.journal_sequence != checkpointed_sequence_ || !dropped.empty();
  const int64_t idle_since = clock_.NowMs() - options_.writer_expiry.count();
  std::vector<Segment> unsynced;
  for (const auto& log : logs) {
    for (Segment& segment : log->TakeExpired()) {
      expired_.push_back(std::move(segment));
      feed_.Publish(log->key().table);
    }
    changed = log->ExpireWriters(idle_since) || changed;
    std::ranges::move(log->Unsynced(), std::back_inserter(unsynced));
    if (log->stored().end_offset > 0) checkpoint.buckets[log->key()] = log->stored();
  }
  LimitWriters(logs);
  // What is flushed from here on is left to the next checkpoint.
  ARROW_RETURN_NOT_OK(SyncSegments(unsynced));
  const bool is_written = changed || segments_moved_ || !expired_.empty();
  if (is_written) {
    ARROW_RETURN_NOT_OK(WriteCheckpoint(disk_, CheckpointPath(), checkpoint));
    checkpointed_sequence_ = checkpoint.journal_sequence;
    segments_moved_ = false;
  }
  for (const auto& log : logs) {
    const auto covered = checkpoint.buckets.find(log->key());
    if (covered == checkpoint.buckets.end()) continue;
    log->MarkSynced(covered->second);
    if (is_written) log->Anchor(covered->second);
    if (!log->is_shared()) Settle(*log, covered->second);
  }

  lock.lock();
  for (const auto& [owner, sequence] : dropped) {
    if (sequence <= checkpointed_sequence_) dropped_.erase(owner);
  }
  lock.unlock();
  for (; !expired_.empty(); expired_.pop_back()) {
    ARROW_RETURN_NOT_OK(expired_.back().Remove());
    KeepTailsShort();
  }
  Result<bool> trimming = true;
  for (; trimming.ValueOr(false); KeepTailsShort())
    trimming = journal_.Trim(checkpointed_sequence_);
  return flushed & trimming.status();
}

void LogStore::Settle(BucketLog& log, const StoredBucket& durable) {
  // An upload that was never recorded is found by the sweep after the next expiry, at the latest.
  if (context_.remote == nullptr || durable.remote_end() == 0) return;
  if (std::exchange(log.swept_start_, durable.start_offset()) == durable.start_offset()) return;
  const MutexLock lock(mutex_);
  settled_[log.key().owner()][log.key().id.bucket] = RemoteSegments::SettledBy(log.key(), durable);
}

}  // namespace tarn
