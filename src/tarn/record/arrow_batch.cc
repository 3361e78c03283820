#include "tarn/record/arrow_batch.h"

#include <arrow/array/data.h>
#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "tarn/base/bytes.h"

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

Status AppendArrowMessage(const arrow::RecordBatch& rows,
                          const std::shared_ptr<arrow::util::Codec>& codec, std::string& out) {
  auto options = arrow::ipc::IpcWriteOptions::Defaults();
  options.use_threads = false;
  options.max_recursion_depth = kArrowMessageDepth;
  options.codec = codec;
  arrow::ipc::IpcPayload payload;
  ARROW_RETURN_NOT_OK(arrow::ipc::GetRecordBatchPayload(*WithoutSlack(rows), options, &payload));

  const size_t start = out.size();
  const int64_t size = arrow::ipc::GetPayloadSize(payload, options);
  GrowForOverwrite(out, start + size);
  arrow::io::FixedSizeBufferWriter stream(arrow::MutableBuffer::Wrap(&out[start], size));
  int32_t metadata_size = 0;
  return arrow::ipc::WriteIpcPayload(payload, options, &stream, &metadata_size);
}

Result<std::string> EncodeArrowBatch(const arrow::RecordBatch& rows, SchemaId schema_id,
                                     const std::shared_ptr<arrow::util::Codec>& codec) {
  std::string batch = StartBatch(schema_id, static_cast<int32_t>(rows.num_rows()));
  ARROW_RETURN_NOT_OK(AppendArrowMessage(rows, codec, batch));
  FinishBatch(batch);
  return batch;
}

}  // namespace tarn
