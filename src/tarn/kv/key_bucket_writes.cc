// How a KeyBucket's writes get into the log.
#include <algorithm>
#include <map>

#include "tarn/kv/key_bucket.h"
#include "tarn/record/arrow_layout.h"

namespace tarn {
namespace {

/// Where the batch at `offset` ends.
Result<Offset> EndOfBatch(const BucketLog& log, Offset offset) {
  if (offset < log.local_start_offset()) return log.local_start_offset();
  ARROW_ASSIGN_OR_RAISE(const std::string batch, log.Read(offset, 0));
  return BatchView(batch).next_offset();
}

int64_t MemoryOf(const KeyChanges& changes) {
  constexpr size_t kBytesBesideKey = 128;
  size_t bytes = 0;
  for (const auto& [key, value] : changes.values)
    bytes += kBytesBesideKey + key.size() + (value ? value->size() : 0);
  return static_cast<int64_t>(bytes);
}

}  // namespace

void KeyBucket::Put(KeyTablePtr table, SharedBytes batch, PutMode mode, PutDone done,
                    Router router) {
  std::shared_ptr<void> expected = context_.log.ExpectAppend();
  const size_t batch_bytes = batch.size();
  MutexLock lock(queue_mutex_);
  queue_.push_back({std::move(table), std::move(batch), std::move(mode), std::move(done),
                    std::move(router), std::move(expected)});
  if (std::exchange(running_, true)) return;
  lock.unlock();
  StartRequest(batch_bytes);
}

void KeyBucket::StartRequest(size_t batch_bytes) {
  constexpr int64_t kUsualGrowth = 4;
  MemoryReservation::WhenFree(MemoryUse::kUpserts, kUsualGrowth * static_cast<int64_t>(batch_bytes),
                              [self = shared_from_this()](MemoryReservation given) {
                                const auto memory =
                                    std::make_shared<MemoryReservation>(std::move(given));
                                self->context_.workers.Post([self, memory] {
                                  self->RunInTurn([self, memory] { self->RunRequest(memory); });
                                });
                              });
}

void KeyBucket::RunInTurn(const Task& task) {
  constexpr Millis kRetryDelay(20);
  if (const auto turn = context_.database.TakeWriteTurn()) return task();
  context_.workers.PostAfter(kRetryDelay,
                             [self = shared_from_this(), task] { self->RunInTurn(task); });
}

// One at a time, so that a busy bucket does not keep a worker from the others.
void KeyBucket::RunRequest(const std::shared_ptr<MemoryReservation>& memory) {
  MutexLock queue_lock(queue_mutex_);
  Request request = std::move(queue_.front());
  queue_.pop_front();
  queue_lock.unlock();

  const Status status =
      Catching(Code::kUnknown, "the write failed", [&] { return Append(request, memory); });
  request.expected.reset();
  if (!status.ok()) request.done(status);

  queue_lock.lock();
  running_ = !queue_.empty();
  if (!running_) return;
  const size_t batch_bytes = queue_.front().batch.size();
  queue_lock.unlock();
  StartRequest(batch_bytes);
}

Status KeyBucket::Append(const Request& request, const std::shared_ptr<MemoryReservation>& memory) {
  ARROW_RETURN_NOT_OK(log_->CheckServed() & CheckLoaded() & recovery_error_);
  ARROW_ASSIGN_OR_RAISE(KvBatch own, KvBatch::Parse(request.batch));
  // Only this bucket's requests carry a writer into its log, and they come one at a time.
  const std::string empty = EmptyChangelogBatch(*request.table, own);
  ARROW_ASSIGN_OR_RAISE(const bool is_duplicate, log_->IsDuplicate(BatchView(empty)));
  if (is_duplicate) own.records.clear();

  std::map<KeyBucket*, KvBatch> others;
  if (request.router) {
    ARROW_ASSIGN_OR_RAISE(const std::vector<KeyBucket*> homes, request.router(own));
    if (!homes.empty()) {
      const std::vector<KvBatch::Record> records = std::exchange(own.records, {});
      for (size_t i = 0; i < homes.size(); ++i) {
        KvBatch& batch =
            homes[i] == this ? own : others.try_emplace(homes[i], own.schema_id).first->second;
        batch.records.push_back(records[i]);
      }
    }
  }
  int64_t planned_bytes = 0;
  const auto plan = [&](const KvBatch& batch, const KeyTable& table, const KeyReader& read) {
    Result<PutPlan> planned = PlanPut(table, batch, request.mode, read);
    if (planned.ok()) planned_bytes += MemoryOf(planned->changes);
    memory->Resize(planned_bytes);
    return planned;
  };
  const auto planner_of = [&](const KvBatch& batch) -> Planner {
    return std::bind_front(plan, std::cref(batch));
  };
  std::vector<Part> parts;
  parts.reserve(others.size() + 1);
  for (const auto& [bucket, batch] : others) parts.push_back({bucket, planner_of(batch)});
  // This part has the writer's sequence, and stands for the others when the batch is sent again.
  parts.push_back({this, [&](const KeyTable& table, const KeyReader& read) -> Result<PutPlan> {
                     ARROW_ASSIGN_OR_RAISE(const bool is_duplicate_now,
                                           log_->IsDuplicate(BatchView(empty)));
                     if (is_duplicate_now == is_duplicate) return plan(own, table, read);
                     return Error(Code::kNotLeader, "{} has moved", log_->key().ToString());
                   }});
  return WriteTogether(
      request.table, parts,
      [self = shared_from_this(), done = request.done, is_duplicate, memory](Result<Offset> end) {
        Task answer = [self, done, is_duplicate, memory, end = std::move(end)] {
          if (const Status status = end.status() & self->CatchUp(); !status.ok())
            return done(status);
          // A duplicate is given the first offset of its original, and counts as one row.
          done(is_duplicate ? EndOfBatch(*self->log_, *end - 1) : end);
        };
        self->context_.workers.Post(
            [self, answer = std::move(answer)] { self->RunInTurn(answer); });
      });
}

Status KeyBucket::WriteTogether(const KeyTablePtr& table, const std::vector<Part>& parts,
                                PutDone done) {
  std::vector<KeyBucket*> in_order;
  for (const Part& part : parts) {
    // This is checked before taking the lock, which Load holds for a long time.
    ARROW_RETURN_NOT_OK(part.bucket->log_->CheckServed() & part.bucket->CheckLoaded());
    in_order.push_back(part.bucket);
  }
  std::ranges::sort(in_order);
  std::vector<std::unique_lock<std::mutex>> locks;
  locks.reserve(in_order.size());
  for (KeyBucket* bucket : in_order) locks.emplace_back(bucket->mutex_);

  std::vector<LogStore::Batch> batches;
  std::vector<Pending> pending;
  for (const auto& [bucket, planner] : parts) {
    bucket->mutex_.AssumeHeld();
    ARROW_RETURN_NOT_OK(bucket->ApplyDurable());
    // Stored rows may be in any schema that an earlier request knew.
    if (table->info().schema_id >= bucket->table_->info().schema_id) bucket->table_ = table;
    auto plan = planner(*bucket->table_, std::bind_front(&KeyBucket::GetWithPending, bucket));
    if (CodeOf(plan.status()) == Code::kCorrupt)
      return Recode(plan.status(), Code::kInvalidTable, "the key store is damaged");
    ARROW_RETURN_NOT_OK(plan);
    for (std::string& bytes : plan->changelog) batches.push_back({bucket->log_, std::move(bytes)});
    pending.push_back({bucket->log_->held_end_offset(), std::move(plan->changes)});
  }
  const int64_t last_size = BatchView(batches.back().bytes).last_delta() + 1;
  parts[0].bucket->context_.log.AppendTogether(
      std::move(batches),
      [done = std::move(done), last_size](const std::vector<Result<Offset>>& results) {
        const Result<Offset>& base = results.back();
        done(base.ok() ? Result<Offset>(*base + last_size) : base);
      });
  // Nothing else appends to these logs. What they took becomes durable, even if `done` hears
  // otherwise.
  for (size_t i = 0; i < parts.size(); ++i) {
    KeyBucket& bucket = *parts[i].bucket;
    bucket.mutex_.AssumeHeld();
    if (const Offset end = bucket.log_->held_end_offset(); end > pending[i].end_offset)
      bucket.pending_.push_back({end, std::move(pending[i].changes)});
  }
  return Status::OK();
}

}  // namespace tarn
