#include "tarn/iceberg/rewriter.h"

#include <algorithm>

#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/record_batch.h>

#include "tarn/base/memory_budget.h"
#include "tarn/iceberg/file_names.h"
#include "tarn/iceberg/schema.h"
#include "tarn/lake/rows/conform.h"
#include "tarn/lake/rows/row_filter.h"
#include "tarn/lake/stopping.h"
#include "tarn/model/partition_name.h"

namespace tarn::iceberg {
namespace {

/// Gives a column of row lineage what its nulls inherit: `first`, and `step` more for each row.
Result<RowsPtr> Inherit(const RowsPtr& rows, int column, int64_t first, int64_t step) {
  const auto stored = std::static_pointer_cast<arrow::Int64Array>(rows->column(column));
  arrow::Int64Builder values;
  ARROW_RETURN_NOT_OK(values.Reserve(rows->num_rows()));
  for (int64_t row = 0; row < rows->num_rows(); ++row)
    values.UnsafeAppend(stored->IsValid(row) ? stored->Value(row) : first + row * step);
  ARROW_ASSIGN_OR_RAISE(const auto filled, values.Finish());
  return rows->SetColumn(column, rows->schema()->field(column), filled);
}

/// The same rows, in batches of about `bytes`.
RowSource Rebatch(RowSource source, int64_t bytes) {
  return [source = std::move(source), bytes, rest = RowsPtr()]() mutable -> Result<RowsPtr> {
    arrow::RecordBatchVector parts;
    for (int64_t capacity = bytes; capacity > 0 && source;) {
      if (rest == nullptr) ARROW_RETURN_NOT_OK(source().Value(&rest));
      if (rest == nullptr) {
        source = nullptr;
        break;
      }
      const int64_t row_bytes = BytesOf(*rest) / std::max<int64_t>(rest->num_rows(), 1) + 1;
      const int64_t count = std::min(rest->num_rows(), capacity / row_bytes + 1);
      capacity -= count * row_bytes;
      parts.push_back(rest->Slice(0, count));
      rest = count == rest->num_rows() ? nullptr : rest->Slice(count);
    }
    return parts.empty() ? RowsPtr() : ConcatenateRows(parts);
  };
}

}  // namespace

Rewriter::Rewriter(const TableState& table, const CompactionPlan& plan)
    : store_(table.deps.store),
      plan_(plan),
      stream_(table.source.descriptor),
      location_(table.head.location),
      round_id_(NewRoundId(table)),
      has_lineage_(table.layout.format_version >= 3),
      has_key_(!stream_.schema.primary_key.empty()),
      hashes_folders_(table.layout.hashes_folders),
      schema_(FileSchema(plan.stored->fields())),
      log_order_(PartitionNamer(stream_).columns()) {
  const SystemColumns system(stream_);
  log_order_.insert(log_order_.end(), {system.bucket, system.offset});
  const bool rewrites = plan.kind == CompactionPlan::kMerge || plan.kind == CompactionPlan::kSort;
  for (const PartitionPlan& partition : plan.partitions) {
    first_inputs_.push_back(inputs_.size());
    for (const FileEntry& deletes : partition.deletes) {
      if (partition.deleted_share || partition.merged.contains(deletes.name()) ||
          (deletes.data_file && partition.replaced.contains(*deletes.data_file)))
        inputs_.push_back({deletes.file.uri, deletes.file.bytes});
    }
    for (const FileEntry& data : partition.data) {
      if ((rewrites ? partition.replaced : partition.searched).contains(data.file.uri))
        inputs_.push_back({data.file.uri, data.file.bytes});
    }
  }
}

std::string Rewriter::NewUri(std::string_view suffix) {
  return DataUri(location_, hashes_folders_,
                 fmt::format("{}-{:05}{}", round_id_, named_++, suffix));
}

Result<Rewritten> Rewriter::ChooseInputs(const PartitionPlan& partition,
                                         const std::atomic<bool>& stop) const {
  // All deletes count for the files that may be replaced, and the merged ones for the others too.
  Positions all, candidates;
  for (const FileEntry& data : partition.data) {
    const bool may_go = partition.deleted_share || partition.replaced.contains(data.file.uri);
    (may_go ? candidates : all)[data.file.uri];
  }
  std::vector<const FileEntry*> merged, staying;
  for (const FileEntry& deletes : partition.deletes)
    (partition.merged.contains(deletes.name()) ? merged : staying).push_back(&deletes);
  ARROW_RETURN_NOT_OK(CheckNotStopped(stop));
  ARROW_RETURN_NOT_OK(ReadDeletes(store_, std::move(staying), candidates));
  all.merge(candidates);
  ARROW_RETURN_NOT_OK(CheckNotStopped(stop));
  ARROW_RETURN_NOT_OK(ReadDeletes(store_, std::move(merged), all));

  Rewritten result;
  int64_t extra_bytes = 0;
  for (const FileEntry& data : partition.data) {
    roaring::Roaring64Map& deleted = all.at(data.file.uri);
    deleted.removeRangeClosed(static_cast<uint64_t>(data.file.rows), UINT64_MAX);
    bool goes = partition.replaced.contains(data.file.uri);
    if (!goes && partition.deleted_share && !deleted.isEmpty() && extra_bytes < plan_.file_bytes) {
      goes = static_cast<double>(deleted.cardinality()) >=
             *partition.deleted_share * static_cast<double>(data.file.rows);
      if (goes) extra_bytes += data.file.bytes;
    }
    if (goes) {
      result.inputs.push_back({.entry = data, .deleted = deleted, .left_out = deleted});
    } else if (!deleted.isEmpty() && !partition.merged.empty()) {
      result.kept_deletes[data.file.uri] = std::move(deleted);
    }
  }
  return result;
}

Status Rewriter::FindPurged(const PartitionPlan& partition, std::vector<Rewritten::Input>& inputs,
                            const std::atomic<bool>& stop) const {
  for (Rewritten::Input& input : std::exchange(inputs, {})) {
    const std::string& uri = input.entry.file.uri;
    roaring::Roaring64Map found;
    if (partition.searched.contains(uri)) {
      ARROW_ASSIGN_OR_RAISE(auto file, plan_.as_logged->Open(store_, input.entry));
      file = WithFractions(std::move(file), FractionsOf(stream_.schema),
                           SystemColumns(stream_).timestamp + 1);
      ARROW_RETURN_NOT_OK(plan_.purge->FindRows(
          ReadParts(std::move(file), BucketColumnsOf(stream_)),
          [&](uint64_t row) { found.add(row); }, stop));
      if (found.isEmpty()) {
        plan_.purge->clean_files.insert(uri);
        continue;
      }
    } else {
      found.addRange(0, static_cast<uint64_t>(input.entry.file.rows));
    }
    input.left_out |= found;
    const int64_t staying = LiveRows(input.entry, input.left_out);
    if (staying > 0 && partition.unwritable.contains(uri)) return WouldLoseValues(uri);
    input.purged = LiveRows(input.entry, input.deleted) - staying;
    inputs.push_back(std::move(input));
  }
  return Status::OK();
}

RowSource Rewriter::RowsOf(const std::vector<Rewritten::Input>& inputs,
                           std::vector<int> columns) const {
  const bool reads_lineage = has_lineage_ && columns.back() + 1 == schema_->num_fields();
  std::vector<StoredFile> files;
  for (const Rewritten::Input& input : inputs) {
    if (LiveRows(input.entry, input.left_out) > 0)
      files.push_back({input.entry.file.uri, input.entry.file.bytes});
  }
  return ChainRows([this, &inputs, columns = std::move(columns), reads_lineage,
                    files = std::move(files), next = size_t{0}, opened = size_t{0},
                    fetched = size_t{0}]() mutable -> Result<RowSource> {
    while (next < inputs.size() && LiveRows(inputs[next].entry, inputs[next].left_out) == 0) ++next;
    if (next == inputs.size()) return nullptr;
    if (opened++ == fetched)
      fetched += Prefetch(store_, ObjectCache::OfData(), std::span(files).subspan(fetched));
    const Rewritten::Input& input = inputs[next++];
    ARROW_ASSIGN_OR_RAISE(auto file, plan_.stored->Open(store_, input.entry));
    return MapRows(
        ReadParts(std::move(file), columns),
        [&input, reads_lineage, position = int64_t{0}](RowsPtr rows) mutable -> Result<RowsPtr> {
          const int64_t first = std::exchange(position, position + rows->num_rows());
          if (const auto id = input.entry.first_row_id; reads_lineage && id) {
            const int last = rows->num_columns() - 1;
            ARROW_ASSIGN_OR_RAISE(rows, Inherit(rows, last - 1, *id + first, 1));
            ARROW_ASSIGN_OR_RAISE(rows, Inherit(rows, last, input.entry.sequence, 0));
          }
          if (input.left_out.isEmpty()) return rows;
          return KeepRows(rows, [&](int64_t row) {
            return !input.left_out.contains(static_cast<uint64_t>(first + row));
          });
        });
  });
}

Result<SortKeys> Rewriter::OrderOf(const std::vector<Rewritten::Input>& inputs, int64_t rows,
                                   const std::atomic<bool>& stop) const {
  std::vector<int> columns = plan_.sort_by;
  if (columns.empty() || !plan_.request.z_order) {
    columns.insert(columns.end(), log_order_.begin(), log_order_.end());
    return KeysByColumns(std::move(columns));
  }
  return KeysByZOrder(columns, RowsOf(inputs, columns), rows, stop);
}

Status Rewriter::Write(const RowSource& source, std::vector<FileEntry>& outputs,
                       const std::atomic<bool>& stop) {
  // Of rows in memory. A replay holds one row group at a time.
  const int64_t group_bytes =
      std::min<int64_t>({16 << 20, plan_.file_bytes, MemoryShareOf(MemoryUse::kCompaction) / 4});
  const int64_t batch_bytes = group_bytes / 8 + 1;
  const RowSource batches = Rebatch(source, batch_bytes);
  ParquetSettings settings;
  std::unique_ptr<ParquetWriter> file;
  int64_t in_group = 0;
  const auto finish = [&] {
    return std::exchange(file, nullptr)->Finish().Value(&outputs.emplace_back().file);
  };
  ARROW_ASSIGN_OR_RAISE(RowsPtr next, batches());
  while (next != nullptr) {
    ARROW_RETURN_NOT_OK(CheckNotStopped(stop));
    ARROW_ASSIGN_OR_RAISE(const RowsPtr rows, ConformRows(*next, schema_));
    if (file == nullptr) {
      ARROW_RETURN_NOT_OK(settings.Learn({rows}));
      const auto suffix = plan_.kind == CompactionPlan::kSort ? kSortedSuffix : ".parquet";
      ARROW_ASSIGN_OR_RAISE(file, ParquetWriter::Open(uploads_, NewUri(suffix), settings));
    }
    ARROW_RETURN_NOT_OK(file->Write(*rows));
    in_group += BytesOf(*rows);
    ARROW_ASSIGN_OR_RAISE(next, batches());
    if (next == nullptr || in_group + BytesOf(*next) <= group_bytes) continue;
    in_group = 0;
    // A group that has ended must be followed by another, so a file ends with the one after.
    ARROW_RETURN_NOT_OK(file->file_bytes() >= plan_.file_bytes ? finish() : file->EndRowGroup());
  }
  return file == nullptr ? Status::OK() : finish();
}

Result<Rewritten> Rewriter::Run(size_t index, const std::atomic<bool>& stop) {
  const PartitionPlan& partition = plan_.partitions[index];
  if (const size_t first = first_inputs_[index]; fetched_ <= first)
    fetched_ = first + Prefetch(store_, ObjectCache::OfData(), std::span(inputs_).subspan(first));
  ARROW_ASSIGN_OR_RAISE(Rewritten result, ChooseInputs(partition, stop));
  if (plan_.kind == CompactionPlan::kDrop) return result;
  if (plan_.kind == CompactionPlan::kPurge)
    ARROW_RETURN_NOT_OK(FindPurged(partition, result.inputs, stop));
  int64_t rows = 0;
  for (const auto& input : result.inputs) rows += LiveRows(input.entry, input.left_out);
  RowSource source = RowsOf(result.inputs, FirstColumns(schema_->num_fields()));
  if (!has_key_) {
    ARROW_ASSIGN_OR_RAISE(SortKeys keys, OrderOf(result.inputs, rows, stop));
    SpillSpace space{plan_.request.scratch};
    space.memory_bytes = std::min(space.memory_bytes, MemoryShareOf(MemoryUse::kCompaction) / 3);
    source = SortRows(std::move(source), std::move(keys), std::move(space), stop);
  }
  ARROW_RETURN_NOT_OK(Write(source, result.outputs, stop));
  for (FileEntry& output : result.outputs) {
    output.spec_id = partition.key.spec_id;
    output.partition = partition.key.values;
    rows -= output.file.rows;
    if (plan_.purge != nullptr) plan_.purge->clean_files.insert(output.file.uri);
  }
  if (rows != 0) {
    return Error(Code::kCorrupt, "{}, or a file beside it, has other rows than its manifest says",
                 result.inputs.at(0).entry.file.uri);
  }
  if (!has_lineage_ && !result.kept_deletes.empty()) {
    ARROW_ASSIGN_OR_RAISE(result.delete_file,
                          WritePositionDeletes(uploads_, NewUri("-deletes.parquet"),
                                               std::exchange(result.kept_deletes, {})));
  }
  return result;
}

}  // namespace tarn::iceberg
