// What a bucket's keys take from their table's lake: all rows after a recovery or for a partition
// that replaces a dropped one, and single rows that another engine has changed.

#include <future>

#include "tarn/kv/key_bucket.h"

namespace tarn {

Status KeyBucket::BeginLoadFromLake(uint64_t unloads) {
  const MutexLock lock(mutex_);
  ARROW_RETURN_NOT_OK(CheckWanted(unloads));
  // A load that was cut short may have left rows. While `applied_` is -1, Clear deletes them.
  applied_ = Offset(-1);
  const Status cleared = Clear();
  applied_ = Offset(-1);
  return cleared;
}

Status KeyBucket::AddFromLake(const KeyCursor::Page& rows, uint64_t unloads) {
  RocksDatabase::Batch batch;
  for (const auto& [key, value] : rows) batch.Put(prefix_, key, value);
  const MutexLock lock(mutex_);
  ARROW_RETURN_NOT_OK(CheckWanted(unloads));
  return context_.database.Write(batch);
}

Status KeyBucket::EndLoadFromLake(Offset offset, KeyTablePtr table, uint64_t unloads) {
  const MutexLock lock(mutex_);
  ARROW_RETURN_NOT_OK(CheckWanted(unloads));
  if (offset > log_->held_offset())
    return Error(Code::kStale, "the gap in {} is not durable yet", log_->key().ToString());
  table_ = std::move(table);
  hot_rows_.Forget();  // A read that began before the load may have left rows of its own time.
  KeyChanges loaded;
  ARROW_RETURN_NOT_OK(Recount(loaded));
  ARROW_RETURN_NOT_OK(StandAt(offset, loaded.added_rows));
  const Status replayed = Recover(unloads);
  flushed_ = Offset();  // Nothing of it is durable yet.
  if (!replayed.ok()) {
    has_unwritten_ = false;
    applied_ = Offset(-1);
  }
  return replayed;
}

Status KeyBucket::Correct(const KeyTablePtr& table, Offset since, KeyValues values) {
  if (context_.peers != nullptr) return context_.peers->Correct(log_->key(), since, values);
  return CorrectOwn(table, since, std::move(values));
}

Status KeyBucket::CorrectOwn(const KeyTablePtr& table, Offset since, KeyValues values) {
  constexpr Millis kTimeout = std::chrono::seconds(20);
  const auto stored = std::make_shared<std::promise<Status>>();
  std::future<Status> outcome = stored->get_future();
  const Planner correct = [&](const KeyTable& latest, const KeyReader& read) -> Result<PutPlan> {
    mutex_.AssumeHeld();
    ARROW_RETURN_NOT_OK(EraseWritten(since, values));
    if (values.empty()) return Error(Code::kStale, "all of the keys have been written since");
    return PlanCorrections(latest, values, read);
  };
  const Status written =
      WriteTogether(table, {{this, correct}},
                    [stored](const Result<Offset>& end) { stored->set_value(end.status()); });
  if (CodeOf(written) == Code::kStale) return Status::OK();
  ARROW_RETURN_NOT_OK(written);
  if (outcome.wait_for(kTimeout) == std::future_status::ready) return outcome.get();
  return Error(Code::kTimeout, "the log has not stored the changes to {}", log_->key().ToString());
}

Status KeyBucket::EraseWritten(Offset since, KeyValues& values) const {
  constexpr size_t kReadBytes = 1 << 20;
  const auto erase = [&](const KeyChanges& changes) {
    for (const auto& [key, value] : changes.values) values.erase(key);
  };
  for (const Pending& pending : pending_) erase(pending.changes);
  while (since < applied_ && !values.empty()) {
    ARROW_ASSIGN_OR_RAISE(const std::string bytes, log_->Read(since, kReadBytes));
    ARROW_ASSIGN_OR_RAISE(const auto batches, SplitBatches(bytes));
    for (const BatchView batch : batches) {
      KeyChanges written;
      // What the lake had earlier must not win over what it has now.
      if (!IsCorrection(batch)) ARROW_RETURN_NOT_OK(ReplayChanges(*table_, batch, written));
      erase(written);
      since = batch.next_offset();
    }
  }
  return Status::OK();
}

}  // namespace tarn
