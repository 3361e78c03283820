// How a table that has no rounds finds out what others have done to its lake, when that matters.

#include <thread>

#include "tarn/tiering/table_tiering.h"

namespace tarn {
namespace {

/// A lake that hangs holds up its table's lookups for this long, once.
constexpr Millis kLongestHold = std::chrono::seconds(1);

}  // namespace

void TableTiering::NoteUse() {
  // Another node's rounds are learnt of by polling, and so up to two polls late.
  if (!looking_ && clock_.Since(seen_ms_) > (is_here() ? 1 : 3) * Freshness()) Look();
}

void TableTiering::Look() {
  MutexLock lock(mutex_);
  // A round that runs has just looked, and one that has failed is tried again anyway.
  if (stop_ || running_ || !state_.error.ok() || looking_.exchange(true)) return;
  // A table that is in steady use goes on while it looks.
  if (clock_.Since(seen_ms_) > (is_here() ? 2 : 4) * Freshness())
    hold_until_ms_ = clock_.NowMs() + kLongestHold.count();
  lock.unlock();
  Sync([this](const Status&) {
    MutexLock done_lock(mutex_);
    looking_ = false;
    hold_until_ms_ = 0;
    const std::vector<Task> held = std::exchange(held_, {});
    done_lock.unlock();
    for (const Task& task : held) task();
  });
}

Millis TableTiering::HoldLeft() const {
  if (!looking_) return Millis(0);
  const Millis left(hold_until_ms_ - clock_.NowMs());
  return left > Millis(0) && left <= kLongestHold ? left : Millis(0);
}

void TableTiering::AfterLook(Executor& timers, Task task) {
  NoteUse();
  const Millis left = HoldLeft();
  if (left == Millis(0)) return task();
  const Task once = [has_run = std::make_shared<std::atomic<bool>>(), task = std::move(task)] {
    if (!has_run->exchange(true)) task();
  };
  MutexLock lock(mutex_);
  const bool is_held = looking_;
  if (is_held) held_.push_back(once);
  lock.unlock();
  timers.PostAfter(is_held ? left : Millis(0), once);
}

void TableTiering::AwaitLook() {
  NoteUse();
  while (HoldLeft() > Millis(0)) std::this_thread::sleep_for(Millis(2));
}

bool TableTiering::MayRelease() {
  const Millis recently = (is_here() ? 2 : 4) * Freshness();
  MutexLock lock(mutex_);
  if (release_asked_ms_ && seen_ms_ >= *release_asked_ms_) {
    release_asked_ms_.reset();
    release_granted_ms_ = clock_.NowMs();
  }
  if (clock_.Since(seen_ms_) <= recently || clock_.Since(release_granted_ms_) <= recently)
    return true;
  if (!release_asked_ms_) release_asked_ms_ = clock_.NowMs();
  lock.unlock();
  Look();
  return false;
}

}  // namespace tarn
