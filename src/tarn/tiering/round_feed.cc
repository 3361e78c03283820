#include "tarn/tiering/round_feed.h"

#include <algorithm>
#include <set>

#include <arrow/record_batch.h>

#include "tarn/base/logging.h"
#include "tarn/base/parallel.h"
#include "tarn/base/text.h"
#include "tarn/lake/stopping.h"
#include "tarn/store/request_scope.h"
#include "tarn/textio/value_text.h"

namespace tarn {

RoundFeed::RoundFeed(const TieredStream& stream, DeadLetters& dead_letters, const Clock& clock,
                     const Plan& plan, CommittedOffsets& committed, const std::atomic<bool>& stop)
    : stream_(stream),
      dead_letters_(dead_letters),
      clock_(clock),
      committed_(committed),
      stop_(stop),
      budget_(plan.log_bytes) {
  // A partition that replaces a dropped one of the same name has the same keys, so it waits for
  // that one.
  std::set<std::pair<std::string_view, int32_t>> names;
  for (const auto& [id, target] : plan.targets) {
    const TieredStream::Bucket& bucket = stream.buckets.at(id);
    if (stream.key_table && !names.emplace(bucket.partition, id.bucket).second) continue;
    ranges_.push_back({id, bucket.Next(committed.offsets), target,
                       plan.reseeds || stream.NeedsSeed(id, committed.offsets)});
  }
  const auto had_turn = [&](const BucketRange& one) {
    return plan.full_at && one.id <= *plan.full_at;
  };
  if (!std::ranges::all_of(ranges_, had_turn)) std::erase_if(ranges_, had_turn);
}

RoundFeed::Backlog RoundFeed::MeasureBacklog() const {
  int64_t rows = 0, bytes = 0;
  for (const BucketRange& range : ranges_) {
    const TieredStream::Bucket& bucket = stream_.buckets.at(range.id);
    const BucketLog& log = *bucket.log;
    const int64_t held = std::max<int64_t>(range.target - log.local_start_offset(), 1);
    const int64_t behind = bucket.Lag(committed_.offsets, range.target);
    rows += behind;
    bytes += static_cast<int64_t>(Int128{log.usage().bytes} * std::min(behind, held) / held);
  }
  return {rows, bytes};
}

int64_t RoundFeed::MemoryFor(size_t tasks) const {
  const int64_t most = 3 * static_cast<int64_t>(tasks) * TaskMemoryBytes(tasks);
  // The size of all keys is not known, and nor is that of another node's log.
  if (std::ranges::any_of(ranges_, &BucketRange::seeds)) return most;
  const auto [rows, bytes] = MeasureBacklog();
  constexpr int64_t kUsualRowBytes = 128;
  // Rows grow as they are decompressed, and are copied to be grouped and encoded.
  return std::min(most, (1 << 20) + 6 * std::max(bytes, std::min(rows, most) * kUsualRowBytes));
}

size_t RoundFeed::TasksFor(const WriterPool& writer_pool) const {
  const auto [rows, bytes] = MeasureBacklog();
  return std::clamp<size_t>(std::max(rows / writer_pool.task_rows, bytes / writer_pool.task_bytes),
                            1, std::clamp<size_t>(ranges_.size(), 1, writer_pool.width));
}

Status RoundFeed::Run(LakeWriter& writer, size_t tasks, Executor* helpers) {
  // Each writer task is sure of one bucket, however late its thread starts.
  std::vector<BucketRange*> firsts(tasks);
  MutexLock lock(mutex_);
  for (BucketRange*& first : firsts) first = TakeRange();
  lock.unlock();
  const RequestScope::Context context = RequestScope::Current();
  ARROW_RETURN_NOT_OK(InParallel(helpers, tasks, tasks, [&](size_t i) {
    const RequestScope scope(context);
    Status status = RunTask(writer.task(i), firsts[i]);
    if (!status.ok()) has_failed_ = true;
    return status;
  }));
  lock.lock();
  bool has_strays = false;
  for (const BucketRange& range : std::span(ranges_).first(taken_)) {
    if (range.offset > stream_.buckets.at(range.id).origin)
      committed_.offsets[range.id] = range.offset;
    committed_.absent_rows += range.absent_rows;
    has_strays = has_strays || range.has_strays;
  }
  if (has_strays) committed_.absent_rows = INT64_MIN / 2;
  lock.unlock();
  return writer.Finish();
}

std::optional<BucketId> RoundFeed::full_at() const {
  const MutexLock lock(mutex_);
  return is_full_ ? std::optional(ranges_[taken_ - 1].id) : std::nullopt;
}

RoundFeed::BucketRange* RoundFeed::TakeRange() {
  if (taken_ == ranges_.size() || is_full_ || has_failed_) return nullptr;
  BucketRange& range = ranges_[taken_];
  range.share = std::max<uint64_t>(budget_ / (ranges_.size() - taken_), 1);
  budget_ -= std::min(range.share, budget_);
  ++taken_;
  return &range;
}

Status RoundFeed::RunTask(TaskWriter& task, BucketRange* first) {
  LogRowDecoder decoder(stream_.table);
  for (BucketRange* range = first; range != nullptr;) {
    ARROW_RETURN_NOT_OK(WriteRange(task, decoder, *range));
    const MutexLock lock(mutex_);
    budget_ += range->share;
    budget_ -= std::min(range->used, budget_);
    is_full_ = is_full_ || task.IsFull();
    range = TakeRange();
  }
  // The writer task that failed has the cause.
  return has_failed_ ? Status::OK() : task.End();
}

Status RoundFeed::WriteRange(TaskWriter& task, LogRowDecoder& decoder, BucketRange& range) {
  constexpr uint64_t kReadBytes = 1 << 20;
  const TieredStream::Bucket& bucket = stream_.buckets.at(range.id);
  const bool purges = bucket.record->purged, has_keys = bucket.keys != nullptr;
  ARROW_RETURN_NOT_OK(
      task.StartBucket(bucket.partition, range.id.bucket, has_keys && (range.seeds || purges)));
  if (range.seeds && !purges) return WriteKeys(task, decoder, range);
  const Offset first = purges ? range.target : bucket.NextInLog(committed_.offsets);
  if (!has_keys) range.absent_rows += first - range.offset;
  range.offset = first;
  const auto goes_on = [&] { return range.offset < range.target && !task.IsFull(); };
  while (goes_on() && range.used < range.share && !has_failed_) {
    ARROW_RETURN_NOT_OK(CheckNotStopped(stop_));
    ARROW_ASSIGN_OR_RAISE(
        const ByteParts bytes,
        bucket.log->ReadParts(range.offset, std::min(kReadBytes, range.share - range.used)));
    ARROW_ASSIGN_OR_RAISE(const auto batches, SplitBatches(bytes));
    for (const BatchView batch : batches) {
      // A column was added during this round. The next will know it.
      if (batch.schema_id() > stream_.table.info.schema_id) range.target = range.offset;
      if (goes_on()) ARROW_RETURN_NOT_OK(WriteBatch(task, decoder, batch, range));
    }
    range.used += SizeOf(bytes);
  }
  return Status::OK();
}

Status RoundFeed::WriteKeys(TaskWriter& task, const LogRowDecoder& decoder, BucketRange& range) {
  ARROW_ASSIGN_OR_RAISE(KeyCursor cursor, stream_.buckets.at(range.id).keys->OpenCursor());
  while (!cursor.AtEnd() && !has_failed_) {
    ARROW_RETURN_NOT_OK(CheckNotStopped(stop_));
    ARROW_ASSIGN_OR_RAISE(const LakeRows rows, decoder.NextKeys(cursor, *stream_.key_table,
                                                                range.id.bucket, clock_.NowMs()));
    const Status written = task.Write(rows);
    if (CodeOf(written) == Code::kInvalid)
      return NameRefusedKey(task, *rows.rows, range.id, written);
    ARROW_RETURN_NOT_OK(written);
  }
  range.offset = cursor.offset();
  return Status::OK();
}

Status RoundFeed::NameRefusedKey(TaskWriter& task, const arrow::RecordBatch& rows, BucketId id,
                                 const Status& refusal) const {
  // The lake takes none of the rows that it refuses together, so halving them finds the first.
  int64_t first = 0;
  for (int64_t count = rows.num_rows(); count > 1;) {
    const int64_t half = count / 2;
    const bool is_taken = task.Write({rows.Slice(first, half)}).ok();
    first += is_taken ? half : 0;
    count = is_taken ? count - half : half;
  }
  const Schema& schema = stream_.table.info.descriptor.schema;
  ARROW_ASSIGN_OR_RAISE(const auto key_columns,
                        FindFields(schema.columns, schema.primary_key, Code::kInvalidTable));
  std::vector<std::string> parts;
  for (const int column : key_columns) {
    std::string& part = parts.emplace_back(schema.columns[column].name + "=");
    AppendJson(part, *rows.column(column), first);
  }
  return Error(Code::kInvalid, "the key {}: {}{}", Join(parts), refusal.message(),
               stream_.buckets.at(id).record->dropped
                   ? ". Its partition is dropped: ADD PARTITION brings it back, with its rows"
                   : "");
}

Status RoundFeed::WriteBatch(TaskWriter& task, LogRowDecoder& decoder, BatchView batch,
                             BucketRange& range) {
  Offset& offset = range.offset;
  const auto write = [&]() -> Status {
    ARROW_ASSIGN_OR_RAISE(const DecodedBatch decoded, decoder.Decode(batch));
    while (offset < batch.next_offset() && !task.IsFull()) {
      ARROW_ASSIGN_OR_RAISE(const LakeRows piece,
                            decoder.Piece(batch, decoded, range.id.bucket, offset));
      ARROW_RETURN_NOT_OK(task.Write(piece));
      if (!stream_.key_table &&
          !decoder.AreAllIn(*piece.rows, stream_.buckets.at(range.id).partition))
        range.has_strays = true;
      offset += piece.rows->num_rows();
    }
    return Status::OK();
  };
  if (batch.count() > 0) {
    Status status = write();
    // Leaving out a change would leave its key wrong in the lake.
    if (CodeOf(status) != Code::kInvalid || stream_.key_table) return status;
    ARROW_RETURN_NOT_OK(dead_letters_.Save(stream_.table, range.id, batch, offset, status));
    LogWarning("offsets {} to {} of {} of {} cannot go to the lake, and are dead letters in {}: {}",
               offset, batch.next_offset() - 1, stream_.NameOf(range.id),
               stream_.table.info.path.ToString(), dead_letters_.directory(), status.message());
  }
  if (!stream_.key_table) range.absent_rows += batch.next_offset() - offset;
  offset = batch.next_offset();
  return Status::OK();
}

}  // namespace tarn
