// The server's tables, as a table function.

#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>

#include "tarn/base/text.h"
#include "tarn/model/table.h"
#include "tarn/record/split.h"
#include "tarn/serde/cast.h"
#include "tarn/sql/duckdb/bridge.h"

// After the bridge, which must come before any of DuckDB's headers.
#include <duckdb/catalog/catalog_entry/duck_schema_entry.hpp>
#include <duckdb/function/table/arrow.hpp>
#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/parser/expression/constant_expression.hpp>
#include <duckdb/parser/expression/function_expression.hpp>
#include <duckdb/parser/tableref/table_function_ref.hpp>
#include <duckdb/planner/operator/logical_get.hpp>

namespace tarn::sql {
namespace {

constexpr char kScanFunction[] = "tarn_scan";

template <typename Base>
struct WithBridge : Base {
  explicit WithBridge(Bridge& given) : bridge(given) {}

  Bridge& bridge;
};

struct BoundTable : duckdb::TableFunctionData {
  Bridge* bridge = nullptr;
  fluss::TablePath path;
  fluss::TableQuery query;
  std::shared_ptr<arrow::Schema> schema;

  duckdb::unique_ptr<duckdb::FunctionData> Copy() const override {
    return duckdb::make_uniq<BoundTable>(*this);
  }
  bool SupportStatementCache() const override { return false; }
};

struct RunningScan : duckdb::GlobalTableFunctionState {
  explicit RunningScan(duckdb::ClientContext& context)
      : batch(duckdb::make_uniq<duckdb::ArrowArrayWrapper>(), context) {}

  fluss::TableQuery query;
  /// From the first read on. DuckDB begins all of a query's scans at once, and the server would end
  /// those that sit idle meanwhile.
  std::shared_ptr<arrow::RecordBatchReader> reader;
  std::shared_ptr<arrow::Schema> schema;  ///< As DuckDB is given it.
  bool only_counts = false;
  bool gets_counts = false;  ///< The server sends numbers of rows in their place.
  int64_t uncounted = 0;     ///< What DuckDB has yet to be told of those.
  duckdb::ArrowTableSchema conversions;
  duckdb::ArrowScanLocalState batch;
};

/// DuckDB's functions and comparisons are for microseconds. It would cut the nanoseconds off a
/// timestamp with a zone, so that is given none.
std::shared_ptr<arrow::DataType> TypeForDuckDb(const std::shared_ptr<arrow::DataType>& type) {
  if (const auto* timestamp = dynamic_cast<const arrow::TimestampType*>(type.get())) {
    return timestamp->unit() == arrow::TimeUnit::NANO
               ? arrow::timestamp(arrow::TimeUnit::NANO)
               : arrow::timestamp(arrow::TimeUnit::MICRO, timestamp->timezone());
  }
  arrow::FieldVector fields;
  for (const auto& field : type->fields())
    fields.push_back(field->WithType(TypeForDuckDb(field->type())));
  if (type->id() == arrow::Type::LIST) return arrow::list(fields[0]);
  if (type->id() == arrow::Type::MAP) return std::make_shared<arrow::MapType>(fields[0]);
  return type->id() == arrow::Type::STRUCT ? arrow::struct_(fields) : type;
}

std::shared_ptr<arrow::Schema> Describe(duckdb::ClientContext& context, const arrow::Schema& given,
                                        duckdb::ArrowTableSchema& out) {
  auto schema = arrow::schema(TypeForDuckDb(arrow::struct_(given.fields()))->fields());
  duckdb::ArrowSchemaWrapper exported;
  Throw(arrow::ExportSchema(*schema, &exported.arrow_schema));
  duckdb::ArrowTableFunction::PopulateArrowTableSchema(context, out, exported.arrow_schema);
  return schema;
}

std::string ViewOf(const std::string& suffix) {
  constexpr std::pair<std::string_view, std::string_view> kViews[] = {
      {"", ""},
      {"$lake", "lake"},
      {"$lake$snapshots", "snapshots"},
      {"$lake$partitions", "partitions"},
      {"$changelog", "changelog"},
      {"$untiered", "untiered"}};
  for (const auto& [name, view] : kViews) {
    if (EqualsIgnoreCase(suffix, name)) return std::string(view);
  }
  Throw(Error(
      Code::kInvalid,
      "a table has $changelog, $untiered, $lake, $lake$snapshots and $lake$partitions, but no {}",
      Excerpt(suffix)));
  return "";
}

duckdb::unique_ptr<duckdb::FunctionData> BindTable(duckdb::ClientContext& context,
                                                   duckdb::TableFunctionBindInput& input,
                                                   duckdb::vector<duckdb::LogicalType>& types,
                                                   duckdb::vector<std::string>& names) {
  auto table = duckdb::make_uniq<BoundTable>();
  table->bridge = &input.info->Cast<WithBridge<duckdb::TableFunctionInfo>>().bridge;
  const std::string name = input.inputs[1].ToString();
  const size_t end = std::min(name.find('$'), name.size());
  table->path = {input.inputs[0].ToString(), name.substr(0, end)};
  table->query.view = ViewOf(name.substr(end));
  std::shared_ptr<arrow::RecordBatchReader> no_rows;
  Throw(table->bridge->admin.Query(table->path, {.view = table->query.view, .limit = 0}, no_rows));
  table->schema = no_rows->schema();
  NoteColumns(*table->bridge, *table->schema);
  duckdb::ArrowTableSchema described;
  Describe(context, *table->schema, described);
  types = described.GetTypes();
  names = described.GetNames();
  return table;
}

/// The conditions stay in the plan, so the server's filter may be a looser one.
void PushFilters(duckdb::ClientContext&, duckdb::LogicalGet& get, duckdb::FunctionData* bound,
                 duckdb::vector<duckdb::unique_ptr<duckdb::Expression>>& conditions) {
  auto& table = bound->Cast<BoundTable>();
  arrow::FieldVector columns;
  for (const duckdb::ColumnIndex& column : get.GetColumnIds()) {
    columns.push_back(column.IsVirtualColumn()
                          ? nullptr
                          : table.schema->field(static_cast<int>(column.GetPrimaryIndex())));
  }
  const std::string filter = FilterTextOf(conditions, columns);
  if (!filter.empty()) table.query.filter = filter;
}

duckdb::unique_ptr<duckdb::GlobalTableFunctionState> BeginScan(
    duckdb::ClientContext& context, duckdb::TableFunctionInitInput& input) {
  const auto& table = input.bind_data->Cast<BoundTable>();
  auto scan = duckdb::make_uniq<RunningScan>(context);
  fluss::TableQuery& query = scan->query = table.query;
  scan->only_counts = duckdb::IsVirtualColumn(input.column_ids.at(0));
  scan->gets_counts =
      scan->only_counts && query.filter.empty() && (query.view.empty() || query.view == "lake");
  if (scan->gets_counts) {
    query.view = query.view.empty() ? "count" : "lake_count";
  } else if (scan->only_counts) {
    const bool is_of_rows = query.view != "snapshots" && query.view != "partitions";
    query.columns = {is_of_rows ? std::string(kBucketColumn) : table.schema->field(0)->name()};
  } else {
    for (const duckdb::column_t column : input.column_ids)
      query.columns.push_back(table.schema->fields().at(column)->name());
  }
  return scan;
}

void OpenScan(duckdb::ClientContext& context, const BoundTable& table, RunningScan& scan) {
  Throw(table.bridge->admin.Query(table.path, scan.query, scan.reader));
  if (scan.gets_counts) return;
  for (const auto& field : scan.reader->schema()->fields()) {
    const auto planned = table.schema->GetFieldByName(field->name());
    if (planned != nullptr && !planned->type()->Equals(field->type()))
      Throw(Error(Code::kStale, "{} was replaced during the query", table.path.ToString()));
  }
  scan.schema = Describe(context, *scan.reader->schema(), scan.conversions);
}

void ReadCounts(const BoundTable& table, RunningScan& scan, duckdb::DataChunk& output) {
  while (scan.uncounted == 0) {
    if (table.bridge->interrupted) throw duckdb::InterruptException();
    const RowsPtr rows = Throw(scan.reader->Next());
    if (rows == nullptr) return;
    for (int64_t i = 0; i < rows->num_rows(); ++i)
      scan.uncounted += rows->column_data(0)->GetValues<int64_t>(1)[i];
  }
  const int64_t count = std::min<int64_t>(STANDARD_VECTOR_SIZE, scan.uncounted);
  scan.uncounted -= count;
  output.SetCardinality(count);
  output.data[0].Reference(duckdb::Value::BOOLEAN(true));
}

void ReadScan(duckdb::ClientContext& context, duckdb::TableFunctionInput& input,
              duckdb::DataChunk& output) {
  const auto& table = input.bind_data->Cast<BoundTable>();
  auto& scan = input.global_state->Cast<RunningScan>();
  if (scan.reader == nullptr) OpenScan(context, table, scan);
  if (scan.gets_counts) return ReadCounts(table, scan, output);
  duckdb::ArrowScanLocalState& batch = scan.batch;
  const auto rows_left = [&] { return batch.chunk->arrow_array.length - batch.chunk_offset; };
  while (rows_left() == 0) {
    if (table.bridge->interrupted) throw duckdb::InterruptException();
    const RowsPtr rows = Throw(scan.reader->Next());
    if (rows == nullptr) return;
    arrow::ArrayDataVector columns;
    for (int i = 0; i < rows->num_columns(); ++i)
      columns.push_back(Throw(
          CastArray(rows->column_data(i), scan.schema->field(i)->type(), {.allows_nulls = true})));
    batch.Reset();
    batch.chunk = duckdb::make_shared_ptr<duckdb::ArrowArrayWrapper>();
    Throw(
        arrow::ExportRecordBatch(*arrow::RecordBatch::Make(scan.schema, rows->num_rows(), columns),
                                 &batch.chunk->arrow_array));
  }
  output.SetCardinality(std::min<duckdb::idx_t>(STANDARD_VECTOR_SIZE, rows_left()));
  scan.only_counts
      ? output.data[0].Reference(duckdb::Value::BOOLEAN(true))
      : duckdb::ArrowTableFunction::ArrowToDuckDB(batch, scan.conversions.GetColumns(), output);
  batch.chunk_offset += output.size();
}

duckdb::unique_ptr<duckdb::TableRef> FindTable(
    duckdb::ClientContext&, duckdb::ReplacementScanInput& input,
    duckdb::optional_ptr<duckdb::ReplacementScanData> data) {
  // That is a local file, for DuckDB to read.
  if (input.table_name.find_first_of("./") != std::string::npos) return nullptr;
  const fluss::TablePath path = data->Cast<WithBridge<duckdb::ReplacementScanData>>().bridge.PathOf(
      input.catalog_name, input.schema_name, input.table_name);
  duckdb::vector<duckdb::unique_ptr<duckdb::ParsedExpression>> arguments;
  for (const std::string& name : {path.database_name, path.table_name})
    arguments.push_back(duckdb::make_uniq<duckdb::ConstantExpression>(duckdb::Value(name)));
  auto table = duckdb::make_uniq<duckdb::TableFunctionRef>();
  table->function =
      duckdb::make_uniq<duckdb::FunctionExpression>(kScanFunction, std::move(arguments));
  table->alias = input.table_name;
  return table;
}

}  // namespace

void HideOwnViews(duckdb::ClientContext& context) {
  context.RunFunctionInTransaction([&] {
    for (const auto schema : duckdb::Catalog::GetAllSchemas(context)) {
      schema.get()
          .Cast<duckdb::DuckSchemaEntry>()
          .GetCatalogSet(duckdb::CatalogType::VIEW_ENTRY)
          .SetDefaultGenerator(nullptr);
    }
  });
}

void AddTables(duckdb::DuckDB& engine, Bridge& bridge) {
  const duckdb::LogicalType text = duckdb::LogicalType::VARCHAR;
  duckdb::TableFunction scan(kScanFunction, {text, text}, ReadScan, BindTable, BeginScan);
  scan.function_info = duckdb::make_shared_ptr<WithBridge<duckdb::TableFunctionInfo>>(bridge);
  scan.projection_pushdown = true;
  scan.pushdown_complex_filter = PushFilters;
  // With this, a query that needs no column is not given the first.
  scan.get_virtual_columns = [](duckdb::ClientContext&,
                                duckdb::optional_ptr<duckdb::FunctionData>) {
    return duckdb::virtual_column_map_t{
        {duckdb::COLUMN_IDENTIFIER_EMPTY, {"", duckdb::LogicalType::BOOLEAN}}};
  };
  scan.to_string = [](duckdb::TableFunctionToStringInput& input) {
    const auto& table = input.bind_data->Cast<BoundTable>();
    duckdb::InsertionOrderPreservingMap<std::string> lines;
    lines["Table"] = table.path.ToString();
    if (!table.query.filter.empty()) lines["Server's filter"] = table.query.filter;
    return lines;
  };
  duckdb::ExtensionLoader loader(*engine.instance, "tarn");
  loader.RegisterFunction(scan);
  auto& finders = duckdb::DBConfig::GetConfig(*engine.instance).replacement_scans;
  finders.emplace(finders.begin(), FindTable,
                  duckdb::make_uniq<WithBridge<duckdb::ReplacementScanData>>(bridge));
}

}  // namespace tarn::sql
