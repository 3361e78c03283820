#include "tarn/record/arrow_batch.h"

#include <arrow/array/data.h>
#include <arrow/buffer.h>
#include <arrow/io/memory.h>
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

}  // namespace tarn
