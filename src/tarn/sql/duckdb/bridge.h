#pragma once

// What the parts of the bridge share. They throw DuckDB's exceptions, which the engine catches.

// DuckDB declares Arrow's C interface too, and gives way only to what came first.
#include <arrow/c/abi.h>
#include <arrow/io/type_fwd.h>

#include <atomic>
#include <duckdb.hpp>
#include <map>
#include <set>
#include <string>

#include "tarn/sql/duckdb/engine.h"

namespace tarn::sql {

class ColumnUses;

struct Bridge {
  /// A table in SQL's terms, where the first of two names may be taken for either.
  fluss::TablePath PathOf(const std::string& catalog, const std::string& schema,
                          const std::string& table) const;

  fluss::Connection& tarn;
  fluss::Admin admin;
  std::string database;
  std::atomic<bool> interrupted = false;
  std::string statement;  ///< That is being run.
  /// In lower case, the names of the TIMESTAMP_LTZ(9) and of the TIMESTAMP(9) columns and fields of
  /// the tables that the statement reads.
  std::set<std::string> nano_instants, nano_local_times;
  /// While the rows of an INSERT are worked out.
  ColumnUses* insert = nullptr;
  /// By their paths, copies of the pipes that the statement reads.
  std::map<std::string, std::shared_ptr<arrow::io::FileOutputStream>> pipe_copies;
};

/// That of the engine to which the context belongs.
Bridge& BridgeOf(duckdb::ClientContext& context);
/// For a query that must run while the context binds one of its own.
duckdb::Connection SecondConnection(duckdb::ClientContext& context);

void Throw(const Status& status);
void Throw(const fluss::Result& result);

template <typename T>
T Throw(Result<T> result) {
  Throw(result.status());
  return std::move(result).ValueUnsafe();
}

/// Takes away views such as pg_tables, which would be read in place of a table of that name. Call
/// it before any query.
void HideOwnViews(duckdb::ClientContext& context);

/// Makes every name that DuckDB does not know a table of the server.
void AddTables(duckdb::DuckDB& engine, Bridge& bridge);

/// Refuses a statement that may mean either of two columns whose names differ only in case, and
/// notes those with nanoseconds.
void NoteColumns(Bridge& bridge, const arrow::Schema& columns);

/// Makes text with an offset a time in UTC, and gives a TIMESTAMP_LTZ(9) the meaning of an instant.
void AlignTimes(duckdb::DuckDB& engine, const Bridge& bridge);

/// Adds the function that MarkCasts puts around a cast.
void AddCastMarker(duckdb::DuckDB& engine);

/// Makes the functions that read CSV and JSON give exact values, or refuse.
void ReadTextFilesExactly(duckdb::DuckDB& engine);

/// Refuses an INSERT that needs digits of a Parquet file which DuckDB does not read.
void GuardParquetFiles(duckdb::DuckDB& engine);

/// Corrects casts to exact numbers, and lets an INSERT store bytes as the text that they hold,
/// where DuckDB would write \xC3 for a byte.
void FixCasts(duckdb::DuckDB& engine);

/// A filter for the server that all rows pass which pass `conditions`. `columns` are the table's,
/// in the order of the plan's column bindings; null for one that is not the table's.
std::string FilterTextOf(const duckdb::vector<duckdb::unique_ptr<duckdb::Expression>>& conditions,
                         const arrow::FieldVector& columns);

/// Gives `sink` the result in types that a table's columns can have. Others become text.
void ReadResult(duckdb::Connection& connection, duckdb::unique_ptr<duckdb::QueryResult> result,
                const Bridge& bridge, const QueryEngine::RowSink& sink);

/// Runs an INSERT or a DELETE, and says what it did.
std::string RunWrite(duckdb::Connection& connection,
                     duckdb::unique_ptr<duckdb::SQLStatement> statement, Bridge& bridge);

}  // namespace tarn::sql
