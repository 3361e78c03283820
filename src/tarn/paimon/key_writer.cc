#include "tarn/paimon/key_writer.h"

#include <algorithm>
#include <deque>
#include <numeric>

#include <arrow/array.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/record_batch.h>

#include "tarn/base/key_order.h"
#include "tarn/base/memory_budget.h"
#include "tarn/lake/rows/row_filter.h"
#include "tarn/model/paimon_options.h"
#include "tarn/paimon/file_writer.h"
#include "tarn/paimon/merging.h"
#include "tarn/paimon/partition_buckets.h"
#include "tarn/paimon/round.h"
#include "tarn/paimon/routing.h"
#include "tarn/record/batch.h"

namespace tarn::paimon {
namespace {

RowKind KindOfChange(char change) {
  return change == kUpdateBefore  ? kBeforeUpdate
         : change == kUpdateAfter ? kAfterUpdate
         : change == kDelete      ? kDeleted
                                  : kInserted;
}

template <typename Array, typename Value>
std::shared_ptr<arrow::Array> ArrayFrom(std::vector<Value> values) {
  const int64_t count = std::ssize(values);
  return std::make_shared<Array>(count, arrow::Buffer::FromVector(std::move(values)));
}

/// Holds changes in memory, and gives each slot that they touch a sorted file at level 0.
class KeyTaskWriter final : public TaskWriter {
 public:
  KeyTaskWriter(Round& round, Router& router, size_t tasks)
      : round_(round),
        table_(round.table),
        router_(router),
        tasks_(tasks),
        // The rows are copied once, and encoders need the rest.
        capacity_(std::min(paimon_option::kMemory.Number(table_.options),
                           MemoryShareOf(MemoryUse::kRounds)) /
                  3 / static_cast<int64_t>(tasks)),
        logs_changes_(paimon_option::kChangelog.Text(table_.options) == "input") {}

  Status StartBucket(const std::string& partition, BucketNumber bucket, bool replaces) override {
    // Where each bucket has a slot of its own, to hold more would not make the files any fewer.
    if (table_.layout.described.mirrored && !is_full_) ARROW_RETURN_NOT_OK(Flush());
    replacing_ = replaces;
    if (!replaces) return Status::OK();
    for (const auto& [slot, files] : round_.state.contents.slots())
      ARROW_RETURN_NOT_OK(DeleteRowsOf(partition, bucket, slot));
    return Status::OK();
  }

  Status Write(const LakeRows& rows) override {
    constexpr int64_t kBytesPerRow = 96;
    constexpr int64_t kBytesPerColumn = 768;
    auto stored = round_.Take(*rows.rows);
    if (CodeOf(stored.status()) == Code::kInvalid) {
      return WithContext(stored.status(),
                         "the lake cannot hold a row; overwrite or delete it, and tiering goes on");
    }
    ARROW_ASSIGN_OR_RAISE(const RowsPtr piece, std::move(stored));
    for (int64_t row = 0; row < piece->num_rows(); ++row) {
      held_.kinds.push_back(rows.change_types.empty() ? kInserted
                                                      : KindOfChange(rows.change_types[row]));
    }
    held_.is_fresh.resize(held_.kinds.size(), replacing_);
    pieces_.push_back(piece);
    // Keys that move are also held in tables of their own.
    const int64_t row_bytes = kBytesPerRow * (table_.layout.mode == Mode::kCrossPartition ? 3 : 1);
    held_bytes_ +=
        BytesOf(*piece) + row_bytes * piece->num_rows() + kBytesPerColumn * piece->num_columns();
    is_full_ = is_full_ || held_bytes_ >= capacity_;
    // A bucket's changes stay together, so the round ends instead. Its keys cannot wait.
    return replacing_ && held_bytes_ >= capacity_ ? Flush() : Status::OK();
  }

  bool IsFull() const override {
    return is_full_ || IsCommitFull(entries.size() * tasks_, table_.fields.size());
  }

  Status End() override { return Flush(); }

  Entries entries, changelog_entries;

 private:
  /// Deletes what the slot holds of one bucket of the stream.
  Status DeleteRowsOf(const std::string& partition, BucketNumber bucket, const Slot& slot) {
    const PartitionBucket stream_bucket{partition, bucket};
    const Entries files = round_.state.contents.FilesOf(slot);
    if (!MayHoldRowsOf(table_, files, stream_bucket)) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const RowSource live, MergeFiles(round_.state.definition, files,
                                                           table_.fields, {}, round_.stop));
    FileWriter data(round_.pending_commit, {slot}, entries);
    FileWriter changelog(round_.pending_commit, {slot, "changelog"}, changelog_entries);
    const auto retract = [&](const RowsPtr& rows) -> Status {
      ARROW_ASSIGN_OR_RAISE(const RowBuckets where, RowBuckets::Of(*rows, BucketFieldsOf(table_)));
      ARROW_ASSIGN_OR_RAISE(const RowsPtr gone, KeepRows(rows, [&](int64_t row) {
                              return where[row] == stream_bucket;
                            }));
      if (gone->num_rows() == 0) return Status::OK();
      std::vector<int64_t> sequences(gone->num_rows());
      std::iota(sequences.begin(), sequences.end(), round_.TakeSequences(slot, gone->num_rows()));
      const RowsPtr deletes = WithVersions(gone->columns(), std::move(sequences),
                                           std::vector<int8_t>(gone->num_rows(), kDeleted));
      ARROW_RETURN_NOT_OK(data.Write(deletes));
      return logs_changes_ ? changelog.Write(deletes) : Status::OK();
    };
    ARROW_RETURN_NOT_OK(Drain(live, retract, round_.stop));
    ARROW_RETURN_NOT_OK(data.Finish());
    return changelog.Finish();
  }

  RowsPtr WithVersions(arrow::ArrayVector columns, std::vector<int64_t> sequences,
                       std::vector<int8_t> kinds) const {
    const int64_t count = std::ssize(kinds);
    columns.resize(table_.fields.size());
    columns.push_back(ArrayFrom<arrow::Int64Array>(std::move(sequences)));
    columns.push_back(ArrayFrom<arrow::Int8Array>(std::move(kinds)));
    arrow::FieldVector fields;
    for (const auto& column : columns) fields.push_back(arrow::field("", column->type()));
    return arrow::RecordBatch::Make(arrow::schema(std::move(fields)), count, std::move(columns));
  }

  Status Flush() {
    if (held_.kinds.empty()) return Status::OK();
    Changes changes = std::exchange(held_, {});
    held_bytes_ = 0;
    ARROW_ASSIGN_OR_RAISE(changes.rows, ConcatenateRows(std::exchange(pieces_, {})));
    ARROW_ASSIGN_OR_RAISE(const Routes routes, router_.Route(changes));
    ARROW_ASSIGN_OR_RAISE(const auto keys, KeysByColumns(table_.layout.key)(*changes.rows));
    for (const auto& [slot, records] : routes) {
      std::vector<std::string_view> slot_keys(records.size());
      for (size_t i = 0; i < records.size(); ++i) slot_keys[i] = keys[records[i].row];
      const std::vector<uint32_t> all = SortedPositions(slot_keys);
      std::vector<uint32_t> last;
      for (size_t i = 0; i < all.size(); ++i) {
        if (i + 1 == all.size() || slot_keys[all[i]] != slot_keys[all[i + 1]])
          last.push_back(all[i]);
      }
      const Source source{changes.rows, records, round_.TakeSequences(slot, std::ssize(records))};
      ARROW_RETURN_NOT_OK(WriteFile(source, last, {slot}, entries));
      if (logs_changes_)
        ARROW_RETURN_NOT_OK(WriteFile(source, all, {slot, "changelog"}, changelog_entries));
    }
    return Status::OK();
  }

  struct Source {
    const RowsPtr& rows;
    const std::vector<Record>& records;
    int64_t first_sequence;
  };

  Status WriteFile(const Source& source, std::span<const uint32_t> chosen,
                   const FileWriter::Target& target, Entries& files) {
    constexpr int64_t kPieceBytes = 2 << 20;
    const size_t step = 1 + kPieceBytes * source.rows->num_rows() / (BytesOf(*source.rows) + 1);
    FileWriter file(round_.pending_commit, target, files, settings_);
    for (size_t start = 0; start < chosen.size(); start += step) {
      ARROW_RETURN_NOT_OK(CheckNotStopped(round_.stop));
      std::vector<uint32_t> rows;
      std::vector<int64_t> sequences;
      std::vector<int8_t> kinds;
      for (const uint32_t record : chosen.subspan(start, std::min(step, chosen.size() - start))) {
        rows.push_back(source.records[record].row);
        sequences.push_back(source.first_sequence + record);
        kinds.push_back(source.records[record].kind);
      }
      ARROW_ASSIGN_OR_RAISE(
          const arrow::Datum taken,
          arrow::compute::Take(source.rows, ArrayFrom<arrow::UInt32Array>(std::move(rows))));
      arrow::ArrayVector columns = taken.record_batch()->columns();
      if (table_.layout.mode == Mode::kCrossPartition)
        ARROW_RETURN_NOT_OK(SetPartition(target.slot, columns));
      ARROW_RETURN_NOT_OK(
          file.Write(WithVersions(std::move(columns), std::move(sequences), std::move(kinds))));
    }
    return file.Finish();
  }

  /// Without the row before an update, the delete of a key that moves is made from the row after.
  Status SetPartition(const Slot& slot, arrow::ArrayVector& columns) const {
    ARROW_ASSIGN_OR_RAISE(const Values values, DecodeRow(table_.partition_fields, slot.partition));
    ARROW_ASSIGN_OR_RAISE(const auto builder,
                          BatchBuilder::Make(ToArrowSchema(table_.partition_fields)));
    for (int64_t row = 0; row < columns[0]->length(); ++row)
      ARROW_RETURN_NOT_OK(builder->Append(values));
    ARROW_ASSIGN_OR_RAISE(const RowsPtr constant, builder->Finish());
    for (int i = 0; i < constant->num_columns(); ++i)
      columns[table_.layout.partition[i]] = constant->column(i);
    return Status::OK();
  }

  Round& round_;
  const Definition& table_;
  Router& router_;
  const size_t tasks_;
  const int64_t capacity_;
  const bool logs_changes_;
  bool replacing_ = false;
  bool is_full_ = false;
  arrow::RecordBatchVector pieces_;
  Changes held_;  ///< Its rows are in `pieces_`.
  int64_t held_bytes_ = 0;
  const std::shared_ptr<ParquetSettings> settings_ = std::make_shared<ParquetSettings>();
};

class KeyWriter final : public LakeWriter {
 public:
  KeyWriter(const TableState& state, HashIndex& hashes, KeySlots* key_slots, size_t tasks,
            const std::atomic<bool>& stop)
      : round_(state, stop), hashes_(hashes), router_(state, hashes, key_slots, stop) {
    hashes_.BeginRound(state);
    while (tasks_.size() < tasks) tasks_.emplace_back(round_, router_, tasks);
  }

  TaskWriter& task(size_t index) override { return tasks_[index]; }

  Status Finish() override {
    for (KeyTaskWriter& one : tasks_) {
      std::ranges::move(one.entries, std::back_inserter(round_.pending_commit.entries));
      std::ranges::move(one.changelog_entries, std::back_inserter(round_.pending_commit.changelog));
    }
    return hashes_.EndRound(round_.pending_commit);
  }

  Result<CommitResult> Commit(const CommittedOffsets& committed) override {
    return round_.Commit(committed);
  }
  void Discard() override { round_.pending_commit.Discard(); }

 private:
  Round round_;
  HashIndex& hashes_;
  Router router_;
  std::deque<KeyTaskWriter> tasks_;
};

}  // namespace

std::unique_ptr<LakeWriter> MakeKeyWriter(const TableState& state, HashIndex& hashes,
                                          KeySlots* key_slots, size_t tasks,
                                          const std::atomic<bool>& stop) {
  return std::make_unique<KeyWriter>(state, hashes, key_slots, tasks, stop);
}

}  // namespace tarn::paimon
