#include "tarn/record/arrow_batch.h"

#include <arrow/array/data.h>
#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

namespace tarn {
namespace {

/// Arrow would write what follows a short slice too, and the server could take that for a column of
/// a wider type.
std::shared_ptr<arrow::RecordBatch> WithoutSlack(const arrow::RecordBatch& rows) {
  arrow::ArrayDataVector columns = rows.column_data();
  for (auto& column : columns) {
    const int64_t size = (column->offset + column->length) * column->type->byte_width();
    if (size <= 0 || column->buffers[1]->size() <= size) continue;
    column = column->Copy();
    column->buffers[1] = arrow::SliceBuffer(column->buffers[1], 0, size);
  }
  return arrow::RecordBatch::Make(rows.schema(), rows.num_rows(), std::move(columns));
}

}  // namespace

Result<std::shared_ptr<arrow::RecordBatch>> DecodeArrowMessage(
    std::string_view body, const std::shared_ptr<arrow::Schema>& schema) {
  // A copy is aligned, and buffers that were not compressed can go on pointing into it.
  ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> copy,
                        arrow::AllocateBuffer(std::ssize(body)));
  body.copy(copy->mutable_data_as<char>(), body.size());
  arrow::io::BufferReader stream(std::move(copy));
  auto options = arrow::ipc::IpcReadOptions::Defaults();
  options.use_threads = false;
  options.max_recursion_depth = 128;
  options.ensure_alignment = arrow::ipc::Alignment::kDataTypeSpecificAlignment;
  const arrow::ipc::DictionaryMemo no_dictionaries;
  ARROW_ASSIGN_OR_RAISE(auto rows,
                        arrow::ipc::ReadRecordBatch(schema, &no_dictionaries, options, &stream));
  ARROW_RETURN_NOT_OK(rows->ValidateFull());
  return rows;
}

Result<std::string> EncodeArrowBatch(const arrow::RecordBatch& rows, int schema_id,
                                     const std::shared_ptr<arrow::util::Codec>& codec) {
  auto options = arrow::ipc::IpcWriteOptions::Defaults();
  options.use_threads = false;
  options.max_recursion_depth = 128;
  options.codec = codec;
  arrow::ipc::IpcPayload payload;
  ARROW_RETURN_NOT_OK(arrow::ipc::GetRecordBatchPayload(*WithoutSlack(rows), options, &payload));

  std::string batch = StartBatch(schema_id, static_cast<int32_t>(rows.num_rows()));
  const int64_t size = arrow::ipc::GetPayloadSize(payload, options);
  batch.resize(BatchView::kHeaderSize + size);
  arrow::io::FixedSizeBufferWriter stream(
      arrow::MutableBuffer::Wrap(&batch[BatchView::kHeaderSize], size));
  int32_t metadata_size = 0;
  ARROW_RETURN_NOT_OK(arrow::ipc::WriteIpcPayload(payload, options, &stream, &metadata_size));
  FinishBatch(batch);
  return batch;
}

Result<std::shared_ptr<arrow::RecordBatch>> DecodeArrowBatch(
    BatchView batch, const std::shared_ptr<arrow::Schema>& schema) {
  if (batch.count() == 0) return arrow::RecordBatch::MakeEmpty(schema);
  auto rows = DecodeArrowMessage(batch.body(), schema);
  if (rows.ok() ? (*rows)->num_rows() == batch.count() : rows.status().IsOutOfMemory()) return rows;
  return Error(Code::kCorrupt, "the batch at offset {} cannot be decoded: {}", batch.base_offset(),
               rows.ok() ? "its row count is not the header's" : rows.status().message());
}

}  // namespace tarn
