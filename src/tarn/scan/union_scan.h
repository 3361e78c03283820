#pragma once

// A table's rows from a lake snapshot and from the log after it, each once.

#include <functional>
#include <vector>

#include "tarn/lake/lake.h"
#include "tarn/lake/rows/partition_buckets.h"

namespace tarn {

/// Gives a range of a log piece by piece, and null rows after the last. A piece's change types last
/// until the next call.
using ChangeSource = std::function<Result<LakeRows>()>;

/// What the lake lacks of one bucket. The functions may be called more than once.
struct HotBucket {
  PartitionBucket stream_bucket;
  /// The log after the snapshot, always the same range. Null if the snapshot and the log do not add
  /// up to the bucket.
  std::function<ChangeSource()> changes;
  /// Of a primary-key table: all that the bucket holds, with the columns of LakeColumns.
  std::function<Result<RowSource>()> keys;
};

struct UnionScan {
  TableDescriptor table;
  std::vector<int> columns;  ///< Of LakeColumns, each once.
  /// It only prunes, so rows that do not pass may come too.
  Filter filter;
  std::vector<LakeSplit> splits;
  std::vector<HotBucket> buckets;
  /// For the keys that changed after the snapshot. A bucket whose changes do not fit is read from
  /// its keys instead.
  int64_t memory_bytes = 64 << 20;
  /// For a log table with no partitions, whose `changes` then reach back into the snapshot. They
  /// are read first, and the lake gives only the offsets that they lacked.
  bool prefers_log = false;
};

/// The lake's rows come first, unless the log is preferred. It does no I/O until the first call.
RowSource ReadUnion(UnionScan scan);

/// Batches with one column of numbers, which add up to the scan's rows. It has no filter. The
/// splits of a log table are counted from their metadata, and are not opened.
RowSource CountUnion(UnionScan scan);

}  // namespace tarn
