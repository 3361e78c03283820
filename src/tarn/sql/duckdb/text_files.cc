// CSV and JSON files. DuckDB finds their columns and guesses a type for each. Where its reading
// would change a value, a query replaces the call: it reads the text, and converts that.

#include <filesystem>
#include <fstream>

#include <arrow/io/file.h>

#include "tarn/base/text.h"
#include "tarn/sql/duckdb/file_call.h"
#include "tarn/sql/duckdb/file_column.h"
#include "tarn/textio/unpacker.h"
#include "tarn/textio/value_text.h"

// After the bridge, which must come before any of DuckDB's headers.
#include <duckdb/function/table/read_csv.hpp>

namespace tarn::sql {
namespace {

/// The files are read more than once, which a pipe cannot be.
void CopyIfPipe(duckdb::Value& path, Bridge& bridge) {
  std::error_code no_file;
  if (path.IsNull() || !std::filesystem::is_fifo(path.ToString(), no_file)) return;
  auto& copy = bridge.pipe_copies[path.ToString()];
  if (copy == nullptr) {
    copy = Throw(OpenSpoolFile(std::filesystem::temp_directory_path()));
    std::ifstream pipe(path.ToString(), std::ios::binary);
    std::string piece(size_t{1} << 16, '\0');
    while (pipe.read(piece.data(), std::ssize(piece)).gcount() > 0) {
      if (bridge.interrupted) throw duckdb::InterruptException();
      Throw(copy->Write(piece.data(), pipe.gcount()));
    }
    if (!pipe.eof()) Throw(Error(Code::kInvalid, "cannot read {}", path.ToString()));
  }
  path = fmt::format("/dev/fd/{}", copy->file_descriptor());
}

/// DuckDB would type the columns by the first rows, and round a later 1.5 to a whole number.
void SampleAllRows(duckdb::ClientContext& context, duckdb::TableFunctionBindInput& input,
                   const char* limit_of_files) {
  CopyIfPipe(input.inputs[0], BridgeOf(context));
  for (const char* limit : {"sample_size", limit_of_files})
    input.named_parameters.emplace(limit, duckdb::Value::BIGINT(-1));
}

/// The value of the first of these options that the call has, or "".
std::string OptionOf(const FileCall& call, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const auto found = call.options.find(name); found != call.options.end())
      return found->second.ToString();
  }
  return "";
}

FileSpelling SpellingOf(const FileCall& call) {
  return {.ignores_errors = OptionOf(call, {"ignore_errors"}) == "true",
          .decimal_separator = OptionOf(call, {"decimal_separator"}),
          .thousands = OptionOf(call, {"thousands"}),
          .date_format = OptionOf(call, {"dateformat", "date_format"}),
          .timestamp_format = OptionOf(call, {"timestampformat", "timestamp_format"})};
}

using FileColumns = std::vector<FileColumn*>;
using TextOfColumn = std::function<std::string(const FileColumn&)>;

FileColumns NeedingSurvey(std::vector<FileColumn>& columns) {
  FileColumns needy;
  for (FileColumn& column : columns) {
    if (column.survey().IsNeeded()) needy.push_back(&column);
  }
  return needy;
}

/// Reads the columns' text from `source`.
void SurveyColumns(duckdb::ClientContext& context, const FileColumns& columns,
                   const TextOfColumn& text_of, const std::string& source, FileSpelling& spelling) {
  std::vector<std::string> texts;
  for (const FileColumn* column : columns) texts.push_back(column->PlainText(text_of(*column)));
  duckdb::Connection second = SecondConnection(context);
  const auto result = second.SendQuery(fmt::format("SELECT {} FROM {}", Join(texts), source));
  while (!result->HasError()) {
    if (BridgeOf(context).interrupted) throw duckdb::InterruptException();
    const auto chunk = result->Fetch();
    if (chunk == nullptr || chunk->size() == 0) break;
    for (size_t i = 0; i < columns.size(); ++i)
      columns[i]->survey().See(chunk->data[i], chunk->size());
  }
  if (result->HasError()) result->ThrowError();
  for (FileColumn* column : columns) {
    const TextSurvey& seen = column->survey();
    spelling.shows_point = spelling.shows_point || seen.shows_point;
    spelling.shows_day_first = spelling.shows_day_first || seen.shows_day_first;
    spelling.shows_month_first = spelling.shows_month_first || seen.shows_month_first;
  }
}

duckdb::unique_ptr<duckdb::TableRef> ReplaceCsvCall(duckdb::ClientContext& context,
                                                    duckdb::TableFunctionBindInput& input) {
  if (FileCall::IsOwn(input)) return nullptr;
  SampleAllRows(context, input, "files_to_sniff");
  if (FileCall::IsTraced(context, input)) return nullptr;
  const FileCall call(context, input);
  if (OptionOf(call, {"all_varchar"}) == "true") return nullptr;
  const auto& found = call.found().bind_data->Cast<duckdb::ReadCSVData>().options;
  FileSpelling spelling = SpellingOf(call);
  spelling.has_semicolons = found.dialect_options.state_machine_options.delimiter.GetValue() == ";";

  std::vector<FileColumn> columns;
  const bool has_columns = call.options.contains("columns");
  for (size_t i = 0; i < call.names.size(); ++i) {
    const bool is_declared =
        has_columns ||
        (found.sql_types_per_column.empty() ? i < found.sql_type_list.size()
                                            : found.sql_types_per_column.contains(call.names[i]));
    if (!call.IsOfPath(i))
      columns.emplace_back(call.names[i], call.types[i], is_declared, call.uses[i], spelling);
  }
  const TextOfColumn text_of = [](const FileColumn& column) { return Quote(column.name(), '"'); };
  const auto with_text = [&](const FileColumns& texts) {
    duckdb::child_list_t<duckdb::Value> types;
    for (FileColumn& column : columns) {
      const bool is_text = std::ranges::count(texts, &column) > 0;
      if (is_text || column.is_declared())
        types.emplace_back(column.name(), is_text ? "VARCHAR" : column.type().ToString());
    }
    auto options = call.options;
    for (const char* synonym : {"dtypes", "column_types"}) options.erase(synonym);
    options[has_columns ? "columns" : "types"] = duckdb::Value::STRUCT(std::move(types));
    return call.Sql(call.function, options);
  };
  if (const FileColumns needy = NeedingSurvey(columns); !needy.empty())
    SurveyColumns(context, needy, text_of, with_text(needy), spelling);

  FileColumns converted;
  std::vector<std::string> replacements;
  for (FileColumn& column : columns) {
    const auto conversion = column.Convert(text_of(column), BridgeOf(context));
    if (!conversion.is_needed) continue;
    converted.push_back(&column);
    replacements.push_back(fmt::format("{} AS {}", conversion.sql, text_of(column)));
  }
  if (converted.empty()) return nullptr;
  return FileCall::Subquery(
      fmt::format("SELECT * REPLACE ({}) FROM {}", Join(replacements), with_text(converted)));
}

/// Whether each record is the value of one column, and not an object with a member for each.
bool HasWholeRecords(duckdb::ClientContext& context, duckdb::TableFunctionBindInput& input,
                     const FileCall& call) {
  const std::string records = OptionOf(call, {"records"});
  if (records == "true" || records == "false") return records == "false";
  if (call.names[0] != "json" || call.options.contains("columns")) return false;
  // That is DuckDB's name for such a column, but a member may have it too.
  input.named_parameters["records"] = "false";
  const FileCall whole(context, input);
  input.named_parameters = call.options;
  return whole.types[0] == call.types[0];
}

duckdb::unique_ptr<duckdb::TableRef> ReplaceJsonCall(duckdb::ClientContext& context,
                                                     duckdb::TableFunctionBindInput& input) {
  if (FileCall::IsOwn(input)) return nullptr;
  SampleAllRows(context, input, "maximum_sample_files");
  if (FileCall::IsTraced(context, input)) return nullptr;
  const FileCall call(context, input);
  FileSpelling spelling = SpellingOf(call);
  spelling.is_json = true;
  std::vector<FileColumn> columns;
  duckdb::child_list_t<duckdb::LogicalType> members;
  for (size_t i = 0; i < call.names.size(); ++i) {
    if (call.IsOfPath(i)) continue;
    columns.emplace_back(call.names[i], call.types[i], call.options.contains("columns"),
                         call.uses[i], spelling);
    members.emplace_back(call.names[i], columns.back().TextType());
  }
  if (columns.empty()) return nullptr;

  duckdb::named_parameter_map_t options;
  options["format"] = call.function.starts_with("read_ndjson") ? "newline_delimited" : "auto";
  for (const char* name : {"format", "compression", "ignore_errors", "maximum_object_size",
                           "filename", "hive_partitioning", "hive_types", "hive_types_autocast"}) {
    if (call.options.contains(name)) options[name] = call.options.at(name);
  }
  std::string record = "json::VARCHAR";
  if (HasWholeRecords(context, input, call)) {
    std::string name;
    AppendJsonString(name, columns[0].name());
    record = fmt::format("'{{' || {} || ':' || json || '}}'", Quote(name, '\''));
  }
  const std::string source =
      fmt::format("(SELECT * REPLACE (tarn_json_members({}, NULL::{}) AS json) FROM {})", record,
                  duckdb::LogicalType::STRUCT(std::move(members)).ToString(),
                  call.Sql("read_json_objects", options));
  const TextOfColumn text_of = [](const FileColumn& column) {
    return fmt::format("struct_extract(json, {})", Quote(column.name(), '\''));
  };
  if (const FileColumns needy = NeedingSurvey(columns); !needy.empty())
    SurveyColumns(context, needy, text_of, source, spelling);

  bool is_needed = false;
  std::vector<std::string> items;
  for (size_t i = 0, next = 0; i < call.names.size(); ++i) {
    std::string& item = items.emplace_back(Quote(call.names[i], '"'));
    if (call.IsOfPath(i)) continue;
    const FileColumn& column = columns[next++];
    const auto conversion = column.Convert(text_of(column), BridgeOf(context));
    is_needed = is_needed || conversion.is_needed;
    item = fmt::format("{} AS {}", conversion.sql, item);
  }
  if (!is_needed) return nullptr;
  return FileCall::Subquery(fmt::format("SELECT {} FROM {}", Join(items), source));
}

}  // namespace

void ReadTextFilesExactly(duckdb::DuckDB& engine) {
  AddTextFunctions(engine);
  FileCall::Intercept(engine, {"read_csv", "read_csv_auto"}, ReplaceCsvCall);
  FileCall::Intercept(engine, {"read_json", "read_json_auto", "read_ndjson", "read_ndjson_auto"},
                      ReplaceJsonCall);
}

}  // namespace tarn::sql
