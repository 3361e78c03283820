#include "tarn/lake/files/parquet_reader.h"

#include <algorithm>
#include <cmath>
#include <set>

#include <arrow/array.h>
#include <arrow/array/util.h>

#include <arrow/io/interfaces.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/column_page.h>
#include <parquet/column_reader.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>
#include <parquet/size_statistics.h>
#include <parquet/statistics.h>
#include <roaring/roaring64map.hh>

#include "tarn/lake/rows/conform.h"
#include "tarn/lake/rows/row_filter.h"
#include "tarn/serde/times.h"

namespace tarn {
namespace {

void AddLeaves(const parquet::arrow::SchemaField& field, std::vector<int>& leaves) {
  if (field.is_leaf()) leaves.push_back(field.column_index);
  for (const auto& child : field.children) AddLeaves(child, leaves);
}

/// What the reads of one file share.
struct OpenedParquet {
  std::string uri;
  std::shared_ptr<const ParquetColumns> columns;
  std::shared_ptr<const roaring::Roaring64Map> deleted;
  std::unique_ptr<parquet::arrow::FileReader> reader;
  ReadAhead* read_ahead = nullptr;  ///< The reader's file, if that is large and remote.
  std::shared_ptr<parquet::FileMetaData> metadata;
  std::vector<const parquet::arrow::SchemaField*> fields;  ///< By column; null if it is missing.

  template <typename Body>
  auto Reading(const Body& body) const -> decltype(body()) {
    auto result = Catching(Code::kCorrupt, "it is damaged", body);
    if (result.ok()) return result;
    ForgetImmutable(uri);
    // Arrow reports a bad page, or a value that does not fit, with no code of ours.
    const Code code = CodeOf(result.status());
    return Recode(result.status(), code == Code::kUnknown ? Code::kStorage : code,
                  "cannot read " + uri);
  }

  void PlanReads(int group, const std::vector<int>& wanted) const {
    if (read_ahead == nullptr) return;
    std::vector<int> leaves;
    for (const int column : std::set(wanted.begin(), wanted.end())) {
      if (fields[column] != nullptr) AddLeaves(*fields[column], leaves);
    }
    const auto rows = metadata->RowGroup(group);
    std::vector<arrow::io::ReadRange> ranges;
    for (const int leaf : leaves) {
      const auto chunk = rows->ColumnChunk(leaf);
      int64_t start = chunk->data_page_offset();
      if (chunk->has_dictionary_page() && chunk->dictionary_page_offset() > 0)
        start = std::min(start, chunk->dictionary_page_offset());
      ranges.push_back({start, chunk->total_compressed_size()});
    }
    read_ahead->Plan(group, std::move(ranges));
  }

  /// What a row takes of a leaf column in memory, which a dictionary or a run can make far more
  /// than it takes in the file.
  int64_t BytesPerRow(int group, int leaf) const {
    constexpr int64_t kMostUnchecked = 64 << 20;
    constexpr int64_t kLongestToMean = 4;
    const auto rows = metadata->RowGroup(group);
    const auto chunk = rows->ColumnChunk(leaf);
    const auto sizes = chunk->size_statistics();
    const auto text = sizes ? sizes->unencoded_byte_array_data_bytes : std::nullopt;
    const int64_t width = std::max(metadata->schema()->Column(leaf)->type_length(), 8);
    const int64_t count = std::max<int64_t>(rows->num_rows(), 1);
    const int64_t mean =
        std::max(chunk->total_uncompressed_size(), chunk->num_values() * width + text.value_or(0)) /
        count;
    if (chunk->type() != parquet::Type::BYTE_ARRAY || !chunk->has_dictionary_page() ||
        (text && *text - chunk->total_uncompressed_size() < kMostUnchecked))
      return mean;
    // The rows that repeat a long value may all lie together.
    return std::max(mean, LongestInDictionary(group, leaf) / kLongestToMean);
  }

  int64_t LongestInDictionary(int group, int leaf) const {
    const auto pages = reader->parquet_reader()->RowGroup(group)->GetColumnPageReader(leaf);
    const auto page = pages->NextPage();
    if (page == nullptr || page->type() != parquet::PageType::DICTIONARY_PAGE) return 0;
    int64_t longest = 0;
    for (int64_t at = 0; at + 4 <= page->size();) {
      const int64_t size = Load<uint32_t>(reinterpret_cast<const char*>(page->data()) + at);
      longest = std::max(longest, size);
      at += 4 + size;
    }
    return longest;
  }

  void MatchColumns() {
    const parquet::schema::GroupNode& root = *metadata->schema()->group_node();
    for (const Field& column : columns->fields) {
      const parquet::arrow::SchemaField*& found = fields.emplace_back();
      for (int i = 0; i < root.field_count(); ++i) {
        const parquet::schema::Node& node = *root.field(i);
        if (Holds(node, column)) found = &reader->manifest().schema_fields[i];
      }
    }
  }

  bool Holds(const parquet::schema::Node& node, const Field& column) const {
    if (columns->by_id && node.field_id() >= 0) return node.field_id() == column.id;
    // Files that another engine has adopted may have no ids.
    if (columns->ids_by_name.empty()) return node.name() == column.name;
    const auto mapped = columns->ids_by_name.find(node.name());
    return mapped != columns->ids_by_name.end() && mapped->second == column.id;
  }

  /// The values of a column that the file lacks.
  Result<std::shared_ptr<arrow::ArrayData>> Absent(int column,
                                                   const std::shared_ptr<arrow::DataType>& type,
                                                   int64_t count) const {
    const auto constant = columns->constants.find(column);
    ARROW_ASSIGN_OR_RAISE(const auto values,
                          constant == columns->constants.end()
                              ? arrow::MakeArrayOfNull(type, count)
                              : arrow::MakeArrayFromScalar(*constant->second, count));
    return CastFromLake(values->data(), type);
  }
};

class RowGroupRows {
 public:
  RowGroupRows(std::shared_ptr<OpenedParquet> file, std::vector<int> columns)
      : file_(std::move(file)), columns_(std::move(columns)) {}

  Status Start(int group) {
    constexpr int64_t kBatchBytes = 2 << 20;
    group_ = group;
    file_->PlanReads(group, columns_);
    if (file_->read_ahead != nullptr) file_->read_ahead->Advance(group);
    std::vector<Field> fields;
    std::vector<int> leaves;
    for (const int column : columns_) {
      fields.push_back(file_->columns->fields[column]);
      const auto* field = file_->fields[column];
      if (field == nullptr || std::ranges::count(read_, field) > 0) continue;
      read_.push_back(field);
      AddLeaves(*field, leaves);
    }
    schema_ = ToArrowSchema(fields);
    for (int i = 0; i < group; ++i) position_ += file_->metadata->RowGroup(i)->num_rows();
    const auto metadata = file_->metadata->RowGroup(group);
    end_ = position_ + metadata->num_rows();
    int64_t row_bytes = 0;
    for (const int leaf : leaves) row_bytes += file_->BytesPerRow(group, leaf);
    batch_rows_ = std::clamp<int64_t>(kBatchBytes / (row_bytes + 1), 1, 32 << 10);
    if (leaves.empty()) return Status::OK();
    return file_->reader->GetRecordBatchReader({group}, leaves).Value(&batches_);
  }

  Result<RowsPtr> Next() {
    if (position_ == end_) return nullptr;
    RowsPtr stored;
    if (batches_ != nullptr) {
      file_->reader->set_batch_size(batch_rows_);
      ARROW_ASSIGN_OR_RAISE(stored, batches_->Next());
      if (stored == nullptr) return Error(Code::kCorrupt, "a row group ends early");
      if (file_->read_ahead != nullptr) file_->read_ahead->Advance(group_);
    }
    const int64_t count = stored ? stored->num_rows() : std::min(batch_rows_, end_ - position_);
    arrow::ArrayDataVector arrays;
    for (int i = 0; i < schema_->num_fields(); ++i) {
      const auto& type = schema_->field(i)->type();
      const auto at = std::ranges::find(read_, file_->fields[columns_[i]]);
      if (at == read_.end()) {
        ARROW_RETURN_NOT_OK(file_->Absent(columns_[i], type, count).Value(&arrays.emplace_back()));
        continue;
      }
      auto data = CastFromLake(stored->column_data(static_cast<int>(at - read_.begin())), type);
      ARROW_RETURN_NOT_OK(WithContext(data.status(), "column " + schema_->field(i)->name()));
      arrays.push_back(*std::move(data));
    }
    RowsPtr rows = arrow::RecordBatch::Make(schema_, count, std::move(arrays));
    const int64_t first = std::exchange(position_, position_ + count);
    if (file_->deleted == nullptr) return rows;
    return KeepRows(rows, [&](int64_t row) {
      return !file_->deleted->contains(static_cast<uint64_t>(first + row));
    });
  }

  const OpenedParquet& file() const { return *file_; }

 private:
  const std::shared_ptr<OpenedParquet> file_;
  const std::vector<int> columns_;
  std::vector<const parquet::arrow::SchemaField*> read_;  ///< As the batches have them.
  std::shared_ptr<arrow::Schema> schema_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
  int group_ = 0;
  int64_t position_ = 0, end_ = 0, batch_rows_ = 0;
};

class ParquetSplit final : public SplitReader {
 public:
  explicit ParquetSplit(std::shared_ptr<OpenedParquet> file) : file_(std::move(file)) {}

  int parts() const override { return file_->metadata->num_row_groups(); }

  ValueBounds BoundsOf(int part, int column) const override {
    const auto* field = file_->fields[column];
    if (field == nullptr)
      return file_->columns->constants.contains(column) ? ValueBounds() : ValueBounds::Exactly({});
    if (!field->is_leaf()) return {};
    return file_->Reading([&] { return StoredBounds(part, *field, column); })
        .ValueOr(ValueBounds());
  }

  Result<RowSource> Read(int part, const std::vector<int>& columns) override {
    return file_->Reading([&]() -> Result<RowSource> {
      auto rows = std::make_shared<RowGroupRows>(file_, columns);
      ARROW_RETURN_NOT_OK(rows->Start(part));
      return [rows]() -> Result<RowsPtr> {
        while (true) {
          auto next = rows->file().Reading([&] { return rows->Next(); });
          if (!next.ok() || *next == nullptr || (*next)->num_rows() > 0) return next;
        }
      };
    });
  }

  void WillRead(int part, const std::vector<int>& columns) override {
    // Read reports what is wrong with the file.
    (void)Catching(Code::kCorrupt, file_->uri, [&] {
      file_->PlanReads(part, columns);
      return Status::OK();
    });
  }

 private:
  Result<ValueBounds> StoredBounds(int part, const parquet::arrow::SchemaField& field,
                                   int column) const {
    const auto group = file_->metadata->RowGroup(part);
    const auto stats = group->ColumnChunk(field.column_index)->statistics();
    ValueBounds bounds;
    if (stats == nullptr) return bounds;
    if (stats->HasNullCount()) {
      bounds.may_have_nulls = stats->null_count() > 0;
      bounds.may_have_values = stats->null_count() < group->num_rows();
    }
    if (!stats->HasMinMax()) return bounds;
    std::shared_ptr<arrow::Scalar> min, max;
    ARROW_RETURN_NOT_OK(parquet::arrow::StatisticsAsScalars(*stats, &min, &max));
    const auto type = file_->columns->fields[column].type.ToArrow();
    const int64_t stored_units = TimeUnitsOf(*min->type);
    for (const auto& [scalar, bound] : {std::pair(min, &bounds.min), std::pair(max, &bounds.max)}) {
      ARROW_ASSIGN_OR_RAISE(const auto array, arrow::MakeArrayFromScalar(*scalar, 1));
      ARROW_ASSIGN_OR_RAISE(const auto data,
                            CastFromLake(array->data(), stored_units > 0 ? array->type() : type));
      *bound = DatumAt(*arrow::MakeArray(data), 0);
      if (const auto* real = std::get_if<double>(bound); real != nullptr && std::isnan(*real))
        return ValueBounds();
    }
    if (stored_units == 0) return bounds;
    return TimeUnitsOf(*type) == 0 ? ValueBounds()
                                   : bounds.InUnit(stored_units, TimeUnitsOf(*type));
  }

  const std::shared_ptr<OpenedParquet> file_;
};

}  // namespace

Result<std::unique_ptr<SplitReader>> OpenParquet(
    ObjectStore& store, const StoredFile& stored, std::shared_ptr<const ParquetColumns> columns,
    std::shared_ptr<const roaring::Roaring64Map> deleted) {
  ARROW_RETURN_NOT_OK(RegisterKernels());
  if (deleted != nullptr && deleted->isEmpty()) deleted = nullptr;
  auto file = std::make_shared<OpenedParquet>(stored.uri, std::move(columns), std::move(deleted));
  return file->Reading([&]() -> Result<std::unique_ptr<SplitReader>> {
    ARROW_ASSIGN_OR_RAISE(ImmutableFile opened, OpenImmutable(store, stored.uri, stored.bytes));
    parquet::ReaderProperties properties;
    properties.set_page_checksum_verification(true);
    properties.enable_buffered_stream();
    properties.set_buffer_size(512 << 10);
    parquet::ArrowReaderProperties arrow_properties;
    arrow_properties.set_pre_buffer(false);
    parquet::arrow::FileReaderBuilder builder;
    ARROW_RETURN_NOT_OK(builder.Open(std::move(opened.input), properties));
    ARROW_ASSIGN_OR_RAISE(file->reader, builder.properties(arrow_properties)->Build());
    file->metadata = file->reader->parquet_reader()->metadata();
    file->read_ahead = opened.read_ahead;
    file->MatchColumns();
    return std::make_unique<ParquetSplit>(file);
  });
}

RowSource ReadParts(std::shared_ptr<SplitReader> split, std::vector<int> columns,
                    const Filter& filter) {
  std::vector<int> parts;
  for (int part = 0; part < split->parts(); ++part) {
    if (!MayPass(filter, [&](int column) { return split->BoundsOf(part, column); })) continue;
    parts.push_back(part);
    split->WillRead(part, columns);
  }
  return ChainRows([split = std::move(split), columns = std::move(columns),
                    parts = std::move(parts), next = size_t{0}]() mutable -> Result<RowSource> {
    if (next == parts.size()) return nullptr;
    return split->Read(parts[next++], columns);
  });
}

RowSource ReadParquet(ObjectStore& store, StoredFile stored, std::vector<Field> columns) {
  return ChainRows([&store, stored = std::move(stored),
                    wanted = std::make_shared<const ParquetColumns>(
                        std::move(columns))]() mutable -> Result<RowSource> {
    if (wanted == nullptr) return nullptr;
    std::vector<int> all = FirstColumns(wanted->fields.size());
    ARROW_ASSIGN_OR_RAISE(auto file, OpenParquet(store, stored, std::exchange(wanted, nullptr)));
    return ReadParts(std::move(file), std::move(all));
  });
}

}  // namespace tarn
