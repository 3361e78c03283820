#include "tarn/tiering/log_rows.h"

#include <algorithm>
#include <numeric>

#include <arrow/array.h>
#include <arrow/compare.h>
#include <arrow/record_batch.h>

namespace tarn {
namespace {

constexpr int64_t kPieceBytes = 4 << 20;

template <typename T>
std::shared_ptr<arrow::ArrayData> ColumnOf(const arrow::Field& field, std::vector<T> values) {
  const int64_t rows = std::ssize(values);
  return arrow::ArrayData::Make(field.type(), rows,
                                {nullptr, arrow::Buffer::FromVector(std::move(values))}, 0);
}

}  // namespace

LogRowDecoder::LogRowDecoder(const TableRecord& table)
    : table_(table),
      log_schema_(ToArrowSchema(table.info.descriptor.schema.columns)),
      lake_schema_(ToArrowSchema(LakeColumns(table.info.descriptor.schema))) {}

Result<DecodedBatch> LogRowDecoder::Decode(BatchView batch) {
  if (!decoders_.contains(batch.schema_id())) {
    ARROW_ASSIGN_OR_RAISE(Schema schema, table_.SchemaOf(batch.schema_id()));
    decoders_.try_emplace(batch.schema_id(), LogRowFormatOf(table_.info.descriptor),
                          std::move(schema.columns));
  }
  auto decoded = decoders_.at(batch.schema_id()).Decode(batch);
  if (CodeOf(decoded.status()) == Code::kCorrupt)
    return MakeError(Code::kInvalid, decoded.status().message());
  return decoded;
}

Result<LakeRows> LogRowDecoder::Piece(BatchView batch, const DecodedBatch& decoded,
                                      BucketNumber bucket, Offset from) const {
  const RowsPtr& rows = decoded.rows;

  constexpr int64_t kSystemBytesPerRow = 20;
  const int64_t total = rows->num_rows();
  const int64_t start = from - batch.base_offset();
  int64_t count = std::clamp<int64_t>(kPieceBytes / (BytesOf(*rows) / total + kSystemBytesPerRow),
                                      1, total - start);

  const std::string_view changes = decoded.change_types;
  // A round may end after any piece, but not inside an update.
  if (!changes.empty() && changes[start + count - 1] == kUpdateBefore && start + count < total)
    ++count;
  ARROW_ASSIGN_OR_RAISE(const RowsPtr piece,
                        InSchema(count == total ? rows : rows->Slice(start, count), log_schema_));
  std::vector<int64_t> offsets(count);
  std::iota(offsets.begin(), offsets.end(), from);
  return LakeRows{WithSystemColumns(*piece, bucket, std::move(offsets), batch.timestamp()),
                  changes.empty() ? changes : changes.substr(start, count)};
}

Result<LakeRows> LogRowDecoder::NextKeys(KeyCursor& cursor, const KeyTable& keys,
                                         BucketNumber bucket, int64_t now_ms) const {
  ARROW_ASSIGN_OR_RAISE(const auto builder, BatchBuilder::Make(log_schema_));
  int64_t bytes = 0;
  Status status;
  ARROW_RETURN_NOT_OK(cursor.Next([&](std::string_view, std::string_view value) {
    const auto stored = KvValue::Parse(value);
    if (stored.ok() && stored->schema_id > keys.info().schema_id)
      status = Error(Code::kStale, "a column was added during a round");
    const auto row = keys.ParseStored(value);
    status &= row.ok() ? builder->Append(*row) : row.status();
    bytes += std::ssize(value) + 8 * std::ssize(keys.columns());
    return status.ok() && bytes < kPieceBytes;
  }));
  ARROW_RETURN_NOT_OK(status);
  ARROW_ASSIGN_OR_RAISE(const RowsPtr rows, builder->Finish());
  return LakeRows{WithSystemColumns(
      *rows, bucket, std::vector<int64_t>(rows->num_rows(), cursor.offset() - 1), now_ms)};
}

bool LogRowDecoder::AreAllIn(const arrow::RecordBatch& rows, std::string_view partition) const {
  const auto options = arrow::EqualOptions::Defaults().nans_equal(true).signed_zeros_equal(false);
  std::vector<Datum> key;
  for (const int position : namer_.columns()) {
    const auto column = rows.column(position);
    if (!column->RangeEquals(1, column->length(), 0, column, options)) return false;
    key.push_back(DatumAt(*column, 0));
  }
  return namer_.OfKey(key).ValueOr("$") == partition;
}

RowsPtr LogRowDecoder::WithSystemColumns(const arrow::RecordBatch& rows, BucketNumber bucket,
                                         std::vector<int64_t> offsets, int64_t time_ms) const {
  const int64_t count = rows.num_rows();
  arrow::ArrayDataVector columns = rows.column_data();
  const auto system_fields = lake_schema_->fields().end() - 3;
  columns.push_back(ColumnOf(*system_fields[0], std::vector<int32_t>(count, bucket)));
  columns.push_back(ColumnOf(*system_fields[1], std::move(offsets)));
  columns.push_back(ColumnOf(*system_fields[2], std::vector<int64_t>(count, time_ms * 1000)));
  return arrow::RecordBatch::Make(lake_schema_, count, std::move(columns));
}

}  // namespace tarn
