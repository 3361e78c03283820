#include "tarn/tiering/table_tiering.h"

#include <algorithm>

#include "tarn/base/logging.h"
#include "tarn/model/table_options.h"

namespace tarn {

TableTiering::TableTiering(TieringSource source, Executor& executor)
    : name_(source.stream->table.info.path.ToString()),
      clock_(source.clock),
      executor_(executor),
      stream_(source.stream),
      rounds_(std::move(source), {}) {}

Result<std::shared_ptr<TableTiering>> TableTiering::Start(TieringSource source,
                                                          Executor& executor) {
  std::shared_ptr<TableTiering> tiering(new TableTiering(std::move(source), executor));
  const std::scoped_lock lock(tiering->mutex_);
  ARROW_RETURN_NOT_OK(tiering->rounds_.Load());
  tiering->state_.progress = tiering->rounds_.progress();
  tiering->Schedule(Millis(0));
  return tiering;
}

Millis TableTiering::Freshness() const {
  return table_option::kLakeFreshness.Duration(stream_->table.info.descriptor.properties);
}

void TableTiering::Follow(std::shared_ptr<const TieredStream> stream) {
  const std::scoped_lock lock(mutex_);
  const Millis before = Freshness();
  stream_ = std::move(stream);
  if (Freshness() < before) Schedule(Millis(0));
}

void TableTiering::Sync(std::function<void(const Status&)> done) {
  Waiter waiter{{}, std::move(done)};
  std::unique_lock lock(mutex_);
  for (const auto& [id, bucket] : stream_->buckets) {
    // Not the durable offset: with acks=1 a row is acknowledged before it is synced.
    if (const int64_t end = bucket.log->end_offset(); end > bucket.origin) waiter.targets[id] = end;
  }
  waiters_.push_back(std::move(waiter));
  if (!stop_) return Schedule(Millis(0));
  lock.unlock();
  Stop();
}

void TableTiering::Stop() {
  std::unique_lock lock(mutex_);
  stop_ = true;
  executor_.Cancel(timer_);
  const auto waiters = std::exchange(waiters_, {});
  lock.unlock();
  for (const Waiter& waiter : waiters) waiter.done(Error(Code::kCancelled, "tiering has stopped"));
}

bool TableTiering::AwaitIdle(Millis patience) {
  std::unique_lock lock(mutex_);
  return idle_.wait_for(lock, patience, [this] { return !running_; });
}

TableTiering::State TableTiering::state() const {
  const std::scoped_lock lock(mutex_);
  return state_;
}

int64_t TableTiering::ReleasedOffset(BucketId bucket) const {
  const std::scoped_lock lock(mutex_);
  return state_.checked && state_.error.ok() ? OffsetOf(state_.progress.offsets, bucket) : 0;
}

void TableTiering::Schedule(Millis delay) {
  if (running_ || stop_) return;
  executor_.Cancel(timer_);
  timer_ = executor_.PostAfter(delay, [self = shared_from_this()] { self->RunRound(); });
}

void TableTiering::RunRound() {
  std::unique_lock lock(mutex_);
  if (stop_ || std::exchange(running_, true)) return;
  // Later waiters are owed a look at the lake that starts after their call.
  std::vector<Waiter> waiters = std::exchange(waiters_, {});
  rounds_.Follow(stream_);
  lock.unlock();

  const int64_t started_ms = clock_.NowMs();
  const Result<bool> more =
      Catching(Code::kUnknown, "a round failed", [&] { return rounds_.Run(stop_); });
  const Millis took(std::max<int64_t>(clock_.NowMs() - started_ms, 0));

  lock.lock();
  running_ = false;
  idle_.notify_all();
  const Status& status = more.status();
  if (!stop_ && status.message() != state_.error.message()) {
    if (status.ok()) LogInfo("tiering of {} works again", name_);
    if (!status.ok()) LogWarning("tiering of {} is stuck: {}", name_, status.message());
  }
  state_ = {rounds_.progress(), true, status};
  backoff_ = status.ok() ? Millis(0) : std::clamp(2 * backoff_, Millis(1000), Millis(30'000));

  Millis delay = !status.ok() ? std::max(backoff_, took)
                 : *more      ? Millis(0)
                              : std::max(Freshness() - took, Millis(0));
  if (!waiters_.empty()) delay = Millis(0);
  std::vector<std::pair<Waiter, Status>> answers;
  for (Waiter& waiter : waiters) {
    const bool reached = std::ranges::all_of(waiter.targets, [&](const auto& target) {
      // A bucket is deleted only once the lake has all of it.
      return OffsetOf(state_.progress.offsets, target.first) >= target.second ||
             !stream_->buckets.contains(target.first);
    });
    if (reached || !status.ok()) {
      answers.emplace_back(std::move(waiter), status);
    } else {
      waiters_.push_back(std::move(waiter));
      delay = std::min(delay, Millis(50));  // Some of its rows were not durable yet.
    }
  }
  Schedule(delay);
  lock.unlock();
  for (const auto& [waiter, answer] : answers) waiter.done(answer);
  if (stop_) Stop();
}

}  // namespace tarn
