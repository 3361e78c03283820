#include "tarn/sql/runner.h"

#include <algorithm>

#include "tarn/base/text.h"
#include "tarn/client/convert.h"
#include "tarn/model/partition_name.h"
#include "tarn/sql/paimon_ddl.h"

namespace tarn::sql {
namespace {

using client::FromPublic;

/// The outcome of a CREATE or DROP. With `forgiven`, the error `nothing_to_do` is none.
Result<Outcome> Changed(const fluss::Result& result, std::string done, bool forgiven,
                        Code nothing_to_do) {
  const Status status = FromPublic(result);
  if (forgiven && CodeOf(status) == nothing_to_do)
    return Outcome{.message = "Nothing to do: " + status.message()};
  ARROW_RETURN_NOT_OK(status);
  return Outcome{.message = std::move(done)};
}

/// What the server has chosen for a new table, as the end of a sentence.
std::string ChoicesOfServer(const TableDescriptor& asked, const TableDescriptor& made) {
  std::string choices;
  std::vector<std::string> of_lake = asked.partition_keys;
  for (const std::string& column : made.partition_keys) std::erase(of_lake, column);
  if (!of_lake.empty()) {
    choices = fmt::format("; only its lake is partitioned by {}, which the primary key lacks",
                          Join(of_lake));
  }
  if (asked.bucket_keys.empty() && made.bucket_keys.size() == 1 && StoredKeyOf(made).size() > 1) {
    choices += fmt::format(
        ", with the bucket key '{}', as Iceberg takes only one column; choose another with "
        "'bucket.key'",
        made.bucket_keys[0]);
  }
  return choices;
}

Outcome OneColumn(std::string name, const std::vector<std::string>& values) {
  Outcome outcome{{{std::move(name), {TypeKind::kString}}}};
  for (const std::string& value : values) outcome.rows.push_back({Datum(value)});
  return outcome;
}

}  // namespace

std::string ClusterLakeFormat(fluss::Admin& admin) {
  std::vector<fluss::ClusterSetting> settings;
  (void)admin.GetClusterConfig(settings);
  const auto found = std::ranges::find(settings, "datalake.format", &fluss::ClusterSetting::key);
  return found == settings.end() ? "" : ToLower(found->value);
}

Result<Outcome> Runner::Run(const Statement& statement) {
  return std::visit([this](const auto& body) { return Execute(body); }, statement.body);
}

fluss::TablePath Runner::Resolve(const TablePath& path) const {
  return {path.database.empty() ? database_ : path.database, path.table};
}

Result<TableDescriptor> Runner::Fetch(const TablePath& path) {
  fluss::TableInfo info;
  ARROW_RETURN_NOT_OK(FromPublic(admin_.GetTableInfo(Resolve(path), info)));
  return client::DescriptorOf(info);
}

Result<Outcome> Runner::Execute(const CreateDatabase& create) {
  const Properties& options = create.descriptor.custom_properties;
  return Changed(admin_.CreateDatabase(
                     create.name, {create.descriptor.comment, {options.begin(), options.end()}}),
                 "Created database " + create.name, create.if_not_exists, Code::kDatabaseExists);
}

Result<Outcome> Runner::Execute(const DropDatabase& drop) {
  return Changed(admin_.DropDatabase(drop.name, false, drop.cascade),
                 "Dropped database " + drop.name, drop.if_exists, Code::kDatabaseNotExist);
}

Result<Outcome> Runner::Execute(const CreateTable& create) {
  const fluss::TablePath path = Resolve(create.path);
  TableDescriptor table = create.descriptor;
  ARROW_ASSIGN_OR_RAISE(std::string chosen, TakePaimonDdl(table, ClusterLakeFormat(admin_)));
  const fluss::Result created = admin_.CreateTable(path, client::ToPublic(table));
  // A user who may not describe the table is not told.
  if (created.Ok()) chosen += ChoicesOfServer(table, Fetch(create.path).ValueOr(table));
  return Changed(created, "Created table " + path.ToString() + chosen, create.if_not_exists,
                 Code::kTableExists);
}

Result<Outcome> Runner::Execute(const DropTable& drop) {
  const fluss::TablePath path = Resolve(drop.path);
  return Changed(drop.purge ? admin_.DropLake(path, true) : admin_.DropTable(path),
                 "Dropped table " + path.ToString() + (drop.purge ? ", with any lake table" : ""),
                 drop.if_exists, Code::kTableNotExist);
}

Result<Outcome> Runner::Execute(const AlterDatabase& alter) {
  ARROW_RETURN_NOT_OK(FromPublic(admin_.AlterDatabase(alter.name, alter.options)));
  return Outcome{.message = "Altered database " + alter.name};
}

Result<Outcome> Runner::Execute(const AlterTable& alter) {
  const fluss::TablePath path = Resolve(alter.path);
  std::vector<fluss::Column> columns;
  columns.reserve(alter.change.added_columns.size());
  for (const Field& column : alter.change.added_columns)
    columns.push_back(client::ToPublic(column));
  // If there is no such table, the server says so next.
  const OptionChanges options =
      WithPaimonPrefix(alter.change.options, Fetch(alter.path).ValueOr({}));
  return Changed(admin_.AlterTable(path, options, columns), "Altered table " + path.ToString(),
                 alter.if_exists, Code::kTableNotExist);
}

Result<Outcome> Runner::Execute(const AlterPartitions& alter) {
  const fluss::TablePath path = Resolve(alter.path);
  std::vector<std::string> messages;
  for (const Properties& spec : alter.specs) {
    const std::unordered_map<std::string, std::string> values(spec.begin(), spec.end());
    std::vector<std::string> pairs;
    for (const auto& [key, value] : spec) pairs.push_back(fmt::format("{}={}", key, value));
    const std::string name = fmt::format("partition {} of {}", Join(pairs, "/"), path.ToString());
    ARROW_ASSIGN_OR_RAISE(
        const Outcome outcome,
        alter.drop ? Changed(alter.purge ? admin_.PurgePartition(path, values)
                                         : admin_.DropPartition(path, values),
                             "Dropped " + name + (alter.purge ? ", with any rows in the lake" : ""),
                             alter.forgiving, Code::kPartitionNotExist)
                   : Changed(admin_.CreatePartition(path, values), "Added " + name, alter.forgiving,
                             Code::kPartitionExists));
    messages.push_back(outcome.message);
  }
  return Outcome{.message = Join(messages, "\n")};
}

Result<Outcome> Runner::Execute(const ShowPartitions& show) {
  ARROW_ASSIGN_OR_RAISE(const TableDescriptor table, Fetch(show.path));
  std::vector<fluss::PartitionInfo> partitions;
  ARROW_RETURN_NOT_OK(FromPublic(admin_.ListPartitionInfos(
      Resolve(show.path), {show.spec.begin(), show.spec.end()}, partitions)));
  std::vector<std::string> names;
  for (const fluss::PartitionInfo& partition : partitions) {
    std::vector<std::string> pairs = PartitionValuesOf(partition.partition_name);
    for (size_t i = 0; i < pairs.size(); ++i) pairs[i].insert(0, table.partition_keys.at(i) + "=");
    names.push_back(Join(pairs, "/"));
  }
  return OneColumn("partition", names);
}

Result<Outcome> Runner::Execute(const Use& use) {
  bool exists = false;
  ARROW_RETURN_NOT_OK(FromPublic(admin_.DatabaseExists(use.database, exists)));
  if (!exists)
    return Error(Code::kDatabaseNotExist, "database {} does not exist", Excerpt(use.database));
  database_ = use.database;
  return Outcome{.message = "Using database " + database_};
}

Result<Outcome> Runner::Execute(const ShowDatabases&) {
  std::vector<std::string> names;
  ARROW_RETURN_NOT_OK(FromPublic(admin_.ListDatabases(names)));
  return OneColumn("database", names);
}

Result<Outcome> Runner::Execute(const ShowTables& show) {
  std::vector<std::string> names;
  ARROW_RETURN_NOT_OK(FromPublic(admin_.ListTables(Resolve({show.database}).database_name, names)));
  return OneColumn("table", names);
}

Result<Outcome> Runner::Execute(const ShowCreateTable& show) {
  ARROW_ASSIGN_OR_RAISE(const TableDescriptor table, Fetch(show.path));
  Outcome outcome =
      OneColumn("statement", {CreateTableText(FromPublic(Resolve(show.path)), table)});
  outcome.verbatim = true;
  return outcome;
}

Result<Outcome> Runner::Execute(const Describe& describe) {
  ARROW_ASSIGN_OR_RAISE(const TableDescriptor table, Fetch(describe.path));
  Outcome outcome{{{"name"}, {"type"}, {"nullable", {TypeKind::kBoolean}}, {"key"}, {"comment"}}};
  for (Field column : table.schema.columns) {
    const bool nullable = std::exchange(column.type.nullable, true);
    std::vector<std::string> keys;
    if (std::ranges::count(table.schema.primary_key, column.name) > 0) keys.emplace_back("primary");
    if (std::ranges::count(table.partition_keys, column.name) > 0) keys.emplace_back("partition");
    if (std::ranges::count(table.bucket_keys, column.name) > 0) keys.emplace_back("bucket");
    outcome.rows.push_back(
        {column.name, column.type.ToSql(), int64_t{nullable}, Join(keys), column.comment});
  }
  return outcome;
}

}  // namespace tarn::sql
