#include "tarn/cluster/object_journal.h"

#include <algorithm>
#include <utility>

#include "tarn/store/request_scope.h"

namespace tarn {

void ObjectJournal::Append(std::shared_ptr<const JournalGroup> group,
                           std::function<void(const Status&)> done) {
  const MutexLock lock(mutex_);
  if (flights_.empty() || flights_.front().group->sequence != group->sequence) {
    flights_.push_back({std::move(group), totals_.groups, UptimeMs()});
    flights_.back().done = std::move(done);
    if (flights_.size() == 1) WatchOldest();
  } else {
    flights_.front().done = std::move(done);
    WatchOldest();
  }
  // A retry sends again all that have failed, and waits for those that are still under way.
  const RequestScope scope(Purpose::kJournal);
  for (Flight& flight : flights_) {
    if (flight.state != Flight::State::kUnsent) continue;
    flight.state = Flight::State::kSending;
    flight.upload =
        std::make_shared<Background>(logs_.is_remote(), [this, &flight] { return Upload(flight); });
  }
  if (!std::exchange(draining_, true)) writer_.Post([this] { Drain(); });
}

Status ObjectJournal::Upload(Flight& flight) {
  // More objects than this in the time of one would add to the bill, and take little off the wait.
  constexpr int64_t kObjectsAtOnce = 6;
  constexpr int64_t kWidestSpacingMs = 100;
  const int64_t started_ms = UptimeMs();
  const Totals now = tail();
  Status status =
      now.groups >= kLongestTail.groups || now.bytes >= kLongestTail.bytes
          ? Error(Code::kStorage, "segments do not reach the object store as fast as rows come")
          : Catching(Code::kStorage, "an upload failed",
                     [&] { return logs_.Upload(*flight.group, flight.recorded); });
  const MutexLock lock(mutex_);
  flight.state = status.ok() ? Flight::State::kStored : Flight::State::kUnsent;
  if (!status.ok()) return status;
  upload_ms_[flight.group->sequence % upload_ms_.size()] = UptimeMs() - started_ms;
  // The quickest upload counts, so that one which has stalled does not slow the next ones.
  spacing_ = Millis(std::min(std::ranges::min(upload_ms_) / kObjectsAtOnce, kWidestSpacingMs));
  return status;
}

void ObjectJournal::Drain() {
  const RequestScope scope(Purpose::kJournal);
  MutexLock lock(mutex_);
  while (!flights_.empty() && flights_.front().done != nullptr) {
    Status status;
    if (flights_.front().group->sequence > totals_.groups) {
      lock.unlock();
      status = RecordOldest();
      lock.lock();
    }
    const auto done = std::exchange(flights_.front().done, nullptr);
    if (done == nullptr) break;  // It has timed out, and its retry will be answered.
    WatchOldest();
    error_ = status;
    lock.unlock();
    done(status);
    lock.lock();
    if (!status.ok()) continue;
    flights_.pop_front();
    WatchOldest();
  }
  draining_ = false;
}

Status ObjectJournal::RecordOldest() {
  MutexLock lock(mutex_);
  const std::shared_ptr<Background> upload = flights_.front().upload;
  lock.unlock();
  ARROW_RETURN_NOT_OK(upload->Await());

  lock.lock();
  const uint64_t after = totals_.groups;
  Totals stored = totals_;
  for (const Flight& flight : flights_) {
    if (flight.state != Flight::State::kStored) break;
    stored.groups = flight.group->sequence;
    for (const JournalGroup::Entry& entry : flight.group->entries)
      stored.bytes += entry.batch.size();
  }
  lock.unlock();
  const Status recorded = logs_.Record(after, stored.groups);
  if (CodeOf(recorded) == Code::kFenced) session_.Abandon(recorded);
  ARROW_RETURN_NOT_OK(recorded);
  lock.lock();
  totals_ = stored;
  return Status::OK();
}

void ObjectJournal::WatchOldest() {
  timers_.Cancel(timer_);
  ++watches_;
  if (flights_.empty() || flights_.front().done == nullptr) return;
  timer_ = timers_.PostAfter(timeout_, [this, watch = watches_] { TimeOut(watch); });
}

void ObjectJournal::TimeOut(uint64_t watch) {
  MutexLock lock(mutex_);
  if (watch != watches_) return;
  Flight& oldest = flights_.front();
  const Status late =
      Error(Code::kTimeout, "{} has not answered for {} ms",
            oldest.state == Flight::State::kStored ? "etcd" : "the object store", timeout_.count());
  error_ = late;
  const auto done = std::exchange(oldest.done, nullptr);
  lock.unlock();
  done(late);
}

ObjectJournal::Totals ObjectJournal::totals() const {
  const MutexLock lock(mutex_);
  return totals_;
}

ObjectJournal::Totals ObjectJournal::tail() const {
  const MutexLock lock(mutex_);
  return {totals_.groups - covered_.groups, totals_.bytes - covered_.bytes};
}

void ObjectJournal::MarkCovered(const Totals& totals) {
  const MutexLock lock(mutex_);
  covered_ = totals;
}

Millis ObjectJournal::StoreWait() const {
  const MutexLock lock(mutex_);
  for (const Flight& flight : flights_) {
    if (flight.state != Flight::State::kStored) return Millis(UptimeMs() - flight.since_ms);
  }
  return Millis(0);
}

Status ObjectJournal::error() const {
  const MutexLock lock(mutex_);
  return WithContext(error_, "writes are refused");
}

}  // namespace tarn
