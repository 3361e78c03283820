#pragma once

#include <memory>
#include <vector>

#include "tarn/model/data_type.h"
#include "tarn/record/split.h"

namespace tarn::client {

/// What rows and values that have been read refer to: an array with its type, and likewise for its
/// parts. A batch is a column of type ROW.
struct ValueColumn {
  /// `row_type` has the batch's columns. A pointer to any part can share ownership of the result.
  static std::shared_ptr<const ValueColumn> Of(RowsPtr rows,
                                               std::shared_ptr<const DataType> row_type);

  const DataType* type = nullptr;
  const arrow::Array* array = nullptr;  ///< Null for the batch.
  bool has_nulls = false;
  std::vector<ValueColumn> parts;

  // Of the batch alone.
  RowsPtr rows;
  std::shared_ptr<const DataType> row_type;
};

/// The ROW of these columns of a table, or of all if there are none.
std::shared_ptr<const DataType> RowTypeOf(const std::vector<Field>& columns,
                                          const std::vector<int>& chosen = {});

}  // namespace tarn::client
