#include "tarn/paimon/catalog.h"

#include <nlohmann/json.hpp>

#include "tarn/base/text.h"
#include "tarn/lake/files/warehouse.h"
#include "tarn/lake/new_options.h"
#include "tarn/model/paimon_options.h"
#include "tarn/paimon/description.h"
#include "tarn/paimon/drop.h"
#include "tarn/paimon/pending_commit.h"
#include "tarn/paimon/reader.h"
#include "tarn/paimon/schema.h"
#include "tarn/paimon/table.h"

namespace tarn::paimon {
namespace {

constexpr int kTakeOverAttempts = 10;

Result<FoundLake> Find(const Folder& folder) {
  // In this order, the schema lists the owner of each snapshot.
  ARROW_ASSIGN_OR_RAISE(const auto ids, folder.ListNumbered("snapshot"));
  ARROW_ASSIGN_OR_RAISE(const Json schema, ReadNewestSchema(folder));
  const LakeOwners owners = OwnersOf(schema);
  ARROW_RETURN_NOT_OK(owners.CheckMadeByTarn(folder.Name()));
  FoundLake found{owners.present, schema.at("options").value(kDefinitionKey, "")};
  ARROW_RETURN_NOT_OK(WithContext(DescribeStream(schema).Value(&found.described), folder.Name()));
  if (ids.empty()) return found;
  found.snapshot_id = ids.back();
  ARROW_ASSIGN_OR_RAISE(Snapshot head, folder.ReadSnapshot(ids.back()));
  ARROW_ASSIGN_OR_RAISE(LakeHistory history, folder.HistoryFrom(std::move(head), ids, owners));
  found.committed = std::move(history.committed);
  if (!found.committed) return found;
  ARROW_ASSIGN_OR_RAISE(const Snapshot committed, folder.ReadSnapshot(history.snapshots.back()));
  found.committed_ms = committed.time_ms;
  // Offsets past the lake's last bucket show that the stream had buckets of its own.
  const auto is_beyond = [&](const auto& offset) {
    return offset.first.bucket >= found.described.bucket_count;
  };
  if (std::ranges::any_of(found.committed->offsets, is_beyond)) found.described.bucket_count = 0;
  return found;
}

/// Adds a schema that has `source` as the owner, unless the newest has.
Result<DefinitionPtr> PassSchemaTo(const Folder& folder, const LakeSource& source,
                                   const std::string& former_uuid) {
  ARROW_ASSIGN_OR_RAISE(Layout layout, PlanLayout(source.descriptor));
  for (int attempt = 0; attempt < kTakeOverAttempts; ++attempt) {
    ARROW_ASSIGN_OR_RAISE(Json schema, ReadNewestSchema(folder));
    const int64_t id = schema.at("id");
    const LakeOwners owners = OwnersOf(schema);
    if (owners.present == source.uuid) {
      BindIds(schema, layout);
      return std::make_shared<const Definition>(folder, source, std::move(layout), id,
                                                schema.at("options").get<Properties>());
    }
    ARROW_RETURN_NOT_OK(owners.CheckPresent(former_uuid, folder.Name()));
    ARROW_RETURN_NOT_OK(
        WithContext(CheckFits(schema, layout), folder.Name() + " does not fit the table"));
    for (const auto& [key, value] : owners.PassedTo(source)) schema["options"][key] = value;
    schema["id"] = id + 1;
    schema["timeMillis"] = folder.deps.clock.NowMs();
    const Status put = folder.deps.store.PutIfAbsent(folder.SchemaUri(id + 1), DumpJson(schema));
    if (CodeOf(put) != Code::kAlreadyExists) ARROW_RETURN_NOT_OK(put);
  }
  return Error(Code::kStorage, "other writers keep altering {} first", folder.Name());
}

/// Makes the head a snapshot of the new owner's schema. A former owner may have read the schema
/// before that one, and its commit would go to the id after the head that it saw. That id is then
/// taken.
Status Fence(const DefinitionPtr& table) {
  const Folder& folder = table->folder;
  TableState state{table};
  Status cause = Error(Code::kStorage, "other writers keep committing first");
  for (int attempt = 0; attempt < kTakeOverAttempts; ++attempt) {
    ARROW_ASSIGN_OR_RAISE(const auto ids, folder.ListNumbered("snapshot"));
    if (!ids.empty()) {
      ARROW_ASSIGN_OR_RAISE(const Snapshot head, folder.ReadSnapshot(ids.back()));
      ARROW_ASSIGN_OR_RAISE(const Json schema, ReadSchema(folder, head.schema_id));
      if (head.schema_id >= table->schema_id) {
        ARROW_RETURN_NOT_OK(OwnersOf(schema).CheckPresent(table->source.uuid, folder.Name()));
        return folder.PutHint("LATEST", head.id);
      }
      ARROW_RETURN_NOT_OK(state.contents.MoveTo(folder, head));
    }
    ARROW_ASSIGN_OR_RAISE(const CommitResult result,
                          PendingCommit(table, kAppendKind).Commit(state, std::nullopt));
    if (!result.cause.ok()) cause = result.cause;
  }
  return WithContext(cause, "cannot take over " + folder.Name());
}

class FilesystemCatalog final : public LakeCatalog {
 public:
  FilesystemCatalog(Dependencies dependencies, std::string warehouse)
      : deps_(std::move(dependencies)), warehouse_(std::move(warehouse)) {}

  Result<LakeLayout> Plan(const TableDescriptor& descriptor) const override {
    ARROW_ASSIGN_OR_RAISE(const Layout layout, PlanLayout(descriptor));
    return layout.described;
  }

  Status CheckNewOptions(const TableDescriptor& before,
                         const TableDescriptor& after) const override {
    ARROW_RETURN_NOT_OK(paimon_option::CheckChange(NewOptionsOf(before, after), after.schema));
    return CheckNewColumnNames(before, after);
  }

  std::string LocationOf(const TablePath& path) const override {
    return fmt::format("{}/{}.db/{}", warehouse_, path.database, path.table);
  }

  Status Create(const LakeSource& source) override {
    const Folder folder = FolderOf(source.path);
    return Catching(Code::kLakeTableExists, "there is a malformed lake table at " + folder.location,
                    [&] { return CreateIn(folder, source); });
  }

  Result<std::vector<TablePath>> List() override {
    return ListWarehouse(
        deps_.store, warehouse_, ".db", [&](const TablePath& path) -> Result<bool> {
          const Status made = CheckDroppable(path, "");
          const Code code = CodeOf(made);
          if (made.ok() || code == Code::kTableNotExist || code == Code::kInvalidTable)
            return made.ok();
          return made;
        });
  }

  Result<FoundLake> Inspect(const TablePath& path) override {
    const Folder folder = FolderOf(path);
    return Catching(Code::kCorrupt, folder.Name(), [&] { return Find(folder); });
  }

  Status TakeOver(const LakeSource& source, const std::string& former_uuid) override {
    const Folder folder = FolderOf(source.path);
    return Catching(Code::kCorrupt, folder.Name(), [&] {
      ARROW_ASSIGN_OR_RAISE(const DefinitionPtr table, PassSchemaTo(folder, source, former_uuid));
      return Fence(table);
    });
  }

  Status CheckDroppable(const TablePath& path, const std::string& uuid) override {
    const Folder folder = FolderOf(path);
    ARROW_ASSIGN_OR_RAISE(const Json schema, ReadNewestSchema(folder));
    return Catching(Code::kCorrupt, folder.Name(), [&] {
      const LakeOwners owners = OwnersOf(schema);
      return owners.CheckPresent(uuid.empty() ? owners.present : uuid, folder.Name());
    });
  }

  std::unique_ptr<LakeTable> Open(LakeSource source) override {
    Folder folder = FolderOf(source.path);
    return OpenTable(std::move(folder), std::move(source));
  }

  std::shared_ptr<LakeReader> OpenReader(LakeSource source) override {
    Folder folder = FolderOf(source.path);
    return paimon::OpenReader(std::move(folder), std::move(source));
  }

 private:
  Folder FolderOf(const TablePath& path) const { return {deps_, LocationOf(path)}; }

  Status DropOwned(const TablePath& path, const std::string& uuid,
                   const DropGuard& guard) override {
    ARROW_RETURN_NOT_OK(CheckDroppable(path, uuid));
    const Folder folder = FolderOf(path);
    return Catching(Code::kCorrupt, folder.Name(), [&] { return DeleteTable(folder, guard); });
  }

  Status CreateIn(const Folder& folder, const LakeSource& source) {
    ARROW_ASSIGN_OR_RAISE(Layout layout, PlanLayout(source.descriptor));
    ARROW_ASSIGN_OR_RAISE(const auto schemas, folder.ListNumbered("schema"));
    ARROW_ASSIGN_OR_RAISE(const auto snapshots, folder.ListNumbered("snapshot"));
    if (!schemas.empty()) {
      ARROW_ASSIGN_OR_RAISE(const Json schema, ReadSchema(folder, schemas.back()));
      if (OwnersOf(schema).present == source.uuid) return Status::OK();
      if (OwnersOf(schema).present.empty()) {
        return Error(Code::kLakeTableExists,
                     "another engine has a table at {}; choose another name", folder.location);
      }
      ARROW_RETURN_NOT_OK(Claim(
          std::make_shared<Definition>(folder, source, layout, schemas.back(), layout.options),
          snapshots));
    } else if (!snapshots.empty()) {
      return Error(Code::kLakeTableExists,
                   "{} holds snapshots but no schema. Put its folder `schema` back and run `tarn "
                   "lake attach {}`, or choose another name",
                   folder.location, source.path.ToString());
    }
    const int64_t id = schemas.empty() ? 0 : schemas.back() + 1;
    const Status put = deps_.store.PutIfAbsent(
        folder.SchemaUri(id),
        DumpJson(NewSchema(source, std::move(layout), id, deps_.clock.NowMs())));
    if (CodeOf(put) == Code::kAlreadyExists) return LakeTableIsTaken(folder.location, source.path);
    return WithContext(put, "cannot create " + folder.Name());
  }

  /// Takes over a table that no row has reached, with an empty snapshot. A commit of the table
  /// before that is still on its way then fails, or else has made this fail.
  static Status Claim(const DefinitionPtr& table, const std::vector<int64_t>& snapshots) {
    const Folder& folder = table->folder;
    TableState state{table};
    if (!snapshots.empty()) {
      ARROW_ASSIGN_OR_RAISE(const Snapshot head, folder.ReadSnapshot(snapshots.back()));
      const auto committed = head.Mark(LakeOwners::Of(head.properties)).ValueOr(std::nullopt);
      if (!committed || !committed->offsets.empty() || head.total_rows != 0)
        return LakeTableIsTaken(folder.location, table->source.path);
      ARROW_RETURN_NOT_OK(state.contents.MoveTo(folder, head));
    }
    PendingCommit pending_commit(table, kAppendKind);
    ARROW_ASSIGN_OR_RAISE(
        const CommitResult result,
        pending_commit.Commit(state, CommittedOffsets{folder.deps.random.NextId()}));
    if (result.outcome != CommitOutcome::kConflict) return result.cause;
    pending_commit.Discard();
    return LakeTableIsTaken(folder.location, table->source.path);
  }

  const Dependencies deps_;
  const std::string warehouse_;
};

}  // namespace

std::unique_ptr<LakeCatalog> MakeCatalog(Dependencies dependencies, std::string warehouse) {
  return std::make_unique<FilesystemCatalog>(std::move(dependencies), std::move(warehouse));
}

}  // namespace tarn::paimon
