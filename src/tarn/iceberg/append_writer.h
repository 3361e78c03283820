#pragma once

#include <deque>

#include "tarn/iceberg/snapshot_writer.h"
#include "tarn/lake/rows/fractions.h"

namespace tarn::iceberg {

/// Writes rows to new data files.
class DataTaskWriter final : public TaskWriter {
 public:
  /// It is one of `tasks`.
  DataTaskWriter(TableState& table, SnapshotWriter& snapshot, size_t tasks);

  Status StartBucket(const std::string&, BucketNumber, bool) override;
  Status Write(const LakeRows& rows) override;
  bool IsFull() const override { return writer_.IsFull(tasks_, fields_); }
  Status End() override { return writer_.Finish().Value(&files_); }
  void Observe(PartitionedWriter::Observer observer) { writer_.Observe(std::move(observer)); }

 private:
  friend class AppendWriter;

  Result<arrow::ArrayVector> PartitionKeys(const arrow::RecordBatch& rows) const;

  const WriteLayout& layout_;
  const std::vector<Fraction> fractions_;
  const std::shared_ptr<arrow::Schema> schema_;
  const size_t fields_, tasks_;
  PartitionedWriter writer_;
  std::vector<PartitionFile> files_;
};

/// The writer of a log table's tiering round.
class AppendWriter final : public LakeWriter {
 public:
  AppendWriter(TableState& table, size_t tasks, const std::atomic<bool>& stop);

  DataTaskWriter& task(size_t index) override { return tasks_[index]; }
  Status Finish() override;
  Result<CommitResult> Commit(const CommittedOffsets& committed) override {
    return snapshot_.Commit(committed);
  }
  void Discard() override;

  /// For whatever else goes into the same commit.
  SnapshotWriter& snapshot() { return snapshot_; }

 private:
  SnapshotWriter snapshot_;
  std::deque<DataTaskWriter> tasks_;
};

}  // namespace tarn::iceberg
