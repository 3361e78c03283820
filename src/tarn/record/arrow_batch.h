#pragma once

#include <memory>
#include <string>

#include <arrow/type_fwd.h>
#include <arrow/util/type_fwd.h>

#include "tarn/base/status.h"
#include "tarn/record/batch.h"

namespace tarn {

/// Of Arrow's types, in which a map takes two levels.
inline constexpr int kArrowMessageDepth = 128;

/// Adds one IPC message to `out`. `codec` may be null, for no compression.
Status AppendArrowMessage(const arrow::RecordBatch& rows,
                          const std::shared_ptr<arrow::util::Codec>& codec, std::string& out);

/// An append-only batch of such a message, with no writer.
Result<std::string> EncodeArrowBatch(const arrow::RecordBatch& rows, SchemaId schema_id,
                                     const std::shared_ptr<arrow::util::Codec>& codec);

/// Decompresses a batch and validates every value, so the result is safe to use whoever wrote it.
/// The result owns its memory. Fails with kCorrupt.
Result<std::shared_ptr<arrow::RecordBatch>> DecodeArrowBatch(
    BatchView batch, const std::shared_ptr<arrow::Schema>& schema);

/// Likewise, for a bare IPC message.
Result<std::shared_ptr<arrow::RecordBatch>> DecodeArrowMessage(
    std::string_view body, const std::shared_ptr<arrow::Schema>& schema);

}  // namespace tarn
