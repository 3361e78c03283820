#include "tarn/tables/lakes/stored_rows.h"

#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/record_batch.h>

#include "tarn/lake/rows/row_filter.h"
#include "tarn/scan/bucket_filters.h"
#include "tarn/scan/union_scan.h"

namespace tarn {
namespace {

Result<RowsPtr> AsStoredRows(const KeyTable& table, const WantedBuckets& wanted,
                             const arrow::RecordBatch& rows) {
  ARROW_ASSIGN_OR_RAISE(const RowBuckets buckets,
                        RowBuckets::Of(rows, BucketColumnsOf(table.info().descriptor)));
  if (const Status checked = buckets.CheckAllHaveBuckets(); !checked.ok()) {
    return Error(Code::kInvalidTable, "{}; delete it from the lake, and write it through Tarn",
                 checked.message());
  }
  ARROW_ASSIGN_OR_RAISE(const RowsPtr own,
                        rows.SelectColumns(FirstColumns(table.columns().size())));
  arrow::Int64Builder numbers;
  arrow::BinaryBuilder keys, values;
  Row row;
  std::string key;
  for (int64_t i = 0; i < rows.num_rows(); ++i) {
    const auto found = wanted.find(buckets[i]);
    if (found == wanted.end()) continue;
    table.ReadRow(*own, i, row);
    ARROW_RETURN_NOT_OK(table.key().Encode(row, key));
    ARROW_ASSIGN_OR_RAISE(const std::string value, table.ValueOf(row));
    ARROW_RETURN_NOT_OK(numbers.Append(found->second) & keys.Append(key) & values.Append(value));
  }
  arrow::ArrayVector columns(3);
  ARROW_RETURN_NOT_OK(numbers.Finish(&columns[kBucketNumber]) & keys.Finish(&columns[kStoredKey]) &
                      values.Finish(&columns[kStoredValue]));
  const auto schema = arrow::schema(
      {{"bucket", arrow::int64()}, {"key", arrow::binary()}, {"value", arrow::binary()}});
  return arrow::RecordBatch::Make(schema, columns[kBucketNumber]->length(), columns);
}

}  // namespace

std::string_view StoredBytes(const arrow::RecordBatch& rows, StoredColumn column, int64_t row) {
  return static_cast<const arrow::BinaryArray&>(*rows.column(column)).GetView(row);
}

int64_t BucketNumberAt(const arrow::RecordBatch& rows, int64_t row) {
  return rows.column_data(kBucketNumber)->GetValues<int64_t>(1)[row];
}

Result<RowSource> ReadStoredRows(LakeReader& lake, const LakeProgress& progress, KeyTablePtr table,
                                 WantedBuckets wanted) {
  const TableDescriptor& descriptor = table->info().descriptor;
  UnionScan scan{descriptor, FirstColumns(SystemColumns(descriptor).bucket + 1)};
  if (const std::string& first = wanted.begin()->first.first; first == wanted.rbegin()->first.first)
    scan.filter = BucketFilters(descriptor).FilterFor(first);
  if (progress.snapshot_id)
    ARROW_RETURN_NOT_OK(lake.Plan(*progress.snapshot_id, scan.filter).Value(&scan.splits));
  return MapRows(ReadUnion(std::move(scan)),
                 [table = std::move(table), wanted = std::move(wanted)](const RowsPtr& rows) {
                   return AsStoredRows(*table, wanted, *rows);
                 });
}

}  // namespace tarn
