#include "tarn/lake/files/parquet_file.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include <arrow/array.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/io/interfaces.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/schema.h>
#include <parquet/metadata.h>
#include <parquet/statistics.h>

#include "tarn/lake/files/column_chunk.h"

namespace tarn {
namespace {

template <typename FloatArray>
int64_t CountNans(const arrow::Array& array, Selection selection) {
  const auto& values = static_cast<const FloatArray&>(array);
  const auto is_nan = [&](int64_t row) {
    return std::isnan(values.Value(row)) && values.IsValid(row);
  };
  return selection.empty()
             ? std::ranges::count_if(std::views::iota(int64_t{0}, values.length()), is_nan)
             : std::ranges::count_if(selection, is_nan);
}

int CountLeaves(const arrow::DataType& type) {
  int leaves = type.num_fields() == 0 ? 1 : 0;
  for (const auto& child : type.fields()) leaves += CountLeaves(*child->type());
  return leaves;
}

/// Adds the NaNs of each leaf of `array` to its count, and moves `count` past them.
Status AddNans(const arrow::Array& array, Selection selection, int64_t*& count) {
  if (array.type_id() == arrow::Type::STRUCT) {
    ARROW_ASSIGN_OR_RAISE(const auto fields,
                          static_cast<const arrow::StructArray&>(array).Flatten());
    for (const auto& field : fields) ARROW_RETURN_NOT_OK(AddNans(*field, selection, count));
    return Status::OK();
  }
  if (array.type_id() == arrow::Type::FLOAT)
    *count += CountNans<arrow::FloatArray>(array, selection);
  if (array.type_id() == arrow::Type::DOUBLE)
    *count += CountNans<arrow::DoubleArray>(array, selection);
  count += CountLeaves(*array.type());
  return Status::OK();
}

Datum DecodeBound(const parquet::ColumnDescriptor& column, const std::string& bytes) {
  const bool decimal = column.logical_type()->is_decimal();
  int64_t number = 0;
  switch (column.physical_type()) {
    case parquet::Type::BOOLEAN:
      number = bytes[0] & 1;
      break;
    case parquet::Type::INT32:
      number = Load<int32_t>(bytes.data());
      break;
    case parquet::Type::INT64:
      number = Load<int64_t>(bytes.data());
      break;
    case parquet::Type::FLOAT:
      return double{Load<float>(bytes.data())};
    case parquet::Type::DOUBLE:
      return Load<double>(bytes.data());
    default:
      return decimal ? Datum(FromBigEndian(bytes)) : Datum(bytes);
  }
  return decimal ? Datum(Int128{number}) : Datum(number);
}

/// Merges the statistics of the row groups. One that lacks them makes the file's unknown.
ColumnStats StatsOfColumn(const parquet::FileMetaData& file, int index, int64_t nans) {
  const parquet::ColumnDescriptor& column = *file.schema()->Column(index);
  ColumnStats stats{
      .field_id = column.schema_node()->field_id(), .values = file.num_rows(), .nulls = 0};
  const bool floating = column.physical_type() == parquet::Type::FLOAT ||
                        column.physical_type() == parquet::Type::DOUBLE;
  if (floating) stats.nans = nans;
  bool bounded = true;
  for (int group = 0; group < file.num_row_groups(); ++group) {
    const auto chunk = file.RowGroup(group)->ColumnChunk(index);
    stats.bytes += chunk->total_compressed_size();
    const auto part = chunk->encoded_statistics();
    if (part == nullptr || !part->has_null_count) stats.nulls.reset();
    if (stats.nulls) *stats.nulls += part->null_count;
    if (part != nullptr && part->has_min && part->has_max) {
      Datum min = DecodeBound(column, part->min());
      Datum max = DecodeBound(column, part->max());
      if (stats.min.IsNull() || IsLess(min, stats.min)) stats.min = std::move(min);
      if (stats.max.IsNull() || IsLess(stats.max, max)) stats.max = std::move(max);
    } else if (part == nullptr || (!floating && part->null_count != chunk->num_values())) {
      bounded = false;  // Parquet leaves out very long values. For floats, all were NaN or null.
    }
  }
  if (column.max_repetition_level() > 0) return {stats.field_id, stats.bytes};
  if (!bounded) stats.min = stats.max = Datum();
  return stats;
}

constexpr char kInt96Key[] = "tarn.int96";

/// Arrow's own switch would make every timestamp INT96.
parquet::schema::NodePtr WithInt96Nanos(const parquet::schema::NodePtr& node) {
  using parquet::schema::GroupNode;
  const auto& type = node->logical_type();
  if (node->is_group()) {
    const auto& group = static_cast<const GroupNode&>(*node);
    parquet::schema::NodeVector children(group.field_count());
    for (int i = 0; i < group.field_count(); ++i) children[i] = WithInt96Nanos(group.field(i));
    return GroupNode::Make(node->name(), node->repetition(), children,
                           type->is_none() ? nullptr : type, node->field_id());
  }
  if (!type->is_timestamp() ||
      static_cast<const parquet::TimestampLogicalType&>(*type).time_unit() !=
          parquet::LogicalType::TimeUnit::NANOS)
    return node;
  return parquet::schema::PrimitiveNode::Make(node->name(), node->repetition(), nullptr,
                                              parquet::Type::INT96, -1, node->field_id());
}

Result<std::unique_ptr<ParquetEncoder>> OpenEncoder(
    const ParquetSettings& settings, std::shared_ptr<parquet::WriterProperties> properties,
    std::shared_ptr<arrow::io::OutputStream> out) {
  const auto& schema = settings.schema;
  std::shared_ptr<parquet::SchemaDescriptor> columns;
  ARROW_RETURN_NOT_OK(parquet::arrow::ToParquetSchema(schema.get(), *properties, &columns));
  parquet::schema::NodePtr root = columns->schema_root();
  if (schema->HasMetadata() && schema->metadata()->Contains(kInt96Key)) root = WithInt96Nanos(root);
  const ParquetEncoder::Target target{schema,
                                      std::static_pointer_cast<parquet::schema::GroupNode>(root),
                                      std::move(properties), std::move(out)};
  return Catching(Code::kStorage, "cannot start a file", [&] {
    return settings.IsFlat() ? ParquetEncoder::OpenFlat(target) : ParquetEncoder::OpenArrow(target);
  });
}

}  // namespace

std::shared_ptr<const arrow::KeyValueMetadata> Int96Metadata() {
  return arrow::key_value_metadata({kInt96Key}, {""});
}

std::shared_ptr<const arrow::KeyValueMetadata> FieldIdMetadata(int id) {
  return arrow::key_value_metadata({"PARQUET:field_id"}, {std::to_string(id)});
}

Status ParquetSettings::Learn(const arrow::RecordBatchVector& first_rows) {
  constexpr int64_t kSampleRows = 8192;
  arrow::RecordBatchVector parts;
  int64_t rows = 0;
  for (auto part = first_rows.begin(); part != first_rows.end() && rows < kSampleRows; ++part) {
    rows += parts.emplace_back((*part)->Slice(0, kSampleRows - rows))->num_rows();
  }
  if (rows <= 2 * sampled_rows) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const RowsPtr sample, ConcatenateRows(parts));
  *this = {sample->schema(), {}, rows};
  for (int i = 0; i < sample->num_columns(); ++i) {
    if (arrow::is_nested(sample->column(i)->type_id())) continue;
    // Parquet gives up on a dictionary only when it is full, after paying for it in every row
    // group.
    ARROW_ASSIGN_OR_RAISE(const auto distinct, arrow::compute::Unique(sample->column(i)));
    if (distinct->length() > rows / 2) plain_columns.push_back(sample->column_name(i));
  }
  return Status::OK();
}

bool ParquetSettings::IsFlat() const {
  return std::ranges::none_of(schema->fields(),
                              [](const auto& field) { return arrow::is_nested(*field->type()); });
}

ParquetWriter::ParquetWriter()
    : pool_(std::make_unique<arrow::ProxyMemoryPool>(arrow::default_memory_pool())) {}

ParquetWriter::~ParquetWriter() {
  if (out_ != nullptr && !out_->closed()) (void)out_->Abort();
}

Result<std::unique_ptr<ParquetWriter>> ParquetWriter::Open(Uploads& uploads, std::string uri,
                                                           const ParquetSettings& settings) {
  std::unique_ptr<ParquetWriter> file(new ParquetWriter());
  parquet::WriterProperties::Builder properties;
  properties.memory_pool(file->pool_.get())
      ->compression(arrow::Compression::ZSTD)
      ->compression_level(ColumnChunk::kZstdLevel)
      ->max_row_group_length(INT64_MAX)
      ->data_pagesize(120 << 10)  // One block of zstd, compressed while it is in the cache.
      ->enable_page_checksum()
      ->enable_store_decimal_as_integer();
  for (const std::string& column : settings.plain_columns) properties.disable_dictionary(column);

  ARROW_ASSIGN_OR_RAISE(file->out_, uploads.Create(uri));
  ARROW_ASSIGN_OR_RAISE(file->encoder_, OpenEncoder(settings, properties.build(), file->out_));
  file->uri_ = std::move(uri);
  file->nans_.resize(CountLeaves(*arrow::struct_(settings.schema->fields())));
  return file;
}

Status ParquetWriter::Write(const arrow::RecordBatch& rows, Selection selection) {
  int64_t* count = nans_.data();
  for (const auto& column : rows.columns()) ARROW_RETURN_NOT_OK(AddNans(*column, selection, count));
  group_has_rows_ = group_has_rows_ || rows.num_rows() > 0;
  return Catching(Code::kStorage, uri_, [&] { return encoder_->Write(rows, selection); });
}

Status ParquetWriter::EndRowGroup() {
  if (!std::exchange(group_has_rows_, false)) return Status::OK();
  return Catching(Code::kStorage, uri_, [&] { return encoder_->EndRowGroup(); });
}

Result<WrittenFile> ParquetWriter::Finish() {
  return Catching(Code::kStorage, uri_, [&]() -> Result<WrittenFile> {
    ARROW_ASSIGN_OR_RAISE(const auto footer, encoder_->Finish());
    const parquet::FileMetaData& metadata = *footer;
    WrittenFile file{uri_, metadata.num_rows(), file_bytes()};
    ARROW_RETURN_NOT_OK(out_->Close());
    for (int i = 0; i < metadata.num_row_groups(); ++i) {
      file.row_group_offsets.push_back(metadata.RowGroup(i)->file_offset());
    }
    for (int i = 0; i < metadata.num_columns(); ++i) {
      file.columns.push_back(StatsOfColumn(metadata, i, nans_[i]));
    }
    return file;
  });
}

int64_t ParquetWriter::memory_bytes() const { return pool_->bytes_allocated(); }

int64_t ParquetWriter::file_bytes() const { return out_->Tell().ValueOr(0); }

}  // namespace tarn
