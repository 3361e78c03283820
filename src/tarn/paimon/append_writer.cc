#include "tarn/paimon/append_writer.h"

#include <algorithm>
#include <deque>
#include <functional>

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "tarn/lake/files/partitioned_writer.h"
#include "tarn/paimon/file_writer.h"
#include "tarn/paimon/round.h"
#include "tarn/record/batch.h"

namespace tarn::paimon {
namespace {

class AppendTaskWriter final : public TaskWriter {
 public:
  AppendTaskWriter(Round& round, size_t tasks)
      : round_(round),
        table_(round.table),
        tasks_(tasks),
        files_(round.pending_commit.uploads(), std::bind_front(&AppendTaskWriter::SlotKeys, this),
               std::bind_front(&AppendTaskWriter::NextUri, this),
               {.memory_bytes = TaskMemoryBytes(tasks), .file_bytes = table_.TargetFileBytes()},
               table_.source.writer_pool.scratch) {}

  Status StartBucket(const std::string&, BucketNumber, bool) override {
    const Layout& layout = table_.layout;
    return layout.described.mirrored && layout.mode == Mode::kQueue ? files_.EndFiles()
                                                                    : Status::OK();
  }

  Status Write(const LakeRows& rows) override {
    if (std::ranges::any_of(rows.change_types, [](char change) { return change > kInsert; }))
      return Error(Code::kInvalid, "a log table's lake takes no updates or deletes");
    ARROW_ASSIGN_OR_RAISE(RowsPtr stored, round_.Take(*rows.rows));
    return files_.Write(std::move(stored));
  }

  bool IsFull() const override { return files_.IsFull(tasks_, table_.fields.size()); }
  Status End() override { return files_.Finish().Value(&written_); }

  // A slot's files end in the order of their rows, which is how a queue must list them.
  void ListFiles() {
    for (const PartitionFile& one : std::exchange(written_, {})) {
      const Slot slot = SlotOf(one.partition);
      auto file = std::make_shared<DataFile>(DescribeFile(table_, one.file));
      file->min_sequence = round_.TakeSequences(slot, file->rows);
      file->max_sequence = file->min_sequence + file->rows - 1;
      round_.pending_commit.entries.push_back({slot, table_.layout.buckets, std::move(file)});
    }
  }

  void Discard() { files_.Discard(); }

 private:
  /// The partition's columns, and a queue's bucket. That is always worked out from the row, since a
  /// client may have sent it to any bucket of the stream.
  Result<arrow::ArrayVector> SlotKeys(const arrow::RecordBatch& rows) const {
    const Layout& layout = table_.layout;
    arrow::ArrayVector keys;
    for (const int column : layout.partition) keys.push_back(rows.column(column));
    if (layout.mode != Mode::kQueue) return keys;
    auto buckets = HashRows(table_.FieldsAt(layout.bucket_key), rows, layout.bucket_key);
    for (int32_t& bucket : buckets) bucket = BucketOfHash(bucket, layout.buckets);
    keys.push_back(std::make_shared<arrow::Int32Array>(
        rows.num_rows(), arrow::Buffer::FromVector(std::move(buckets))));
    return keys;
  }

  Slot SlotOf(const PartitionValues& keys) const {
    const bool is_queue = table_.layout.mode == Mode::kQueue;
    return {EncodeRow(table_.partition_fields, keys),
            is_queue ? static_cast<int32_t>(std::get<int64_t>(keys.back())) : 0};
  }

  Result<std::string> NextUri(const PartitionValues& keys) {
    ARROW_RETURN_NOT_OK(CheckNotStopped(round_.stop));
    return round_.pending_commit.NewDataUri(SlotOf(keys), "data");
  }

  Round& round_;
  const Definition& table_;
  const size_t tasks_;
  PartitionedWriter files_;
  std::vector<PartitionFile> written_;
};

class AppendWriter final : public LakeWriter {
 public:
  AppendWriter(const TableState& state, size_t tasks, const std::atomic<bool>& stop)
      : round_(state, stop) {
    while (tasks_.size() < tasks) tasks_.emplace_back(round_, tasks);
  }

  TaskWriter& task(size_t index) override { return tasks_[index]; }

  Status Finish() override {
    for (AppendTaskWriter& one : tasks_) one.ListFiles();
    return Status::OK();
  }

  Result<CommitResult> Commit(const CommittedOffsets& committed) override {
    return round_.Commit(committed);
  }

  void Discard() override {
    for (AppendTaskWriter& one : tasks_) one.Discard();
    round_.pending_commit.Discard();
  }

 private:
  Round round_;
  std::deque<AppendTaskWriter> tasks_;
};

}  // namespace

std::unique_ptr<LakeWriter> MakeAppendWriter(const TableState& state, size_t tasks,
                                             const std::atomic<bool>& stop) {
  return std::make_unique<AppendWriter>(state, tasks, stop);
}

}  // namespace tarn::paimon
