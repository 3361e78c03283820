#pragma once

// Rows and batches for unit tests.

#include <arrow/array.h>
#include <arrow/json/from_string.h>
#include <arrow/record_batch.h>

#include "tarn/base/testing.h"
#include "tarn/record/arrow_batch.h"
#include "tarn/record/split.h"

namespace tarn {

/// From a JSON array with an array for each row.
inline RowsPtr RowsOf(const std::shared_ptr<arrow::Schema>& schema, const std::string& json) {
  const auto structs =
      Must(arrow::json::ArrayFromJSONString(arrow::struct_(schema->fields()), json));
  return Must(arrow::RecordBatch::FromStructArray(structs));
}

/// A batch of `count` rows whose body is opaque, for code that never decodes it.
inline std::string OpaqueBatch(int32_t count, std::string_view body, int64_t writer = kNoWriter,
                               int32_t sequence = -1) {
  std::string batch = StartBatch(SchemaId(1), count).append(body);
  SetBatchWriter(batch, writer, sequence);
  FinishBatch(batch);
  return batch;
}

}  // namespace tarn
