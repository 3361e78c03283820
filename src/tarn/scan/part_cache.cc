#include "tarn/scan/part_cache.h"

#include <algorithm>
#include <numeric>

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "tarn/base/memory_budget.h"
#include "tarn/lake/rows/row_filter.h"

namespace tarn {

Result<SortedPartPtr> SortedPart::Make(const Scratch& scratch, const TableDescriptor& table,
                                       const RowSource& rows) {
  constexpr int64_t kSortBytes = 32 << 20;
  std::shared_ptr<SortedPart> part(new SortedPart);
  ARROW_ASSIGN_OR_RAISE(part->file_, SpillFile::Create(scratch, {.compresses = true}));
  arrow::RecordBatchVector held;
  int64_t held_bytes = 0;
  auto memory = MemoryReservation::Take(MemoryUse::kScans);
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const RowsPtr next, rows());
    if (next != nullptr) held_bytes += BytesOf(*held.emplace_back(next));
    // A sort holds the rows three times. With no memory for that, its runs are shorter.
    if (!held.empty() && (next == nullptr || held_bytes >= kSortBytes ||
                          !memory.TryGrow(3 * held_bytes - memory.bytes()))) {
      ARROW_ASSIGN_OR_RAISE(const RowsPtr all, ConcatenateRows(std::exchange(held, {})));
      ARROW_RETURN_NOT_OK(part->Append(table, all));
      held_bytes = 0;
      memory.Resize(0);
    }
    if (next == nullptr) break;
  }
  ARROW_RETURN_NOT_OK(part->file_->Close());
  return part;
}

Status SortedPart::Append(const TableDescriptor& table, const RowsPtr& rows) {
  constexpr int64_t kChunkRows = 1024;
  constexpr int64_t kChunkBytes = 128 << 10;
  constexpr uint64_t kWeightPerChunk = 4 << 10;
  const SystemColumns system(table);

  if (rows->column(system.offset)->null_count() + rows->column(system.timestamp)->null_count() > 0)
    return Error(Code::kCorrupt, "a row of the lake has no {} or {}", kOffsetColumn,
                 kTimestampColumn);
  ARROW_ASSIGN_OR_RAISE(const auto where, RowBuckets::Of(*rows, BucketColumnsOf(table)));
  ARROW_RETURN_NOT_OK(where.CheckAllHaveBuckets());
  const auto* offsets = rows->column_data(system.offset)->GetValues<int64_t>(1);
  const auto* times = rows->column_data(system.timestamp)->GetValues<int64_t>(1);
  std::vector<int64_t> order(rows->num_rows());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {},
                           [&](int64_t row) { return std::pair(where.of_row[row], offsets[row]); });

  const int64_t chunk_rows =
      std::clamp<int64_t>(kChunkBytes * rows->num_rows() / BytesOf(*rows), 1, kChunkRows);
  for (auto first = order.begin(); first != order.end();) {
    const uint32_t stream_bucket = where.of_row[*first];
    const auto end = std::find_if(first, first + std::min(chunk_rows, order.end() - first),
                                  [&](int64_t row) { return where.of_row[row] != stream_bucket; });
    ARROW_ASSIGN_OR_RAISE(const RowsPtr chunk, TakeRows(rows, {first, end}));
    ARROW_ASSIGN_OR_RAISE(const SpillTicket ticket, file_->Put(*chunk));
    chunks_[where.stream_buckets[stream_bucket]].push_back(
        {Offset(offsets[*first]), Offset(offsets[end[-1]]), times[*first], times[end[-1]],
         chunk->num_rows(), BytesOf(*chunk), ticket});
    weight_ += std::max<uint64_t>(ticket.size, kWeightPerChunk);
    first = end;
  }
  return Status::OK();
}

std::span<const SortedPart::Chunk> SortedPart::ChunksOf(
    const PartitionBucket& stream_bucket) const {
  const auto found = chunks_.find(stream_bucket);
  return found == chunks_.end() ? std::span<const Chunk>() : found->second;
}

Result<RowsPtr> SortedPart::Read(const Chunk& chunk) const {
  Result<RowsPtr> rows = file_->Get(chunk.ticket);
  // The lake still has the rows, so a damaged copy is the disk's failure and no loss of data.
  if (CodeOf(rows.status()) != Code::kCorrupt) return rows;
  return MakeError(Code::kStorage, rows.status().message());
}

Result<SortedPartPtr> PartCache::Get(const std::string& name, const TableDescriptor& table,
                                     const std::function<Result<RowSource>()>& read) {
  std::list<Entry> evicted;  // Their files are removed outside the lock.
  MutexLock lock(mutex_);
  if (const auto found = by_name_.find(name); found != by_name_.end()) {
    recent_.splice(recent_.begin(), recent_, found->second);
    return found->second->second;
  }
  lock.unlock();
  ARROW_ASSIGN_OR_RAISE(const RowSource rows, read());
  ARROW_ASSIGN_OR_RAISE(SortedPartPtr part, SortedPart::Make(scratch_, table, rows));
  lock.lock();
  if (by_name_.contains(name)) return part;
  by_name_[name] = recent_.emplace(recent_.begin(), name, part);
  for (weight_ += part->weight(); weight_ > capacity_;) {
    evicted.splice(evicted.end(), recent_, std::prev(recent_.end()));
    by_name_.erase(evicted.back().first);
    weight_ -= evicted.back().second->weight();
  }
  return part;
}

bool PartCache::Has(const std::string& name) {
  const MutexLock lock(mutex_);
  return by_name_.contains(name);
}

void PartCache::Forget(const std::string& prefix) {
  std::list<Entry> evicted;
  const MutexLock lock(mutex_);
  for (auto at = by_name_.lower_bound(prefix);
       at != by_name_.end() && at->first.starts_with(prefix);) {
    weight_ -= at->second->second->weight();
    evicted.splice(evicted.end(), recent_, at->second);
    at = by_name_.erase(at);
  }
}

}  // namespace tarn
