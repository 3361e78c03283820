// Databases and tables.

#include "tarn/frontend/fluss/routes.h"
#include "tarn/model/table_json.h"
#include "tarn/service/databases.h"
#include "tarn/service/tables.h"

namespace tarn {
namespace {

void OnCreateDatabase(const Context& context, const pb::CreateDatabaseRequest& request,
                      const Call& call) {
  const auto descriptor = [request]() -> Result<DatabaseDescriptor> {
    if (!request.has_database_json()) return DatabaseDescriptor();
    return DatabaseFromJson(request.database_json());
  };
  Answer<pb::CreateDatabaseResponse>(
      call, service::CreateDatabase(context, request.database_name(), descriptor,
                                    request.ignore_if_exists()));
}

void OnDropDatabase(const Context& context, const pb::DropDatabaseRequest& request,
                    const Call& call) {
  Answer<pb::DropDatabaseResponse>(
      call, service::DropDatabase(context, request.database_name(), request.cascade(),
                                  request.ignore_if_not_exists()));
}

void OnAlterDatabase(const Context& context, const pb::AlterDatabaseRequest& request,
                     const Call& call) {
  Result<OptionChanges> changes = OptionChangesOf(request.config_changes());
  if (!changes.ok()) return call.Fail(changes.status());
  Answer<pb::AlterDatabaseResponse>(
      call, service::AlterDatabase(context, request.database_name(), *std::move(changes),
                                   IfSet(request.has_comment(), request.comment()),
                                   request.ignore_if_not_exists()));
}

void OnListDatabases(const Context& context, const pb::ListDatabasesRequest& request,
                     const Call& call) {
  Answer<pb::ListDatabasesResponse>(
      call, service::ListDatabases(context),
      [with_summary = request.include_summary()](const auto& databases, auto& response) {
        for (const service::DatabaseSummary& database : databases) {
          if (!with_summary) {
            response.add_database_name(database.name);
            continue;
          }
          pb::PbDatabaseSummary& summary = *response.add_database_summary();
          summary.set_database_name(database.name);
          summary.set_created_time(database.created_ms);
          summary.set_table_count(database.tables);
        }
      });
}

void OnDatabaseExists(const Context& context, const pb::DatabaseExistsRequest& request,
                      const Call& call) {
  Answer<pb::DatabaseExistsResponse>(
      call, service::DatabaseExists(context, request.database_name()),
      [](bool exists, auto& response) { response.set_exists(exists); });
}

void OnGetDatabaseInfo(const Context& context, const pb::GetDatabaseInfoRequest& request,
                       const Call& call) {
  Answer<pb::GetDatabaseInfoResponse>(
      call, service::GetDatabase(context, request.database_name()),
      [](const DatabaseRecord& database, auto& response) {
        response.set_database_json(DatabaseToJson(database.descriptor));
        response.set_created_time(database.created_ms);
        response.set_modified_time(database.modified_ms);
      });
}

void OnCreateTable(const Context& context, const pb::CreateTableRequest& request,
                   const Call& call) {
  const auto descriptor = [json = request.table_json()] { return TableFromJson(json); };
  Answer<pb::CreateTableResponse>(
      call, service::CreateTable(context, FromMessage(request.table_path()), descriptor,
                                 request.ignore_if_exists()));
}

void OnDropTable(const Context& context, const pb::DropTableRequest& request, const Call& call) {
  Answer<pb::DropTableResponse>(call, service::DropTable(context, FromMessage(request.table_path()),
                                                         request.ignore_if_not_exists()));
}

Result<TableChange> TableChangeOf(const pb::AlterTableRequest& request) {
  if (request.drop_columns_size() + request.rename_columns_size() + request.modify_columns_size() >
      0) {
    return Error(Code::kInvalidAlter, "columns can be added, but not dropped, renamed or modified");
  }
  TableChange change;
  ARROW_ASSIGN_OR_RAISE(change.options, OptionChangesOf(request.config_changes()));
  for (const pb::PbAddColumn& column : request.add_columns()) {
    if (column.column_position_type() != 0)
      return Error(Code::kInvalidAlter, "a column can be added only as the last one");
    ARROW_ASSIGN_OR_RAISE(DataType type, TypeFromJson(column.data_type_json()));
    Field& added =
        change.added_columns.emplace_back(column.column_name(), std::move(type), column.comment());
    added.aggregate = column.agg_function_type();
    for (const pb::PbKeyValue& pair : column.agg_function_params())
      added.aggregate_parameters[pair.key()] = pair.value();
  }
  return change;
}

void OnAlterTable(const Context& context, const pb::AlterTableRequest& request, const Call& call) {
  const auto change = [request] { return TableChangeOf(request); };
  Answer<pb::AlterTableResponse>(
      call, service::AlterTable(context, FromMessage(request.table_path()), change,
                                request.ignore_if_not_exists()));
}

void OnGetTableInfo(const Context& context, const pb::GetTableInfoRequest& request,
                    const Call& call) {
  Answer<pb::GetTableInfoResponse>(call,
                                   service::GetTable(context, FromMessage(request.table_path())),
                                   [](service::TableDefinition& table, auto& response) {
                                     EncodeTable(std::move(table), response);
                                   });
}

void OnListTables(const Context& context, const pb::ListTablesRequest& request, const Call& call) {
  Answer<pb::ListTablesResponse>(call, service::ListTables(context, request.database_name()),
                                 [](const std::vector<std::string>& names, auto& response) {
                                   response.mutable_table_name()->Add(names.begin(), names.end());
                                 });
}

void OnTableExists(const Context& context, const pb::TableExistsRequest& request,
                   const Call& call) {
  Answer<pb::TableExistsResponse>(call,
                                  service::TableExists(context, FromMessage(request.table_path())),
                                  [](bool exists, auto& response) { response.set_exists(exists); });
}

void OnGetTableSchema(const Context& context, const pb::GetTableSchemaRequest& request,
                      const Call& call) {
  Answer<pb::GetTableSchemaResponse>(
      call,
      service::GetSchema(context, FromMessage(request.table_path()),
                         IfSet(request.has_schema_id(), SchemaId(request.schema_id()))),
      [](const service::VersionedSchema& found, auto& response) {
        response.set_schema_id(found.id);
        response.set_schema_json(SchemaToJson(found.schema));
      });
}

}  // namespace

std::vector<Route> CatalogRoutes() {
  return {RouteOf<OnCreateDatabase>(api::kCreateDatabase),
          RouteOf<OnDropDatabase>(api::kDropDatabase),
          RouteOf<OnAlterDatabase>(api::kAlterDatabase),
          RouteOf<OnListDatabases>(api::kListDatabases),
          RouteOf<OnDatabaseExists>(api::kDatabaseExists),
          RouteOf<OnGetDatabaseInfo>(api::kGetDatabaseInfo),
          RouteOf<OnCreateTable>(api::kCreateTable),
          RouteOf<OnDropTable>(api::kDropTable),
          RouteOf<OnAlterTable>(api::kAlterTable),
          RouteOf<OnGetTableInfo>(api::kGetTableInfo),
          RouteOf<OnListTables>(api::kListTables),
          RouteOf<OnTableExists>(api::kTableExists),
          RouteOf<OnGetTableSchema>(api::kGetTableSchema)};
}

}  // namespace tarn
