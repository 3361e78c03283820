#include "tarn/iceberg/upsert_writer.h"

#include <arrow/record_batch.h>
#include <algorithm>

#include <set>
#include "tarn/base/parallel.h"
#include "tarn/iceberg/append_writer.h"
#include "tarn/iceberg/manifest_merge.h"
#include "tarn/lake/keys/change_window.h"
#include "tarn/store/request_scope.h"

namespace tarn::iceberg {
namespace {

/// Appends what each key holds in the end, and finds the row that it had.
class UpsertTaskWriter final : public TaskWriter {
 public:
  UpsertTaskWriter(const TableDescriptor& table, RowFinder& finder, DataTaskWriter& data,
                   int64_t capacity)
      : finder_(finder), data_(data), capacity_(capacity), window_(table), row_keys_(table) {
    data.Observe(std::bind_front(&UpsertTaskWriter::KeepKeys, this));
  }

  Status StartBucket(const std::string& partition, BucketNumber bucket, bool replaces) override {
    ARROW_RETURN_NOT_OK(EndWindow());
    ARROW_RETURN_NOT_OK(data_.StartBucket(partition, bucket, replaces));
    replacing_ = replaces;
    return replaces ? finder_.FindAll(RowKeys::PrefixOf(partition, bucket), replaced)
                    : Status::OK();
  }

  Status Write(const LakeRows& rows) override {
    return replacing_ ? WriteRows(rows.rows) : window_.Add(rows);
  }

  // A round writes no key twice, so a bucket gets one window.
  bool IsFull() const override {
    return window_.memory_bytes() + deleted_keys.bytes() >= capacity_ || data_.IsFull();
  }

  Status End() override {
    ARROW_RETURN_NOT_OK(EndWindow());
    return data_.End();
  }

  Positions replaced;
  KeyList deleted_keys;
  /// See RowFinder::Round. A file that is left out is read back for its keys.
  std::map<std::string, KeyList> files;
  MemoryReservation memory_of_files = MemoryReservation::Take(MemoryUse::kRounds);

 private:
  Status KeepKeys(const std::string& uri, const arrow::RecordBatch& rows) {
    if (keeps_no_keys_) return Status::OK();
    KeyList& keys = files[uri];
    const int64_t before = keys.bytes();
    ARROW_ASSIGN_OR_RAISE(const RowsPtr key_columns, rows.SelectColumns(row_keys_.columns()));
    ARROW_RETURN_NOT_OK(row_keys_.Append(*key_columns, keys));
    // The list doubles as it grows.
    if (memory_of_files.TryGrow(2 * (keys.bytes() - before))) return Status::OK();
    keeps_no_keys_ = true;
    files.clear();
    memory_of_files.Resize(0);
    return Status::OK();
  }

  Status WriteRows(const RowsPtr& rows) {
    const Status status = data_.Write({rows});
    return CodeOf(status) == Code::kInvalid
               ? WithContext(
                     status,
                     "the lake cannot hold a row; overwrite or delete it, and tiering goes on")
               : status;
  }

  Status EndWindow() {
    ARROW_ASSIGN_OR_RAISE(ChangeWindow::Net net, window_.Take());
    ARROW_RETURN_NOT_OK(finder_.Find(net.changed.Views(), replaced));
    deleted_keys.AddAll(net.deleted);
    for (RowsPtr& rows : net.rows) ARROW_RETURN_NOT_OK(WriteRows(std::exchange(rows, nullptr)));
    return Status::OK();
  }

  RowFinder& finder_;
  TaskWriter& data_;
  const int64_t capacity_;
  ChangeWindow window_;
  const RowKeys row_keys_;
  bool replacing_ = false;
  bool keeps_no_keys_ = false;
};

class UpsertWriter final : public LakeWriter {
 public:
  UpsertWriter(TableState& table, RowFinder& finder, size_t tasks, const std::atomic<bool>& stop)
      : table_(table),
        finder_(finder),
        base_(table.CurrentSnapshotId()),
        data_(table, tasks, stop) {
    for (size_t i = 0; i < tasks; ++i)
      tasks_.emplace_back(table.source.descriptor, finder, data_.task(i), TaskMemoryBytes(tasks));
  }

  TaskWriter& task(size_t index) override { return tasks_[index]; }

  Status Finish() override {
    for (UpsertTaskWriter& one : tasks_) {
      for (auto& [path, rows] : std::exchange(one.replaced, {})) replaced_[path] |= rows;
      round_.deleted.AddAll(std::exchange(one.deleted_keys, {}));
      round_.files.merge(one.files);
      round_.memory.push_back(std::move(one.memory_of_files));
    }
    ARROW_RETURN_NOT_OK(data_.Finish());
    if (replaced_.empty()) return Status::OK();
    ARROW_RETURN_NOT_OK(Catching(Code::kCorrupt, table_.Name(), [&] {
      return table_.layout.format_version == 2 ? WriteDeleteFiles() : WriteVectors();
    }));
    for (const auto& [spec, entries] : deletes_)
      ARROW_RETURN_NOT_OK(snapshot_.AddManifest(entries));
    return Status::OK();
  }

  Result<CommitResult> Commit(const CommittedOffsets& committed) override {
    // A compaction would have moved the rows that the deletes point at, and another write may have
    // added a row for one of these keys.
    if (table_.CurrentSnapshotId() != base_) {
      return Error(Code::kStale, "another engine has committed to {} during a round",
                   table_.Name());
    }
    round_.snapshot = committed.commit_id;
    finder_.Expect(std::exchange(round_, {}));
    return snapshot_.Commit(committed);
  }

  void Discard() override { data_.Discard(); }

 private:
  void FileUnder(const PartitionKey& key, FileEntry deletes) {
    deletes.spec_id = key.spec_id;
    deletes.partition = key.values;
    deletes_[key.spec_id].push_back(std::move(deletes));
  }

  /// One for each partition, so that their number does not grow with the table.
  Status WriteDeleteFiles() {
    std::map<PartitionKey, Positions> by_partition;
    for (auto& [path, rows] : replaced_)
      by_partition[finder_.DataFile(path).key()][path] = std::move(rows);
    std::vector<std::pair<const Positions*, FileEntry>> files;
    for (const auto& [key, positions] : by_partition) {
      ARROW_ASSIGN_OR_RAISE(files.emplace_back(&positions, FileEntry()).second.file.uri,
                            snapshot_.NewFileUri("-deletes.parquet"));
    }
    const WriterPool& writer_pool = table_.source.writer_pool;
    const RequestScope::Context context = RequestScope::Current();
    ARROW_RETURN_NOT_OK(
        InParallel(writer_pool.helpers, writer_pool.width, files.size(), [&](size_t i) {
          const RequestScope scope(context);
          auto& [positions, entry] = files[i];
          return WritePositionDeletes(snapshot_.uploads(), entry.file.uri, *positions)
              .Value(&entry);
        }));
    for (size_t i = 0; const auto& [key, positions] : by_partition)
      FileUnder(key, std::move(files[i++].second));
    return Status::OK();
  }

  /// A data file has at most one vector, which holds all of its deleted rows.
  Status WriteVectors() {
    ARROW_RETURN_NOT_OK(finder_.AddDeleted(replaced_));
    ARROW_ASSIGN_OR_RAISE(const auto vectors, snapshot_.WriteVectors(replaced_));
    for (const FileEntry& vector : vectors)
      FileUnder(finder_.DataFile(*vector.data_file).key(), vector);
    const LiveFiles& live = finder_.live();
    std::set<std::string> superseded;
    std::set<PartitionKey> touched;
    for (const auto& [path, rows] : replaced_) touched.insert(finder_.DataFile(path).key());
    for (const PartitionKey& key : touched) {
      for (const auto& [name, entry] : live.partitions().at(key).deletes) {
        if (entry->data_file && replaced_.contains(*entry->data_file)) superseded.emplace(name);
      }
    }
    return RewriteManifests(table_, live, superseded, {}, snapshot_);
  }

  TableState& table_;
  RowFinder& finder_;
  const std::optional<int64_t> base_;
  AppendWriter data_;
  SnapshotWriter& snapshot_ = data_.snapshot();
  std::deque<UpsertTaskWriter> tasks_;
  Positions replaced_;
  RowFinder::Round round_;
  std::map<int, std::vector<FileEntry>> deletes_;  ///< By spec.
};

}  // namespace

std::unique_ptr<LakeWriter> MakeUpsertWriter(TableState& table, RowFinder& finder, size_t tasks,
                                             const std::atomic<bool>& stop) {
  return std::make_unique<UpsertWriter>(table, finder, tasks, stop);
}

}  // namespace tarn::iceberg
