#include "tarn/cluster/key_checkpointer.h"

#include <algorithm>
#include <utility>

#include "tarn/cluster/node_session.h"
#include "tarn/store/concurrent_requests.h"
#include "tarn/store/request_scope.h"

namespace tarn {

KeyCheckpointer::KeyCheckpointer(const ClusterHost& host, KeyCheckpoints& checkpoints,
                                 Millis interval)
    : host_(host),
      checkpoints_(checkpoints),
      interval_(interval),
      changed_(host.WatchTables()),
      saver_("key-images", "save a key checkpoint",
             std::clamp<Millis>(interval, Millis(100), std::chrono::seconds(5)),
             [this] { return SaveWhatIsDue(); }) {}

void KeyCheckpointer::Stop() {
  stop_ = true;
  checkpoints_.Stop();
  saver_.Stop();
  restorers_.Stop();
}

Status KeyCheckpointer::error() const {
  const MutexLock lock(mutex_);
  return failures_.empty() ? saver_.error() : failures_.begin()->second;
}

void KeyCheckpointer::Restore(const std::vector<HostedBucket>& buckets) {
  std::map<int64_t, Arrivals> by_owner;
  for (const HostedBucket& bucket : buckets) {
    if (bucket.keys == nullptr || bucket.keys->is_loaded()) continue;
    by_owner[bucket.log->key().owner()][bucket.log->key()] = bucket.keys->unloads();
  }
  for (auto& entry : by_owner)
    restorers_.Post([this, arrivals = std::move(entry.second)] { ListAndRestore(arrivals); });
}

void KeyCheckpointer::ListAndRestore(const Arrivals& arrivals) {
  if (stop_) return;
  const RequestScope scope(Purpose::kJournal, &stop_);  // Writes wait for it.
  auto listed = checkpoints_.List(arrivals.begin()->first.owner());
  for (const auto& arrival : arrivals) {
    Result<std::vector<std::string>> names = std::vector<std::string>();
    if (listed.ok()) names = std::move((*listed)[arrival.first.id.bucket]);
    if (!listed.ok()) names = listed.status();
    restorers_.Post([this, arrival, names = std::move(names)] {
      TryRestore(arrival.first, arrival.second, names);
    });
  }
}

void KeyCheckpointer::TryRestore(const BucketKey& key, uint64_t unloads,
                                 const Result<std::vector<std::string>>& names) {
  const RequestScope scope(Purpose::kJournal, &stop_);
  const auto bucket = host_.Find(key);
  Status status;
  if (bucket && bucket->keys->unloads() == unloads && !stop_) {
    const std::string name =
        fmt::format("{} of {}", key.id.ToString(), bucket->key_table->info().path.ToString());
    const int64_t started_ms = UptimeMs();
    const Result<int64_t> bytes = Catching(Code::kUnknown, "it failed", [&]() -> Result<int64_t> {
      ARROW_RETURN_NOT_OK(names);
      return checkpoints_.Restore(*bucket->keys, bucket->key_table, unloads, *names);
    });
    if (bytes.ok() && *bytes > 0)
      LogInfo("restored {} from a checkpoint of {} bytes in {} ms", name, *bytes,
              UptimeMs() - started_ms);
    status = WithContext(bytes.status(), "cannot restore the keys of " + name);
  }
  const MutexLock lock(mutex_);
  const bool was_failing = failures_.erase(key) > 0;
  if (status.ok() || CodeOf(status) == Code::kCancelled) return;
  if (!was_failing) LogWarning("{}", status.message());
  failures_[key] = status;
  const Millis pause = std::chrono::seconds(CodeOf(status) == Code::kCorrupt ? 30 : 1);
  const auto [retry, is_first] = retries_.try_emplace({key.owner(), pause});
  uint64_t& latest = retry->second[key];
  latest = std::max(latest, unloads);
  if (!is_first) return;
  restorers_.PostAfter(pause, [this, name = retry->first] {
    MutexLock retry_lock(mutex_);
    const auto due = retries_.extract(name);
    retry_lock.unlock();
    ListAndRestore(due.mapped());
  });
}

std::optional<int64_t> KeyCheckpointer::RowsIfDue(KeyBucket& keys, Unsaved& unsaved) const {
  constexpr int64_t kFewChanges = 100'000;
  constexpr Millis kLongestWait = std::chrono::days(1);
  const auto cursor = keys.OpenOwnCursor();
  if (!cursor.ok()) return std::nullopt;
  // A checkpoint writes all rows, so a large bucket with few changes waits longer.
  const int64_t changes = cursor->offset() - keys.flushed_offset();
  const Millis wait = changes >= std::max(cursor->rows(), kFewChanges) ? Millis(0)
                      : changes >= cursor->rows() / 100 ? std::min(interval_, kLongestWait)
                                                        : kLongestWait;
  unsaved.look_ms = unsaved.since_ms + wait.count();
  return UptimeMs() >= unsaved.look_ms ? std::optional(cursor->rows()) : std::nullopt;
}

Status KeyCheckpointer::Save(KeyBucket& keys) {
  const uint64_t unloads = keys.unloads();
  auto cursor = keys.OpenOwnCursor();
  if (!cursor.ok() || stop_) return Status::OK();  // The bucket is leaving.
  const Offset offset = cursor->offset();
  ARROW_RETURN_NOT_OK(checkpoints_.Save(keys, *std::move(cursor)));
  keys.MarkSaved(offset, unloads);
  return Status::OK();
}

Status KeyCheckpointer::SaveWhatIsDue() {
  // A checkpoint of few rows takes little memory, and nearly all of its time is waiting.
  constexpr int64_t kFewRows = 1'000;
  constexpr size_t kSmallAtOnce = 16;
  const RequestScope scope(Purpose::kMaintenance, &stop_);
  const int64_t now_ms = UptimeMs();
  for (const TableId table : changed_->Take()) {
    for (const BucketKey& key : host_.KeyBucketsOf(table))
      unsaved_.try_emplace(key, Unsaved{now_ms}).first->second.look_ms = 0;
  }
  std::vector<std::shared_ptr<KeyBucket>> small, large;
  for (auto at = unsaved_.begin(); at != unsaved_.end();) {
    const auto entry = at++;
    if (entry->second.look_ms > now_ms) continue;
    const auto bucket = host_.Find(entry->first);
    if (!bucket || bucket->log->role() == BucketLog::Role::kElsewhere ||
        bucket->log->held_offset() == bucket->keys->flushed_offset()) {
      unsaved_.erase(entry);
    } else if (const auto rows = RowsIfDue(*bucket->keys, entry->second)) {
      (*rows <= kFewRows ? small : large).push_back(bucket->keys);
    }
  }
  Mutex mutex;  // Guards `unsaved_` meanwhile.
  const auto save = [&](KeyBucket& keys) {
    ARROW_RETURN_NOT_OK(Save(keys));
    const MutexLock lock(mutex);
    unsaved_.at(keys.log().key()) = {UptimeMs()};  // What has come meanwhile starts a new wait.
    return Status::OK();
  };
  ARROW_RETURN_NOT_OK(ForEachAtOnce(
      checkpoints_.root(), small.size(), [&](size_t i) { return save(*small[i]); }, kSmallAtOnce));
  for (const auto& keys : large) ARROW_RETURN_NOT_OK(save(*keys));
  return Status::OK();
}

}  // namespace tarn
