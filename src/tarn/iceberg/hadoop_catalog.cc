#include "tarn/iceberg/hadoop_catalog.h"

#include <nlohmann/json.hpp>

#include "tarn/iceberg/catalog.h"
#include "tarn/iceberg/cleanup.h"
#include "tarn/iceberg/evolution.h"
#include "tarn/iceberg/version_files.h"
#include "tarn/lake/files/warehouse.h"

namespace tarn::iceberg {
namespace {

class HadoopCatalog final : public Catalog {
 public:
  HadoopCatalog(Dependencies dependencies, std::string warehouse)
      : Catalog(dependencies), warehouse_(std::move(warehouse)) {}

  std::string LocationOf(const TablePath& path) const override {
    return fmt::format("{}/{}/{}", warehouse_, path.database, path.table);
  }

  Status Create(const LakeSource& source) override {
    const std::string location = LocationOf(source.path);
    return Catching(Code::kLakeTableExists, "there is a malformed lake table at " + location,
                    [&] { return CreateAt(location, source); });
  }

  Result<std::vector<TablePath>> List() override {
    return ListWarehouse(deps().store, warehouse_, "",
                         [this](const TablePath& path) { return IsMadeByTarn(path); });
  }

  Result<LakeMetadata> CurrentMetadata(const TablePath& path) override {
    VersionFiles files(deps().store, LocationOf(path));
    ARROW_ASSIGN_OR_RAISE(const auto head, files.Peek());
    if (head.metadata == nullptr) return LakeCatalog::CurrentMetadata(path);
    return LakeMetadata{files.UriOf(head.number), DumpJson(*head.metadata)};
  }

 private:
  std::unique_ptr<MetadataSource> MetadataAt(const TablePath& path) const override {
    return std::make_unique<VersionFiles>(deps().store, LocationOf(path));
  }

  // The versions go last, as they show a second attempt which files are the table's.
  Status Purge(const TableState& table, const DropGuard& guard) override {
    ARROW_ASSIGN_OR_RAISE(const auto groups, FilesToPurge(table));
    std::vector<std::string> files;
    for (const auto& group : groups) {
      ARROW_RETURN_NOT_OK(deps().store.DeleteMany(group));
      files.insert(files.end(), group.begin(), group.end());
    }
    ARROW_RETURN_NOT_OK(VersionFiles(deps().store, table.head.location).DeleteVersions(guard));
    for (const char* folder : {"/data/", "/metadata/"})
      files.push_back(table.head.location + folder);
    if (IsRemoteUri(warehouse_)) return Status::OK();
    // A new table may be about to write to one of them.
    return guard([&] {
      RemoveEmptyFolders(deps().store, fmt::format("{}/{}", warehouse_, table.source.path.database),
                         files);
      return Status::OK();
    });
  }

  Status CreateAt(const std::string& location, const LakeSource& source) {
    constexpr int kAttempts = 3;
    ARROW_ASSIGN_OR_RAISE(const WriteLayout layout, PlanLayout(source.descriptor));
    VersionFiles files(deps().store, location);
    Status cause = Error(Code::kStorage, "another writer keeps changing it");
    for (int attempt = 0;; ++attempt) {
      ARROW_ASSIGN_OR_RAISE(const auto head, files.Load());
      if (head.metadata != nullptr) {
        if (OwnersOf(*head.metadata).present == source.uuid) return Status::OK();
        ARROW_RETURN_NOT_OK(CheckCanReplace(*head.metadata, location, source.path));
      }
      if (attempt == kAttempts)
        return WithContext(cause, "cannot create the lake table at " + location);
      Json metadata = NewTableMetadata(source, layout, location, deps().random.NextUuid(),
                                       deps().clock.NowMs());
      NoteApplied(metadata, source, layout);
      const CommitResult result = files.Commit(head, std::move(metadata));
      if (!result.cause.ok()) cause = result.cause;
    }
  }

  const std::string warehouse_;
};

}  // namespace

std::unique_ptr<LakeCatalog> MakeHadoopCatalog(Dependencies dependencies, std::string warehouse) {
  return std::make_unique<HadoopCatalog>(dependencies, std::move(warehouse));
}

}  // namespace tarn::iceberg
