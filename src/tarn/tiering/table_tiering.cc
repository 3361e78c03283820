#include "tarn/tiering/table_tiering.h"

#include <algorithm>

#include "tarn/base/logging.h"
#include "tarn/model/table_options.h"

namespace tarn {

TableTiering::TableTiering(TieringSource source, Executor& executor,
                           CompactionContext compaction_context, TieringOwner owner)
    : name_(source.stream->table.info.path.ToString()),
      owner_(owner),
      clock_(source.clock),
      executor_(executor),
      rewrites_(compaction_context.executor),
      stream_(source.stream),
      rounds_(std::move(source), {}),
      maintenance_(rounds_, clock_, std::move(compaction_context), stop_) {}

Result<std::shared_ptr<TableTiering>> TableTiering::Start(TieringSource source, Executor& executor,
                                                          CompactionContext compaction_context,
                                                          TieringOwner owner) {
  std::shared_ptr<TableTiering> tiering(
      new TableTiering(std::move(source), executor, std::move(compaction_context), owner));
  const MutexLock lock(tiering->mutex_);
  ARROW_RETURN_NOT_OK(tiering->rounds_.Load());
  tiering->state_.progress = tiering->rounds_.progress();
  tiering->NoteFreshness();
  tiering->Schedule(Millis(0));
  return tiering;
}

Millis TableTiering::Freshness() const { return Millis(freshness_ms_.load()); }

void TableTiering::NoteFreshness() {
  freshness_ms_ = table_option::kLakeFreshness.Number(stream_->table.info.descriptor.properties);
}

void TableTiering::UpdateTable(std::shared_ptr<const TieredStream> stream) {
  const MutexLock lock(mutex_);
  const Millis before = Freshness();
  stream_ = std::move(stream);
  NoteFreshness();
  if (Freshness() < before) Schedule(Millis(0));
}

BucketOffsets TableTiering::Ends() const {
  BucketOffsets ends;
  for (const auto& [id, bucket] : stream_->buckets) {
    // Not the durable offset: with acks=1 a row is acknowledged before it is synced.
    if (const Offset end = bucket.End(); end > bucket.origin) ends[id] = end;
  }
  return ends;
}

void TableTiering::SyncHere(std::function<void(const Status&)> done) {
  MutexLock lock(mutex_);
  waiters_.push_back({Ends(), std::move(done), owner_.relay == nullptr});
  if (!stop_) return Schedule(Millis(0));
  lock.unlock();
  Stop();
}

void TableTiering::CompactHere(CompactionRequest request, Maintenance::Done done) {
  SyncHere([this, request = std::move(request), done = std::move(done)](const Status& synced) {
    // This runs in RunScheduler, which goes on to maintenance, or else after Stop.
    synced.ok() ? maintenance_.Ask(request, done) : done(synced);
  });
}

std::shared_ptr<const LakeProgress> TableTiering::Pin(bool holds_log) {
  const MutexLock lock(mutex_);
  std::erase_if(pins_, [](const Pinned& pin) { return pin.progress.expired(); });
  auto progress = std::make_shared<const LakeProgress>(state_.progress);
  pins_.push_back({progress, holds_log});
  return progress;
}

void TableTiering::Stop() {
  MutexLock lock(mutex_);
  stop_ = true;
  executor_.Cancel(timer_);
  executor_.Cancel(expiry_timer_);
  const auto waiters = std::exchange(waiters_, {});
  lock.unlock();
  const Status stopped = Error(Code::kCancelled, "tiering has stopped");
  for (const Waiter& waiter : waiters) waiter.done(stopped);
  maintenance_.Abandon(stopped);
}

bool TableTiering::AwaitIdle(Millis timeout) {
  MutexLock lock(mutex_);
  return idle_.wait_for(lock, timeout,
                        [this]() REQUIRES(mutex_) { return !running_ && tasks_aside_ == 0; });
}

TableTiering::State TableTiering::state() const {
  const MutexLock lock(mutex_);
  return state_;
}

Offset TableTiering::ReleasedOffset(BucketId bucket) const {
  const MutexLock lock(mutex_);
  if (!state_.checked || !state_.error.ok()) return Offset();
  Offset released = OffsetOf(state_.progress.offsets, bucket);
  for (const Pinned& pin : pins_) {
    if (const auto progress = pin.progress.lock(); progress != nullptr && pin.holds_log)
      released = std::min(released, OffsetOf(progress->offsets, bucket));
  }
  return released;
}

void TableTiering::Schedule(Millis delay) {
  if (stop_) return;
  executor_.Cancel(timer_);
  timer_ = executor_.PostAfter(delay, [self = shared_from_this()] { self->RunScheduler(true); });
}

void TableTiering::ScheduleExpiry(Millis delay) {
  const MutexLock lock(mutex_);
  if (stop_) return;
  executor_.Cancel(expiry_timer_);
  expiry_timer_ =
      executor_.PostAfter(delay, [self = shared_from_this()] { self->RunScheduler(false); });
}

bool TableTiering::IsIdle() {
  if (maintenance_.HasFailed() || !rounds_.IsIdle()) return false;
  // The node's monitor keeps learning which tables are written elsewhere, though not at once. So a
  // table asks the other nodes itself while it is likely to get more rows, and otherwise seldom.
  constexpr Millis kLately = std::chrono::minutes(1), kSeldom = std::chrono::minutes(5);
  if (clock_.Since(seen_ms_) > kLately + Freshness() && clock_.Since(refreshed_ms_) < kSeldom)
    return true;
  refreshed_ms_ = clock_.NowMs();
  return rounds_.RefreshStream().ok() && rounds_.IsIdle();
}

void TableTiering::RunScheduler(bool round) {
  if (!owner_.is_here) return Poll();
  MutexLock lock(mutex_);
  round_due_ = round_due_ || round;

  run_due_ = true;
  if (std::exchange(running_, true)) return;
  run_due_ = false;
  rounds_.UpdateTable(stream_);
  const bool is_sound = state_.checked && state_.error.ok();
  const bool is_awaited = !waiters_.empty();
  // A purge waits for the compaction that is under way, and must come before the next.
  bool is_due = (round_due_ || (is_sound && rounds_.HasPurgesDue())) && !stop_;
  lock.unlock();

  maintenance_.Conclude();
  if (is_due && is_sound && !is_awaited && IsIdle()) {
    lock.lock();
    // A sync that has come meanwhile has set the timer, or has asked for another run.
    if (waiters_.empty() && !run_due_) {
      round_due_ = false;
      // On whole seconds, so that many idle tables wake the threads seldom.
      Schedule(Freshness() - Millis((clock_.NowMs() + freshness_ms_) % 1000));
    }
    lock.unlock();
    is_due = false;
  }
  const bool yields =
      is_due && is_sound &&
      (rounds_.lake().AwaitsCompaction() || (!is_awaited && maintenance_.WantsQuiet())) &&
      BeginCompaction();
  const bool runs_round = is_due && !yields;
  if (runs_round) RunRound();
  if (const State now = state(); now.checked && now.error.ok()) {
    BeginCompaction();
    Maintenance::Expiry expiry = maintenance_.Expire(Publish(), runs_round);
    if (expiry.delay) ScheduleExpiry(*expiry.delay);
    if (expiry.cleanup) RunAside(std::move(expiry.cleanup));
  } else if (!now.error.ok()) {
    maintenance_.Suspend(now.error);
  }
  Publish();
  if (stop_) {
    maintenance_.Suspend(Error(Code::kCancelled, "tiering has stopped"));
    Stop();
  }

  lock.lock();
  running_ = false;
  idle_.notify_all();
  if (run_due_) executor_.Post([self = shared_from_this()] { self->RunScheduler(false); });
}

void TableTiering::RunAside(Task task) {
  const MutexLock lock(mutex_);
  ++tasks_aside_;
  rewrites_.Post([self = shared_from_this(), task = std::move(task)] {
    task();
    self->executor_.Post([self] {
      MutexLock done_lock(self->mutex_);
      --self->tasks_aside_;
      done_lock.unlock();
      self->RunScheduler(false);
    });
  });
}

bool TableTiering::BeginCompaction() {
  if (Task rewrite = maintenance_.Begin()) RunAside(std::move(rewrite));
  return maintenance_.IsUnderWay();
}

std::set<int64_t> TableTiering::Publish() {
  const MutexLock lock(mutex_);
  state_.progress = rounds_.progress();
  state_.warning = maintenance_.Warning();
  if (state_.warning.empty() && state_.checked && state_.error.ok())
    state_.warning = rounds_.lake().Warning();
  std::set<int64_t> kept;
  if (state_.progress.snapshot_id) kept.insert(*state_.progress.snapshot_id);
  for (const Pinned& pin : pins_) {
    if (const auto progress = pin.progress.lock(); progress != nullptr && progress->snapshot_id)
      kept.insert(*progress->snapshot_id);
  }
  return kept;
}

void TableTiering::RunRound() {
  MutexLock lock(mutex_);
  // Later waiters need a load of the lake that starts after their call.
  std::vector<Waiter> waiters = std::exchange(waiters_, {});
  rounds_.UpdateTable(stream_);
  const Millis freshness = Freshness();
  is_in_round_ = true;
  lock.unlock();

  const int64_t started_ms = clock_.NowMs();
  const Result<bool> more = Catching(Code::kUnknown, "a round failed", [&] {
    return rounds_.Run(stop_, std::bind_front(&Maintenance::Purge, &maintenance_));
  });
  maintenance_.NoteChange();
  const Millis took(std::max<int64_t>(clock_.NowMs() - started_ms, 0));

  lock.lock();
  is_in_round_ = false;
  const Status& status = more.status();
  if (!stop_ && status.message() != state_.error.message()) {
    if (status.ok()) LogInfo("tiering of {} works again", name_);
    if (!status.ok()) LogWarning("tiering of {} is stuck: {}", name_, status.message());
  }
  state_.progress = rounds_.progress();
  state_.checked = true;
  state_.error = status;
  if (status.ok()) seen_ms_ = started_ms;
  if (!status.ok()) {
    ++state_.failed_rounds;
    state_.last_error = status;
    state_.last_error_ms = clock_.NowMs();
  }
  backoff_ = status.ok() ? Millis(0) : std::clamp(2 * backoff_, Millis(1000), Millis(30'000));

  Millis delay = !status.ok() ? std::max(backoff_, took)
                 : *more      ? Millis(0)
                              : std::max(Freshness() - took, Millis(0));
  if (!waiters_.empty() || Freshness() < freshness) delay = Millis(0);
  std::vector<std::pair<Waiter, Status>> answers;
  const BucketOffsets ends = waiters.empty() ? BucketOffsets() : Ends();
  for (Waiter& waiter : waiters) {
    if (!std::exchange(waiter.is_measured, true)) waiter.targets = ends;
    // What was not durable yet may have gone with its node.
    for (auto& [id, target] : waiter.targets) target = std::min(target, OffsetOf(ends, id));
    const bool reached =
        std::ranges::all_of(waiter.targets, [&](const auto& target) REQUIRES(mutex_) {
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
  round_due_ = false;
  Schedule(delay);
  lock.unlock();
  for (const auto& [waiter, answer] : answers) waiter.done(answer);
}

}  // namespace tarn
