#include "tarn/paimon/missing_buckets.h"

#include <algorithm>
#include <map>

#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/record_batch.h>

#include "tarn/lake/rows/conform.h"
#include "tarn/lake/rows/row_filter.h"
#include "tarn/record/bucketing.h"
#include "tarn/record/key_buckets.h"

namespace tarn::paimon {
namespace {

/// `bucket_at` and `key_at` say where the bucket and the table's bucket key are in `rows`.
Result<RowsPtr> FillBuckets(const TableDescriptor& table, const arrow::RecordBatch& rows,
                            int bucket_at, const std::vector<int>& key_at) {
  ARROW_ASSIGN_OR_RAISE(const KeyHash hash, KeyHash::For(table));
  ARROW_ASSIGN_OR_RAISE(const KeyEncoder encoder, KeyEncoder::ForBucketKey(table));
  const std::optional<KeyBuckets> disputes = KeyBuckets::For(table);
  std::map<int, std::shared_ptr<arrow::Array>> key_columns;
  for (size_t i = 0; const int column : encoder.columns()) {
    // The hash is of the stream's types, which may be narrower than the lake's.
    ARROW_ASSIGN_OR_RAISE(
        const auto values,
        CastFromLake(rows.column_data(key_at[i++]), table.schema.columns[column].type.ToArrow()));
    key_columns[column] = arrow::MakeArray(values);
  }

  const arrow::Int32Array stored(rows.column_data(bucket_at));
  arrow::Int32Builder buckets;
  std::vector<Datum> values(table.schema.columns.size());
  std::string key;
  for (int64_t row = 0; row < rows.num_rows(); ++row) {
    std::optional<int32_t> bucket = stored[row];
    if (!bucket) {
      for (const auto& [column, array] : key_columns) values[column] = DatumAt(*array, row);
      ARROW_ASSIGN_OR_RAISE(const BucketNumber home, hash.BucketOf(values));
      ARROW_RETURN_NOT_OK(encoder.Encode(values, key));
      if (!disputes || !disputes->OfBucketKey(key, home)) bucket = home;
    }
    ARROW_RETURN_NOT_OK(bucket ? buckets.Append(*bucket) : buckets.AppendNull());
  }
  ARROW_ASSIGN_OR_RAISE(const auto filled, buckets.Finish());
  return rows.SetColumn(bucket_at, rows.schema()->field(bucket_at), filled);
}

class BucketedSplit final : public SplitReader {
 public:
  /// `bucket` and `key` say where the bucket and the bucket key are among the columns of `stored`.
  BucketedSplit(std::unique_ptr<SplitReader> stored, const TableDescriptor& table, int bucket,
                std::vector<int> key)
      : stored_(std::move(stored)),
        table_(std::make_shared<const TableDescriptor>(table)),
        bucket_(bucket),
        key_(std::move(key)) {}

  int parts() const override { return stored_->parts(); }

  ValueBounds BoundsOf(int part, int column) const override {
    return column == bucket_ && MayLackBuckets(part) ? ValueBounds()
                                                     : stored_->BoundsOf(part, column);
  }

  void WillRead(int part, const std::vector<int>& columns) override {
    if (!FillsBuckets(part, columns)) stored_->WillRead(part, columns);
  }

  Result<RowSource> Read(int part, const std::vector<int>& columns) override {
    if (!FillsBuckets(part, columns)) return stored_->Read(part, columns);
    std::vector<int> read = columns, key_at = key_;
    const int bucket_at = PositionIn(read, bucket_);
    for (int& column : key_at) column = PositionIn(read, column);
    ARROW_ASSIGN_OR_RAISE(RowSource rows, stored_->Read(part, read));
    return MapRows(std::move(rows),
                   [table = table_, bucket_at, key_at,
                    wanted = FirstColumns(columns.size())](const RowsPtr& some) -> Result<RowsPtr> {
                     ARROW_ASSIGN_OR_RAISE(const RowsPtr filled,
                                           FillBuckets(*table, *some, bucket_at, key_at));
                     return filled->SelectColumns(wanted);
                   });
  }

 private:
  bool FillsBuckets(int part, const std::vector<int>& columns) const {
    return std::ranges::count(columns, bucket_) > 0 && MayLackBuckets(part);
  }

  bool MayLackBuckets(int part) const { return stored_->BoundsOf(part, bucket_).may_have_nulls; }

  const std::unique_ptr<SplitReader> stored_;
  const std::shared_ptr<const TableDescriptor> table_;
  const int bucket_;
  const std::vector<int> key_;
};

}  // namespace

Result<std::unique_ptr<SplitReader>> OpenWithBuckets(const Definition& table,
                                                     std::vector<Field> fields,
                                                     const OpenWithFields& open) {
  const TableDescriptor& stream = table.source.descriptor;
  const auto position_of = [&](std::string_view name) {
    return static_cast<int>(std::ranges::find(fields, name, &Field::name) - fields.begin());
  };
  const int bucket = position_of(kBucketColumn);
  if (!table.layout.HasKeys() || bucket == std::ssize(fields)) return open(std::move(fields));
  std::vector<int> key;
  for (const std::string& name : stream.bucket_keys) {
    if (key.emplace_back(position_of(name)) == std::ssize(fields))
      fields.push_back(*std::ranges::find(table.fields, name, &Field::name));
  }
  ARROW_ASSIGN_OR_RAISE(auto stored, open(std::move(fields)));
  return std::make_unique<BucketedSplit>(std::move(stored), stream, bucket, std::move(key));
}

}  // namespace tarn::paimon
