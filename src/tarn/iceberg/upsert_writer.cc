#include "tarn/iceberg/upsert_writer.h"

#include <arrow/record_batch.h>
#include <algorithm>

#include <set>
#include "tarn/iceberg/manifest_merge.h"
#include "tarn/lake/change_window.h"

namespace tarn::iceberg {
namespace {

class UpsertWriter final : public LakeWriter {
 public:
  UpsertWriter(TableState& table, RowFinder& finder, const std::atomic<bool>& stop)
      : table_(table),
        finder_(finder),
        base_(table.CurrentSnapshotId()),
        keys_(table.source.descriptor),
        snapshot_(table, stop) {}

  Status StartBucket(const std::string& partition, int32_t bucket, bool replaces) override {
    ARROW_RETURN_NOT_OK(EndWindow());
    replacing_ = replaces;
    return replaces ? finder_.FindAll(RowKeys::PrefixOf(partition, bucket), replaced_)
                    : Status::OK();
  }

  Status Write(const LakeRows& rows) override {
    if (replacing_) return WriteRows(rows.rows);
    ARROW_ASSIGN_OR_RAISE(const RowsPtr key_columns, rows.rows->SelectColumns(keys_.columns()));
    ARROW_ASSIGN_OR_RAISE(auto keys, keys_.Of(*key_columns));
    window_.Add(rows, std::move(keys));
    return Status::OK();
  }

  // A round writes no key twice, so a bucket gets one window.
  bool IsFull() const override {
    constexpr int64_t kMemoryBytes = 128 << 20;
    return window_.memory_bytes() + deleted_bytes_ >= kMemoryBytes || snapshot_.IsFull();
  }

  Status Finish() override {
    ARROW_RETURN_NOT_OK(EndWindow());
    ARROW_RETURN_NOT_OK(snapshot_.Finish());
    if (replaced_.empty()) return Status::OK();
    ARROW_RETURN_NOT_OK(Catching(Code::kCorrupt, table_.Name(), [&] {
      return table_.layout.format_version == 2 ? WriteDeleteFiles() : WriteVectors();
    }));
    for (const auto& [spec, entries] : deletes_)
      ARROW_RETURN_NOT_OK(snapshot_.AddManifest(entries));
    return Status::OK();
  }

  Result<CommitResult> Commit(const LakeMark& mark) override {
    // A compaction would have moved the rows that these deletes point at.
    if (!deletes_.empty() && table_.CurrentSnapshotId() != base_) {
      return Error(Code::kStale, "another engine has committed to {} during a round",
                   table_.Name());
    }
    finder_.ExpectDeleted(mark.commit_id, std::exchange(deleted_keys_, {}));
    return snapshot_.Commit(mark);
  }

  void Discard() override { snapshot_.Discard(); }

 private:
  Status WriteRows(const RowsPtr& rows) {
    const Status status = snapshot_.Write({rows});
    return CodeOf(status) == Code::kInvalid
               ? WithContext(
                     status,
                     "the lake cannot hold a row; overwrite or delete it, and tiering goes on")
               : status;
  }

  Status EndWindow() {
    ARROW_ASSIGN_OR_RAISE(ChangeWindow::Net net, window_.Take());
    ARROW_RETURN_NOT_OK(finder_.Find(std::exchange(net.written, {}), replaced_));
    ARROW_RETURN_NOT_OK(finder_.Find(net.deleted, replaced_));
    for (std::string& key : net.deleted)
      deleted_bytes_ += static_cast<int64_t>(sizeof(std::string) +
                                             deleted_keys_.emplace_back(std::move(key)).size());
    for (RowsPtr& rows : net.rows) ARROW_RETURN_NOT_OK(WriteRows(std::exchange(rows, nullptr)));
    return Status::OK();
  }

  void FileUnder(const PartitionKey& key, FileEntry deletes) {
    deletes.spec_id = key.spec_id;
    deletes.partition = key.values;
    deletes_[key.spec_id].push_back(std::move(deletes));
  }

  /// One for each partition, so that their number does not grow with the table.
  Status WriteDeleteFiles() {
    std::map<PartitionKey, Positions> partitions;
    for (auto& [path, rows] : replaced_)
      partitions[finder_.DataFile(path).key()][path] = std::move(rows);
    for (const auto& [key, positions] : partitions) {
      ARROW_ASSIGN_OR_RAISE(const std::string uri, snapshot_.NewFileUri("-deletes.parquet"));
      ARROW_ASSIGN_OR_RAISE(FileEntry entry,
                            WritePositionDeletes(table_.deps.store, uri, positions));
      FileUnder(key, std::move(entry));
    }
    return Status::OK();
  }

  /// A data file has at most one vector, which holds all of its deleted rows.
  Status WriteVectors() {
    ARROW_RETURN_NOT_OK(finder_.AddDeleted(replaced_));
    ARROW_ASSIGN_OR_RAISE(const std::string uri, snapshot_.NewFileUri("-deletes.puffin"));
    ARROW_ASSIGN_OR_RAISE(const auto vectors,
                          WriteDeletionVectors(table_.deps.store, uri, replaced_));
    for (const FileEntry& vector : vectors)
      FileUnder(finder_.DataFile(*vector.data_file).key(), vector);
    const LiveFiles& live = finder_.live();
    std::set<std::string> superseded;
    for (const auto& [path, manifest] : live.manifests()) {
      if (manifest.info.content == 0) continue;
      for (const FileEntry& entry : manifest.entries) {
        if (entry.data_file && replaced_.contains(*entry.data_file))
          superseded.insert(entry.name());
      }
    }
    return RewriteManifests(table_, live, superseded, {}, snapshot_);
  }

  TableState& table_;
  RowFinder& finder_;
  const std::optional<int64_t> base_;
  const RowKeys keys_;
  SnapshotWriter snapshot_;
  ChangeWindow window_;
  bool replacing_ = false;
  Positions replaced_;
  std::vector<std::string> deleted_keys_;
  int64_t deleted_bytes_ = 0;
  std::map<int, std::vector<FileEntry>> deletes_;  ///< By spec.
};

}  // namespace

std::unique_ptr<LakeWriter> MakeUpsertWriter(TableState& table, RowFinder& finder,
                                             const std::atomic<bool>& stop) {
  return std::make_unique<UpsertWriter>(table, finder, stop);
}

}  // namespace tarn::iceberg
