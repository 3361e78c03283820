#pragma once

// Between the rows of a lake and the buckets of the stream that they came from.

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tarn/lake/lake.h"

namespace tarn {

/// A partition's name, which is empty in a table with none, and a bucket.
using PartitionBucket = std::pair<std::string, BucketNumber>;

/// Where the system columns are among a table's LakeColumns.
struct SystemColumns {
  explicit SystemColumns(const TableDescriptor& table)
      : bucket(static_cast<int>(table.schema.columns.size())) {}

  int bucket;
  int offset = bucket + 1;
  int timestamp = bucket + 2;
};

/// The columns that tell a row's partition and bucket in the stream: the one at `bucket`, and then
/// the partition keys.
std::vector<int> BucketColumnsOf(const TableDescriptor& table, int bucket);

inline std::vector<int> BucketColumnsOf(const TableDescriptor& table) {
  return BucketColumnsOf(table, SystemColumns(table).bucket);
}

/// The name of the stream's partition whose keys have these values.
std::string PartitionNameOf(std::span<const DataType> types, std::span<const Datum> values);

struct RowBuckets {
  /// Of a row that another engine has added with none.
  static constexpr BucketNumber kNoBucket{-1};

  /// `at` says where the columns of BucketColumnsOf are in `rows`.
  static Result<RowBuckets> Of(const arrow::RecordBatch& rows, std::span<const int> at);

  const PartitionBucket& operator[](int64_t row) const { return stream_buckets[of_row[row]]; }
  /// kCorrupt if a row has no bucket.
  Status CheckAllHaveBuckets() const;

  std::vector<PartitionBucket> stream_buckets;  ///< Each once.
  std::vector<uint32_t> of_row;
};

/// Moves `offsets` past each row that has a bucket. The rows have the columns of BucketColumnsOf,
/// and then the offset.
Status RaiseOffsets(const RowSource& source, NamedOffsets& offsets);

}  // namespace tarn
