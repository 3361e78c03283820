#include "tarn/scan/replay.h"

#include <algorithm>

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "tarn/base/memory_budget.h"
#include "tarn/lake/rows/row_filter.h"
#include "tarn/scan/bucket_filters.h"

namespace tarn {
namespace {

int64_t BoundOr(const Datum& bound, int64_t fallback) {
  const auto* known = std::get_if<int64_t>(&bound);
  return known == nullptr ? fallback : *known;
}

bool MayOverlap(const ValueBounds& bounds, int64_t first, int64_t last) {
  return BoundOr(bounds.min, INT64_MIN) <= last && BoundOr(bounds.max, INT64_MAX) >= first;
}

const int64_t* NumbersOf(const arrow::RecordBatch& rows, int column) {
  return rows.column_data(column)->GetValues<int64_t>(1);
}

/// Rows keep the milliseconds that a client puts in such a column, and Arrow does not.
bool HasWholeSeconds(const DataType& type) {
  return (type.HasPrecision() && type.kind != TypeKind::kDecimal && type.precision == 0) ||
         std::ranges::any_of(type.children, HasWholeSeconds, &Field::type);
}

std::string BucketText(const PartitionBucket& stream_bucket) {
  return stream_bucket.first.empty() ? fmt::format("bucket {}", stream_bucket.second)
                                     : fmt::format("bucket {} of partition '{}'",
                                                   stream_bucket.second, stream_bucket.first);
}

}  // namespace

bool IsReplayable(const TableDescriptor& table) {
  const bool is_in_rows = LogRowFormatOf(table).has_value();
  return table.schema.primary_key.empty() &&
         !(is_in_rows && std::ranges::any_of(table.schema.columns, HasWholeSeconds, &Field::type));
}

Replay::Replay(Source source, PartCache& cache)
    : source_(std::move(source)),
      cache_(cache),
      open_(system_.timestamp + 1, [this](const std::string& name, SplitReader& reader) {
        if (reader.parts() > 0 && !cache_.Has(PartName(name, 0)))
          reader.WillRead(0, FirstColumns(system_.timestamp + 1));
      }) {}

std::string Replay::PartName(const std::string& split, int part) const {
  return fmt::format("{}{}/{}/{}", source_.cache_prefix, source_.table.schema_id, split, part);
}

bool Replay::PartBounds::MayHold(const Range& range) const {
  return MayOverlap(buckets, range.stream_bucket.second, range.stream_bucket.second) &&
         MayOverlap(offsets, range.start, range.end - 1) &&
         MayOverlap(timestamps, range.earliest_time, range.latest_time);
}

Result<const std::vector<LakeSplit>*> Replay::SplitsOf(const std::string& partition) {
  if (const auto found = splits_.find(partition); found != splits_.end()) return &found->second;
  const Filter filter = BucketFilters(source_.table.descriptor).FilterFor(partition);
  // Without a filter, one plan serves every partition.
  if (filter.empty() && !partition.empty()) return SplitsOf("");
  ARROW_ASSIGN_OR_RAISE(auto splits, source_.lake->Plan(source_.snapshot_id, filter));
  std::ranges::stable_sort(splits, {},
                           [](const LakeSplit& split) { return BoundOr(split.offsets.min, 0); });
  return &(splits_[partition] = std::move(splits));
}

Status Replay::VisitChunks(const Range& range, const Visit& visit) {
  ARROW_ASSIGN_OR_RAISE(const auto* splits, SplitsOf(range.stream_bucket.first));
  for (size_t i = 0; i < splits->size(); ++i) {
    const LakeSplit& split = (*splits)[i];
    if (BoundOr(split.offsets.min, 0) >= range.end) break;
    if (!PartBounds{split.buckets, split.offsets, split.timestamps}.MayHold(range)) continue;
    if (split.is_remote && !parts_.contains(split.name))
      OpenAhead(std::span(*splits).subspan(i + 1), range);
    ARROW_RETURN_NOT_OK(VisitSplit(split, range, visit));
  }
  return Status::OK();
}

void Replay::OpenAhead(std::span<const LakeSplit> splits, const Range& range) {
  constexpr size_t kMostLookedAt = 4096;
  const BucketNumber bucket = range.stream_bucket.second;
  if (!first_bucket_) first_bucket_ = bucket;
  has_several_buckets_ = has_several_buckets_ || first_bucket_ != bucket;
  for (const LakeSplit& split : splits.first(std::min(splits.size(), kMostLookedAt))) {
    // Who reads two buckets probably reads them all.
    const bool is_wanted = MayOverlap(split.buckets, bucket, bucket) ||
                           (has_several_buckets_ && split.bytes <= kSmallObjectBytes);
    if (is_wanted && MayOverlap(split.offsets, range.start, INT64_MAX) &&
        !parts_.contains(split.name) && !open_.OpenAhead(split))
      return;
  }
}

Status Replay::VisitSplit(const LakeSplit& split, const Range& range, const Visit& visit) {
  if (!parts_.contains(split.name)) {
    ARROW_ASSIGN_OR_RAISE(const SplitReader* reader, open_.Reader(split));
    std::vector<PartBounds>& parts = parts_[split.name];
    for (int i = 0; i < reader->parts(); ++i) {
      parts.push_back({reader->BoundsOf(i, system_.bucket), reader->BoundsOf(i, system_.offset),
                       reader->BoundsOf(i, system_.timestamp)});
    }
  }
  const std::vector<PartBounds>& parts = parts_[split.name];
  for (int i = 0; i < std::ssize(parts); ++i) {
    if (!parts[i].MayHold(range)) continue;
    const auto read = [&]() -> Result<RowSource> {
      ARROW_ASSIGN_OR_RAISE(SplitReader * reader, open_.Reader(split));
      const std::vector<int> columns = FirstColumns(system_.timestamp + 1);
      ARROW_ASSIGN_OR_RAISE(RowSource rows, reader->Read(i, columns));
      const BucketNumber bucket = range.stream_bucket.second;
      if (i + 1 < std::ssize(parts) && MayOverlap(parts[i + 1].buckets, bucket, bucket) &&
          open_.AreFewBeingRead() && !cache_.Has(PartName(split.name, i + 1)))
        reader->WillRead(i + 1, columns);
      return rows;
    };
    ARROW_ASSIGN_OR_RAISE(const SortedPartPtr part,
                          cache_.Get(PartName(split.name, i), source_.table.descriptor, read));
    if (i + 1 == std::ssize(parts)) open_.Close(split.name);
    for (const SortedPart::Chunk& chunk : part->ChunksOf(range.stream_bucket)) {
      if (chunk.first_offset < range.end && chunk.last_offset >= range.start &&
          chunk.last_time >= range.earliest_time)
        ARROW_RETURN_NOT_OK(visit(part, chunk));
    }
  }
  return Status::OK();
}

Result<Offset> Replay::FirstOffsetIn(Range range) {
  // Times never fall within a bucket, so the best row so far bounds both.
  ARROW_RETURN_NOT_OK(
      VisitChunks(range, [&](const SortedPartPtr& part, const auto& chunk) -> Status {
        ARROW_ASSIGN_OR_RAISE(const RowsPtr rows, part->Read(chunk));
        const int64_t* offsets = NumbersOf(*rows, system_.offset);
        const int64_t* times = NumbersOf(*rows, system_.timestamp);
        for (int64_t row = 0; row < rows->num_rows() && offsets[row] < range.end; ++row) {
          if (offsets[row] < range.start || times[row] < range.earliest_time) continue;
          range.end = Offset(offsets[row]);
          range.latest_time = times[row];
        }
        return Status::OK();
      }));
  return range.end;
}

Result<RowsPtr> Replay::RowsFrom(Range range, size_t max_bytes) {
  constexpr int64_t kMostRows = 64 << 10;
  const int64_t most_decoded_bytes =
      std::min<int64_t>(MemoryShareOf(MemoryUse::kScans) / 16, 32 << 20);
  const int64_t wanted =
      std::clamp<int64_t>(static_cast<int64_t>(max_bytes) / bytes_per_row_, 1, kMostRows);
  range.end = std::min(range.end, range.start + wanted);
  // Where files are tiny, a consumer gets what one round trip brings, and need not wait for more.
  ARROW_ASSIGN_OR_RAISE(const auto* splits, SplitsOf(range.stream_bucket.first));
  for (size_t unseen = 0; const LakeSplit& split : *splits) {
    const Offset first(BoundOr(split.offsets.min, 0));
    if (first >= range.end) break;
    if (split.is_remote &&
        PartBounds{split.buckets, split.offsets, split.timestamps}.MayHold(range) &&
        !parts_.contains(split.name) && ++unseen > kRequestsAtOnce && first > range.start)
      range.end = first;
  }
  std::multimap<Offset, std::pair<SortedPartPtr, SortedPart::Chunk>> chunks;
  ARROW_RETURN_NOT_OK(VisitChunks(range, [&](const SortedPartPtr& part, const auto& chunk) {
    chunks.emplace(chunk.first_offset, std::pair(part, chunk));
    return Status::OK();
  }));

  arrow::RecordBatchVector pieces;
  int64_t bytes = 0;
  for (const auto& [first_offset, entry] : chunks) {
    if (bytes > most_decoded_bytes && first_offset > range.start) {
      range.end = first_offset;
      break;
    }
    ARROW_ASSIGN_OR_RAISE(RowsPtr rows, entry.first->Read(entry.second));
    const int64_t* offsets = NumbersOf(*rows, system_.offset);
    ARROW_ASSIGN_OR_RAISE(rows, KeepRows(rows, [&](int64_t row) {
                            return offsets[row] >= range.start && offsets[row] < range.end;
                          }));
    if (rows->num_rows() > 0) bytes += BytesOf(*pieces.emplace_back(std::move(rows)));
  }
  if (pieces.empty()) return Error(Code::kCorrupt, "the bounds of a lake file are wrong");
  ARROW_ASSIGN_OR_RAISE(const RowsPtr rows, ConcatenateRows(pieces));
  const int64_t* offsets = NumbersOf(*rows, system_.offset);
  std::vector<int64_t> order;
  for (int64_t row = 0; row < rows->num_rows(); ++row) {
    if (offsets[row] < range.end) order.push_back(row);
  }
  std::ranges::sort(order, {}, [&](int64_t row) { return offsets[row]; });
  return TakeRows(rows, std::move(order));
}

Status Replay::CheckHole(const PartitionBucket& stream_bucket, Offset from, Offset to) {
  if (from == to) return Status::OK();
  if (source_.has_holes && !rows_) {
    ARROW_ASSIGN_OR_RAISE(const auto* splits, SplitsOf(""));
    rows_ = 0;
    for (const LakeSplit& split : *splits) *rows_ += split.rows;
  }
  if (rows_ == source_.expected_rows) return Status::OK();
  return Error(Code::kOffsetOutOfRange,
               "offsets {} to {} of {} of {} are neither in the log nor in the lake, from which "
               "another engine has deleted rows; subscribe from offset {} to go on without them",
               from, to - 1, BucketText(stream_bucket), source_.table.path.ToString(), to);
}

Result<std::string> Replay::Encode(const PartitionBucket& stream_bucket, const RowsPtr& rows,
                                   size_t max_bytes) {
  ARROW_ASSIGN_OR_RAISE(const BatchEncoder encoder, BatchEncoder::For(source_.table));
  ARROW_ASSIGN_OR_RAISE(const RowsPtr values, rows->SelectColumns(FirstColumns(system_.bucket)));
  const int64_t* offsets = NumbersOf(*rows, system_.offset);
  const int64_t* times = NumbersOf(*rows, system_.timestamp);
  const int64_t count = rows->num_rows();
  const auto is_doubled = [&](int64_t row) {
    return row + 1 < count && offsets[row + 1] == offsets[row];
  };
  if (is_doubled(0)) {
    return Error(Code::kOffsetOutOfRange,
                 "the lake has offset {} of {} of {} twice, so it cannot be replayed; delete the "
                 "row that another engine added",
                 offsets[0], BucketText(stream_bucket), source_.table.path.ToString());
  }
  std::string batches;
  int64_t first = 0;
  // What is wrong after a sound batch is reported by the read that starts there.
  while (first < count && !is_doubled(first) &&
         (first == 0 ||
          CheckHole(stream_bucket, Offset(offsets[first - 1]) + 1, Offset(offsets[first])).ok())) {
    int64_t end = first + 1;
    while (end < count && offsets[end] == offsets[end - 1] + 1 && times[end] == times[first] &&
           !is_doubled(end))
      ++end;
    ARROW_ASSIGN_OR_RAISE(std::string batch, encoder.Encode(*values->Slice(first, end - first)));
    if (first > 0 && batches.size() + batch.size() > max_bytes) break;
    StampBatch(batch, Offset(offsets[first]), FloorDiv<int64_t>(times[first], 1000));
    batches += batch;
    first = end;
  }
  bytes_per_row_ = std::ssize(batches) / first + 1;
  return batches;
}

Result<std::string> Replay::Read(const PartitionBucket& stream_bucket, Offset offset, Offset end,
                                 size_t max_bytes) {
  ARROW_ASSIGN_OR_RAISE(const Offset first, FirstOffsetIn({stream_bucket, offset, end}));
  ARROW_RETURN_NOT_OK(CheckHole(stream_bucket, offset, first));
  if (first == end) return std::string();
  ARROW_ASSIGN_OR_RAISE(const RowsPtr rows, RowsFrom({stream_bucket, first, end}, max_bytes));
  return Encode(stream_bucket, rows, max_bytes);
}

Result<std::optional<Offset>> Replay::OffsetAt(const PartitionBucket& stream_bucket,
                                               int64_t time_ms, Offset start, Offset end) {
  const int64_t time = std::clamp(time_ms, INT64_MIN / 1000, INT64_MAX / 1000) * 1000;
  ARROW_ASSIGN_OR_RAISE(const Offset found, FirstOffsetIn({stream_bucket, start, end, time}));
  // Rows that are lost just before it may have been stamped late enough too.
  if (found > start) {
    ARROW_ASSIGN_OR_RAISE(const Offset before, FirstOffsetIn({stream_bucket, found - 1, found}));
    ARROW_RETURN_NOT_OK(CheckHole(stream_bucket, found - 1, before));
  }
  return found == end ? std::nullopt : std::optional(found);
}

}  // namespace tarn
