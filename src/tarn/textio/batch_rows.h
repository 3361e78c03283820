#pragma once

// Rows that come as Arrow batches, from Parquet or Arrow input.

#include <memory>
#include <vector>

#include <arrow/type_fwd.h>

#include "tarn/textio/column_map.h"
#include "tarn/textio/row_reader.h"

namespace tarn {

/// The column type that holds all values of an Arrow type. kInvalid if there is none.
Result<DataType> TypeHolding(const std::shared_ptr<arrow::DataType>& type);

/// As RowReader, for batches. A value is converted only if its column holds it exactly.
class BatchRows {
 public:
  BatchRows(std::vector<Field> columns, InputOptions options, RowReader::Hooks hooks);

  /// Gives each row to the hook `check`, up to an error.
  Status Read(const arrow::RecordBatch& batch);

  int64_t rows() const { return rows_; }
  bool failed_at_row() const { return failed_at_row_; }
  std::vector<std::string> Notes() const { return map_.Notes(!options_.deleting); }

 private:
  Status Convert(const arrow::Array& array, int64_t row, const DataType& type, Datum& out);
  Status Refuse(const arrow::RecordBatch& batch, int64_t row, const Status& why);

  const std::vector<Field> columns_;
  const InputOptions options_;
  const RowReader::Hooks hooks_;
  Spelling spelling_;
  JsonParser json_;
  std::vector<std::string> names_;  ///< Of the last batch's columns.
  ColumnMap map_;
  int64_t rows_ = 0;
  bool failed_at_row_ = false;
};

}  // namespace tarn
