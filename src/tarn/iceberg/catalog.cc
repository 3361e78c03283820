#include "tarn/iceberg/catalog.h"

#include "tarn/iceberg/description.h"
#include "tarn/iceberg/expiry.h"
#include "tarn/iceberg/properties.h"
#include "tarn/iceberg/reader.h"
#include "tarn/iceberg/snapshot_writer.h"

namespace tarn::iceberg {
namespace {

/// Reads the head and the owners of a table that Tarn must have made.
Status LookUp(TableState& table) {
  ARROW_ASSIGN_OR_RAISE(table.head, table.catalog->Peek());
  if (table.head.metadata == nullptr)
    return Error(Code::kTableNotExist, "there is no lake table at {}", table.catalog->Location());
  table.owners = OwnersOf(*table.head.metadata);
  return table.owners.CheckMadeByTarn(table.Name());
}

Status LookUpDroppable(TableState& table, const std::string& uuid) {
  ARROW_RETURN_NOT_OK(LookUp(table));
  if (!uuid.empty()) ARROW_RETURN_NOT_OK(table.owners.CheckPresent(uuid, table.Name()));
  if (MayDeleteFiles(*table.head.metadata)) return Status::OK();
  return Error(Code::kInvalidTable,
               "{} has gc.enabled = false, so its files may be another table's too, and none is "
               "deleted. Drop the table without PURGE or, if no other table has its files, first "
               "set that property to true",
               table.Name());
}

Result<FoundLake> Find(TableState& table) {
  ARROW_RETURN_NOT_OK(LookUp(table));
  const Json& metadata = *table.head.metadata;
  FoundLake found{.uuid = table.owners.present,
                  .definition = metadata.at("properties").value(kDefinitionKey, ""),
                  .snapshot_id = table.CurrentSnapshotId()};
  LakeHistory history;
  ARROW_RETURN_NOT_OK(WithContext(HistoryOf(metadata).Value(&history), table.Name()));
  ARROW_RETURN_NOT_OK(WithContext(DescribeStream(metadata).Value(&found.described), table.Name()));
  found.committed = std::move(history.committed);
  if (found.committed)
    found.committed_ms = FindSnapshot(metadata, history.snapshots.back())->at("timestamp-ms");
  return found;
}

/// The owner changes in one commit with a new snapshot. A REST catalog can be asked to refuse a
/// commit if the head has moved, but not if a property has changed.
Status PassToSource(TableState& table, const std::string& former_uuid) {
  constexpr int kAttempts = 10;
  const std::atomic<bool> never_stops = false;
  Status cause = Error(Code::kStorage, "other writers keep committing first");
  for (int attempt = 0;; ++attempt) {
    ARROW_RETURN_NOT_OK(LookUp(table));
    const bool is_done = table.owners.present == table.source.uuid;
    // This brings a Hadoop catalog's hint up to date.
    if (is_done) return table.catalog->Load().status();
    ARROW_RETURN_NOT_OK(table.owners.CheckPresent(former_uuid, table.Name()));
    if (attempt == kAttempts) return WithContext(cause, "cannot take over " + table.Name());
    ARROW_RETURN_NOT_OK(
        WithContext(FitStream(*table.head.metadata, table.source.descriptor).Value(&table.layout),
                    table.Name() + " does not fit the table"));
    ARROW_ASSIGN_OR_RAISE(
        const CommitResult result,
        SnapshotWriter(table, never_stops)
            .CommitWithoutOffsets(table.deps.random.NextId(), table.owners.PassedTo(table.source)));
    if (!result.cause.ok()) cause = result.cause;
  }
}

}  // namespace

Result<LakeLayout> Catalog::Plan(const TableDescriptor& descriptor) const {
  ARROW_ASSIGN_OR_RAISE(const WriteLayout layout, PlanLayout(descriptor));
  return layout.partitioning.layout;
}

Status Catalog::CheckNewOptions(const TableDescriptor& before, const TableDescriptor& after) const {
  return CheckChange(before, after);
}

Result<FoundLake> Catalog::Inspect(const TablePath& path) {
  TableState table(deps_, MetadataAt(path), {path});
  return Catching(Code::kCorrupt, table.Name(), [&] { return Find(table); });
}

Status Catalog::TakeOver(const LakeSource& source, const std::string& former_uuid) {
  TableState table(deps_, MetadataAt(source.path), source);
  return Catching(Code::kCorrupt, table.Name(), [&] { return PassToSource(table, former_uuid); });
}

Status Catalog::CheckDroppable(const TablePath& path, const std::string& uuid) {
  TableState table(deps_, MetadataAt(path), {path});
  return Catching(Code::kCorrupt, table.Name(), [&] { return LookUpDroppable(table, uuid); });
}

Status Catalog::DropOwned(const TablePath& path, const std::string& uuid, const DropGuard& guard) {
  TableState table(deps_, MetadataAt(path), {path});
  return Catching(Code::kCorrupt, table.Name(), [&] {
    ARROW_RETURN_NOT_OK(LookUpDroppable(table, uuid));
    // This shows that what was found is no new table of that name.
    ARROW_RETURN_NOT_OK(guard([] { return Status::OK(); }));
    return Purge(table, guard);
  });
}

std::unique_ptr<LakeTable> Catalog::Open(LakeSource source) {
  auto metadata = MetadataAt(source.path);
  return OpenTable(deps_, std::move(metadata), std::move(source));
}

std::shared_ptr<LakeReader> Catalog::OpenReader(LakeSource source) {
  auto metadata = MetadataAt(source.path);
  return MakeReader(std::move(metadata), std::move(source));
}

Result<bool> Catalog::IsMadeByTarn(const TablePath& path) const {
  ARROW_ASSIGN_OR_RAISE(const auto head, MetadataAt(path)->Peek());
  return Catching(Code::kCorrupt, path.ToString(), [&] {
    return Result<bool>(head.metadata != nullptr && !OwnersOf(*head.metadata).present.empty());
  });
}

Status Catalog::CheckCanReplace(const Json& found, const std::string& position,
                                const TablePath& path) {
  if (OwnersOf(found).present.empty()) {
    return Error(Code::kLakeTableExists,
                 "the lake already has a table at {}, which another engine made. Choose another "
                 "name, or remove it with that engine",
                 position);
  }
  return SnapshotsOf(found).empty() ? Status::OK() : LakeTableIsTaken(position, path);
}

}  // namespace tarn::iceberg
