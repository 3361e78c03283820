// Deleting the rows of one of the stream's partitions from an append table.

#include <algorithm>

#include <arrow/record_batch.h>
#include <roaring/roaring64map.hh>

#include "tarn/lake/rows/row_filter.h"
#include "tarn/paimon/compaction.h"
#include "tarn/paimon/file_writer.h"
#include "tarn/paimon/merging.h"
#include "tarn/paimon/partition_buckets.h"

namespace tarn::paimon {
namespace {

class PurgePiece final : public LakeCompaction {
 public:
  /// All rows of the files in `whole` go, and those in `searched` are read to find out.
  PurgePiece(const TableState& state, std::shared_ptr<PartitionPurge> purge, Entries whole,
             Entries searched)
      : state_(state),
        table_(state.definition),
        purge_(std::move(purge)),
        whole_(std::move(whole)),
        searched_(std::move(searched)),
        draft_(table_, kOverwriteKind) {}

  Status Rewrite(const std::atomic<bool>& stop) override {
    for (const Entry& entry : whole_) Remove(entry, entry.file->rows);
    for (size_t i = 0, fetched = 0; i < searched_.size(); ++i) {
      if (i == fetched) fetched += PrefetchFiles(*table_, std::span(searched_).subspan(i));
      ARROW_RETURN_NOT_OK(Search(searched_[i], stop));
    }
    return Status::OK();
  }

  int64_t input_bytes() const override {
    int64_t bytes = 0;
    for (const Entry& entry : searched_) bytes += entry.file->bytes;
    return bytes;
  }

  int64_t dropped_rows() const override { return dropped_rows_; }

  Result<CommitResult> Commit(const CommittedOffsets& committed) override {
    const auto is_gone = [&](const Entry& entry) {
      return entry.deletes && !state_.contents.IsLive(entry);
    };
    if (std::ranges::none_of(draft_.entries, is_gone)) return draft_.Commit(state_, committed);
    return Error(Code::kStale, "another engine has compacted {} meanwhile", table_->folder.Name());
  }

  void Discard() override { draft_.Discard(); }

 private:
  void Remove(const Entry& entry, int64_t purged_rows) {
    draft_.entries.emplace_back(entry).deletes = true;
    dropped_rows_ += purged_rows;
  }

  /// The rows that stay get a file with the old one's first sequence number, which keeps a queue's
  /// order.
  Status Search(const Entry& entry, const std::atomic<bool>& stop) {
    roaring::Roaring64Map found;
    ARROW_RETURN_NOT_OK(purge_->FindRows(
        ReadFiles(table_, {entry}, table_->FieldsAt(BucketFieldsOf(*table_))),
        [&](uint64_t row) { found.add(row); }, stop));
    const auto count = static_cast<int64_t>(found.cardinality());
    if (count == 0) {
      purge_->clean_files.insert(entry.file->name);
      return Status::OK();
    }
    Remove(entry, count);
    if (count == entry.file->rows) return Status::OK();
    FileWriter writer(
        draft_, {.slot = entry.slot, .compacted = true, .first_sequence = entry.file->min_sequence},
        draft_.entries);
    uint64_t position = 0;
    const auto copy = [&](const RowsPtr& rows) -> Status {
      ARROW_ASSIGN_OR_RAISE(const RowsPtr kept,
                            KeepRows(rows, [&](int64_t) { return !found.contains(position++); }));
      return writer.Write(kept);
    };
    ARROW_RETURN_NOT_OK(Drain(ReadFiles(table_, {entry}, table_->fields), copy, stop));
    ARROW_RETURN_NOT_OK(writer.Finish());
    purge_->clean_files.insert(draft_.entries.back().file->name);
    return Status::OK();
  }

  const TableState& state_;  ///< Rewrite must not use it, as that runs on another thread.
  const DefinitionPtr table_;
  const std::shared_ptr<PartitionPurge> purge_;
  const Entries whole_, searched_;
  int64_t dropped_rows_ = 0;
  PendingCommit draft_;
};

/// Whether all rows of a lake partition are in the purged one, or none is. Nothing if its values do
/// not tell.
Result<std::optional<bool>> IsPurgedWhole(const Definition& table, const PartitionPurge& purge,
                                          const std::string& partition) {
  ARROW_ASSIGN_OR_RAISE(const Values values, DecodeRow(table.partition_fields, partition));
  const std::vector<int>& columns = table.layout.partition;
  std::vector<DataType> types;
  Values keys;
  for (const int column : purge.keys) {
    const auto at = std::ranges::find(columns, column);
    if (at == columns.end()) return std::nullopt;
    types.push_back(table.fields[column].type);
    keys.push_back(values[at - columns.begin()]);
  }
  return std::optional(PartitionNameOf(types, keys) == purge.partition);
}

bool BoundsMayPass(const Definition& table, const DataFile& file, const Filter& filter) {
  if (file.schema_id != table.schema_id || file.stats_columns) return true;
  const auto min = DecodeRow(table.fields, file.value_stats.min);
  const auto max = DecodeRow(table.fields, file.value_stats.max);
  return !min.ok() || !max.ok() ||
         MayPass(filter, [&](int column) { return ValueBounds{(*min)[column], (*max)[column]}; });
}

}  // namespace

Result<std::unique_ptr<LakeCompaction>> PlanPurge(const TableState& state,
                                                  const CompactionRequest& request,
                                                  std::shared_ptr<PartitionPurge>& purge) {
  constexpr size_t kMostSearched = 2000;
  const Definition& table = *state.definition;
  ARROW_RETURN_NOT_OK(PartitionPurge::Resume(request, table.source.descriptor, purge));
  const Filter filter = purge->FilterOn(table.fields);
  Entries whole, searched;
  int64_t bytes = 0;
  for (const auto& [slot, files] : state.contents.slots()) {
    ARROW_ASSIGN_OR_RAISE(const auto is_whole, IsPurgedWhole(table, *purge, slot.partition));
    for (const auto& [identity, entry] : files) {
      if (is_whole == true) whole.push_back(entry);
      if (is_whole || bytes >= PartitionPurge::kPieceBytes || searched.size() == kMostSearched ||
          purge->clean_files.contains(entry.file->name) ||
          !BoundsMayPass(table, *entry.file, filter))
        continue;
      searched.push_back(entry);
      bytes += entry.file->bytes;
    }
  }
  if (!whole.empty() || !searched.empty())
    return std::make_unique<PurgePiece>(state, purge, std::move(whole), std::move(searched));
  purge.reset();
  return nullptr;
}

}  // namespace tarn::paimon
