// What a table's tiering does in a cluster, where one node runs the rounds and the others ask it.

#include <algorithm>
#include <future>

#include "tarn/tiering/relay.h"

namespace tarn {

void TableTiering::Sync(std::function<void(const Status&)> done) {
  if (owner_.relay == nullptr) return SyncHere(std::move(done));
  Relay(true, std::nullopt, std::move(done));
}

Status TableTiering::AwaitSync(Millis timeout, const std::function<bool()>& is_enough) {
  const auto synced = std::make_shared<std::promise<Status>>();
  std::future<Status> outcome = synced->get_future();
  Sync([synced](const Status& status) { synced->set_value(status); });
  BucketOffsets offsets = state().progress.offsets;
  auto deadline = std::chrono::steady_clock::now() + timeout;
  while (outcome.wait_for(Millis(10)) != std::future_status::ready) {
    if (is_enough && is_enough()) return Status::OK();
    if (std::chrono::steady_clock::now() < deadline) continue;
    Refresh();
    if (std::exchange(offsets, state().progress.offsets) == offsets)
      return Error(Code::kTimeout, "the lake has made no progress for {} s",
                   timeout.count() / 1000);
    deadline = std::chrono::steady_clock::now() + timeout;
  }
  return outcome.get();
}

void TableTiering::Compact(CompactionRequest request, Maintenance::Done done) {
  if (owner_.relay == nullptr) return CompactHere(std::move(request), std::move(done));
  Relay(true, std::move(request), std::move(done));
}

void TableTiering::Refresh() {
  constexpr Millis kWaitTimeout = std::chrono::seconds(10);
  if (owner_.is_here) return;
  const auto answered = std::make_shared<std::promise<void>>();
  const std::future<void> answer = answered->get_future();
  Relay(false, std::nullopt, [answered](const Status&) { answered->set_value(); });
  (void)answer.wait_for(kWaitTimeout);
}

bool TableTiering::NeedsPoll() const {
  if (has_moved_ || !state_.checked || !state_.error.ok() || !state_.warning.empty() ||
      state_.progress.dead_letter_rows > 0)
    return true;
  return std::ranges::any_of(stream_->buckets, [&](const auto& entry) REQUIRES(mutex_) {
    return entry.second.Next(state_.progress.offsets) < entry.second.End();
  });
}

void TableTiering::Poll() {
  static constexpr Millis kLongestPause = std::chrono::seconds(30);
  if (const MutexLock lock(mutex_); !NeedsPoll())
    return Schedule(std::min(Freshness(), kLongestPause));
  Relay(false, std::nullopt, [self = shared_from_this()](const Status& status) {
    const MutexLock lock(self->mutex_);
    const Millis longest = status.ok() ? kLongestPause : Millis(1000);
    self->Schedule(std::min(self->Freshness(), longest));
  });
}

void TableTiering::Relay(bool sync, std::optional<CompactionRequest> compaction,
                         std::function<void(const Status&)> done) {
  MutexLock lock(mutex_);
  const auto stream = stream_;
  const uint64_t answers = relayed_answers_;
  lock.unlock();
  owner_.relay->Ask(stream->table, {sync, std::move(compaction)},
                    [self = shared_from_this(), answers, sync, asked_ms = clock_.NowMs(),
                     done = std::move(done)](const Status& status, std::optional<State> state) {
                      if (!self->owner_.is_here) {
                        const MutexLock answer_lock(self->mutex_);
                        if (state) {
                          // A commit since the last answer shows that the lake was loaded since
                          // then.
                          self->has_moved_ =
                              state->progress.snapshot_id != self->state_.progress.snapshot_id;
                          const int64_t before_ms = std::exchange(self->relayed_ms_, asked_ms);
                          if (self->has_moved_ && before_ms > self->seen_ms_)
                            self->seen_ms_ = before_ms;
                          if (sync && status.ok()) self->seen_ms_ = asked_ms;
                          self->state_ = *std::move(state);
                          ++self->relayed_answers_;
                        } else if (answers == self->relayed_answers_) {
                          self->state_.error = status;
                        }
                      }
                      done(status);
                    });
}

}  // namespace tarn
