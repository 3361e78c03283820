#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include <arrow/type_fwd.h>

#include "tarn/base/status.h"

namespace tarn {

using RowsPtr = std::shared_ptr<arrow::RecordBatch>;

/// Gives `take` the rows of each group that has any, in their original order. `group_of_row` has a
/// number below `groups` for each row. Each part owns its memory, unless it is the whole.
Status SplitRows(const RowsPtr& rows, std::span<const uint32_t> group_of_row, uint32_t groups,
                 const std::function<Status(uint32_t group, RowsPtr part)>& take);

/// Likewise, for the rows of several batches with the same schema, one after another.
Status SplitRows(const arrow::RecordBatchVector& pieces, std::span<const uint32_t> group_of_row,
                 uint32_t groups, const std::function<Status(uint32_t group, RowsPtr part)>& take);

/// One batch from several with the same schema. There is at least one.
Result<RowsPtr> ConcatenateRows(const arrow::RecordBatchVector& parts);

/// The bytes that the rows refer to, which for a slice are fewer than it keeps alive.
int64_t BytesOf(const arrow::RecordBatch& rows);

}  // namespace tarn
