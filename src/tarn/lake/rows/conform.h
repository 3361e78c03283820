#pragma once

// Values on their way between a log's types and a lake's.

#include <memory>

#include <arrow/type_fwd.h>

#include "tarn/record/split.h"
#include "tarn/serde/cast.h"

namespace tarn {

/// The rows in a lake's types, sharing what needs no change. `schema` has the same shape, and may
/// differ in names and metadata, in int32 for smaller integers, in binary for fixed-size binary,
/// and in the unit of any time or timestamp. Finer units are rounded down.
///
/// Fails with kInvalid, naming the column, for a value that the lake cannot hold.
Result<RowsPtr> ConformRows(const arrow::RecordBatch& rows,
                            const std::shared_ptr<arrow::Schema>& schema);

/// A lake's values in a log's type. Nested fields are found by name, or else by position, and those
/// that another engine has added are left out. kCorrupt for a value that the type cannot hold.
Result<ArrayDataPtr> CastFromLake(const ArrayDataPtr& values,
                                  const std::shared_ptr<arrow::DataType>& type);

}  // namespace tarn
