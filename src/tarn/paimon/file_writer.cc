#include "tarn/paimon/file_writer.h"

#include <algorithm>

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "tarn/base/memory_budget.h"
#include "tarn/base/text.h"
#include "tarn/lake/rows/conform.h"
#include "tarn/model/paimon_options.h"
#include "tarn/record/row_slots.h"

namespace tarn::paimon {
namespace {

/// Replay holds one row group of a file in memory.
constexpr int64_t kRowGroupBytes = 16 << 20;

/// Short text that is not below `text`, or NULL.
Datum ShortUpperBound(const std::string& text, size_t length) {
  std::string bound(Utf8Prefix(text, length));
  if (bound == text) return text;
  while (!bound.empty() && static_cast<uint8_t>(bound.back()) >= 0x7f) bound.pop_back();
  if (bound.empty()) return text.size() <= 256 && length >= 16 ? Datum(text) : Datum();
  ++bound.back();
  return bound;
}

Stats StatsOfFields(const std::vector<Field>& fields, const WrittenFile& written,
                    const Properties& options) {
  std::map<int, const ColumnStats*> by_id;
  for (const ColumnStats& column : written.columns) by_id[column.field_id] = &column;
  Values min(fields.size()), max(fields.size());
  std::vector<std::optional<int64_t>> nulls(fields.size());
  for (size_t i = 0; i < fields.size(); ++i) {
    const DataType& type = fields[i].type;
    // The last digits of a time are a part of its value.
    std::string_view name = fields[i].name;
    if (name.starts_with(kFractionPrefix)) name.remove_prefix(kFractionPrefix.size());
    // A replay finds its files by the bounds of the system columns.
    const bool is_system =
        name == kBucketColumn || name == kOffsetColumn || name == kTimestampColumn;
    const int length = is_system ? 1 : paimon_option::BoundLengthOf(options, name);
    if (type.IsNested() || length < 0) continue;
    const ColumnStats& column = *by_id.at(fields[i].id);
    nulls[i] = column.nulls;
    // Paimon has no bounds for bytes or INT96, and sorts NaN above the bounds that Parquet gives.
    if (length == 0 || column.min.IsNull() || column.nans > 0 || type.kind == TypeKind::kBytes ||
        (row_slots::IsTimestamp(type) && type.precision > 6))
      continue;
    min[i] = column.min;
    max[i] = column.max;
    if (const auto* text = std::get_if<std::string>(&column.min)) {
      max[i] = ShortUpperBound(std::get<std::string>(column.max), length);
      min[i] = max[i].IsNull() ? Datum() : Datum(std::string(Utf8Prefix(*text, length)));
    }
  }
  return Stats::Of(fields, min, max, std::move(nulls));
}

}  // namespace

DataFile DescribeFile(const Definition& table, const WrittenFile& written) {
  return {.name = written.uri.substr(written.uri.rfind('/') + 1),
          .bytes = written.bytes,
          .rows = written.rows,
          .key_stats = StatsOfFields(table.key_fields, written, {}),
          .value_stats = StatsOfFields(table.fields, written, table.options),
          .schema_id = table.schema_id,
          .created_ms = table.folder.deps.clock.NowMs(),
          .retractions = 0,
          .source = 0};
}

FileWriter::FileWriter(PendingCommit& pending_commit, Target target, Entries& files,
                       std::shared_ptr<ParquetSettings> settings)
    : draft_(pending_commit),
      table_(pending_commit.table()),
      target_(std::move(target)),
      files_(files),
      settings_(std::move(settings)) {}

int64_t FileWriter::RowsInFile() const {
  if (target_.row_bytes == 0) return INT64_MAX;
  const Option& limit = paimon_option::kFileRows;
  const auto by_size = static_cast<double>(table_.TargetFileBytes()) / target_.row_bytes;
  // Below this a file is mostly its footer, and the size of a row cannot be told from it.
  constexpr int64_t kFewestRows = 64;
  return std::min(std::max(static_cast<int64_t>(by_size), kFewestRows),
                  limit.IsSet(table_.options) ? limit.Number(table_.options) : INT64_MAX);
}

Result<RowsPtr> FileWriter::InFileSchema(const arrow::RecordBatch& rows) const {
  if (!table_.layout.HasKeys()) return ConformRows(rows, table_.file_schema);
  const int width = static_cast<int>(table_.fields.size());
  std::vector<int> order = table_.layout.key;
  order.insert(order.end(), {width, width + 1});
  for (int column = 0; column < width; ++column) order.push_back(column);
  ARROW_ASSIGN_OR_RAISE(const RowsPtr arranged, rows.SelectColumns(order));
  return ConformRows(*arranged, table_.file_schema);
}

void FileWriter::NoteKeys(const arrow::RecordBatch& rows) {
  const int width = static_cast<int>(table_.fields.size());
  const std::span sequences(rows.column_data(width)->GetValues<int64_t>(1), rows.num_rows());
  const std::span kinds(rows.column_data(width + 1)->GetValues<int8_t>(1), rows.num_rows());
  const auto [least, most] = std::ranges::minmax(sequences);
  if (rows_ == 0) min_key_ = ValuesAt(rows, table_.layout.key, 0);
  max_key_ = ValuesAt(rows, table_.layout.key, rows.num_rows() - 1);
  min_sequence_ = rows_ == 0 ? least : std::min(min_sequence_, least);
  max_sequence_ = rows_ == 0 ? most : std::max(max_sequence_, most);
  retractions_ += std::ranges::count_if(kinds, Retracts);
}

Status FileWriter::Write(const RowsPtr& rows) {
  for (int64_t done = 0; done < rows->num_rows();) {
    const RowsPtr part = rows->Slice(done, std::min(rows->num_rows() - done, RowsInFile() - rows_));
    ARROW_ASSIGN_OR_RAISE(const RowsPtr stored, InFileSchema(*part));
    const int64_t bytes = BytesOf(*part);
    if (file_ == nullptr) {
      ARROW_RETURN_NOT_OK(settings_->Learn({stored}));
      ARROW_ASSIGN_OR_RAISE(std::string uri, draft_.NewDataUri(target_.slot, target_.prefix));
      ARROW_ASSIGN_OR_RAISE(file_,
                            ParquetWriter::Open(draft_.uploads(), std::move(uri), *settings_));
    } else if (group_bytes_ + bytes >
               std::min(kRowGroupBytes, MemoryShareOf(MemoryUse::kCompaction) / 4)) {
      ARROW_RETURN_NOT_OK(file_->EndRowGroup());
      group_bytes_ = 0;
    }
    ARROW_RETURN_NOT_OK(file_->Write(*stored));
    if (table_.layout.HasKeys()) NoteKeys(*part);
    group_bytes_ += bytes;
    rows_ += part->num_rows();
    done += part->num_rows();
    if (rows_ == RowsInFile()) ARROW_RETURN_NOT_OK(Finish());
  }
  return Status::OK();
}

Status FileWriter::Finish() {
  if (file_ == nullptr) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const WrittenFile written, std::exchange(file_, nullptr)->Finish());
  DataFile file = DescribeFile(table_, written);
  file.level = target_.level;
  file.source = target_.compacted ? 1 : 0;
  if (table_.layout.HasKeys()) {
    file.min_key = EncodeRow(table_.key_fields, min_key_);
    file.max_key = EncodeRow(table_.key_fields, max_key_);
    file.min_sequence = min_sequence_;
    file.max_sequence = max_sequence_;
    file.retractions = retractions_;
  } else {
    file.min_sequence = target_.first_sequence;
    file.max_sequence = (target_.first_sequence += file.rows) - 1;
  }
  if (target_.row_bytes > 0)
    target_.row_bytes = static_cast<double>(file.bytes) / static_cast<double>(file.rows);
  files_.push_back(
      {target_.slot, table_.layout.buckets, std::make_shared<DataFile>(std::move(file))});
  rows_ = group_bytes_ = retractions_ = 0;
  return Status::OK();
}

}  // namespace tarn::paimon
