#pragma once

// Between the rows of a lake and the buckets of the stream that they came from.

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tarn/model/partition_name.h"
#include "tarn/model/predicate.h"
#include "tarn/record/split.h"

namespace tarn {

/// A partition's name, which is empty in a table with none, and a bucket.
using StreamPlace = std::pair<std::string, int32_t>;

/// Where the system columns are among a table's LakeColumns.
struct SystemColumns {
  explicit SystemColumns(const TableDescriptor& table)
      : bucket(static_cast<int>(table.schema.columns.size())) {}

  int bucket;
  int offset = bucket + 1;
  int timestamp = bucket + 2;
};

class StreamPlaces {
 public:
  struct OfRows {
    std::vector<StreamPlace> places;  ///< Each once.
    std::vector<uint32_t> of_row;
  };

  explicit StreamPlaces(const TableDescriptor& table);

  /// Those of LakeColumns that tell a row's place: the bucket, then the partition keys.
  const std::vector<int>& columns() const { return columns_; }
  /// `at` says where those columns are in `rows`.
  Result<OfRows> Of(const arrow::RecordBatch& rows, std::span<const int> at) const;

  /// What all rows of the partition pass, as far as its name tells.
  Filter FilterFor(std::string_view partition) const;
  bool MayPass(const Filter& filter, const StreamPlace& place) const;

 private:
  std::vector<int> columns_;
  std::vector<DataType> key_types_;
};

}  // namespace tarn
