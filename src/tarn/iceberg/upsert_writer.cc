#include "tarn/iceberg/upsert_writer.h"

#include <arrow/record_batch.h>
#include <algorithm>

#include <set>
#include "tarn/iceberg/snapshot_writer.h"
#include "tarn/lake/change_window.h"

namespace tarn::iceberg {
namespace {

/// A delete counts only in the spec and the partition of its data file.
struct IsEarlierPartition {
  bool operator()(const FileEntry* a, const FileEntry* b) const {
    return a->spec_id != b->spec_id
               ? a->spec_id < b->spec_id
               : std::ranges::lexicographical_compare(a->partition, b->partition, IsLess);
  }
};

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
    ARROW_RETURN_NOT_OK(table_.layout.format_version == 2 ? WriteDeleteFiles() : WriteVectors());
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

  void FileUnder(const FileEntry& data, FileEntry deletes) {
    deletes.spec_id = data.spec_id;
    deletes.partition = data.partition;
    deletes_[data.spec_id].push_back(std::move(deletes));
  }

  /// One for each partition, so that their number does not grow with the table.
  Status WriteDeleteFiles() {
    std::map<const FileEntry*, Positions, IsEarlierPartition> partitions;
    for (auto& [path, rows] : replaced_)
      partitions[&finder_.DataFile(path)][path] = std::move(rows);
    for (const auto& [data, positions] : partitions) {
      ARROW_ASSIGN_OR_RAISE(const std::string uri, snapshot_.NewFileUri("-deletes.parquet"));
      ARROW_ASSIGN_OR_RAISE(FileEntry entry,
                            WritePositionDeletes(table_.deps.store, uri, positions));
      FileUnder(*data, std::move(entry));
    }
    return Status::OK();
  }

  /// A data file has at most one vector, which holds all of its deleted rows.
  Status WriteVectors() {
    ARROW_RETURN_NOT_OK(finder_.AddDeleted(replaced_));
    ARROW_ASSIGN_OR_RAISE(const std::string uri, snapshot_.NewFileUri("-deletes.puffin"));
    ARROW_ASSIGN_OR_RAISE(const auto vectors,
                          WriteDeletionVectors(table_.deps.store, uri, replaced_));
    for (const FileEntry& vector : vectors) FileUnder(finder_.DataFile(*vector.data_file), vector);
    const auto is_replaced = [&](const FileEntry& entry) {
      return entry.data_file && replaced_.contains(*entry.data_file);
    };
    std::set<std::string_view> files_in_use;
    for (const auto& [path, entries] : finder_.manifests()) {
      for (const FileEntry& entry : entries) {
        if (entry.vector && !is_replaced(entry)) files_in_use.insert(entry.file.uri);
      }
    }
    for (const auto& [path, entries] : finder_.manifests()) {
      if (std::ranges::none_of(entries, is_replaced)) continue;
      snapshot_.RemoveManifest(path);
      for (FileEntry entry : entries) {
        entry.state = is_replaced(entry) ? FileEntry::kDeleted : FileEntry::kExisting;
        // Iceberg's snapshot expiry removes the file of any deleted entry, with all of its vectors.
        if (is_replaced(entry) && files_in_use.contains(entry.file.uri)) {
          snapshot_.Count(entry);
        } else {
          deletes_[entry.spec_id].push_back(std::move(entry));
        }
      }
    }
    return Status::OK();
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
