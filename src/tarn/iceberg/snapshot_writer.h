#pragma once

#include <atomic>
#include <set>
#include <string>
#include <vector>

#include "tarn/iceberg/deletes.h"
#include "tarn/iceberg/manifest.h"
#include "tarn/iceberg/table_state.h"

namespace tarn::iceberg {

/// Names a snapshot's files, writes its manifests, and commits it.
class SnapshotWriter {
 public:
  SnapshotWriter(TableState& table, const std::atomic<bool>& stop);

  /// As LakeWriter's.
  Result<CommitResult> Commit(const CommittedOffsets& committed);
  /// A snapshot with this id and no committed offsets, which also sets these properties of the
  /// table.
  Result<CommitResult> CommitWithoutOffsets(int64_t id, const Properties& properties);
  /// Deletes all that went through `uploads`.
  void Discard() { uploads_.Discard(); }

  /// All files of the snapshot go through this, and a commit waits for them.
  Uploads& uploads() { return uploads_; }

  /// The table's, when this writer was made.
  const WriteLayout& layout() const { return layout_; }
  /// For a data file. Thread-safe.
  Result<std::string> NewDataUri();
  /// For a file of deletes.
  Result<std::string> NewFileUri(std::string_view suffix);
  /// Stores a deletion vector for each data file. Their partitions are the caller's to set.
  Result<std::vector<FileEntry>> WriteVectors(Positions& positions);
  /// The entries are all of data or all of deletes, and of one spec.
  Status AddManifest(const std::vector<FileEntry>& entries);
  void RemoveManifest(const std::string& path) { removed_manifests_.insert(path); }
  /// For a snapshot that is not a tiering round's.
  void SetOperation(std::string operation) { operation_ = std::move(operation); }
  /// In the summary. AddManifest does this for its entries.
  void Count(const FileEntry& entry);

 private:
  std::string MetadataUri(std::string_view name) const;
  /// Stores a manifest list, waits for all files, and returns the metadata that points to it.
  Result<Json> NextMetadata(int64_t id, const std::optional<CommittedOffsets>& committed);

  TableState& table_;
  const std::atomic<bool>& stop_;
  const WriteLayout layout_;

  const std::string round_id_;
  std::atomic<int> data_files_ = 0;
  std::vector<ManifestInfo> manifests_;
  std::set<std::string> removed_manifests_;
  FileCounts added_, removed_;
  std::string operation_;
  int attempts_ = 0;
  int delete_files_ = 0;
  Uploads uploads_;
};

}  // namespace tarn::iceberg
