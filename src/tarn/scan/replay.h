#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tarn/lake/reading.h"
#include "tarn/record/log_format.h"
#include "tarn/scan/open_splits.h"
#include "tarn/scan/part_cache.h"

namespace tarn {

/// Whether a lake gives back a log table's rows exactly as a client would read them from the log.
bool IsReplayable(const TableDescriptor& table);

/// Rebuilds a log table's batches from one snapshot of its lake. For one thread at a time.
///
/// Clients pass over missing offsets without a word, so a hole is served only if Tarn has left
/// some, and the snapshot has as many rows as Tarn left. Otherwise it is kOffsetOutOfRange, as is
/// an offset that the lake has twice.
class Replay {
 public:
  struct Source {
    TableInfo table;
    std::shared_ptr<LakeReader> lake;
    int64_t snapshot_id = 0;
    int64_t expected_rows = 0;
    bool has_holes = false;    ///< Whether Tarn has left any offset without a row.
    std::string cache_prefix;  ///< Of this lake table alone.
  };

  Replay(Source source, PartCache& cache);

  /// Batches from the first row at or after `offset`, and before `end`: as many as fit `max_bytes`,
  /// and at least one. Empty if there is no such row.
  Result<std::string> Read(const PartitionBucket& stream_bucket, Offset offset, Offset end,
                           size_t max_bytes);
  /// The first row from `start` and before `end`, whatever is missing before it; or else `end`.
  Result<Offset> NextOffset(const PartitionBucket& stream_bucket, Offset start, Offset end) {
    return FirstOffsetIn({stream_bucket, start, end});
  }
  /// The first row from `start` and before `end` that was stamped at `time_ms` or later.
  Result<std::optional<Offset>> OffsetAt(const PartitionBucket& stream_bucket, int64_t time_ms,
                                         Offset start, Offset end);

 private:
  /// The rows of one bucket within offsets and times. A visit may lower `end`.
  struct Range {
    PartitionBucket stream_bucket;
    Offset start, end;
    int64_t earliest_time = INT64_MIN;
    int64_t latest_time = INT64_MAX;
  };

  struct PartBounds {
    ValueBounds buckets, offsets, timestamps;

    bool MayHold(const Range& range) const;
  };

  using Visit = std::function<Status(const SortedPartPtr&, const SortedPart::Chunk&)>;

  /// In order of their least offsets.
  Result<const std::vector<LakeSplit>*> SplitsOf(const std::string& partition);
  Status VisitChunks(const Range& range, const Visit& visit);
  /// Begins to open those of these that have not been seen, and that the bucket's reader will need.
  void OpenAhead(std::span<const LakeSplit> splits, const Range& range);
  std::string PartName(const std::string& split, int part) const;
  Status VisitSplit(const LakeSplit& split, const Range& range, const Visit& visit);
  /// `range.end` if there is none.
  Result<Offset> FirstOffsetIn(Range range);
  /// In order. There is a row at `range.start`.
  Result<RowsPtr> RowsFrom(Range range, size_t max_bytes);
  Result<std::string> Encode(const PartitionBucket& stream_bucket, const RowsPtr& rows,
                             size_t max_bytes);
  Status CheckHole(const PartitionBucket& stream_bucket, Offset from, Offset to);

  const Source source_;
  PartCache& cache_;
  const SystemColumns system_{source_.table.descriptor};
  std::map<std::string, std::vector<LakeSplit>> splits_;  ///< By partition.
  std::map<std::string, std::vector<PartBounds>> parts_;  ///< By split.
  std::optional<int64_t> rows_;
  int64_t bytes_per_row_ = 32;  ///< In the last batches that were sent.
  std::optional<BucketNumber> first_bucket_;
  bool has_several_buckets_ = false;  ///< Whether any other than the first has been read.
  OpenSplits open_;                   ///< Last, as its threads use the others.
};

}  // namespace tarn
