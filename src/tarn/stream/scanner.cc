#include "tarn/stream/scanner.h"

#include <arrow/record_batch.h>
#include <algorithm>

#include "tarn/base/kept_memory.h"

namespace tarn::stream {

Scanner::Scanner(const std::shared_ptr<Table>& table, const std::vector<int>& columns,
                 std::function<void()> on_arrival)
    : table_(table), decoder_(table, columns, true), on_arrival_(std::move(on_arrival)) {}

Status Scanner::Subscribe(BucketId bucket, Offset offset, Offset end) {
  ARROW_RETURN_NOT_OK(table_->CheckBucket(bucket));
  subscriptions_[bucket] = {
      .position = offset, .fetch_from = offset, .generation = ++generations_, .end = end};
  return Status::OK();
}

Status Scanner::Unsubscribe(BucketId bucket) {
  ARROW_RETURN_NOT_OK(table_->CheckBucket({bucket.partition}));
  subscriptions_.erase(bucket);
  return Status::OK();
}

Result<Offset> Scanner::Position(BucketId bucket) const {
  const auto found = subscriptions_.find(bucket);
  if (found == subscriptions_.end())
    return Error(Code::kClient, "{} is not subscribed", bucket.ToString());
  return found->second.position;
}

std::map<BucketId, std::pair<Offset, Offset>> Scanner::Ranges() const {
  std::map<BucketId, std::pair<Offset, Offset>> ranges;
  for (const auto& [bucket, subscription] : subscriptions_)
    ranges.try_emplace(ranges.end(), bucket, subscription.position, subscription.end);
  return ranges;
}

Result<std::vector<ScannedRows>> Scanner::Poll(Millis timeout, int64_t max_rows) {
  Instant deadline = Now() + timeout;
  is_fetching_again_ = false;
  std::vector<ScannedRows> out;
  do {
    Status status = Forgive(SendFetches());
    MutexLock lock(mailbox_->mutex);
    if (arrivals_.empty() && status.ok()) {
      mailbox_->arrived.wait_until(
          lock, Now() < retry_at_ ? std::min(retry_at_, deadline) : deadline,
          [&]() REQUIRES(mailbox_->mutex) { return !mailbox_->replies.empty(); });
    }
    auto replies = std::exchange(mailbox_->replies, {});
    lock.unlock();
    if (!is_fetching_again_ && std::ranges::any_of(replies, &Mailbox::Reply::was_dropped)) {
      is_fetching_again_ = true;
      deadline = Now() + std::chrono::seconds(1);
    }
    for (Mailbox::Reply& reply : replies) status &= TakeReply(std::move(reply));
    // The next rows travel while these are decoded and used.
    if (!replies.empty() && status.ok() && (!on_arrival_ || arrivals_.empty()))
      status = Forgive(SendFetches());
    ARROW_RETURN_NOT_OK(Drain(max_rows, out));
    // With rows to return, the error can wait: it will be met again.
    if (out.empty()) ARROW_RETURN_NOT_OK(status);
  } while (out.empty() && Now() < deadline);
  return out;
}

Status Scanner::Forgive(const Status& status) {
  if (!table_->IsPassing(status)) return status;
  const Instant now = Now();
  if (!failing_since_) failing_since_ = now;
  table_->Forget();
  retry_at_ = now + kRetryPause;
  return now - *failing_since_ < table_->options().request_timeout ? Status::OK() : status;
}

Status Scanner::SendFetches() {
  const int64_t most = std::max(table_->options().scanner.max_bytes, 1);
  if (Now() < retry_at_ || arrived_bytes_ >= most) return Status::OK();
  // The server fills its answer in order, so the buckets that it did not get to come first.
  std::vector<BucketId> turn;
  for (const auto& [bucket, subscription] : subscriptions_) {
    if (!subscription.failed) turn.push_back(bucket);
  }
  std::ranges::rotate(turn, std::ranges::upper_bound(turn, last_served_));
  std::map<NodeId, std::vector<BucketId>> fetches;
  std::map<PartitionId, Status> gone;
  for (const BucketId bucket : turn) {
    const auto known = gone.find(bucket.partition);
    const auto leader = known == gone.end() ? table_->OwnerOf(bucket) : known->second;
    if (CodeOf(leader.status()) == Code::kPartitionNotExist) {
      gone.emplace(bucket.partition, leader.status());
      Fail(bucket, leader.status());
      continue;
    }
    ARROW_RETURN_NOT_OK(leader);
    if (!fetching_.contains(*leader)) fetches[*leader].push_back(bucket);
  }
  for (const auto& [leader, buckets] : fetches) SendFetch(leader, buckets);
  return Status::OK();
}

void Scanner::SendFetch(NodeId leader, const std::vector<BucketId>& buckets) {
  const ScannerOptions& options = table_->options().scanner;
  FetchRequest request{.table = table_->info().id,
                       .projection = decoder_.projection(),
                       .max_bytes = options.max_bytes,
                       .min_bytes = options.min_bytes,
                       .max_wait = options.max_wait};
  std::map<BucketId, uint64_t> generations;
  for (const BucketId bucket : buckets) {
    const Subscription& subscription = subscriptions_.at(bucket);
    request.buckets.push_back({bucket, subscription.fetch_from,
                               std::max(options.max_bucket_bytes, subscription.next_batch_bytes)});
    generations[bucket] = subscription.generation;
  }
  fetching_.insert(leader);
  auto deliver = [mailbox = mailbox_, leader, on_arrival = on_arrival_,
                  may_drop = on_arrival_ && !is_fetching_again_,
                  generations = std::move(generations)](Result<std::vector<Fetched>> response) {
    Mailbox::Reply reply{leader, generations, std::move(response)};
    if (may_drop) reply.KeepOrDrop();
    const MutexLock lock(mailbox->mutex);
    mailbox->replies.push_back(std::move(reply));
    mailbox->arrived.notify_one();
    if (on_arrival) on_arrival();
  };
  table_->ServerOf(leader)->Fetch(request, std::move(deliver));
}

void Scanner::Mailbox::Reply::KeepOrDrop() {
  constexpr int64_t kAlwaysKept = 16 << 10;
  if (!response.ok()) return;
  int64_t bytes = 0;
  for (const Fetched& part : *response) bytes += std::ssize(part.records);
  if (bytes <= kAlwaysKept) return;
  memory = std::make_shared<KeptMemory>(MemoryUse::kResponses);
  was_dropped = !memory->Keep(bytes);
  if (was_dropped) response->clear();
}

Status Scanner::TakeReply(Mailbox::Reply reply) {
  fetching_.erase(reply.leader);
  if (!reply.response.ok()) return Forgive(reply.response.status());
  const auto response = std::make_shared<const std::vector<Fetched>>(*std::move(reply.response));
  // Fluss cuts any batch but the answer's first short at a limit, be it a bucket's first.
  const bool has_whole_batch =
      std::ranges::any_of(*response, StartsWithWholeBatch, &Fetched::records);
  bool all_well = true;
  for (const Fetched& part : *response) {
    const BucketId bucket = part.bucket;
    const auto found = subscriptions_.find(bucket);
    // The bucket may have been unsubscribed, or moved, while the fetch was out.
    if (found == subscriptions_.end() || found->second.generation != reply.generations[bucket])
      continue;
    const std::string& records = part.records;
    const bool is_cut = has_whole_batch && !records.empty() && !StartsWithWholeBatch(records);
    found->second.next_batch_bytes =
        is_cut && records.size() >= BatchView::kHeaderSize
            ? static_cast<int32_t>(std::min<size_t>(BatchView(records).size(), INT32_MAX))
            : 0;
    if (is_cut) continue;
    const Status taken = TakeBucket(part, found->second, response);
    all_well = all_well && !table_->IsPassing(taken);
    if (const Status error = Forgive(taken); !error.ok()) Fail(bucket, error);
  }
  if (all_well) failing_since_.reset();
  return Status::OK();
}

Status Scanner::TakeBucket(const Fetched& part, Subscription& subscription,
                           const std::shared_ptr<const std::vector<Fetched>>& owner) {
  const BucketId bucket = part.bucket;
  ARROW_RETURN_NOT_OK(part.status);
  subscription.end = std::max(subscription.end, part.end);
  ARROW_ASSIGN_OR_RAISE(const auto batches, WholeBatches(part.records));
  for (const BatchView batch : batches) {
    if (batch.next_offset() <= subscription.fetch_from) continue;
    arrivals_.push_back({bucket, subscription.generation, batch, owner});
    arrived_bytes_ += static_cast<int64_t>(batch.size());
    subscription.fetch_from = batch.next_offset();
    last_served_ = bucket;
  }
  return Status::OK();
}

void Scanner::Fail(BucketId bucket, const Status& error) {
  Subscription& subscription = subscriptions_.at(bucket);
  subscription.failed = true;
  arrivals_.push_back({bucket, subscription.generation, error});
}

bool Scanner::LetGo(BucketId bucket) {
  const Subscription gone = subscriptions_.extract(bucket).mapped();
  unread_offsets_ += std::max<int64_t>(gone.end - gone.position, 0);
  const auto next = subscriptions_.lower_bound({bucket.partition});
  return next == subscriptions_.end() || next->first.partition != bucket.partition;
}

Status Scanner::Drain(int64_t max_rows, std::vector<ScannedRows>& out) {
  // Compression can hide far more than a fetch's size.
  constexpr int64_t kMaxDecodedBytes = 64 << 20;
  for (int64_t decoded_bytes = 0;
       !arrivals_.empty() && max_rows > 0 && decoded_bytes < kMaxDecodedBytes;) {
    Arrival& next = arrivals_.front();
    const auto found = subscriptions_.find(next.bucket);
    if (found != subscriptions_.end() && found->second.generation == next.generation) {
      Subscription& subscription = found->second;
      Status status = next.batch.status();
      if (status.ok() && !next.decoded && next.batch->count() > 0) {
        status = decoder_.Decode(next.bucket, *next.batch).Value(&next.decoded);
        if (status.ok()) decoded_bytes += BytesOf(*next.decoded->rows);
        newest_schema_id_ = std::max(newest_schema_id_, next.batch->schema_id());
      }
      if (!status.ok() && !out.empty()) return Status::OK();
      if (CodeOf(status) == Code::kPartitionNotExist) {
        // The server may still have rows of the partition's other buckets.
        if (LetGo(next.bucket)) return status;
        continue;
      }
      if (!status.ok()) {
        // The next poll fetches the bucket again, after the others' rows.
        ARROW_RETURN_NOT_OK(Subscribe(next.bucket, subscription.position, subscription.end));
        return status;
      }
      const int64_t start = std::max<int64_t>(subscription.position - next.batch->base_offset(), 0);
      const int64_t count = std::min(next.batch->count() - start, max_rows);
      if (count > 0) out.push_back(next.decoded->Slice(start, count));
      max_rows -= count;
      const bool is_whole = start + count == next.batch->count();
      subscription.position =
          is_whole ? next.batch->next_offset() : next.batch->base_offset() + start + count;
      if (!is_whole) break;
    }
    if (next.batch.ok()) arrived_bytes_ -= static_cast<int64_t>(next.batch->size());
    arrivals_.pop_front();
  }
  return Status::OK();
}

}  // namespace tarn::stream
