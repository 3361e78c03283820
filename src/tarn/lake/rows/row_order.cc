#include "tarn/lake/rows/row_order.h"

#include <algorithm>
#include <numeric>

#include <arrow/array.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/record_batch.h>

namespace tarn {
namespace {

/// What one merge or sort, and all of its passes, have in common.
struct OrderJob {
  Status CheckRunning() const {
    return stop ? Error(Code::kCancelled, "the ordering of rows was stopped") : Status::OK();
  }

  SortKeys keys_of;
  SpillSpace space;
  const std::atomic<bool>& stop;
};

using OrderJobPtr = std::shared_ptr<const OrderJob>;

/// Rows in memory, given out in the order of their keys.
class OrderedPile {
 public:
  void Add(RowsPtr rows, std::span<std::string> keys) {
    constexpr int64_t kBytesPerArray = 512;
    row_bytes_ += BytesOf(*rows);
    other_bytes_ += kBytesPerArray * rows->num_columns();
    for (std::string& key : keys) {
      other_bytes_ += static_cast<int64_t>(sizeof(std::string) + key.size() + 2 * sizeof(int32_t));
      keys_.push_back(std::move(key));
    }
    parts_.push_back(std::move(rows));
  }

  /// The rows count twice, as they are copied into one batch.
  int64_t memory_bytes() const { return 2 * row_bytes_ + other_bytes_; }

  /// Leaves the pile empty.
  Result<RowSource> Take() {
    constexpr int64_t kPieceBytes = 2 << 20;
    const OrderedPile taken = std::exchange(*this, {});
    if (taken.keys_.empty()) return RowSource([] { return RowsPtr(); });
    const int64_t count = std::ssize(taken.keys_);
    std::shared_ptr<arrow::Array> order;
    if (!std::ranges::is_sorted(taken.keys_)) {
      std::vector<int32_t> rows(count);
      std::iota(rows.begin(), rows.end(), 0);
      std::stable_sort(rows.begin(), rows.end(), [keys = taken.keys_.data()](int32_t a, int32_t b) {
        return keys[a] < keys[b];
      });
      order =
          std::make_shared<arrow::Int32Array>(count, arrow::Buffer::FromVector(std::move(rows)));
    }
    ARROW_ASSIGN_OR_RAISE(RowsPtr all, ConcatenateRows(taken.parts_));
    const int64_t step = count / (taken.row_bytes_ / kPieceBytes + 1) + 1;
    return RowSource([all = std::move(all), order = std::move(order), step,
                      next = int64_t{0}]() mutable -> Result<RowsPtr> {
      if (all == nullptr || next >= all->num_rows()) return all = nullptr;
      const int64_t start = std::exchange(next, next + step);
      if (order == nullptr) return all->Slice(start, step);
      ARROW_ASSIGN_OR_RAISE(const arrow::Datum piece,
                            arrow::compute::Take(all, order->Slice(start, step),
                                                 arrow::compute::TakeOptions::NoBoundsCheck()));
      return piece.record_batch();
    });
  }

 private:
  arrow::RecordBatchVector parts_;
  std::vector<std::string> keys_;
  int64_t row_bytes_ = 0, other_bytes_ = 0;
};

/// The rows of each source that `next` gives, until that is null.
RowSource ChainSources(OrderJobPtr job, LazyRun next) {
  return [job = std::move(job), next = std::move(next),
          source = RowSource()]() mutable -> Result<RowsPtr> {
    while (next) {
      ARROW_RETURN_NOT_OK(job->CheckRunning());
      ARROW_ASSIGN_OR_RAISE(RowsPtr rows, source ? source() : RowsPtr());
      if (rows != nullptr) return rows;
      ARROW_ASSIGN_OR_RAISE(source, next());
      if (!source) next = nullptr;
    }
    return nullptr;
  };
}

Result<LazyRun> SpillRun(const OrderJob& job, const RowSource& source) {
  ARROW_ASSIGN_OR_RAISE(RowsPtr rows, source());
  if (rows == nullptr) return LazyRun([] { return RowSource([] { return RowsPtr(); }); });
  ARROW_ASSIGN_OR_RAISE(
      const std::shared_ptr<SpillFile> file,
      SpillFile::Create(job.space.scratch, {.compresses = true, .paces_writes = true}));
  std::vector<SpillTicket> batches;
  while (rows != nullptr) {
    ARROW_RETURN_NOT_OK(job.CheckRunning());
    ARROW_ASSIGN_OR_RAISE(batches.emplace_back(), file->Put(*rows));
    ARROW_ASSIGN_OR_RAISE(rows, source());
  }
  ARROW_RETURN_NOT_OK(file->Close());
  return LazyRun([file, batches = std::move(batches)] {
    return RowSource([file, batches, next = size_t{0}]() mutable -> Result<RowsPtr> {
      if (next == batches.size()) return nullptr;
      return file->Get(batches[next++]);
    });
  });
}

struct RunCursor {
  /// Reads on if the batch is used up. After the last, `rows` is null.
  Status Fill(const SortKeys& keys_of) {
    while (next == keys.size()) {
      ARROW_ASSIGN_OR_RAISE(rows, source());
      if (rows == nullptr) break;
      ARROW_ASSIGN_OR_RAISE(keys, keys_of(*rows));
      next = 0;
      if (keys.empty()) continue;
      if (keys.front() < last || !std::ranges::is_sorted(keys))
        return Error(Code::kCorrupt, "the rows of a file that should be sorted are out of order");
      last = keys.back();
    }
    return Status::OK();
  }

  RowSource source;
  RowsPtr rows;
  std::vector<std::string> keys;
  size_t next = 0;
  std::string last;  ///< The batch's last key.
};

/// Merges all that comes before the end of the batch that ends first.
Result<RowSource> MergeStep(std::vector<RunCursor>& cursors, const SortKeys& keys_of) {
  for (RunCursor& cursor : cursors) ARROW_RETURN_NOT_OK(cursor.Fill(keys_of));
  std::erase_if(cursors, [](const RunCursor& cursor) { return cursor.rows == nullptr; });
  if (cursors.empty()) return RowSource();
  const RunCursor& ending = *std::ranges::min_element(cursors, {}, &RunCursor::last);
  OrderedPile pile;
  for (RunCursor& cursor : cursors) {
    const auto rest = std::span(cursor.keys).subspan(cursor.next);
    // The ending run may go on with the same key, and those rows precede a later run's.
    const auto end = &cursor <= &ending ? std::ranges::upper_bound(rest, ending.last)
                                        : std::ranges::lower_bound(rest, ending.last);
    const int64_t count = end - rest.begin();
    if (count > 0)
      pile.Add(cursor.rows->Slice(static_cast<int64_t>(cursor.next), count), rest.first(count));
    cursor.next += count;
  }
  return pile.Take();
}

Result<RowSource> MergeAtOnce(const OrderJobPtr& job, std::span<LazyRun> runs) {
  std::vector<RunCursor> cursors;
  for (LazyRun& run : runs) ARROW_RETURN_NOT_OK(run().Value(&cursors.emplace_back().source));
  // A run may own what its source reads.
  std::vector<LazyRun> kept(runs.size());
  std::ranges::swap_ranges(kept, runs);
  return ChainSources(job, [job, kept = std::move(kept), cursors = std::move(cursors)]() mutable {
    return MergeStep(cursors, job->keys_of);
  });
}

Result<RowSource> MergeInPasses(const OrderJobPtr& job, std::vector<LazyRun> runs) {
  const ptrdiff_t most = std::max<ptrdiff_t>(static_cast<ptrdiff_t>(job->space.open_runs), 2);
  // Only neighbours are merged, which keeps the order of equal keys.
  for (ptrdiff_t at = 0; std::ssize(runs) > most; ++at) {
    if (at + 1 >= std::ssize(runs)) at = 0;
    const ptrdiff_t count = std::min({most, std::ssize(runs) - most + 1, std::ssize(runs) - at});
    ARROW_ASSIGN_OR_RAISE(const RowSource merged,
                          MergeAtOnce(job, std::span(runs).subspan(at, count)));
    ARROW_ASSIGN_OR_RAISE(runs[at], SpillRun(*job, merged));
    runs.erase(runs.begin() + at + 1, runs.begin() + at + count);
  }
  return MergeAtOnce(job, runs);
}

Result<RowSource> SortInRuns(const OrderJobPtr& job, const RowSource& source) {
  std::vector<LazyRun> runs;
  OrderedPile pile;
  for (bool ended = false; !ended;) {
    ARROW_RETURN_NOT_OK(job->CheckRunning());
    ARROW_ASSIGN_OR_RAISE(RowsPtr rows, source());
    ended = rows == nullptr;
    if (ended && runs.empty()) return pile.Take();
    if (!ended) {
      ARROW_ASSIGN_OR_RAISE(auto keys, job->keys_of(*rows));
      pile.Add(std::move(rows), keys);
    }
    if (ended || pile.memory_bytes() >= job->space.memory_bytes) {
      ARROW_ASSIGN_OR_RAISE(const RowSource sorted, pile.Take());
      ARROW_RETURN_NOT_OK(SpillRun(*job, sorted).Value(&runs.emplace_back()));
    }
  }
  return MergeInPasses(job, std::move(runs));
}

}  // namespace

RowSource MergeRuns(std::vector<LazyRun> runs, SortKeys keys, SpillSpace space,
                    const std::atomic<bool>& stop) {
  const auto job = std::make_shared<const OrderJob>(std::move(keys), std::move(space), stop);
  return ChainSources(job, [job, runs = std::move(runs)]() mutable -> Result<RowSource> {
    return runs.empty() ? RowSource() : MergeInPasses(job, std::exchange(runs, {}));
  });
}

RowSource SortRows(RowSource rows, SortKeys keys, SpillSpace space, const std::atomic<bool>& stop) {
  const auto job = std::make_shared<const OrderJob>(std::move(keys), std::move(space), stop);
  return ChainSources(job, [job, rows = std::move(rows)]() mutable -> Result<RowSource> {
    return rows ? SortInRuns(job, std::exchange(rows, nullptr)) : RowSource();
  });
}

}  // namespace tarn
