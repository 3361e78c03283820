#include "tarn/cluster/key_checkpointer.h"

#include "tarn/cluster/node_session.h"

namespace tarn {

KeyCheckpointer::KeyCheckpointer(const ClusterHost& host, const CurrentView& view,
                                 KeyCheckpoints& checkpoints, Millis interval)
    : host_(host),
      view_(view),
      checkpoints_(checkpoints),
      interval_(interval),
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

void KeyCheckpointer::Restore(const HostedBucket& bucket) {
  if (bucket.keys == nullptr || bucket.keys->is_loaded()) return;
  restorers_.Post([this, key = bucket.log->key(), unloads = bucket.keys->unloads()] {
    TryRestore(key, unloads);
  });
}

void KeyCheckpointer::TryRestore(const BucketKey& key, uint64_t unloads) {
  const auto bucket = host_.Find(key);
  Status status;
  if (bucket && bucket->keys->unloads() == unloads && !stop_) {
    const std::string name =
        fmt::format("{} of {}", key.id.ToString(), bucket->key_table->info().path.ToString());
    const int64_t started_ms = UptimeMs();
    const Result<int64_t> bytes = Catching(Code::kUnknown, "it failed", [&] {
      return checkpoints_.Restore(*bucket->keys, bucket->key_table, unloads);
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
  restorers_.PostAfter(std::chrono::seconds(CodeOf(status) == Code::kCorrupt ? 30 : 1),
                       [this, key, unloads] { TryRestore(key, unloads); });
}

Status KeyCheckpointer::SaveWhatIsDue() {
  constexpr int64_t kFewChanges = 100'000;
  constexpr Millis kLongestWait = std::chrono::days(1);
  const auto changed_before = std::exchange(changed_since_ms_, {});
  const CurrentView::Ptr view = view_.Get();
  Status status;
  for (const auto& [id, placement] : view->buckets) {
    for (size_t i = 0; i < placement.slots.size() && !stop_; ++i) {
      const auto bucket = host_.Find(placement.BucketAt(i));
      if (!bucket || bucket->keys == nullptr) break;
      KeyBucket& keys = *bucket->keys;
      const uint64_t unloads = keys.unloads();
      if (!keys.is_loaded() || bucket->log->held_offset() == keys.flushed_offset()) continue;
      auto cursor = keys.OpenOwnCursor();
      if (!cursor.ok()) continue;
      const auto since = changed_before.find(bucket->log->key());
      const int64_t since_ms = since == changed_before.end() ? UptimeMs() : since->second;
      const Millis age(UptimeMs() - since_ms);
      // A checkpoint writes all rows, so a large bucket with few changes waits longer.
      const Offset offset = cursor->offset();
      const int64_t changes = offset - keys.flushed_offset();
      const bool is_due = changes >= std::max(cursor->rows(), kFewChanges) || age >= kLongestWait ||
                          (age >= interval_ && changes >= cursor->rows() / 100);
      if (is_due && status.ok()) status = checkpoints_.Save(keys, *std::move(cursor));
      if (is_due && status.ok()) {
        keys.MarkSaved(offset, unloads);
      } else {
        changed_since_ms_[bucket->log->key()] = since_ms;
      }
    }
  }
  return status;
}

}  // namespace tarn
