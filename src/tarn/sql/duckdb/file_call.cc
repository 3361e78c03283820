#include "tarn/sql/duckdb/file_call.h"

#include <algorithm>

#include "tarn/base/text.h"

// After the bridge, which must come before any of DuckDB's headers.
#include <duckdb/catalog/catalog_entry/table_function_catalog_entry.hpp>
#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/parser/parser.hpp>
#include <duckdb/parser/tableref/subqueryref.hpp>

namespace tarn::sql {
namespace {

constexpr char kOwnCall[] = "tarn_own_call";

/// DuckDB's own text of a struct leaves a quote in a key as it is.
std::string LiteralOf(const duckdb::Value& value) {
  if (value.IsNull() || value.type().id() != duckdb::LogicalTypeId::STRUCT)
    return value.ToSQLString();
  std::vector<std::string> fields;
  for (const duckdb::Value& field : duckdb::StructValue::GetChildren(value)) {
    const std::string& key = duckdb::StructType::GetChildName(value.type(), fields.size());
    fields.push_back(fmt::format("{}: {}", Quote(key, '\''), LiteralOf(field)));
  }
  return "{" + Join(fields) + "}";
}

std::string OptionsSql(const duckdb::named_parameter_map_t& options) {
  std::string sql;
  for (const auto& [key, value] : options)
    sql += fmt::format(", {} := {}", Quote(key, '"'), LiteralOf(value));
  return sql;
}

/// The same for a call each time that its statement is bound.
std::string KeyOf(const duckdb::TableFunctionBindInput& input) {
  return input.table_function.name + input.inputs[0].ToSQLString() +
         OptionsSql(input.named_parameters);
}

}  // namespace

void FileCall::Intercept(duckdb::DuckDB& engine, std::initializer_list<const char*> functions,
                         duckdb::table_function_bind_replace_t replace) {
  duckdb::ExtensionLoader loader(*engine.instance, "tarn");
  for (const char* name : functions) {
    for (duckdb::TableFunction& overload : loader.GetTableFunction(name).functions.functions) {
      overload.bind_replace = replace;
      // With this, the reader would cast to a table's types by rules of its own.
      overload.type_pushdown = nullptr;
      overload.named_parameters[kOwnCall] = duckdb::LogicalType::BOOLEAN;
    }
  }
}

bool FileCall::IsOwn(duckdb::TableFunctionBindInput& input) {
  return input.named_parameters.erase(kOwnCall) > 0;
}

bool FileCall::IsTraced(duckdb::ClientContext& context, duckdb::TableFunctionBindInput& input) {
  const ColumnUses* insert = BridgeOf(context).insert;
  if (insert == nullptr || !insert->is_tracing()) return false;
  input.table_function.extra_info = KeyOf(input);
  return true;
}

duckdb::unique_ptr<duckdb::TableRef> FileCall::Subquery(const std::string& sql) {
  duckdb::Parser parser;
  parser.ParseQuery(sql);
  return duckdb::make_uniq<duckdb::SubqueryRef>(
      duckdb::unique_ptr_cast<duckdb::SQLStatement, duckdb::SelectStatement>(
          std::move(parser.statements[0])));
}

FileCall::FileCall(duckdb::ClientContext& context, duckdb::TableFunctionBindInput& input)
    : function(input.table_function.name), paths(input.inputs[0]), options(input.named_parameters) {
  ColumnUses* insert = BridgeOf(context).insert;
  if (const TracedCall* traced =
          insert != nullptr ? insert->Find(context, KeyOf(input)) : nullptr) {
    bound = traced->bound;
    uses = traced->uses;
    types = found().types;
    names = found().names;
  } else {
    bound.reset(input.table_function.bind(context, input, types, names).release());
    input.named_parameters = options;
    // An INSERT may do anything with a call that could not be traced.
    const ColumnUse unknown{.texts = {{{}, {.is_computed = true}}}, .wants_nanos = true};
    uses.resize(names.size(), insert != nullptr ? unknown : ColumnUse());
  }
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty()) names[i] = fmt::format("C{}", i);
  }
}

std::string FileCall::Sql(const std::string& name,
                          const duckdb::named_parameter_map_t& with) const {
  std::string sql = fmt::format("{}({}", name, paths.ToSQLString());
  if (name == function) sql += fmt::format(", {} := true", kOwnCall);
  return sql + OptionsSql(with) + ")";
}

bool FileCall::IsOfPath(size_t column) const {
  const duckdb::MultiFileReaderBindData& added = found().reader_bind;
  return (added.filename_idx.IsValid() && added.filename_idx.GetIndex() == column) ||
         std::ranges::any_of(added.hive_partitioning_indexes,
                             [&](const auto& part) { return part.index == column; });
}

}  // namespace tarn::sql
