#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tarn/model/table_change.h"
#include "tarn/service/context.h"

namespace tarn::service {

/// A table's definition as of one moment. Holding it holds the table's resources, so let go soon.
using TableInfoPtr = std::shared_ptr<const TableInfo>;

struct TableDefinition {
  TableInfoPtr info;
  std::string json;  ///< What TableToJson gives for it.
};

struct VersionedSchema {
  SchemaId id;
  Schema schema;
};

Job<Status> CreateTable(const Context& context, const TablePath& path,
                        Lazy<TableDescriptor> descriptor, bool if_not_exists);
Job<Status> AlterTable(const Context& context, const TablePath& path, Lazy<TableChange> change,
                       bool if_exists);
Job<Status> DropTable(const Context& context, const TablePath& path, bool if_exists);

Job<Result<TableDefinition>> GetTable(const Context& context, const TablePath& path);
/// Without an id, the latest.
Job<Result<VersionedSchema>> GetSchema(const Context& context, const TablePath& path,
                                       std::optional<SchemaId> id);
/// To these two, a table that the caller may not describe does not exist.
Job<Result<std::vector<std::string>>> ListTables(const Context& context,
                                                 const std::string& database);
Job<Result<bool>> TableExists(const Context& context, const TablePath& path);

}  // namespace tarn::service
