#include "tarn/service/authorization.h"

namespace tarn::service {

Status AuthorizeById(const Context& context, Operation operation, TableId table_id) {
  if (context.backend.access.IsUnrestricted(context.who)) return Status::OK();
  return AuthorizedTable(context, operation, table_id).status();
}

Result<TablePtr> AuthorizedTable(const Context& context, Operation operation,
                                 const TablePath& path) {
  ARROW_RETURN_NOT_OK(Authorize(context, operation, path));
  return context.backend.tables.Find(path);
}

Result<TablePtr> AuthorizedTable(const Context& context, Operation operation, TableId table_id) {
  ARROW_ASSIGN_OR_RAISE(TablePtr table, context.backend.tables.Find(table_id));
  // This is on the path of every write, so the table's name is not put together in vain.
  if (!context.backend.access.IsUnrestricted(context.who))
    ARROW_RETURN_NOT_OK(Authorize(context, operation, table->info.path));
  return table;
}

std::vector<TablePtr> VisibleTables(const Context& context) {
  std::vector<TablePtr> tables = context.backend.tables.All();
  std::erase_if(tables,
                [&](const TablePtr& table) { return !IsVisible(context, table->info.path); });
  return tables;
}

}  // namespace tarn::service
