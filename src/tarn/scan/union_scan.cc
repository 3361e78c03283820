#include "tarn/scan/union_scan.h"

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <unordered_map>

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "tarn/base/kept_memory.h"
#include "tarn/lake/files/parquet_reader.h"
#include "tarn/lake/rows/row_filter.h"
#include "tarn/lake/rows/row_order.h"
#include "tarn/record/batch.h"
#include "tarn/scan/bucket_filters.h"
#include "tarn/scan/splits_ahead.h"
#include "tarn/store/concurrent_requests.h"

namespace tarn {
namespace {

class UnionReader {
 public:
  explicit UnionReader(UnionScan scan) : scan_(std::move(scan)), system_(scan_.table) {
    const BucketFilters stream_buckets(scan_.table);
    std::erase_if(scan_.buckets, [&](const HotBucket& bucket) {
      return !stream_buckets.MayPass(scan_.filter, bucket.stream_bucket);
    });
    key_columns_ =
        FindFields(scan_.table.schema.columns, scan_.table.schema.primary_key, Code::kInvalidTable)
            .ValueOr({});
    if (!key_columns_.empty()) key_columns_.push_back(system_.bucket);
  }

  /// The sources refer to this reader.
  Result<RowSource> NextSource() {
    if (!std::exchange(has_begun_, true) && !key_columns_.empty()) {
      for (HotBucket& bucket : scan_.buckets) ARROW_RETURN_NOT_OK(NoteChanges(bucket));
    }
    const bool log_is_next = scan_.prefers_log && next_bucket_ < scan_.buckets.size();
    if (!log_is_next && (!opening_.empty() || next_split_ < scan_.splits.size()))
      return ReadNextSplit();
    if (next_bucket_ == scan_.buckets.size()) return nullptr;
    const HotBucket& bucket = scan_.buckets[next_bucket_++];
    ARROW_ASSIGN_OR_RAISE(RowSource rows, bucket.changes ? ReadLatest(bucket) : bucket.keys());
    return MapRows(std::move(rows),
                   [this](const RowsPtr& all) { return all->SelectColumns(scan_.columns); });
  }

 private:
  using OffsetRun = std::pair<Offset, Offset>;  ///< From the first, and before the second.

  struct Opening {
    std::optional<SplitsAhead::Ticket> ticket;
    Pending<RowSource> rows;
  };

  static constexpr Offset kDeleted{-1};

  Offset OffsetAt(const arrow::RecordBatch& rows, int64_t row) const {
    return Offset(rows.column_data(system_.offset)->GetValues<int64_t>(1)[row]);
  }

  /// Learns which keys the log has changed, or else falls back to reading the bucket's current
  /// rows.
  Status NoteChanges(HotBucket& bucket) {
    constexpr int64_t kBytesPerKey = 96;
    std::unordered_map<std::string, Offset> last;
    int64_t bytes = 0;
    const ChangeSource changes =
        bucket.changes && !scan_.splits.empty() ? bucket.changes() : nullptr;
    while (changes && bytes <= scan_.memory_bytes && keys_memory_.Keep(key_bytes_ + bytes)) {
      ARROW_ASSIGN_OR_RAISE(const LakeRows piece, changes());
      if (piece.rows == nullptr) {
        scan_.memory_bytes -= bytes;
        key_bytes_ += bytes;
        last_offsets_.merge(last);
        return Status::OK();
      }
      ARROW_ASSIGN_OR_RAISE(auto keys, KeysByColumns(key_columns_)(*piece.rows));
      for (int64_t row = 0; row < piece.rows->num_rows(); ++row) {
        const char change = piece.change_types.empty() ? char{kInsert} : piece.change_types[row];
        const bool removes = change == kUpdateBefore || change == kDelete;
        const int64_t size = kBytesPerKey + std::ssize(keys[row]);
        if (last.insert_or_assign(std::move(keys[row]),
                                  removes ? kDeleted : OffsetAt(*piece.rows, row))
                .second)
          bytes += size;
      }
    }
    keys_memory_.Keep(key_bytes_);
    bucket.changes = nullptr;
    replaced_.insert(bucket.stream_bucket);
    return Status::OK();
  }

  /// The rows of the next split, with the columns `read`. Those after it are opened meanwhile.
  Result<RowSource> OpenNextSplit(const std::vector<int>& read) {
    const auto take = [&] {
      return [split = std::exchange(scan_.splits[next_split_++], {}), read,
              &filter = scan_.filter]() -> Result<RowSource> {
        ARROW_ASSIGN_OR_RAISE(auto reader, split.open());
        return ReadParts(std::move(reader), read, filter);
      };
    };
    if (opening_.empty()) opening_.push_back({std::nullopt, {false, take()}});
    Opening next = std::move(opening_.front());
    opening_.pop_front();
    if (next.ticket) ahead_.Reached(*next.ticket);
    while (next_split_ < scan_.splits.size()) {
      auto ticket = ahead_.Admit(scan_.splits[next_split_]);
      if (!ticket) break;
      opening_.push_back({std::move(ticket), {true, take()}});
    }
    ARROW_ASSIGN_OR_RAISE(RowSource * rows, next.rows.Await());
    return std::move(*rows);
  }

  Result<RowSource> ReadNextSplit() {
    std::vector<int> read = scan_.columns;
    const auto positions = [&](bool wanted, const std::vector<int>& columns) {
      std::vector<int> found;
      for (size_t i = 0; wanted && i < columns.size(); ++i)
        found.push_back(PositionIn(read, columns[i]));
      return found;
    };
    auto keys_at = positions(!last_offsets_.empty(), key_columns_);
    auto bucket_at = positions(!replaced_.empty(), BucketColumnsOf(scan_.table));
    auto logged_at = positions(scan_.prefers_log, {system_.bucket, system_.offset});
    ARROW_ASSIGN_OR_RAISE(RowSource stored, OpenNextSplit(read));
    if (scan_.prefers_log) {
      return MapRows(std::move(stored), [this, at = std::move(logged_at)](const RowsPtr& rows) {
        return NotInLog(rows, at);
      });
    }
    return MapRows(std::move(stored),
                   [this, keys_at = std::move(keys_at), bucket_at = std::move(bucket_at)](
                       const RowsPtr& rows) { return Current(rows, keys_at, bucket_at); });
  }

  /// Notes the offsets of rows of one bucket's log.
  void NoteLogged(const arrow::RecordBatch& rows) {
    const BucketNumber bucket =
        BucketNumber(rows.column_data(system_.bucket)->GetValues<int32_t>(1)[0]);
    auto& runs = logged_[bucket];
    for (int64_t row = 0; row < rows.num_rows(); ++row) {
      const Offset offset = OffsetAt(rows, row);
      if (runs.empty() || runs.back().second != offset) runs.emplace_back(offset, offset);
      ++runs.back().second;
    }
  }

  /// The lake's rows that the log has not given, with the scan's columns. `at` has their bucket and
  /// their offset.
  Result<RowsPtr> NotInLog(const RowsPtr& rows, const std::vector<int>& at) {
    ARROW_ASSIGN_OR_RAISE(const RowsPtr wanted,
                          rows->SelectColumns(FirstColumns(scan_.columns.size())));
    const arrow::ArrayData &buckets = *rows->column_data(at[0]),
                           &offsets = *rows->column_data(at[1]);
    return KeepRows(wanted, [&](int64_t row) {
      if (buckets.IsNull(row) || offsets.IsNull(row)) return true;
      const auto& runs = logged_[buckets.GetValues<int32_t>(1)[row]];
      const Offset offset = Offset(offsets.GetValues<int64_t>(1)[row]);
      const auto run = std::ranges::upper_bound(runs, offset, {}, &OffsetRun::second);
      return run == runs.end() || offset < run->first;
    });
  }

  /// The lake's rows that the log has not outdated, with the scan's columns.
  Result<RowsPtr> Current(const RowsPtr& rows, const std::vector<int>& keys_at,
                          const std::vector<int>& bucket_at) const {
    if (keys_at.empty() && bucket_at.empty()) return rows;
    std::vector<std::string> keys;
    if (!keys_at.empty()) ARROW_RETURN_NOT_OK(KeysByColumns(keys_at)(*rows).Value(&keys));
    RowBuckets where;
    if (!bucket_at.empty()) ARROW_RETURN_NOT_OK(RowBuckets::Of(*rows, bucket_at).Value(&where));
    ARROW_RETURN_NOT_OK(where.CheckAllHaveBuckets());

    ARROW_ASSIGN_OR_RAISE(const RowsPtr wanted,
                          rows->SelectColumns(FirstColumns(scan_.columns.size())));
    return KeepRows(wanted, [&](int64_t row) {
      return (keys.empty() || !last_offsets_.contains(keys[row])) &&
             (bucket_at.empty() || !replaced_.contains(where[row]));
    });
  }

  /// Every row of a log, or the last row of each key that has one.
  Result<RowSource> ReadLatest(const HotBucket& bucket) {
    return [this, changes = bucket.changes()]() -> Result<RowsPtr> {
      ARROW_ASSIGN_OR_RAISE(const LakeRows piece, changes());
      if (scan_.prefers_log && piece.rows != nullptr && piece.rows->num_rows() > 0)
        NoteLogged(*piece.rows);
      if (piece.rows == nullptr || key_columns_.empty()) return piece.rows;
      ARROW_ASSIGN_OR_RAISE(const auto keys, KeysByColumns(key_columns_)(*piece.rows));
      return KeepRows(piece.rows, [&](int64_t row) {
        return last_offsets_.at(keys[row]) == OffsetAt(*piece.rows, row);
      });
    };
  }

  UnionScan scan_;

  const SystemColumns system_;
  std::vector<int> key_columns_;  ///< None for a log table.
  bool has_begun_ = false;
  size_t next_split_ = 0, next_bucket_ = 0;
  std::unordered_map<std::string, Offset> last_offsets_;  ///< Of the keys that the log changed.
  int64_t key_bytes_ = 0;
  KeptMemory keys_memory_{MemoryUse::kScans};
  /// The buckets that are read from their key store.
  std::set<PartitionBucket> replaced_;
  std::map<int32_t, std::vector<OffsetRun>> logged_;  ///< By bucket, if the log is preferred.
  SplitsAhead ahead_{scan_.table.schema.columns.size()};
  std::deque<Opening> opening_;  ///< The splits before `next_split_` that have not been read.
};

RowsPtr BatchOfCount(int64_t count) {
  const auto numbers = arrow::Buffer::FromVector(std::vector{count});
  return arrow::RecordBatch::Make(arrow::schema({arrow::field("rows", arrow::int64())}), 1,
                                  {std::make_shared<arrow::Int64Array>(1, numbers)});
}

}  // namespace

RowSource ReadUnion(UnionScan scan) {
  return ChainRows(
      [reader = std::make_shared<UnionReader>(std::move(scan))] { return reader->NextSource(); });
}

RowSource CountUnion(UnionScan scan) {
  int64_t known = 0;
  if (scan.table.schema.primary_key.empty() && !scan.prefers_log) {
    for (const LakeSplit& split : std::exchange(scan.splits, {})) known += split.rows;
  }
  scan.columns = {SystemColumns(scan.table).bucket};
  return [known, rest = ReadUnion(std::move(scan))]() mutable -> Result<RowsPtr> {
    if (known > 0) return BatchOfCount(std::exchange(known, 0));
    ARROW_ASSIGN_OR_RAISE(const RowsPtr rows, rest());
    return rows == nullptr ? rows : BatchOfCount(rows->num_rows());
  };
}

}  // namespace tarn
