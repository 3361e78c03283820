#include "tarn/service/lakes.h"

#include "tarn/base/mutex.h"
#include "tarn/base/text.h"
#include "tarn/model/table_options.h"
#include "tarn/service/authorization.h"
#include "tarn/tables/ddl/table_ddl.h"

namespace tarn::service {
namespace {

std::vector<TablePtr> OnlyTiered(std::vector<TablePtr> tables) {
  std::erase_if(tables, [](const TablePtr& table) { return !table->lake; });
  return tables;
}

/// The table that is named, which must have a lake. Or else all that have one, which needs the
/// right on the cluster.
Result<std::vector<TablePtr>> TieredTablesOf(const Context& context, Operation operation,
                                             const std::optional<TablePath>& path) {
  if (!path) {
    ARROW_RETURN_NOT_OK(Authorize(context, operation));
    return OnlyTiered(context.backend.tables.All());
  }
  ARROW_ASSIGN_OR_RAISE(TablePtr table, AuthorizedTable(context, operation, *path));
  ARROW_RETURN_NOT_OK(table->CheckHasLake());
  return std::vector{std::move(table)};
}

/// Calls `done` when the last of several tables has reported, with every failure.
class Tally {
 public:
  Tally(size_t tables, std::function<void(const Status&)> done)
      : done_(std::move(done)), remaining_(tables) {}

  void Report(const Status& status) {
    const MutexLock lock(mutex_);
    if (!status.ok()) failures_.push_back(status.message());
    if (--remaining_ > 0) return;
    done_(failures_.empty() ? Status::OK() : MakeError(Code::kStorage, Join(failures_, "\n")));
  }

 private:
  const std::function<void(const Status&)> done_;
  Mutex mutex_;
  size_t remaining_ GUARDED_BY(mutex_);
  std::vector<std::string> failures_ GUARDED_BY(mutex_);
};

Status CheckSortColumns(const Table& table, const std::vector<std::string>& names) {
  if (!names.empty() && table.HasPrimaryKey()) {
    return Error(Code::kInvalid, "{} has a primary key; only log tables' lakes can be sorted",
                 table.info.path.ToString());
  }
  const std::vector<Field> columns = LakeColumns(table.info.descriptor.schema);
  ARROW_ASSIGN_OR_RAISE(const auto positions, FindFields(columns, names, Code::kInvalid));
  for (const int position : positions) {
    if (const Field& column = columns[position]; column.type.IsNested()) {
      return Error(Code::kInvalid, "cannot sort by {}, which is {}", Excerpt(column.name),
                   column.type.ToSql());
    }
  }
  return Status::OK();
}

bool IsInHadoopCatalog(const Table& table) {
  const TableDescriptor& descriptor = table.info.descriptor;
  return Lakes::HasLakeTable(descriptor) && Lakes::FormatOf(descriptor) == "iceberg" &&
         table_option::kIcebergCatalogType.Text(descriptor.properties) != "rest";
}

}  // namespace

Job<Result<std::vector<LakeReport>>> GetLakeStatus(const Context& context,
                                                   const std::optional<TablePath>& table) {
  return Describing(context, [table](const Context& c) -> Result<std::vector<LakeReport>> {
    ARROW_ASSIGN_OR_RAISE(const auto tables, table ? TieredTablesOf(c, Operation::kDescribe, table)
                                                   : OnlyTiered(VisibleTables(c)));
    std::vector<LakeReport> reports;
    for (const TablePtr& each : tables) {
      if (table) each->lake->tiering->AwaitLook();
      const Status refreshed = each->Refresh();
      reports.emplace_back(LakeReportOf(*each)).error &= refreshed;
    }
    return reports;
  });
}

void SyncLakes(const Context& context, const std::optional<TablePath>& table,
               const std::function<void(const Status&)>& done) {
  const auto tables = TieredTablesOf(context, Operation::kAlter, table);
  if (!tables.ok() || tables->empty()) return done(tables.status());
  const auto tally = std::make_shared<Tally>(tables->size(), done);
  for (const TablePtr& each : *tables) {
    each->lake->tiering->Sync([tally, each](const Status& status) {
      tally->Report(WithContext(status & LakeStatusOf(*each).error,
                                "the lake of " + each->info.path.ToString() + " is not whole"));
    });
  }
}

void CompactLakes(const Context& context, const std::optional<TablePath>& table,
                  std::vector<std::string> sort_by, bool z_order,
                  const std::function<void(const Status&)>& done) {
  const auto tables = TieredTablesOf(context, Operation::kAlter, table);
  if (!tables.ok() || tables->empty()) return done(tables.status());
  const CompactionRequest request{.full = true, .sort_by = std::move(sort_by), .z_order = z_order};
  for (const TablePtr& each : *tables) {
    if (const Status valid = CheckSortColumns(*each, request.sort_by); !valid.ok())
      return done(valid);
  }
  const auto tally = std::make_shared<Tally>(tables->size(), done);
  for (const TablePtr& each : *tables) {
    each->lake->tiering->Compact(
        request, [tally, name = each->info.path.ToString()](const Status& status) {
          tally->Report(WithContext(status, "cannot compact the lake of " + name));
        });
  }
}

Job<Status> DropLake(const Context& context, const TablePath& path, bool with_stream) {
  return {context, context.backend.ddl, [=](const Context& c) {
            ARROW_RETURN_NOT_OK(Authorize(c, Operation::kDrop, path));
            return tarn::DropLake(c.backend.tables, path, with_stream);
          }};
}

Job<Result<std::vector<AttachedLake>>> AttachLakes(
    const Context& context, const std::optional<TablePath>& table,
    Lazy<std::optional<TableDescriptor>> definition) {
  return {
      context, context.backend.ddl,
      [=, decode = std::move(definition)](const Context& c) -> Result<std::vector<AttachedLake>> {
        ARROW_RETURN_NOT_OK(Authorize(c, Operation::kAlter));
        std::optional<TableDescriptor> given;
        if (table) ARROW_RETURN_NOT_OK(decode().Value(&given));
        ARROW_ASSIGN_OR_RAISE(const auto paths,
                              table ? std::vector{*table} : ListLakes(c.backend.tables));
        std::vector<AttachedLake> attached;
        for (const TablePath& path : paths) {
          AttachedLake& lake = attached.emplace_back(path);
          lake.status = c.backend.recovery.Attach(path, given, !table, lake.attachment);
        }
        return attached;
      }};
}

Job<Result<ConnectorSnapshot>> GetConnectorSnapshot(const Context& context, const TablePath& path,
                                                    std::optional<int64_t> snapshot_id) {
  return Describing(context, [=](const Context& c) -> Result<ConnectorSnapshot> {
    ARROW_ASSIGN_OR_RAISE(const TablePtr table, AuthorizedTable(c, Operation::kDescribe, path));
    if (table->lake) table->lake->tiering->AwaitLook();
    ARROW_RETURN_NOT_OK(table->Refresh());
    ARROW_ASSIGN_OR_RAISE(const LakeProgress progress, SnapshotForConnectors(*table));
    if (snapshot_id && snapshot_id != progress.snapshot_id) {
      return Error(Code::kInvalid, "offsets are given for the latest lake snapshot, {}, not for {}",
                   *progress.snapshot_id, *snapshot_id);
    }
    ConnectorSnapshot snapshot{table->info.id, *progress.snapshot_id};
    for (const auto& [bucket, offset] : progress.offsets)
      snapshot.buckets.push_back({bucket, table->partitions.at(bucket.partition).name, offset});
    return snapshot;
  });
}

Job<Result<std::vector<std::string>>> ListIcebergTables(const Context& context,
                                                        const std::string& database) {
  return Describing(context, [database](const Context& c) -> Result<std::vector<std::string>> {
    if (!c.backend.access.Shows(c.who, database)) {
      return Error(Code::kDatabaseNotExist, "database {} does not exist, or is not yours to see",
                   Excerpt(database));
    }
    ARROW_RETURN_NOT_OK(c.backend.storage.catalog.GetDatabase(database));
    std::vector<std::string> names;
    for (const TablePtr& table : VisibleTables(c)) {
      if (table->info.path.database == database && IsInHadoopCatalog(*table))
        names.push_back(table->info.path.table);
    }
    return names;
  });
}

Job<Result<IcebergMetadata>> GetIcebergMetadata(const Context& context, const TablePath& path) {
  return {
      context, context.backend.scans, [path](const Context& c) -> Result<IcebergMetadata> {
        ARROW_ASSIGN_OR_RAISE(const TablePtr table, AuthorizedTable(c, Operation::kRead, path));
        if (!IsInHadoopCatalog(*table)) {
          return Error(Code::kTableNotExist, "{} has no Iceberg table in a Hadoop catalog",
                       path.ToString());
        }
        auto current =
            c.backend.storage.lakes.CatalogOf(table->info.descriptor)->CurrentMetadata(path);
        ARROW_RETURN_NOT_OK(Recode(current.status(), Code::kStorage, "cannot read the lake table"));
        return IcebergMetadata{std::move(current->file), std::move(current->json)};
      }};
}

}  // namespace tarn::service
