#include <arrow/array.h>
#include <arrow/compute/api_vector.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/writer.h>
#include <parquet/file_writer.h>

#include "tarn/lake/files/parquet_encoder.h"

namespace tarn {
namespace {

class ArrowEncoder final : public ParquetEncoder {
 public:
  explicit ArrowEncoder(std::unique_ptr<parquet::arrow::FileWriter> writer)
      : writer_(std::move(writer)) {}

  Status Write(const arrow::RecordBatch& rows, Selection selection) override {
    if (selection.empty()) return writer_->WriteRecordBatch(rows);
    ARROW_ASSIGN_OR_RAISE(const auto copy, Selected(rows, selection));
    return writer_->WriteRecordBatch(*copy);
  }

  Status EndRowGroup() override { return writer_->NewBufferedRowGroup(); }

  Result<std::shared_ptr<parquet::FileMetaData>> Finish() override {
    ARROW_RETURN_NOT_OK(writer_->Close());
    return writer_->metadata();
  }

 private:
  const std::unique_ptr<parquet::arrow::FileWriter> writer_;
};

}  // namespace

Result<std::unique_ptr<ParquetEncoder>> ParquetEncoder::OpenArrow(const Target& target) {
  std::unique_ptr<parquet::arrow::FileWriter> writer;
  ARROW_RETURN_NOT_OK(parquet::arrow::FileWriter::Make(
      target.properties->memory_pool(),
      parquet::ParquetFileWriter::Open(target.out, target.root, target.properties), target.schema,
      parquet::default_arrow_writer_properties(), &writer));
  return std::make_unique<ArrowEncoder>(std::move(writer));
}

Result<std::shared_ptr<arrow::Array>> Selected(std::shared_ptr<arrow::Array> array,
                                               Selection selection) {
  if (selection.empty()) return array;
  const arrow::UInt32Array rows(std::ssize(selection),
                                arrow::Buffer::Wrap(selection.data(), selection.size()));
  return arrow::compute::Take(*array, rows, arrow::compute::TakeOptions::NoBoundsCheck());
}

Result<std::shared_ptr<arrow::RecordBatch>> Selected(const arrow::RecordBatch& rows,
                                                     Selection selection) {
  arrow::ArrayVector columns = rows.columns();
  for (auto& column : columns) ARROW_RETURN_NOT_OK(Selected(column, selection).Value(&column));
  const int64_t count = selection.empty() ? rows.num_rows() : std::ssize(selection);
  return arrow::RecordBatch::Make(rows.schema(), count, std::move(columns));
}

}  // namespace tarn
