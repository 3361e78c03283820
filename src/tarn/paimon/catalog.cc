#include "tarn/paimon/catalog.h"

#include <nlohmann/json.hpp>

#include "tarn/paimon/draft.h"
#include "tarn/paimon/reader.h"
#include "tarn/paimon/schema.h"
#include "tarn/paimon/table.h"

namespace tarn::paimon {
namespace {

class FilesystemCatalog final : public LakeCatalog {
 public:
  FilesystemCatalog(Dependencies dependencies, std::string warehouse)
      : deps_(std::move(dependencies)), warehouse_(std::move(warehouse)) {}

  Result<LakeLayout> Plan(const TableDescriptor& descriptor) const override {
    ARROW_ASSIGN_OR_RAISE(const Layout layout, PlanLayout(descriptor));
    return layout.described;
  }

  std::string LocationOf(const TablePath& path) const override {
    return fmt::format("{}/{}.db/{}", warehouse_, path.database, path.table);
  }

  Status Create(const LakeSource& source) override {
    const Folder folder = FolderOf(source.path);
    return Catching(Code::kLakeTableExists, "there is a malformed lake table at " + folder.location,
                    [&] { return CreateIn(folder, source); });
  }

  Status Drop(const TablePath& path) override {
    const Folder folder = FolderOf(path);
    ARROW_ASSIGN_OR_RAISE(const auto schemas, folder.ListNumbered("schema"));
    if (schemas.empty())
      return Error(Code::kTableNotExist, "there is no lake table at {}", folder.location);
    ARROW_ASSIGN_OR_RAISE(const Json schema, ReadSchema(folder, schemas.back()));
    ARROW_RETURN_NOT_OK(Catching(Code::kCorrupt, folder.Name(), [&] {
      if (!TableUuidOf(schema).empty()) return Status::OK();
      return Error(Code::kInvalidTable, "{} was not made by Tarn, which will not delete it",
                   folder.Name());
    }));
    // The schemas go last, as they show a second attempt whose files these are.
    ARROW_RETURN_NOT_OK(deps_.store.DeleteAll(folder.location + "/snapshot"));
    ARROW_ASSIGN_OR_RAISE(const auto names, deps_.store.List(folder.location, ""));
    for (const std::string& name : names) {
      if (name != "schema")
        ARROW_RETURN_NOT_OK(deps_.store.DeleteAll(fmt::format("{}/{}", folder.location, name)));
    }
    return deps_.store.DeleteAll(folder.location);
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

  Status CreateIn(const Folder& folder, const LakeSource& source) {
    ARROW_ASSIGN_OR_RAISE(Layout layout, PlanLayout(source.descriptor));
    ARROW_ASSIGN_OR_RAISE(const auto schemas, folder.ListNumbered("schema"));
    ARROW_ASSIGN_OR_RAISE(const auto snapshots, folder.ListNumbered("snapshot"));
    if (!schemas.empty()) {
      ARROW_ASSIGN_OR_RAISE(const Json schema, ReadSchema(folder, schemas.back()));
      if (TableUuidOf(schema) == source.uuid) return Status::OK();
      if (TableUuidOf(schema).empty()) {
        return Error(Code::kLakeTableExists,
                     "another engine has a table at {}; choose another name", folder.location);
      }
      ARROW_RETURN_NOT_OK(Claim(
          std::make_shared<Definition>(folder, source, layout, schemas.back(), layout.options),
          snapshots));
    } else if (!snapshots.empty()) {
      return Error(Code::kLakeTableExists,
                   "{} holds snapshots but no schema; delete it, or choose another name",
                   folder.location);
    }
    const int64_t id = schemas.empty() ? 0 : schemas.back() + 1;
    const Status put = deps_.store.PutIfAbsent(
        folder.SchemaUri(id),
        DumpJson(NewSchema(source, std::move(layout), id, deps_.clock.NowMs())));
    if (CodeOf(put) == Code::kAlreadyExists) return Taken(folder, source.path);
    return WithContext(put, "cannot create " + folder.Name());
  }

  /// Takes over a table that no row has reached, with an empty snapshot. A commit of the table
  /// before that is still on its way then fails, or else has made this fail.
  static Status Claim(const DefinitionPtr& table, const std::vector<int64_t>& snapshots) {
    const Folder& folder = table->folder;
    TableState state{table};
    if (!snapshots.empty()) {
      ARROW_ASSIGN_OR_RAISE(const Snapshot head, folder.ReadSnapshot(snapshots.back()));
      const auto mark = head.Mark("").ValueOr(std::nullopt);
      if (!mark || !mark->offsets.empty() || head.total_rows != 0)
        return Taken(folder, table->source.path);
      ARROW_RETURN_NOT_OK(state.contents.MoveTo(folder, head));
    }
    Draft draft(table, kAppendKind);
    ARROW_ASSIGN_OR_RAISE(const CommitResult result,
                          draft.Commit(state, {folder.deps.random.NextId()}));
    if (result.outcome != CommitOutcome::kConflict) return result.cause;
    draft.Discard();
    return Taken(folder, table->source.path);
  }

  static Status Taken(const Folder& folder, const TablePath& path) {
    return Error(Code::kLakeTableExists,
                 "a lake table already exists at {}; choose another name, or delete it with `tarn "
                 "lake drop {}`",
                 folder.location, path.ToString());
  }

  const Dependencies deps_;
  const std::string warehouse_;
};

}  // namespace

std::unique_ptr<LakeCatalog> MakeCatalog(Dependencies dependencies, std::string warehouse) {
  return std::make_unique<FilesystemCatalog>(std::move(dependencies), std::move(warehouse));
}

}  // namespace tarn::paimon
