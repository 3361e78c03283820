#include "tarn/iceberg/hadoop_catalog.h"

#include <nlohmann/json.hpp>

#include "tarn/iceberg/evolution.h"
#include "tarn/iceberg/metadata.h"
#include "tarn/iceberg/reader.h"
#include "tarn/iceberg/version_files.h"

namespace tarn::iceberg {
namespace {

class HadoopCatalog final : public LakeCatalog {
 public:
  HadoopCatalog(Dependencies dependencies, std::string warehouse)
      : deps_(dependencies), warehouse_(std::move(warehouse)) {}

  Result<LakeLayout> Plan(const TableDescriptor& descriptor) const override {
    ARROW_ASSIGN_OR_RAISE(const WriteLayout layout, PlanLayout(descriptor));
    return layout.partitioning.layout;
  }

  std::string LocationOf(const TablePath& path) const override {
    return fmt::format("{}/{}/{}", warehouse_, path.database, path.table);
  }

  Status Create(const LakeSource& source) override {
    const std::string location = LocationOf(source.path);
    return Catching(Code::kLakeTableExists, "there is a malformed lake table at " + location,
                    [&] { return CreateAt(location, source); });
  }

  Status Drop(const TablePath& path) override {
    const std::string location = LocationOf(path);
    ARROW_ASSIGN_OR_RAISE(const auto head, VersionFiles(deps_.store, location).Load());
    ARROW_RETURN_NOT_OK(CheckCanDrop(head, location));
    // The metadata goes last, as it shows a second attempt whose files these are.
    ARROW_RETURN_NOT_OK(deps_.store.DeleteAll(location + "/data"));
    return deps_.store.DeleteAll(location);
  }

  Result<LakeMetadata> CurrentMetadata(const TablePath& path) override {
    VersionFiles files(deps_.store, LocationOf(path));
    ARROW_ASSIGN_OR_RAISE(const auto head, files.Peek());
    if (head.metadata == nullptr) return LakeCatalog::CurrentMetadata(path);
    return LakeMetadata{files.UriOf(head.number), DumpJson(*head.metadata)};
  }

  std::unique_ptr<LakeTable> Open(LakeSource source) override {
    auto files = std::make_unique<VersionFiles>(deps_.store, LocationOf(source.path));
    return OpenTable(deps_, std::move(files), std::move(source));
  }

  std::shared_ptr<LakeReader> OpenReader(LakeSource source) override {
    auto files = std::make_unique<VersionFiles>(deps_.store, LocationOf(source.path));
    return MakeReader(std::move(files), std::move(source));
  }

 private:
  Status CreateAt(const std::string& location, const LakeSource& source) {
    constexpr int kAttempts = 3;
    ARROW_ASSIGN_OR_RAISE(const WriteLayout layout, PlanLayout(source.descriptor));
    VersionFiles files(deps_.store, location);
    Status cause = Error(Code::kStorage, "another writer keeps changing it");
    for (int attempt = 0;; ++attempt) {
      ARROW_ASSIGN_OR_RAISE(const auto head, files.Load());
      if (head.metadata != nullptr) {
        if (SourceUuidOf(*head.metadata) == source.uuid) return Status::OK();
        ARROW_RETURN_NOT_OK(CheckCanReplace(*head.metadata, location, source.path));
      }
      if (attempt == kAttempts)
        return WithContext(cause, "cannot create the lake table at " + location);
      Json metadata =
          NewTableMetadata(source, layout, location, deps_.random.NextUuid(), deps_.clock.NowMs());
      NoteApplied(metadata, source, layout);
      const CommitResult result = files.Commit(head, std::move(metadata));
      if (!result.cause.ok()) cause = result.cause;
    }
  }

  const Dependencies deps_;
  const std::string warehouse_;
};

}  // namespace

std::unique_ptr<LakeCatalog> MakeHadoopCatalog(Dependencies dependencies, std::string warehouse) {
  return std::make_unique<HadoopCatalog>(dependencies, std::move(warehouse));
}

}  // namespace tarn::iceberg
