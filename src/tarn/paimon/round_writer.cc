#include "tarn/paimon/round_writer.h"

#include <algorithm>
#include <functional>

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "tarn/lake/partitioned_writer.h"
#include "tarn/model/instant.h"
#include "tarn/paimon/file_writer.h"
#include "tarn/record/batch.h"

namespace tarn::paimon {
namespace {

class AppendWriter final : public RoundWriter {
 public:
  AppendWriter(const TableState& state, const std::atomic<bool>& stop)
      : RoundWriter(state, stop),
        files_(table_.folder.deps.store, std::bind_front(&AppendWriter::SlotKeys, this),
               std::bind_front(&AppendWriter::NextUri, this),
               {.file_bytes = table_.TargetFileBytes()}) {}

  Status StartBucket(const std::string&, int32_t, bool) override { return Status::OK(); }

  Status Write(const LakeRows& rows) override {
    if (std::ranges::any_of(rows.change_types, [](char change) { return change > kInsert; }))
      return Error(Code::kInvalid, "a log table's lake takes no updates or deletes");
    ARROW_ASSIGN_OR_RAISE(RowsPtr stored, Take(*rows.rows));
    return files_.Write(std::move(stored));
  }

  bool IsFull() const override {
    // The bounds of each column of each file stay in memory until the manifest is written.
    constexpr size_t kMostColumnChunks = 100'000;
    return files_.files_expected() * table_.fields.size() >= kMostColumnChunks;
  }

  // A slot's files end in the order of their rows, which is how a queue must list them.
  Status Finish() override {
    ARROW_ASSIGN_OR_RAISE(const auto written, files_.Finish());
    for (const PartitionFile& one : written) {
      const Slot slot = SlotOf(one.partition);
      auto file = std::make_shared<DataFile>(DescribeFile(table_, one.file));
      file->min_sequence = TakeSequences(slot, file->rows);
      file->max_sequence = file->min_sequence + file->rows - 1;
      draft_.entries.push_back({slot, table_.layout.buckets, std::move(file)});
    }
    return Status::OK();
  }

  void Discard() override {
    files_.Discard();
    RoundWriter::Discard();
  }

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
    ARROW_RETURN_NOT_OK(CheckNotStopped(stop_));
    return draft_.NewDataUri(SlotOf(keys), "data");
  }

  PartitionedWriter files_;
};

}  // namespace

RoundWriter::RoundWriter(const TableState& state, const std::atomic<bool>& stop)
    : state_(state),
      stop_(stop),
      draft_(state.definition, kAppendKind),
      table_(draft_.table()),
      version_(state.contents.version()) {}

Result<CommitResult> RoundWriter::Commit(const LakeMark& mark) {
  // Sequence numbers and the places of keys were chosen by the rows that the table had.
  if (table_.layout.mode != Mode::kScalable && state_.contents.version() != version_) {
    return Error(Code::kStale, "another engine has written to {} during a round",
                 table_.folder.Name());
  }
  return draft_.Commit(state_, mark);
}

Result<RowsPtr> RoundWriter::Take(const arrow::RecordBatch& rows) {
  ARROW_ASSIGN_OR_RAISE(RowsPtr stored, table_.Stored(rows));
  const std::optional<Watermark>& watermark = table_.layout.watermark;
  if (!watermark) return stored;
  ARROW_ASSIGN_OR_RAISE(const int column,
                        FindField(table_.fields, watermark->column, Code::kInvalidTable));
  std::optional<int64_t> latest;
  for (const auto time : static_cast<const arrow::TimestampArray&>(*stored->column(column)))
    latest = std::max(latest, time);
  if (!latest) return stored;
  const int64_t millis = MillisAndNanos::Of(*latest, table_.fields[column].type.precision).millis;
  if (millis > INT64_MIN + watermark->delay_ms)
    draft_.watermark = std::max(draft_.watermark, std::optional(millis - watermark->delay_ms));
  return stored;
}

int64_t RoundWriter::TakeSequences(const Slot& slot, int64_t count) {
  const auto [next, is_new] = next_sequences_.try_emplace(slot);
  if (is_new) next->second = state_.contents.NextSequence(slot);
  return std::exchange(next->second, next->second + count);
}

std::unique_ptr<LakeWriter> MakeAppendWriter(const TableState& state,
                                             const std::atomic<bool>& stop) {
  return std::make_unique<AppendWriter>(state, stop);
}

}  // namespace tarn::paimon
