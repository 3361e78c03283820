// DuckDB's results, as Arrow batches.

#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>

#include "tarn/sql/duckdb/bridge.h"

// After the bridge, which must come before any of DuckDB's headers.
#include <duckdb/common/arrow/arrow_converter.hpp>
#include <duckdb/common/vector_operations/vector_operations.hpp>

namespace tarn::sql {
namespace {

duckdb::LogicalType ColumnTypeFor(const duckdb::LogicalType& type) {
  using duckdb::LogicalType;
  using enum duckdb::LogicalTypeId;
  switch (type.id()) {
    case UTINYINT:
    case USMALLINT:
    case UINTEGER:
      return LogicalType::BIGINT;
    case UBIGINT:
    case HUGEINT:
    case UHUGEINT:
      return LogicalType::DECIMAL(38, 0);
    case LIST:
      return LogicalType::LIST(ColumnTypeFor(duckdb::ListType::GetChildType(type)));
    case ARRAY:
      return LogicalType::LIST(ColumnTypeFor(duckdb::ArrayType::GetChildType(type)));
    case MAP:
      return LogicalType::MAP(ColumnTypeFor(duckdb::MapType::KeyType(type)),
                              ColumnTypeFor(duckdb::MapType::ValueType(type)));
    case STRUCT: {
      auto fields = duckdb::StructType::GetChildTypes(type);
      for (int number = 0; auto& [name, part] : fields) {
        if (++number; name.empty()) name = fmt::format("v{}", number);
        part = ColumnTypeFor(part);
      }
      return LogicalType::STRUCT(std::move(fields));
    }
    case BOOLEAN:
    case BLOB:
    case DATE:
    case TIME:
    case TIME_NS:
    case TIMESTAMP_SEC:
    case TIMESTAMP_MS:
    case TIMESTAMP:
    case TIMESTAMP_NS:
    case TIMESTAMP_TZ:
      return type;
    default:
      return type.IsNumeric() ? type : LogicalType::VARCHAR;
  }
}

}  // namespace

void ReadResult(duckdb::Connection& connection, duckdb::unique_ptr<duckdb::QueryResult> result,
                const Bridge& bridge, const QueryEngine::RowSink& sink) {
  while (result->next != nullptr) result = std::move(result->next);
  if (result->HasError()) result->ThrowError();
  duckdb::vector<duckdb::LogicalType> types;
  for (const duckdb::LogicalType& type : result->types) types.push_back(ColumnTypeFor(type));
  duckdb::ClientProperties properties;
  properties.client_context = connection.context.get();
  // Of two members with one name, a reader of JSON keeps one.
  duckdb::QueryResult::DeduplicateColumns(result->names);
  ArrowSchema exported_schema;
  duckdb::ArrowConverter::ToArrowSchema(&exported_schema, types, result->names, properties);
  const auto schema = Throw(arrow::ImportSchema(&exported_schema));

  bool has_rows = false;
  for (auto chunk = result->Fetch(); chunk != nullptr && chunk->size() > 0;
       chunk = result->Fetch()) {
    if (bridge.interrupted) throw duckdb::InterruptException();
    duckdb::DataChunk cast;
    cast.Initialize(*connection.context, types);
    cast.SetCardinality(chunk->size());
    for (size_t i = 0; i < types.size(); ++i)
      duckdb::VectorOperations::DefaultCast(chunk->data[i], cast.data[i], chunk->size());
    ArrowArray exported;
    duckdb::ArrowConverter::ToArrowArray(cast, &exported, properties, {});
    Throw(sink(*Throw(arrow::ImportRecordBatch(&exported, schema))));
    has_rows = true;
  }
  if (result->HasError()) result->ThrowError();
  if (!has_rows) Throw(sink(*Throw(arrow::RecordBatch::MakeEmpty(schema))));
}

}  // namespace tarn::sql
