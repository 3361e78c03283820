#pragma once

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "tarn/model/partition_name.h"
#include "tarn/record/bucketing.h"
#include "tarn/stream/table.h"

namespace tarn::stream {

/// As the bucket of a row of a table with no bucket key.
inline constexpr BucketNumber kAnyBucket{-1};

/// Finds the partition and the bucket of a table's rows. Thread-safe. It blocks when it meets a
/// partition for the first time.
class RowRouter {
 public:
  /// For writing, it creates the partitions that are missing. Fails if it cannot hash the key.
  static Result<RowRouter> For(std::shared_ptr<Table> table, bool writing);

  Result<BucketId> Route(const std::vector<Datum>& row) const;
  /// The rows of each bucket that gets any.
  Result<std::vector<std::pair<BucketId, RowsPtr>>> Route(const RowsPtr& rows) const;

 private:
  RowRouter(std::shared_ptr<Table> table, bool writing)
      : table_(std::move(table)), writing_(writing), namer_(table_->descriptor()) {}

  Result<PartitionId> IdOfPartition(const std::string& name) const;

  std::shared_ptr<Table> table_;
  bool writing_;
  PartitionNamer namer_;
  std::optional<KeyHash> hash_;
};

/// Checks a program's batch against the table, and gives it the table's schema. Only the columns
/// that are `wanted` must keep to NOT NULL.
Result<RowsPtr> Conformed(const Table& table, const arrow::RecordBatch& given,
                          const std::vector<bool>& wanted);

}  // namespace tarn::stream
