#include "tarn/iceberg/append_writer.h"

#include <algorithm>
#include <functional>

#include <arrow/record_batch.h>

#include "tarn/iceberg/schema.h"
#include "tarn/iceberg/transforms.h"
#include "tarn/lake/rows/conform.h"
#include "tarn/record/batch.h"

namespace tarn::iceberg {

DataTaskWriter::DataTaskWriter(TableState& table, SnapshotWriter& snapshot, size_t tasks)
    : layout_(snapshot.layout()),
      fractions_(FractionsOf(table.source.descriptor.schema)),
      schema_(FileSchema(layout_.columns)),
      fields_(LastColumnId(layout_.columns)),
      tasks_(tasks),
      writer_(
          snapshot.uploads(), std::bind_front(&DataTaskWriter::PartitionKeys, this),
          [&snapshot](const PartitionValues&) { return snapshot.NewDataUri(); },
          {.memory_bytes = TaskMemoryBytes(tasks)}, table.source.writer_pool.scratch) {}

Status DataTaskWriter::StartBucket(const std::string&, BucketNumber, bool) {
  return layout_.partitioning.layout.mirrored ? writer_.EndFiles() : Status::OK();
}

Status DataTaskWriter::Write(const LakeRows& rows) {
  if (std::ranges::any_of(rows.change_types, [](uint8_t change) { return change > kInsert; })) {
    return Error(Code::kInvalid, "a log table's lake takes no updates or deletes");
  }
  RowsPtr all = rows.rows;
  for (const Fraction& fraction : fractions_) {
    ARROW_ASSIGN_OR_RAISE(const auto nanos,
                          SplitFraction(fraction, *all->column_data(fraction.source)));
    ARROW_ASSIGN_OR_RAISE(all, all->AddColumn(all->num_columns(), fraction.field.name, nanos));
  }
  ARROW_ASSIGN_OR_RAISE(RowsPtr conformed, ConformRows(*all, schema_));
  return writer_.Write(std::move(conformed));
}

Result<arrow::ArrayVector> DataTaskWriter::PartitionKeys(const arrow::RecordBatch& rows) const {
  arrow::ArrayVector keys;
  for (const PartitionField& field : layout_.partitioning.fields) {
    ARROW_ASSIGN_OR_RAISE(keys.emplace_back(),
                          ApplyTransform(field.term, rows.column(field.column)));
  }
  return keys;
}

AppendWriter::AppendWriter(TableState& table, size_t tasks, const std::atomic<bool>& stop)
    : snapshot_(table, stop) {
  while (tasks_.size() < tasks) tasks_.emplace_back(table, snapshot_, tasks);
}

Status AppendWriter::Finish() {
  std::vector<FileEntry> entries;
  for (DataTaskWriter& data : tasks_) {
    for (PartitionFile& file : std::exchange(data.files_, {})) {
      entries.push_back(
          {std::move(file), FileEntry::kAdded, FileEntry::kData, snapshot_.layout().spec_id});
    }
  }
  return entries.empty() ? Status::OK() : snapshot_.AddManifest(entries);
}

void AppendWriter::Discard() {
  for (DataTaskWriter& data : tasks_) data.writer_.Discard();
  snapshot_.Discard();
}

}  // namespace tarn::iceberg
