#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tarn/sql/duckdb/bridge.h"
#include "tarn/sql/duckdb/column_uses.h"

// After the bridge, which must come before any of DuckDB's headers.
#include <duckdb/common/multi_file/multi_file_states.hpp>

namespace tarn::sql {

/// A call of one of DuckDB's functions that read files, which a query may replace.
struct FileCall {
  /// Has `replace` look at each call of these functions. It returns null to leave one as it is.
  static void Intercept(duckdb::DuckDB& engine, std::initializer_list<const char*> functions,
                        duckdb::table_function_bind_replace_t replace);
  /// Whether the call was written by Sql. Each `replace` must ask first, and then leave it alone.
  static bool IsOwn(duckdb::TableFunctionBindInput& input);
  /// Whether ColumnUses is tracing the statement. Each `replace` must ask once it has set the
  /// call's options, and then leave it alone.
  static bool IsTraced(duckdb::ClientContext& context, duckdb::TableFunctionBindInput& input);
  static duckdb::unique_ptr<duckdb::TableRef> Subquery(const std::string& sql);

  /// Has DuckDB find the files and their columns.
  FileCall(duckdb::ClientContext& context, duckdb::TableFunctionBindInput& input);

  /// The text of a call with the same files, of this function or of one that is not intercepted.
  std::string Sql(const std::string& name, const duckdb::named_parameter_map_t& with) const;
  /// Whether the column comes from the path of a file.
  bool IsOfPath(size_t column) const;
  duckdb::MultiFileBindData& found() const { return bound->Cast<duckdb::MultiFileBindData>(); }

  std::string function;
  duckdb::Value paths;
  duckdb::named_parameter_map_t options;
  duckdb::vector<duckdb::LogicalType> types;
  duckdb::vector<std::string> names;
  std::vector<ColumnUse> uses;
  std::shared_ptr<duckdb::FunctionData> bound;
};

}  // namespace tarn::sql
