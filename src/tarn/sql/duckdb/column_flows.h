#pragma once

// Where the values of a bound plan come from, as far as they come from files.

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "tarn/sql/duckdb/column_uses.h"

namespace tarn::sql {

/// The way of a part of a file's column to an expression whose value can show its spelling.
struct Flow {
  /// The parts of the column that the statement compares or computes with. Each column has one such
  /// set, so its address tells the column.
  std::set<PartPath>* computed_parts;
  PartPath path;
  bool is_copy = true;       ///< Nothing has looked at the value.
  bool has_shape = true;     ///< The expression has the part's fields and elements.
  bool was_cast = false;     ///< Its last cast was to a type that is not text.
  bool is_widened = false;   ///< Another cast has followed such a one.
  bool meets_reals = false;  ///< It is in a UNION's column of reals.

  auto operator<=>(const Flow&) const = default;
};

using Flows = std::set<Flow>;

struct PlanFlows {
  struct Call {
    std::shared_ptr<duckdb::FunctionData> bound;
    std::vector<std::set<PartPath>> computed_parts;  ///< Of each column.
  };

  std::map<std::string, Call> calls;  ///< By their keys.
  std::vector<Flows> inserted;        ///< For each column of the table.
};

/// DuckDB's plan leaves out a cast to the type that a value has, and does not tell the casts that a
/// statement asks for from those that it adds. So this puts each that is asked for inside a call.
void MarkCasts(duckdb::QueryNode& query);

/// The plan of an INSERT is bound and not optimised, and its casts were marked. The calls that read
/// files have a key as their function's `extra_info`, and lose their bind data to the result.
PlanFlows TraceFlows(duckdb::LogicalOperator& plan);

}  // namespace tarn::sql
