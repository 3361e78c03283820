#include "tarn/base/text.h"
#include "tarn/cli/connect.h"
#include "tarn/cli/terminal.h"
#include "tarn/client/convert.h"
#include "tarn/textio/value_text.h"

namespace tarn::cli {
namespace {

std::optional<fluss::TablePath> OptionalPath(const std::optional<std::string>& table) {
  return table ? std::optional(PathOf(*table)) : std::nullopt;
}

std::string PythonString(std::string_view text) {
  std::string quoted;
  AppendJsonString(quoted, text);
  return quoted;
}

std::string PaimonSnippet(const fluss::LakeStatus& status) {
  const std::string_view location = status.location;
  const std::string_view warehouse =
      location.substr(0, location.rfind('/', location.rfind('/') - 1));
  return fmt::format(
      "from pypaimon import CatalogFactory\n\n{}catalog = CatalogFactory.create({{\"warehouse\": "
      "{}}})\n"
      "reads = catalog.get_table({}).new_read_builder().with_limit(5)\n"
      "print(reads.new_read().to_pandas(reads.new_scan().plan().splits()))\n",
      location.starts_with("file:") ? "" : "# Add the store's address and keys to the dict.\n",
      PythonString(warehouse), PythonString(status.table_path.ToString()));
}

std::string ReaderSnippet(const fluss::LakeStatus& status) {
  if (status.format == "paimon") return PaimonSnippet(status);
  const std::string_view location = status.location;
  const std::string opening =
      location.starts_with("http")
          ? fmt::format(
                "from pyiceberg.catalog import load_catalog\n\n"
                "# .pyiceberg.yaml gives the catalog 'lake' its warehouse and credentials.\n"
                "table = load_catalog(\"lake\", uri={}).load_table({})",
                PythonString(location.substr(0, location.find('#'))),
                PythonString(status.table_path.ToString()))
          : fmt::format(
                "from pyiceberg.table import StaticTable\n\n{}table = "
                "StaticTable.from_metadata({})",
                location.starts_with("file:")
                    ? ""
                    : "# Give the store's address and keys as a second argument, a dict.\n",
                PythonString(location));
  return fmt::format("import polars as pl\n{}\nprint(pl.scan_iceberg(table).head().collect())\n",
                     opening);
}

std::vector<Datum> StatusRow(const fluss::LakeStatus& status) {
  return {status.table_path.ToString(),
          status.format,
          status.mode.empty() ? Datum() : Datum(status.mode),
          status.layout,
          status.partition_spec,
          status.snapshot_id ? Datum(*status.snapshot_id) : Datum(),
          status.lag_rows,
          status.rows_only_in_lake,
          status.set_aside_rows,
          status.location,
          status.error.empty() ? Datum() : Datum(status.error),
          status.warning.empty() ? Datum() : Datum(status.warning)};
}

/// A line for each column, then the snippet.
Status PrintOneStatus(const std::vector<Field>& columns, const fluss::LakeStatus& status) {
  const std::vector<Datum> row = StatusRow(status);
  std::string text;
  for (size_t i = 0; i < columns.size(); ++i) {
    const auto* number = std::get_if<int64_t>(&row[i]);
    const std::string value = row[i].IsNull()     ? "none"
                              : number != nullptr ? std::to_string(*number)
                                                  : std::get<std::string>(row[i]);
    text += fmt::format("{:<19}{}\n", columns[i].name, value);
  }
  return PrintResult(
      fmt::format("{}\n# To read the lake table in Python:\n{}", text, ReaderSnippet(status)));
}

}  // namespace

Status LakeSync(const ClientArgs& client, const std::optional<std::string>& table) {
  // Catching up takes as long as it takes, so there is no limit unless one is asked for.
  ARROW_ASSIGN_OR_RAISE(const Millis timeout, TimeoutOf(client, Millis::max()));
  ARROW_ASSIGN_OR_RAISE(Client server, Client::Connect(client));
  ARROW_RETURN_NOT_OK(
      client::FromPublic(server.admin.SyncLake(OptionalPath(table), timeout.count())));
  PrintNote("The lake is up to date");
  return Status::OK();
}

Status LakeCompact(const ClientArgs& client, const std::optional<std::string>& table,
                   const CompactArgs& args) {
  ARROW_ASSIGN_OR_RAISE(const Millis timeout, TimeoutOf(client, Millis::max()));
  ARROW_ASSIGN_OR_RAISE(Client server, Client::Connect(client));
  const fluss::LakeOrder order{SplitList(args.order + args.z_order), !args.z_order.empty()};
  ARROW_RETURN_NOT_OK(
      client::FromPublic(server.admin.CompactLake(OptionalPath(table), order, timeout.count())));
  PrintNote("The lake is compacted");
  return Status::OK();
}

Status LakeStatus(const ClientArgs& client, const std::optional<std::string>& table) {
  const OutputFormat format = OutputFormatOf(client.format, OutputFormat::kTable);
  ARROW_ASSIGN_OR_RAISE(Client server, Client::Connect(client));
  std::vector<fluss::LakeStatus> statuses;
  ARROW_RETURN_NOT_OK(
      client::FromPublic(server.admin.GetLakeStatus(OptionalPath(table), statuses)));

  const DataType count{TypeKind::kBigInt};
  std::vector<Field> columns{{"table"},
                             {"format"},
                             {"mode"},
                             {"layout"},
                             {"partition_spec"},
                             {"snapshot_id", count},
                             {"lag_rows", count},
                             {"rows_only_in_lake", count},
                             {"set_aside_rows", count},
                             {"location"},
                             {"error"},
                             {"warning"}};
  std::vector<std::vector<Datum>> rows;
  std::vector<std::string> stuck;
  for (const fluss::LakeStatus& status : statuses) {
    rows.push_back(StatusRow(status));
    if (table) rows.back().emplace_back(ReaderSnippet(status));
    if (!status.error.empty())
      stuck.push_back(fmt::format("tiering of {} needs attention: {}", status.table_path.ToString(),
                                  status.error));
  }
  if (table && format == OutputFormat::kTable) {
    ARROW_RETURN_NOT_OK(PrintOneStatus(columns, statuses.at(0)));
  } else {
    if (table) columns.push_back({"reader"});
    ARROW_RETURN_NOT_OK(PrintRows(format, columns, rows));
  }
  return stuck.empty() ? Status::OK() : MakeError(Code::kStorage, Join(stuck, "\n"));
}

Status LakeDrop(const ClientArgs& client, const std::string& table) {
  ARROW_ASSIGN_OR_RAISE(Client server, Client::Connect(client));
  ARROW_RETURN_NOT_OK(client::FromPublic(server.admin.DropLake(PathOf(table), false)));
  PrintNote("Deleted the lake table of " + PathOf(table).ToString());
  return Status::OK();
}

}  // namespace tarn::cli
