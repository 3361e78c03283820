#include "tarn/lake/rows/partition_buckets.h"

#include <algorithm>
#include <map>

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "tarn/lake/rows/row_filter.h"
#include "tarn/model/partition_name.h"

namespace tarn {

std::vector<int> BucketColumnsOf(const TableDescriptor& table, int bucket) {
  std::vector<int> columns = PartitionNamer(table).columns();
  columns.insert(columns.begin(), bucket);
  return columns;
}

std::string PartitionNameOf(std::span<const DataType> types, std::span<const Datum> values) {
  std::string name;
  for (size_t i = 0; i < values.size(); ++i) {
    if (i > 0) name += '$';
    if (!values[i].IsNull()) name += PartitionValueText(types[i], values[i]);
  }
  return name;
}

Result<RowBuckets> RowBuckets::Of(const arrow::RecordBatch& rows, std::span<const int> at) {
  const arrow::ArrayVector& arrays = rows.columns();
  // A lake may count times in another unit than the log does.
  std::vector<DataType> key_types;
  for (const int column : at.subspan(1))
    ARROW_RETURN_NOT_OK(TypeOfArrow(*arrays[column]->type()).Value(&key_types.emplace_back()));
  RowBuckets result;
  result.of_row.reserve(rows.num_rows());
  std::map<PartitionBucket, uint32_t> numbers;
  std::vector<Datum> values(at.size());
  for (int64_t row = 0; row < rows.num_rows(); ++row) {
    bool is_as_before = row > 0;
    for (size_t i = 0; i < at.size(); ++i) {
      Datum value = DatumAt(*arrays[at[i]], row);
      // Zero and minus zero are equal, and name two partitions.
      is_as_before = is_as_before && !std::holds_alternative<double>(value) &&
                     !IsLess(value, values[i]) && !IsLess(values[i], value);
      values[i] = std::move(value);
    }
    if (is_as_before) {
      result.of_row.push_back(result.of_row.back());
      continue;
    }
    PartitionBucket stream_bucket{
        PartitionNameOf(key_types, std::span(values).subspan(1)),
        values[0].IsNull() ? kNoBucket : static_cast<int32_t>(std::get<int64_t>(values[0]))};
    const auto [entry, is_new] = numbers.try_emplace(stream_bucket, numbers.size());
    if (is_new) result.stream_buckets.push_back(std::move(stream_bucket));
    result.of_row.push_back(entry->second);
  }
  return result;
}

Status RowBuckets::CheckAllHaveBuckets() const {
  if (std::ranges::count(stream_buckets, kNoBucket, &PartitionBucket::second) == 0)
    return Status::OK();
  return Error(Code::kCorrupt, "a row of the lake has no {}", kBucketColumn);
}

Status RaiseOffsets(const RowSource& source, NamedOffsets& offsets) {
  return ForEachBatch(source, [&](const RowsPtr& rows) -> Status {
    const std::vector<int> at = FirstColumns(rows->num_columns() - 1);
    ARROW_ASSIGN_OR_RAISE(const RowBuckets where, RowBuckets::Of(*rows, at));
    const auto& positions = static_cast<const arrow::Int64Array&>(*rows->columns().back());
    for (int64_t row = 0; row < rows->num_rows(); ++row) {
      if (where[row].second == RowBuckets::kNoBucket || positions.IsNull(row)) continue;
      Offset& end = offsets[where[row]];
      end = std::max(end, Offset(positions.Value(row)) + 1);
    }
    return Status::OK();
  });
}

}  // namespace tarn
