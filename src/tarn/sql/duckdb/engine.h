#pragma once

#include <functional>
#include <memory>
#include <string>

#include "fluss.hpp"
#include "tarn/record/split.h"

namespace tarn::sql {

/// Runs SELECT, INSERT and DELETE in an embedded DuckDB, which reads tables by the server's scans.
class QueryEngine {
 public:
  /// Gets at least one batch of a query's result, which may be empty.
  using RowSink = std::function<Status(const arrow::RecordBatch&)>;

  /// Fails with kInvalid for a statement that does not parse, or is of a kind that is not run.
  static Status Check(const std::string& text);

  static Result<std::unique_ptr<QueryEngine>> Start(fluss::Connection& connection);
  virtual ~QueryEngine() = default;

  /// A table with no database is in `database`. Returns a word on what was written, or "".
  virtual Result<std::string> Run(const std::string& text, const std::string& database,
                                  const RowSink& sink) = 0;
  /// Makes a Run that is under way fail soon, with kCancelled. It is safe in a signal handler.
  virtual void Interrupt() = 0;
};

}  // namespace tarn::sql
