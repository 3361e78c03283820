#pragma once

// A log batch's rows, in any of the three formats that `table.log.format` names.

#include <memory>
#include <optional>
#include <span>
#include <string>

#include <arrow/util/compression.h>

#include "tarn/model/table.h"
#include "tarn/record/batch.h"
#include "tarn/record/row_format.h"
#include "tarn/record/split.h"

namespace tarn {

/// Nothing for a table whose batches are Arrow.
std::optional<RowFormat> LogRowFormatOf(const TableDescriptor& table);

/// Encodes a table's rows as batches with no writer. Thread-safe.
class BatchEncoder {
 public:
  static Result<BatchEncoder> For(const TableInfo& table);

  /// Fails as PutRow does if the table's format cannot hold the row.
  Status Check(const std::vector<Datum>& row) const;
  Status Check(const arrow::RecordBatch& rows) const;
  /// With a Change for each row, the batch is not append-only.
  Result<std::string> Encode(const arrow::RecordBatch& rows, std::string_view changes = {}) const;

 private:
  std::vector<Field> columns_;
  SchemaId schema_id_;
  std::optional<RowFormat> row_format_;
  std::shared_ptr<arrow::util::Codec> codec_;
};

struct DecodedBatch {
  RowsPtr rows;
  /// The protocol's change type of each row. Empty means that all are appends.
  std::string change_types;
};

/// Decodes the batches of one schema. Thread-safe.
class BatchDecoder {
 public:
  BatchDecoder(std::optional<RowFormat> row_format, std::vector<Field> columns);

  /// Every value is validated, and the result owns its memory. Fails with kCorrupt.
  Result<DecodedBatch> Decode(BatchView batch) const;

 private:
  std::optional<RowFormat> row_format_;
  std::vector<Field> columns_;
  std::shared_ptr<arrow::Schema> schema_;
};

/// Checks each record of a batch of rows, and returns their change types. Fails with kInvalid.
Result<std::string> CheckRowBatch(RowFormat format, std::span<const Field> columns,
                                  BatchView batch);

/// The rows in an earlier or later schema of their table: last columns are cut, or added as nulls.
Result<RowsPtr> InSchema(const RowsPtr& rows, const std::shared_ptr<arrow::Schema>& schema);

}  // namespace tarn
