// INSERT and DELETE. The rows go to a table of DuckDB's first, so that nothing is written unless
// all of them can be made, and a statement never reads its own writes.

#include <set>

#include <arrow/array.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>

#include "tarn/base/text.h"
#include "tarn/client/convert.h"
#include "tarn/model/table_options.h"
#include "tarn/record/split.h"
#include "tarn/serde/cast.h"
#include "tarn/sql/duckdb/bridge.h"
#include "tarn/sql/duckdb/column_uses.h"
#include "tarn/transfer/lake_limits.h"

// After the bridge, which must come before any of DuckDB's headers.
#include <duckdb/parser/expression/columnref_expression.hpp>
#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/statement/delete_statement.hpp>
#include <duckdb/parser/statement/insert_statement.hpp>
#include <duckdb/parser/tableref/basetableref.hpp>

namespace tarn::sql {
namespace {

constexpr char kStagedRows[] = "tarn staged rows";

/// DuckDB has infinite dates and timestamps, which a table has not.
Status CheckFinite(const arrow::ArrayData& values) {
  for (const auto& child : values.child_data) ARROW_RETURN_NOT_OK(CheckFinite(*child));
  const bool is_date = values.type->id() == arrow::Type::DATE32;
  if (!is_date && values.type->id() != arrow::Type::TIMESTAMP) return Status::OK();
  const int64_t infinity = is_date ? INT32_MAX : INT64_MAX;
  for (int64_t i = 0; i < values.length; ++i) {
    const int64_t count =
        is_date ? values.GetValues<int32_t>(1)[i] : values.GetValues<int64_t>(1)[i];
    if (values.IsValid(i) && (count == infinity || count == -infinity))
      return Error(Code::kInvalid, "a {} cannot be infinite", is_date ? "DATE" : "TIMESTAMP");
  }
  return Status::OK();
}

/// Values from DuckDB as a column of `type` holds them. Times lose the digits that it cannot hold.
Result<ArrayDataPtr> CastFromDuckDb(const ArrayDataPtr& values, const DataType& type) {
  ARROW_RETURN_NOT_OK(CheckFinite(*values));
  return CastArray(values, type, {.rounds_times_down = true});
}

class StagedWrite {
 public:
  StagedWrite(duckdb::Connection& connection, Bridge& bridge, const fluss::TablePath& path)
      : connection_(connection), bridge_(bridge), name_(path.ToString()) {
    if (path.table_name.find('$') != std::string::npos)
      Throw(Error(Code::kInvalid, "{} can only be read", name_));
    Throw(bridge.tarn.GetTable(path, table_));
    descriptor_ = Throw(client::DescriptorOf(table_.GetTableInfo()));
    Check(*connection.Query(fmt::format("CREATE OR REPLACE TEMP TABLE \"{}\" AS FROM {}.{} LIMIT 0",
                                        kStagedRows, Quote(path.database_name, '"'),
                                        Quote(path.table_name, '"'))));
  }
  ~StagedWrite() {
    bridge_.insert = nullptr;
    connection_.Query(fmt::format("DROP TABLE \"{}\"", kStagedRows));
  }

  std::string Insert(duckdb::unique_ptr<duckdb::InsertStatement> insert) {
    if (insert->on_conflict_info != nullptr || !insert->returning_list.empty())
      Throw(Error(Code::kInvalid,
                  "INSERT takes neither ON CONFLICT nor RETURNING; a key's row is replaced"));
    if (insert->column_order == duckdb::InsertColumnOrder::INSERT_BY_NAME && table_.HasPrimaryKey())
      Throw(Error(Code::kInvalid,
                  "name the columns in brackets, since a key's other columns keep their values"));
    std::vector<std::string> names = NamesOf(descriptor_.schema.columns);
    const std::vector<std::string>& counted = descriptor_.schema.auto_increment;
    if (insert->columns.empty() && !counted.empty()) {
      std::ranges::copy_if(names, std::back_inserter(insert->columns),
                           [&](const std::string& name) { return name != counted[0]; });
    }
    if (!insert->columns.empty()) CheckNamesDiffer();
    if (table_.HasPrimaryKey() && !insert->columns.empty()) {
      std::erase_if(names, [&](const std::string& name) {
        return std::ranges::none_of(
            insert->columns, [&](const auto& given) { return EqualsIgnoreCase(given, name); });
      });
    }
    Stage(std::move(insert), true);
    return fmt::format("Wrote {} to {}", Send(names, false), name_);
  }

  std::string Delete(duckdb::DeleteStatement& statement) {
    if (!table_.HasPrimaryKey())
      Throw(Error(Code::kInvalid, "{} has no primary key, so its rows cannot be deleted", name_));
    if (const Option& option = table_option::kDeleteBehavior;
        option.Text(descriptor_.properties) != "allow") {
      Throw(Error(Code::kInvalid, "{} takes no deletes, as its '{}' is '{}'", name_, option.key,
                  option.Text(descriptor_.properties)));
    }
    if (!statement.using_clauses.empty() || !statement.returning_list.empty())
      Throw(Error(Code::kInvalid,
                  "DELETE takes neither USING nor RETURNING; use WHERE with a subquery"));
    CheckNamesDiffer();
    auto keys = duckdb::make_uniq<duckdb::SelectNode>();
    auto insert = duckdb::make_uniq<duckdb::InsertStatement>();
    for (const std::string& name : descriptor_.schema.primary_key) {
      keys->select_list.push_back(duckdb::make_uniq<duckdb::ColumnRefExpression>(name));
      insert->columns.push_back(name);
    }
    keys->from_table = std::move(statement.table);
    keys->where_clause = std::move(statement.condition);
    keys->cte_map = std::move(statement.cte_map);
    insert->select_statement = duckdb::make_uniq<duckdb::SelectStatement>();
    insert->select_statement->node = std::move(keys);
    insert->query = statement.query;
    Stage(std::move(insert), false);
    return fmt::format("Deleted {} from {}", Send(descriptor_.schema.primary_key, true), name_);
  }

 private:
  void CheckNamesDiffer() const {
    std::set<std::string> seen;
    for (const Field& column : descriptor_.schema.columns) {
      if (seen.insert(ToLower(column.name)).second) continue;
      Throw(Error(Code::kInvalid,
                  "SQL cannot tell the column {} of {} from one that differs only in case; use "
                  "`tarn produce`",
                  Excerpt(column.name), name_));
    }
  }

  void Check(duckdb::QueryResult& result) const {
    if (!result.HasError()) return;
    if (result.GetErrorType() == duckdb::ExceptionType::INTERRUPT)
      throw duckdb::InterruptException();
    Throw(MakeError(Code::kInvalid, duckdb::StringUtil::Replace(
                                        result.GetErrorObject().RawMessage(), kStagedRows, name_)));
  }

  void Stage(duckdb::unique_ptr<duckdb::InsertStatement> insert, bool stores_values) {
    insert->catalog = insert->schema = "";
    insert->table = kStagedRows;
    if (stores_values) bridge_.insert = &uses_.emplace(*insert, descriptor_.schema.columns);
    Check(*connection_.Query(duckdb::unique_ptr<duckdb::SQLStatement>(std::move(insert))));
  }

  /// `names` are the columns that the write gives.
  void ForEachBatch(const std::vector<std::string>& names,
                    const std::function<Status(const RowsPtr&)>& take) {
    const auto schema = table_.GetArrowSchema();
    const auto convert = [&](const arrow::RecordBatch& staged) -> Status {
      arrow::ArrayDataVector columns;
      for (int i = 0; i < schema->num_fields(); ++i) {
        const arrow::Field& field = *schema->field(i);
        auto data = CastFromDuckDb(staged.column_data(i), descriptor_.schema.columns[i].type);
        ARROW_RETURN_NOT_OK(WithContext(data.status(), "column " + Excerpt(field.name())));
        if (!field.nullable() && (*data)->GetNullCount() > 0 &&
            std::ranges::count(names, field.name()) > 0)
          return Error(Code::kInvalid, "column {} cannot be NULL", Excerpt(field.name()));
        columns.push_back(*std::move(data));
      }
      return staged.num_rows() == 0
                 ? Status::OK()
                 : take(arrow::RecordBatch::Make(schema, staged.num_rows(), std::move(columns)));
    };
    ReadResult(connection_, connection_.SendQuery(fmt::format("FROM \"{}\"", kStagedRows)), bridge_,
               convert);
  }

  std::string Send(const std::vector<std::string>& names, bool deletes) {
    const transfer::LakeLimits limits(descriptor_);
    ForEachBatch(names,
                 [&](const RowsPtr& rows) { return deletes ? Status::OK() : limits.Check(*rows); });
    fluss::AppendWriter appends;
    fluss::UpsertWriter upserts;
    if (table_.HasPrimaryKey()) {
      fluss::TableUpsert upsert = table_.NewUpsert();
      if (!deletes && names.size() < descriptor_.schema.columns.size())
        upsert.PartialUpdateByName(names);
      Throw(upsert.CreateWriter(upserts));
    } else {
      Throw(table_.NewAppend().CreateWriter(appends));
    }
    int64_t sent = 0;
    try {
      ForEachBatch(names, [&](const RowsPtr& rows) {
        fluss::WriteResult unused;
        ARROW_RETURN_NOT_OK(client::FromPublic(
            table_.HasPrimaryKey()
                ? upserts.WriteArrowBatch(rows, std::vector(rows->num_rows(), deletes), unused)
                : appends.AppendArrowBatch(rows)));
        sent += rows->num_rows();
        return Status::OK();
      });
      Throw(table_.HasPrimaryKey() ? upserts.Flush() : appends.Flush());
    } catch (const std::exception& exception) {
      if (sent == 0) throw;
      Throw(Error(Code::kInvalid, "{}. Up to {} of the statement's rows may have been written",
                  duckdb::ErrorData(exception).RawMessage(), sent));
    }
    return fmt::format("{} row{}", sent, sent == 1 ? "" : "s");
  }

  duckdb::Connection& connection_;
  Bridge& bridge_;
  const std::string name_;
  fluss::Table table_;
  TableDescriptor descriptor_;
  std::optional<ColumnUses> uses_;
};

}  // namespace

std::string RunWrite(duckdb::Connection& connection,
                     duckdb::unique_ptr<duckdb::SQLStatement> statement, Bridge& bridge) {
  if (statement->type == duckdb::StatementType::INSERT_STATEMENT) {
    auto insert = duckdb::unique_ptr_cast<duckdb::SQLStatement, duckdb::InsertStatement>(
        std::move(statement));
    StagedWrite write(connection, bridge,
                      bridge.PathOf(insert->catalog, insert->schema, insert->table));
    return write.Insert(std::move(insert));
  }
  auto& deletion = statement->Cast<duckdb::DeleteStatement>();
  auto& table = deletion.table->Cast<duckdb::BaseTableRef>();
  const fluss::TablePath path =
      bridge.PathOf(table.catalog_name, table.schema_name, table.table_name);
  // The keys must come from the table, and not from a WITH query of its name.
  table.catalog_name = "";
  table.schema_name = path.database_name;
  StagedWrite write(connection, bridge, path);
  return write.Delete(deletion);
}

}  // namespace tarn::sql
