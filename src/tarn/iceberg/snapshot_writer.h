#pragma once

#include <atomic>
#include <set>
#include <string>
#include <vector>

#include "tarn/iceberg/manifest.h"
#include "tarn/iceberg/table_state.h"

namespace tarn::iceberg {

/// Writes a round's data files, and commits them with any other manifests that it is given. By
/// itself it is the writer of a log table.
class SnapshotWriter final : public LakeWriter {
 public:
  SnapshotWriter(TableState& table, const std::atomic<bool>& stop);

  Status StartBucket(const std::string&, int32_t, bool) override { return Status::OK(); }
  Status Write(const LakeRows& rows) override;
  bool IsFull() const override;
  Status Finish() override;
  Result<CommitResult> Commit(const LakeMark& mark) override;
  void Discard() override;

  /// For another file of this round, which Discard deletes too.
  Result<std::string> NewFileUri(std::string_view suffix);
  /// The entries are all of data or all of deletes, and of one spec.
  Status AddManifest(const std::vector<FileEntry>& entries);
  void RemoveManifest(const std::string& path) { removed_manifests_.insert(path); }
  /// For a snapshot that is no round.
  void SetOperation(std::string operation) { operation_ = std::move(operation); }
  /// In the summary. AddManifest does this for its entries.
  void Count(const FileEntry& entry);

 private:
  Result<arrow::ArrayVector> PartitionKeys(const arrow::RecordBatch& rows) const;
  Result<std::string> NextDataUri() const;
  const std::string& NewMetadataUri(std::string_view name);
  /// Stores a manifest list, and returns the metadata that points to it.
  Result<Json> NextMetadata(const LakeMark& mark);

  TableState& table_;
  const std::atomic<bool>& stop_;
  const WriteLayout layout_;
  const std::shared_ptr<arrow::Schema> schema_;
  const size_t fields_;
  const std::string round_id_;
  PartitionedWriter data_;
  std::vector<ManifestInfo> manifests_;
  std::set<std::string> removed_manifests_;
  FileCounts added_, removed_;
  std::string operation_;
  int attempts_ = 0;
  std::vector<std::string> other_uris_;
};

}  // namespace tarn::iceberg
