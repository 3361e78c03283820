#include "tarn/record/log_format.h"

#include <arrow/array.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>

#include "tarn/model/table_options.h"
#include "tarn/record/arrow_batch.h"
#include "tarn/record/arrow_layout.h"
#include "tarn/record/codecs.h"

namespace tarn {
namespace {

/// A record is its length, its change type and its row. Returns the change types.
template <typename Take>
Result<std::string> ParseRecords(RowFormat format, std::span<const Field> columns, BatchView batch,
                                 const Take& take) {
  ByteReader reader(batch.bytes().substr(BatchView::kHeaderSize));
  RowParser parser(format, kMaxDecodedBatchBytes);
  std::string change_types;
  while (std::ssize(change_types) < batch.count()) {
    const std::string_view record = reader.Take(reader.Get<uint32_t>());
    if (record.empty()) break;
    change_types += record[0];
    ARROW_ASSIGN_OR_RAISE(const auto row, parser.Parse(columns, record.substr(1)));
    ARROW_RETURN_NOT_OK(take(row));
  }
  if (std::ssize(change_types) == batch.count() && reader.remaining() == 0) return change_types;
  return Error(Code::kInvalid, "the batch is not {} records in the table's log format, {}",
               batch.count(), format == RowFormat::kIndexed ? "INDEXED" : "COMPACTED");
}

}  // namespace

std::optional<RowFormat> LogRowFormatOf(const TableDescriptor& table) {
  const std::string format = table_option::kLogFormat.Text(table.properties);
  if (format == "arrow") return std::nullopt;
  return format == "indexed" ? RowFormat::kIndexed : RowFormat::kCompacted;
}

Result<BatchEncoder> BatchEncoder::For(const TableInfo& table) {
  using namespace table_option;
  const Properties& options = table.descriptor.properties;
  for (const Option* option : {&kLogFormat, &kCompression, &kZstdLevel}) {
    ARROW_RETURN_NOT_OK(option->Check(option->Text(options)));
  }
  BatchEncoder encoder;
  encoder.columns_ = table.descriptor.schema.columns;
  encoder.schema_id_ = table.schema_id;
  encoder.row_format_ = LogRowFormatOf(table.descriptor);
  if (const std::string name = kCompression.Text(options); name != "none") {
    ARROW_ASSIGN_OR_RAISE(
        encoder.codec_,
        name == "zstd" ? ZstdCodec(static_cast<int>(kZstdLevel.Number(options))) : Lz4Codec());
  }
  return encoder;
}

Status BatchEncoder::Check(const std::vector<Datum>& row) const {
  std::string unused;
  return row_format_ ? PutRow(*row_format_, columns_, row, unused) : Status::OK();
}

Status BatchEncoder::Check(const arrow::RecordBatch& rows) const {
  return row_format_ ? Encode(rows).status() : Status::OK();
}

Result<std::string> BatchEncoder::Encode(const arrow::RecordBatch& rows,
                                         std::string_view changes) const {
  if (!row_format_) {
    ARROW_ASSIGN_OR_RAISE(std::string batch, EncodeArrowBatch(rows, schema_id_, codec_));
    if (changes.empty()) return batch;
    batch[BatchView::kAttributesAt] = 0;
    FinishBatch(batch.insert(BatchView::kHeaderSize, changes));
    return batch;
  }
  std::string batch = StartBatch(schema_id_, static_cast<int32_t>(rows.num_rows()));
  if (!changes.empty()) batch[BatchView::kAttributesAt] = 0;
  std::vector<Datum> row(columns_.size());
  const arrow::ArrayVector& arrays = rows.columns();
  for (int64_t i = 0; i < rows.num_rows(); ++i) {
    for (size_t column = 0; column < row.size(); ++column)
      row[column] = DatumAt(*arrays[column], i);
    const size_t start = batch.size();
    batch.append(sizeof(int32_t) + 1, '\0');
    if (!changes.empty()) batch.back() = changes[i];
    ARROW_RETURN_NOT_OK(PutRow(*row_format_, columns_, row, batch));
    Store(&batch[start], static_cast<int32_t>(batch.size() - start - sizeof(int32_t)));
  }
  FinishBatch(batch);
  return batch;
}

BatchDecoder::BatchDecoder(std::optional<RowFormat> row_format, std::vector<Field> columns)
    : row_format_(row_format), columns_(std::move(columns)), schema_(ToArrowSchema(columns_)) {}

Result<DecodedBatch> BatchDecoder::Decode(BatchView batch) const {
  if (!row_format_) {
    ARROW_ASSIGN_OR_RAISE(RowsPtr rows, DecodeArrowBatch(batch, schema_));
    return DecodedBatch{std::move(rows), std::string(batch.change_types())};
  }
  ARROW_ASSIGN_OR_RAISE(const auto builder, BatchBuilder::Make(schema_));
  auto change_types = ParseRecords(*row_format_, columns_, batch,
                                   [&](const auto& row) { return builder->Append(row); });
  if (CodeOf(change_types.status()) == Code::kInvalid) {
    return Recode(change_types.status(), Code::kCorrupt,
                  fmt::format("the batch at offset {} cannot be decoded", batch.base_offset()));
  }
  ARROW_RETURN_NOT_OK(change_types);
  ARROW_ASSIGN_OR_RAISE(RowsPtr rows, builder->Finish());
  return DecodedBatch{std::move(rows), *std::move(change_types)};
}

Result<std::string> CheckRowBatch(RowFormat format, std::span<const Field> columns,
                                  BatchView batch) {
  return ParseRecords(format, columns, batch, [](const auto&) { return Status::OK(); });
}

Result<RowsPtr> InSchema(const RowsPtr& rows, const std::shared_ptr<arrow::Schema>& schema) {
  if (rows->num_columns() == schema->num_fields()) return rows;
  arrow::ArrayVector columns = rows->columns();
  columns.resize(schema->num_fields());
  for (int i = rows->num_columns(); i < schema->num_fields(); ++i) {
    ARROW_ASSIGN_OR_RAISE(columns[i],
                          arrow::MakeArrayOfNull(schema->field(i)->type(), rows->num_rows()));
  }
  return arrow::RecordBatch::Make(schema, rows->num_rows(), std::move(columns));
}

}  // namespace tarn
