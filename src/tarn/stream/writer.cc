#include "tarn/stream/writer.h"

#include <algorithm>

#include "tarn/base/random.h"
#include "tarn/record/batch.h"

namespace tarn::stream {

Status PendingWrite::Wait() const {
  Status status;
  for (const auto& outcome : outcomes) status &= outcome.get();
  return status;
}

Writer::Writer(std::shared_ptr<Table> table, std::unique_ptr<const Format> format)
    : table_(std::move(table)), options_(table_->options().writer), format_(std::move(format)) {}

Writer::~Writer() {
  {
    const MutexLock lock(mailbox_->mutex);
    closing_ = true;
    SealAll();
  }
  if (thread_.joinable()) thread_.join();
}

void Writer::EnsureThread() {
  if (has_thread_) return;
  if (thread_.joinable()) thread_.join();  // It needs the lock no more.
  thread_ = std::thread([this] { Run(); });
  has_thread_ = true;
}

Result<Writer::Appender> Writer::LockForAppend() {
  MutexLock lock(mailbox_->mutex);
  std::optional<Instant> deadline;
  while (memory_ > 0 && std::cmp_greater_equal(memory_, options_.buffer_bytes)) {
    if (!deadline) deadline = Now() + options_.buffer_wait;
    SealAll();
    if (mailbox_->capacity.wait_until(lock, *deadline) == std::cv_status::timeout) {
      return Error(Code::kClient,
                   "the writer's buffer stayed full for writer_buffer_wait_timeout_ms, {}",
                   options_.buffer_wait.count());
    }
  }
  ARROW_RETURN_NOT_OK(unreported_);
  return Appender(*this, std::move(lock));
}

Status Writer::Flush() {
  MutexLock lock(mailbox_->mutex);
  SealAll();
  std::vector<std::shared_future<Status>> earlier;
  for (const auto& [bucket, queue] : queues_) {
    for (const BatchPtr& batch : queue) earlier.push_back(batch->outcome);
  }
  lock.unlock();
  Status status;
  for (const auto& outcome : earlier) status &= outcome.get();
  lock.lock();
  while (!unreported_.ok() && !queues_.empty()) {
    SealAll();
    mailbox_->capacity.wait(lock);
  }
  return std::exchange(unreported_, {}) & status;
}

Writer::Batch* Writer::OpenBatchOf(BucketId bucket) const {
  const auto queue = queues_.find(bucket);
  return queue == queues_.end() || queue->second.back()->sealed ? nullptr
                                                                : queue->second.back().get();
}

int64_t Writer::Appender::Capacity(BucketId bucket) const {
  writer_->mailbox_->mutex.AssumeHeld();
  const Batch* batch = writer_->OpenBatchOf(bucket);
  return writer_->options_.batch_bytes - (batch == nullptr ? 0 : batch->memory);
}

BucketId Writer::Appender::ChooseBucket(BucketId bucket, bool rotate) {
  writer_->mailbox_->mutex.AssumeHeld();
  if (bucket.bucket != kAnyBucket) return bucket;
  const auto [entry, is_new] = writer_->turns_.try_emplace(bucket.partition);
  uint32_t& turn = entry->second;
  if (is_new) turn = static_cast<uint32_t>(SystemRandom().Next());
  const auto placed = [&] {
    return BucketId{
        bucket.partition,
        BucketNumber(static_cast<int32_t>(turn % writer_->table_->descriptor().bucket_count))};
  };
  if (rotate || writer_->OpenBatchOf(placed()) == nullptr) ++turn;
  return placed();
}

Writer::Content& Writer::Appender::Add(BucketId bucket, int64_t bytes, PendingWrite* out) {
  writer_->mailbox_->mutex.AssumeHeld();
  Batch* batch = writer_->OpenBatchOf(bucket);
  const bool is_new = batch == nullptr;
  if (is_new) {
    writer_->EnsureThread();
    batch = writer_->queues_[bucket].emplace_back(std::make_shared<Batch>()).get();
    batch->started = Now();
  }
  batch->memory += bytes;
  writer_->memory_ += bytes;
  batch->sealed = batch->memory >= writer_->options_.batch_bytes;
  if (is_new || batch->sealed) writer_->mailbox_->work.notify_one();
  if (out != nullptr) out->outcomes.push_back(batch->outcome);
  return batch->content;
}

void Writer::SealAll() {
  for (auto& [bucket, queue] : queues_) queue.back()->sealed = true;
  mailbox_->work.notify_one();
}

void Writer::Run() {
  constexpr std::chrono::seconds kLongestIdle(1);
  MutexLock lock(mailbox_->mutex);
  Instant busy_at = Now();
  while (!queues_.empty() || (!closing_ && Now() < busy_at + kLongestIdle)) {
    if (!queues_.empty()) busy_at = Now();
    for (const Mailbox::Reply& reply : std::exchange(mailbox_->replies, {})) OnReply(reply);
    Instant wake = queues_.empty() ? busy_at + kLongestIdle : Now() + std::chrono::hours(1);
    bool worked = EncodeRipe(lock, wake);
    if (!queues_.empty() && Now() < retry_at_) {
      wake = std::min(wake, retry_at_);
    } else if (const auto buckets = WithoutLeader(); !buckets.empty()) {
      if (const Status status = Prepare(lock, buckets); !status.ok())
        table_->IsRetriable(status) ? RetryLater(status) : GiveUp(status);
      worked = true;
    } else {
      worked = SendEncoded(lock) || worked;
    }
    // Anything may have happened while the lock was let go, so then it looks again.
    if (!worked && !(closing_ && queues_.empty())) mailbox_->work.wait_until(lock, wake);
  }
  has_thread_ = false;
}

bool Writer::EncodeRipe(Lock& lock, Instant& wake) {
  const Instant now = Now();
  std::vector<BatchPtr> ripe;
  int64_t ripe_bytes = 0;
  for (const auto& [bucket, queue] : queues_) {
    for (const BatchPtr& batch : queue) {
      if (batch->state != Batch::State::kFilling || ripe_bytes >= options_.request_bytes) continue;
      batch->sealed = batch->sealed || now >= batch->started + options_.linger;
      if (batch->sealed) {
        ripe.push_back(batch);
        ripe_bytes += batch->memory;
      } else {
        wake = std::min(wake, batch->started + options_.linger);
      }
    }
  }
  if (ripe.empty()) return false;

  // Other threads leave a sealed batch alone.
  lock.unlock();
  const auto encode = [&]() -> Status {
    for (const BatchPtr& batch : ripe) {
      ARROW_ASSIGN_OR_RAISE(batch->bytes, format_->Encode(std::exchange(batch->content, {})));
      batch->state = Batch::State::kEncoded;
    }
    return Status::OK();
  };
  const Status status = encode();
  lock.lock();
  for (const BatchPtr& batch : ripe) Charge(*batch, std::ssize(batch->bytes));
  if (!status.ok()) GiveUp(status);
  return true;
}

void Writer::Charge(Batch& batch, int64_t memory) {
  memory_ += memory - std::exchange(batch.memory, memory);
  mailbox_->capacity.notify_all();
}

std::vector<BucketId> Writer::WithoutLeader() const {
  std::vector<BucketId> buckets;
  for (const auto& [bucket, queue] : queues_) {
    if (!leaders_.contains(bucket) || !writer_id_) buckets.push_back(bucket);
  }
  return buckets;
}

Status Writer::Prepare(Lock& lock, const std::vector<BucketId>& buckets) {
  lock.unlock();
  const auto prepare = [&]() -> Status {
    for (const BucketId bucket : buckets) {
      ARROW_ASSIGN_OR_RAISE(const NodeId leader, table_->OwnerOf(bucket));
      leaders_[bucket] = leader;
    }
    if (!options_.is_idempotent) writer_id_ = kNoWriter;
    if (writer_id_) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(writer_id_, table_->NewWriterId(leaders_[buckets[0]]));
    return Status::OK();
  };
  const Status status = prepare();
  lock.lock();
  return status;
}

bool Writer::SendEncoded(Lock& lock) {
  // The server remembers five batches of each writer, and without sequences it cannot keep a retry
  // in order.
  const size_t window =
      writer_id_ == kNoWriter ? 1 : std::clamp<size_t>(options_.batches_in_flight, 1, 5);
  std::vector<std::pair<NodeId, Sent>> ready;
  for (size_t position = 0; position < window; ++position) {
    std::map<NodeId, std::pair<Sent, int64_t>> requests;
    for (const auto& [bucket, queue] : queues_) {
      if (position >= queue.size() || queue[position]->state != Batch::State::kEncoded) continue;
      Batch& batch = *queue[position];
      if (!std::exchange(batch.numbered, true) && writer_id_ != kNoWriter) {
        int32_t& next = next_sequence_[bucket];
        format_->Number(batch.bytes, *writer_id_, std::exchange(next, NextSequence(next)));
      }
      batch.state = Batch::State::kSent;
      batch.sent_as_first = position == 0;
      auto& [sent, size] = requests[leaders_[bucket]];
      if (size > 0 && size + batch.memory > options_.request_bytes) {
        ready.emplace_back(leaders_[bucket], std::exchange(sent, {}));
        size = 0;
      }
      sent[bucket] = queue[position];
      size += batch.memory;
    }
    for (auto& [leader, request] : requests) ready.emplace_back(leader, std::move(request.first));
  }
  if (ready.empty()) return false;

  // Other threads leave the bytes of a batch alone.
  lock.unlock();
  for (auto& [leader, sent] : ready) SendRequest(leader, std::move(sent));
  lock.lock();
  return true;
}

void Writer::SendRequest(NodeId leader, Sent sent) {
  WriteRequest request{table_->info().id, table_->HasPrimaryKey(), format_->targets(),
                       options_.acks};
  for (const auto& [bucket, batch] : sent) request.batches.emplace_back(bucket, batch->bytes);
  table_->ServerOf(leader)->Write(
      request, [mailbox = mailbox_, sent = std::move(sent)](Result<WriteOutcomes> outcomes) {
        const MutexLock lock(mailbox->mutex);
        mailbox->replies.push_back({sent, std::move(outcomes)});
        mailbox->work.notify_one();
      });
}

void Writer::OnReply(const Mailbox::Reply& reply) {
  WriteOutcomes outcomes = reply.outcomes.ok() ? *reply.outcomes : WriteOutcomes();
  const Status otherwise =
      reply.outcomes.status() & Error(Code::kNetwork, "the server left a bucket out of its answer");
  for (const auto& [bucket, batch] : reply.sent) {
    // A batch that was given up on meanwhile is no longer in that state.
    if (batch->state == Batch::State::kSent)
      OnOutcome(bucket, *batch, outcomes.try_emplace(bucket, otherwise).first->second);
  }
}

void Writer::OnOutcome(BucketId bucket, Batch& batch, const Status& status) {
  if (status.ok() || CodeOf(status) == Code::kDuplicateSequence) {
    End(batch, Status::OK());
    failing_since_.reset();
    return DropEnded(bucket);
  }
  batch.state = Batch::State::kEncoded;
  if (CodeOf(status) == Code::kOutOfOrderSequence && !batch.sent_as_first) {
    retry_at_ = Now() + kRetryPause;  // An earlier batch failed, and goes first.
  } else if (table_->IsRetriable(status) && batch.retries++ < options_.retries) {
    RetryLater(status);
  } else if (table_->IsRetriable(status)) {
    GiveUp(status);
  } else {
    Refuse(bucket, batch, status);
  }
}

void Writer::End(Batch& batch, const Status& status) {
  if (std::exchange(batch.state, Batch::State::kEnded) != Batch::State::kEnded)
    batch.promise.set_value(status);
  Charge(batch, 0);
}

void Writer::RetryLater(const Status& cause) {
  const Instant now = Now();
  if (!failing_since_) failing_since_ = now;
  // A destructor must return, so it waits no longer than for a single request.
  const Millis max_wait =
      std::min(options_.retry_timeout, closing_ ? table_->options().request_timeout : kForever);
  if (now - *failing_since_ >= max_wait) return GiveUp(cause);
  leaders_.clear();
  table_->Forget();
  retry_at_ = now + kRetryPause;
}

void Writer::DropEnded(BucketId bucket) {
  std::deque<BatchPtr>& queue = queues_[bucket];
  std::erase_if(queue, [](const BatchPtr& batch) { return batch->state == Batch::State::kEnded; });
  if (queue.empty()) queues_.erase(bucket);
  if (!queues_.empty() || !std::exchange(has_gap_, false)) return;
  writer_id_.reset();
  next_sequence_.clear();
  failing_since_.reset();
  leaders_.clear();
  table_->Forget();
}

void Writer::Refuse(BucketId bucket, const Batch& batch, const Status& cause) {
  unreported_ &= cause;
  has_gap_ = true;
  const std::deque<BatchPtr>& queue = queues_.at(bucket);
  for (auto at = std::ranges::find(queue, &batch, &BatchPtr::get); at != queue.end(); ++at)
    End(**at, cause);
  DropEnded(bucket);
}

void Writer::GiveUp(const Status& cause) {
  while (!queues_.empty()) Refuse(queues_.begin()->first, *queues_.begin()->second.front(), cause);
}

}  // namespace tarn::stream
