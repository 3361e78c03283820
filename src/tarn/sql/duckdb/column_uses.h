#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tarn/model/data_type.h"
#include "tarn/sql/duckdb/bridge.h"

namespace tarn::sql {

/// Leads to a part of a nested value. A step is a field's name in lower case, or is empty for the
/// elements of a list.
using PartPath = std::vector<std::string>;

/// How a part of a file's column reaches a table's text.
struct TextUse {
  bool is_computed = false;  ///< The statement also needs it as a value of its guessed type.
  bool is_whole = false;     ///< All of it becomes one text, even if it is nested.
  bool is_widened = false;   ///< It changes its type on the way, as 7 does to meet 1.5.
};

/// What a statement does with a column of a file.
struct ColumnUse {
  /// If the statement does nothing but copy the column, the type that it is copied to.
  const DataType* target = nullptr;
  std::map<PartPath, TextUse> texts;
  /// Whether a UNION may make reals of its numbers, on their way to a column that is not a real.
  bool meets_reals = false;
  /// Whether the statement writes to a table that has times finer than microseconds.
  bool wants_nanos = false;
};

/// A call of a function that reads files, as DuckDB has bound it.
struct TracedCall {
  std::shared_ptr<duckdb::FunctionData> bound;
  std::vector<ColumnUse> uses;
};

/// Follows the columns of the files that an INSERT reads to the table. It binds a copy of the
/// statement with the types that DuckDB guesses, and traces the plan, in which no name matters.
class ColumnUses {
 public:
  /// `columns` are the table's, and must outlive it.
  ColumnUses(const duckdb::SQLStatement& insert, const std::vector<Field>& columns);

  /// While this is true, a call must be left to DuckDB, with its key as its function's
  /// `extra_info`.
  bool is_tracing() const { return is_tracing_; }
  /// Null if the plan has no call with this key. The first use traces the statement.
  const TracedCall* Find(duckdb::ClientContext& context, const std::string& key);

 private:
  duckdb::unique_ptr<duckdb::SQLStatement> insert_;  ///< Null once it has been traced.
  const std::vector<Field>& columns_;
  bool is_tracing_ = false;
  std::map<std::string, TracedCall> calls_;
};

}  // namespace tarn::sql
