#pragma once

#include <memory>

#include "tarn/client/cell.h"
#include "tarn/client/writer.h"
#include "tarn/record/log_format.h"

namespace tarn::client {

/// What a fluss::AppendWriter refers to. Thread-safe. `out` may be null.
class LogWriter {
 public:
  static Result<std::shared_ptr<LogWriter>> Open(const std::shared_ptr<OpenTable>& table);

  Status Append(const CellList& cells, PendingWrite* out);
  Status Append(const arrow::RecordBatch& given, PendingWrite* out);
  Status Flush() { return writer_->Flush(); }

 private:
  LogWriter(std::shared_ptr<OpenTable> table, RowRouter router, BatchEncoder encoder)
      : table_(std::move(table)),
        router_(std::move(router)),
        encoder_(std::move(encoder)),
        all_columns_(table_->columns().size(), true) {}

  const std::shared_ptr<OpenTable> table_;
  const RowRouter router_;
  const BatchEncoder encoder_;
  const std::vector<bool> all_columns_;
  bool round_robin_ = false;
  std::unique_ptr<Writer> writer_;
};

}  // namespace tarn::client
