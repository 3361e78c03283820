// How a table that has no rounds finds out what others have done to its lake, when that matters.

#include <thread>

#include "tarn/tiering/table_tiering.h"

namespace tarn {
namespace {

/// A lake that hangs holds up its table's lookups and upserts for this long, once.
constexpr Millis kLongestHold = std::chrono::seconds(3);

}  // namespace

bool TableTiering::NoteUse() {
  const int64_t now_ms = clock_.NowMs(), used_ms = used_ms_;
  const Millis unseen = std::chrono::abs(Millis(now_ms - seen_ms_));
  // Another node's rounds are learnt of by polling, and so up to two polls late.
  const Millis due = (is_here() ? 1 : 3) * Freshness();
  // A table that is in steady use goes on while it looks.
  if (!looking_ && unseen > due)
    Look(unseen > due + Freshness() && Millis(now_ms - used_ms) > Freshness());
  if (used_ms != now_ms) used_ms_ = now_ms;
  return is_holding_;
}

void TableTiering::Look(bool holds) {
  MutexLock lock(mutex_);
  // A round that runs has just looked, and one that has failed is tried again anyway.
  if (stop_ || looking_ || is_in_round_ || !state_.error.ok()) return;
  if (holds) {
    held_since_ms_ = clock_.NowMs();
    is_holding_ = true;
  }
  looking_ = true;
  lock.unlock();
  Sync([self = shared_from_this()](const Status&) {
    self->EndHold();
    const MutexLock done_lock(self->mutex_);
    self->looking_ = false;
  });
}

void TableTiering::EndHold() {
  MutexLock lock(mutex_);
  if (std::exchange(is_ending_hold_, true)) return;
  // Those who come meanwhile queue behind these, as upserts must stay in order.
  while (!held_.empty()) {
    const std::vector<Task> held = std::exchange(held_, {});
    lock.unlock();
    for (const Task& task : held) task();
    lock.lock();
  }
  is_holding_ = false;
  is_ending_hold_ = false;
}

void TableTiering::AfterLook(Executor& timers, Task task) {
  if (!NoteUse()) return task();
  MutexLock lock(mutex_);
  if (!is_holding_) {
    lock.unlock();
    return task();
  }
  if (held_.empty()) {
    const int64_t since_ms = held_since_ms_;
    timers.PostAfter(std::max(kLongestHold - clock_.Since(since_ms), Millis(0)),
                     [weak = weak_from_this(), since_ms] {
                       const auto self = weak.lock();
                       if (self != nullptr && self->held_since_ms_ == since_ms) self->EndHold();
                     });
  }
  held_.push_back(std::move(task));
}

void TableTiering::AwaitLook() {
  NoteUse();
  while (is_holding_ && clock_.Since(held_since_ms_) < std::chrono::seconds(1))
    std::this_thread::sleep_for(Millis(2));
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
  Look(false);
  return false;
}

}  // namespace tarn
