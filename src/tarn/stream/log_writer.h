#pragma once

#include <memory>
#include <vector>

#include "tarn/record/log_format.h"
#include "tarn/stream/writer.h"

namespace tarn::stream {

/// Appends rows to a log table. Thread-safe. `out` may be null.
class LogWriter {
 public:
  static Result<std::shared_ptr<LogWriter>> Open(const std::shared_ptr<Table>& table);

  const Table& table() const { return *table_; }
  /// True for each column.
  const std::vector<bool>& all_columns() const { return all_columns_; }

  /// The row must suit the table's columns. A batch is checked against them.
  Status Append(const std::vector<Datum>& row, PendingWrite* out);
  Status Append(const arrow::RecordBatch& given, PendingWrite* out);
  Status Flush() { return writer_->Flush(); }

 private:
  LogWriter(std::shared_ptr<Table> table, RowRouter router, BatchEncoder encoder)
      : table_(std::move(table)),
        router_(std::move(router)),
        encoder_(std::move(encoder)),
        all_columns_(table_->columns().size(), true) {}

  const std::shared_ptr<Table> table_;
  const RowRouter router_;
  const BatchEncoder encoder_;
  const std::vector<bool> all_columns_;
  std::unique_ptr<Writer> writer_;
};

}  // namespace tarn::stream
