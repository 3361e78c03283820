#include "tarn/service/tables.h"

#include "tarn/model/custom_properties.h"
#include "tarn/service/authorization.h"
#include "tarn/tables/ddl/lake_defaults.h"
#include "tarn/tables/ddl/table_ddl.h"

namespace tarn::service {

Job<Status> CreateTable(const Context& context, const TablePath& path,
                        Lazy<TableDescriptor> descriptor, bool if_not_exists) {
  return {context, context.backend.ddl, [=, decode = std::move(descriptor)](const Context& c) {
            ARROW_RETURN_NOT_OK(Authorize(c, Operation::kCreate, Target::Database(path.database)));
            ARROW_ASSIGN_OR_RAISE(TableDescriptor table, decode());
            ARROW_RETURN_NOT_OK(CheckCustomProperties(table));
            ARROW_RETURN_NOT_OK(FitToLakeFormat(table, c.backend.config.LakeFormat()));
            return IgnoreIf(if_not_exists, Code::kTableExists,
                            tarn::CreateTable(c.backend.tables, path, std::move(table)));
          }};
}

Job<Status> AlterTable(const Context& context, const TablePath& path, Lazy<TableChange> change,
                       bool if_exists) {
  return {context, context.backend.ddl, [=, decode = std::move(change)](const Context& c) {
            ARROW_RETURN_NOT_OK(Authorize(c, Operation::kAlter, path));
            ARROW_ASSIGN_OR_RAISE(const TableChange decoded, decode());
            return IgnoreIf(if_exists, Code::kTableNotExist,
                            tarn::AlterTable(c.backend.tables, path, decoded));
          }};
}

Job<Status> DropTable(const Context& context, const TablePath& path, bool if_exists) {
  return {context, context.backend.ddl, [=](const Context& c) {
            ARROW_RETURN_NOT_OK(Authorize(c, Operation::kDrop, path));
            return IgnoreIf(if_exists, Code::kTableNotExist,
                            tarn::DropTable(c.backend.tables, path));
          }};
}

Job<Result<TableDefinition>> GetTable(const Context& context, const TablePath& path) {
  return Describing(context, [path](const Context& c) -> Result<TableDefinition> {
    ARROW_ASSIGN_OR_RAISE(const TablePtr table, AuthorizedTable(c, Operation::kDescribe, path));
    return TableDefinition{{table, &table->info}, table->json};
  });
}

Job<Result<VersionedSchema>> GetSchema(const Context& context, const TablePath& path,
                                       std::optional<SchemaId> id) {
  return Describing(context, [=](const Context& c) -> Result<VersionedSchema> {
    ARROW_ASSIGN_OR_RAISE(const TablePtr table, AuthorizedTable(c, Operation::kDescribe, path));
    VersionedSchema found{id.value_or(table->info.schema_id)};
    ARROW_ASSIGN_OR_RAISE(found.schema, table->SchemaOf(found.id));
    return found;
  });
}

Job<Result<std::vector<std::string>>> ListTables(const Context& context,
                                                 const std::string& database) {
  return Describing(context, [database](const Context& c) -> Result<std::vector<std::string>> {
    ARROW_ASSIGN_OR_RAISE(const auto tables, c.backend.storage.catalog.ListTables(database));
    std::vector<std::string> names;
    for (const TableRecord& table : tables) {
      if (IsVisible(c, table.info.path)) names.push_back(table.info.path.table);
    }
    return names;
  });
}

Job<Result<bool>> TableExists(const Context& context, const TablePath& path) {
  return Describing(context, [path](const Context& c) -> Result<bool> {
    return IsVisible(c, path) && c.backend.tables.Find(path).ok();
  });
}

}  // namespace tarn::service
