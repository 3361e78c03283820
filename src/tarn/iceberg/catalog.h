#pragma once

#include <memory>
#include <string>

#include "tarn/iceberg/table_state.h"

namespace tarn::iceberg {

/// What is the same in every kind of Iceberg catalog.
class Catalog : public LakeCatalog {
 public:
  explicit Catalog(Dependencies dependencies) : deps_(dependencies) {}

  Result<LakeLayout> Plan(const TableDescriptor& descriptor) const final;
  Status CheckNewOptions(const TableDescriptor& before, const TableDescriptor& after) const final;
  Result<FoundLake> Inspect(const TablePath& path) final;
  Status TakeOver(const LakeSource& source, const std::string& former_uuid) final;
  Status CheckDroppable(const TablePath& path, const std::string& uuid) final;
  std::unique_ptr<LakeTable> Open(LakeSource source) final;
  std::shared_ptr<LakeReader> OpenReader(LakeSource source) final;

 protected:
  Status DropOwned(const TablePath& path, const std::string& uuid, const DropGuard& guard) override;
  virtual std::unique_ptr<MetadataSource> MetadataAt(const TablePath& path) const = 0;
  /// Takes the table out of the catalog, and deletes its files. It throws on malformed metadata.
  virtual Status Purge(const TableState& table, const DropGuard& guard) = 0;

  Result<bool> IsMadeByTarn(const TablePath& path) const;
  /// Fails with kLakeTableExists unless the table that was found can give way to a new one.
  static Status CheckCanReplace(const Json& found, const std::string& position,
                                const TablePath& path);

  const Dependencies& deps() const { return deps_; }

 private:
  const Dependencies deps_;
};

}  // namespace tarn::iceberg
