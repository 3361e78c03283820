#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "tarn/iceberg/manifest.h"
#include "tarn/iceberg/table_state.h"

namespace tarn::iceberg {

/// The files of a table's head, without their details. Only manifests that are new to it are read.
class LiveFiles {
 public:
  struct Manifest {
    ManifestInfo info;
    std::shared_ptr<const std::vector<FileEntry>> entries;  ///< So that a copy costs little.
  };

  struct Listed {
    const FileEntry* entry;
    const Manifest* manifest;
  };

  using ByName = std::map<std::string_view, const FileEntry*>;

  struct Partition {
    ByName data, deletes;
  };

  /// Catches up with the table's last Refresh. It throws on malformed metadata.
  Status CatchUp(const TableState& table);

  /// By path.
  const std::map<std::string, Manifest>& manifests() const { return manifests_; }
  /// By FileEntry::name.
  const std::map<std::string, Listed>& files() const { return files_; }
  const std::map<PartitionKey, Partition>& partitions() const { return partitions_; }
  /// The partitions that have changed since the caller last took them off.
  std::set<PartitionKey>& changed() { return changed_; }

  /// Whether the head needs the file at this path for anything but the entries named in `except`.
  bool Needs(const std::string& uri, const std::set<std::string>& except = {}) const;
  /// Fails if another engine has written equality deletes.
  Status CheckDeletes(const TableState& table) const;

 private:
  Status Add(const Manifest& manifest);
  void Remove(const Manifest& manifest);

  std::optional<int64_t> snapshot_;
  std::map<std::string, Manifest> manifests_;
  std::map<std::string, Listed> files_;
  std::map<PartitionKey, Partition> partitions_;
  std::set<PartitionKey> changed_;
  int64_t equality_deletes_ = 0;
};

}  // namespace tarn::iceberg
