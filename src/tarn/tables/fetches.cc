#include "tarn/tables/fetches.h"

#include <algorithm>
#include <ranges>

#include "tarn/base/memory_cap.h"

namespace tarn {
namespace {

/// Several fetches are read at once, and a client may have several unread.
int64_t MaxFetchBytes() {
  return std::min<int64_t>(MemoryShareOf(MemoryUse::kResponses) / 4, 64 << 20);
}

constexpr Millis kMaxFetchWait = std::chrono::minutes(1);

Status CheckProjection(const Table& table, const std::vector<int32_t>& columns) {
  if (!table.log_row_format) return table.layout.CheckProjection(columns);
  return Error(Code::kInvalidProjection,
               "the log of {} is not in the ARROW format, so it is read with all of its columns",
               table.info.path.ToString());
}

bool IsColdRead(const Tables& tables, const FetchRequest& request) {
  for (const FetchRequest::TablePart& part : request.tables) {
    const TablePtr table = tables.Find(part.table_id).ValueOr(nullptr);
    if (table == nullptr) continue;
    for (const FetchRequest::Bucket& bucket : part.buckets) {
      const auto log = table->ReadableLogOf(bucket.id).ValueOr(nullptr);
      if (log == nullptr
              ? table->lake.has_value()
              : (bucket.offset ? *bucket.offset : log->earliest_offset()) < log->on_disk_offset())
        return true;
    }
  }
  return false;
}

Status Project(const Table& table, BatchView batch, const std::vector<int32_t>& columns,
               std::string& out, const PartLoader& load = {}) {
  // A schema that is newer than `table` starts with all the columns that it knows.
  ARROW_ASSIGN_OR_RAISE(const size_t width,
                        table.WidthOf(std::min(batch.schema_id(), table.info.schema_id)));
  return table.layout.Project(batch, width, columns, out, load);
}

/// One pass over the buckets of a request.
class FetchPass {
 public:
  FetchPass(const Tables& tables, ColdTier& cold, const FetchRequest& request)
      : cold_(cold),
        budget_(request.has_capacity() ? std::clamp<int64_t>(request.max_bytes, 1, MaxFetchBytes())
                                       : 0) {
    for (const FetchRequest::TablePart& part : request.tables) {
      const auto table = tables.Find(part.table_id);
      const Status status = table.ok() && part.projection
                                ? CheckProjection(**table, *part.projection)
                                : table.status();
      for (const FetchRequest::Bucket& bucket : part.buckets) {
        results_.push_back(status.ok() ? ReadBucket(**table, part, bucket) : status);
      }
    }
  }

  /// Whether waiting would be wrong, or could add nothing.
  bool IsEnough(int64_t min_bytes) const {
    return bytes_ >= min_bytes || (bytes_ > 0 && left_rows_) ||
           !std::ranges::all_of(results_, &Result<FetchedBucket>::ok);
  }

  /// Whether rows have become durable since the pass read their bucket.
  bool IsStale() const {
    return std::ranges::any_of(
        seen_, [](const auto& seen) { return seen.first->durable_offset() != seen.second; });
  }

  FetchResults TakeResults() { return std::move(results_); }

 private:
  Result<FetchedBucket> ReadBucket(const Table& table, const FetchRequest::TablePart& part,
                                   const FetchRequest::Bucket& bucket) {
    ARROW_RETURN_NOT_OK(table.CheckCaughtUp());
    // A dropped partition's rows stay in the table if it has a lake, so its readers may finish.
    const auto log = table.ReadableLogOf(bucket.id).ValueOr(nullptr);
    if (log == nullptr) return ReadRetired(table, part, bucket);
    ARROW_RETURN_NOT_OK(log->CheckServed());
    FetchedBucket fetched{log->earliest_offset(), log->durable_offset()};
    seen_.emplace_back(log, fetched.durable_offset);
    Offset offset = bucket.offset.value_or(fetched.earliest_offset);
    if (offset >= log->end_offset() || !Lakes::HasLakeTable(table.info.descriptor))
      ARROW_RETURN_NOT_OK(table.LogOf(bucket.id));
    if (budget_ > 0) {
      const size_t most = MostOf(bucket);
      if (!part.projection ||
          !ReadColumns(table, *log, *part.projection, most, offset, fetched.records))
        ARROW_RETURN_NOT_OK(
            ReadWhole(table, *log, part.projection, most, offset).Value(&fetched.records));
    }
    // A client that makes no progress on a gap alone would otherwise ask again without a pause.
    if (const size_t size = SizeOf(fetched.records);
        offset != log->resume_offset() || size > BatchView::kHeaderSize)
      bytes_ += static_cast<int64_t>(size);
    left_rows_ = left_rows_ || offset < fetched.durable_offset;
    fetched.durable_offset = log->durable_offset();  // Never behind the rows that were read.
    return fetched;
  }

  Result<FetchedBucket> ReadRetired(const Table& table, const FetchRequest::TablePart& part,
                                    const FetchRequest::Bucket& bucket) {
    Offset offset = bucket.offset.value_or(Offset(-1));
    ARROW_ASSIGN_OR_RAISE(auto read, cold_.ReadRetired(table, bucket.id, offset, MostOf(bucket)));
    if (!read) return table.LogOf(bucket.id).status();
    FetchedBucket fetched{offset, read->end_offset};
    if (budget_ > 0) {
      ARROW_ASSIGN_OR_RAISE(fetched.records,
                            Take(table, {std::move(read->batches)}, part.projection, offset));
    }
    bytes_ += static_cast<int64_t>(SizeOf(fetched.records));
    left_rows_ = true;
    return fetched;
  }

  size_t MostOf(const FetchRequest::Bucket& bucket) const {
    return static_cast<size_t>(
        std::clamp<int64_t>(bucket.max_bytes, 0, std::max<int64_t>(budget_, 0)));
  }

  /// Moves `offset` past the batches, as ReadColumns does.
  Result<ByteParts> ReadWhole(const Table& table, const BucketLog& log,
                              const std::optional<std::vector<int32_t>>& columns, size_t most,
                              Offset& offset) {
    ARROW_ASSIGN_OR_RAISE(ByteParts records, log.ReadParts(offset, most));
    // Some clients make no progress on batches without rows, so what follows a gap comes with it.
    while (offset < log.resume_offset()) {
      ARROW_ASSIGN_OR_RAISE(const auto batches, SplitBatches(records));
      if (batches.empty() || std::ranges::any_of(batches, &BatchView::count)) break;
      offset = batches.back().next_offset();
      ARROW_ASSIGN_OR_RAISE(ByteParts next, log.ReadParts(offset, most));
      if (next.empty()) break;
      records = std::move(next);
    }
    return Take(table, std::move(records), columns, offset);
  }

  /// Takes whole batches off the budget, moves `offset` past them, and projects them.
  Result<ByteParts> Take(const Table& table, ByteParts records,
                         const std::optional<std::vector<int32_t>>& columns, Offset& offset) {
    budget_ -= static_cast<int64_t>(SizeOf(records));
    ARROW_ASSIGN_OR_RAISE(const auto batches, SplitBatches(records));
    if (!batches.empty()) offset = batches.back().next_offset();
    if (!columns) return records;
    std::string projected;
    for (const BatchView batch : batches)
      ARROW_RETURN_NOT_OK(Project(table, batch, *columns, projected));
    return ByteParts{std::move(projected)};
  }

  /// Reads only what it needs of large batches. False if there is none to start with.
  bool ReadColumns(const Table& table, const BucketLog& log, const std::vector<int32_t>& columns,
                   size_t most, Offset& offset, ByteParts& records) {
    std::string out;
    // However little of a batch is wanted, about so much is read.
    constexpr size_t kLeastCost = 8 << 10;
    size_t least_cost = 0;
    const Offset next =
        log.VisitInParts(offset, [&](BatchView batch, const PartLoader& load) -> Result<bool> {
          const size_t before = out.size();
          ARROW_RETURN_NOT_OK(Project(table, batch, columns, out, load));
          if (before > 0 && out.size() > most) {
            out.resize(before);
            return Error(Code::kTooLarge, "the batch does not fit the answer");
          }
          least_cost += kLeastCost;
          // Whether the budget has space for another batch like this one.
          const bool has_capacity = 2 * out.size() - before <= most && least_cost < most;
          if (before == 0 && has_capacity) out.reserve(std::min<size_t>(most, 32 * out.size()));
          return has_capacity;
        });
    if (std::exchange(offset, next) == next) out.clear();
    if (out.empty()) return false;
    budget_ -= static_cast<int64_t>(std::max(out.size(), least_cost));
    records.emplace_back(std::move(out));
    return true;
  }

  ColdTier& cold_;
  int64_t budget_;
  int64_t bytes_ = 0;
  bool left_rows_ = false;
  FetchResults results_;
  std::vector<std::pair<std::shared_ptr<BucketLog>, Offset>> seen_;
};

}  // namespace

Result<std::string> ReadLastRows(const Table& table, const BucketLog& log, int64_t rows) {
  if (rows < 0) return Error(Code::kInvalid, "the limit cannot be {}", rows);
  const Offset end = log.durable_offset();
  ARROW_RETURN_NOT_OK(table.CheckCaughtUp());
  const BucketId id = log.key().id;
  const Partition& partition = table.partitions.at(id.partition);
  // The last offset that has so many after it, since those in gaps do not count.
  const auto offsets = std::views::iota(std::min(log.earliest_offset(), end).value(), end.value());
  const auto too_late = std::ranges::partition_point(offsets, [&](int64_t offset) {
    return partition.OffsetsBetween(id.bucket, Offset(offset), end) >= rows;
  });
  const Offset start =
      offsets.empty() || rows == 0
          ? end
          : Offset(offsets.front()) +
                std::max<int64_t>(static_cast<int64_t>(too_late - offsets.begin()) - 1, 0);
  const MemoryCap cap(64 << 20, 16);
  std::string records;
  for (Offset offset = start; offset < end;) {
    if (std::ssize(records) >= cap.bytes()) {
      return Error(Code::kTooLarge, "the last {} rows take over {}; ask for fewer, or subscribe",
                   rows, cap.ToString());
    }
    ARROW_ASSIGN_OR_RAISE(const std::string more, log.Read(offset, cap.bytes() - records.size()));
    ARROW_ASSIGN_OR_RAISE(const auto batches, SplitBatches(more));
    for (const BatchView batch : batches) {
      if (offset < end) records += batch.bytes();
      offset = batch.next_offset();
    }
  }
  return records;
}

void Fetches::Fetch(FetchRequest request, std::function<void(FetchResults)> done) {
  auto pending = std::make_shared<Pending>(std::move(request), std::move(done));
  pending->expired = pending->request.max_wait <= Millis(0);
  readers_.Post([this, pending = std::move(pending)] { Dispatch(pending); });
}

void Fetches::Dispatch(const PendingPtr& pending) {
  if (!IsColdRead(tables_, pending->request)) return Attempt(pending);
  cold_readers_.Post([this, pending] { Attempt(pending); });
}

void Fetches::Attempt(const PendingPtr& pending) {
  FetchPass pass(tables_, cold_, pending->request);
  MutexLock lock(mutex_);
  if (pending->expired || pass.IsEnough(pending->request.min_bytes)) {
    lock.unlock();
    if (pending->timer) readers_.Cancel(*pending->timer);
    return pending->done(pass.TakeResults());
  }
  if (!pending->timer) {
    pending->timer =
        readers_.PostAfter(std::min(pending->request.max_wait, kMaxFetchWait), [this, pending] {
          const MutexLock timer_lock(mutex_);
          pending->expired = true;
          Wake(pending);
        });
  }
  pending->parked = true;
  for (const auto& part : pending->request.tables) parked_[part.table_id].insert(pending);
  // Rows that became durable during the pass were announced before it was parked.
  if (pass.IsStale()) Wake(pending);
}

void Fetches::Wake(const PendingPtr& pending) {
  if (!std::exchange(pending->parked, false)) return;
  for (const auto& part : pending->request.tables) {
    const auto found = parked_.find(part.table_id);
    if (found == parked_.end()) continue;
    found->second.erase(pending);
    if (found->second.empty()) parked_.erase(found);
  }
  readers_.Post([this, pending] { Dispatch(pending); });
}

void Fetches::OnDurable(const std::set<TableId>& tables) {
  const MutexLock lock(mutex_);
  for (const TableId table : tables) {
    if (const auto waiting = parked_.extract(table)) {
      for (const PendingPtr& pending : waiting.mapped()) Wake(pending);
    }
  }
}

}  // namespace tarn
