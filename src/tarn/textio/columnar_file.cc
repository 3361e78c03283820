#include "tarn/textio/columnar_file.h"

#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/ipc/reader.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>
#include <parquet/column_reader.h>
#include <parquet/file_reader.h>

#include "tarn/base/bytes.h"

namespace tarn {
namespace {

constexpr int64_t kBlockBytes = 1 << 20;

/// In files that were joined, the last footer would be read against the first one's data.
/// `seam` is how one file ends and the next begins.
Status CheckIsOneFile(arrow::io::RandomAccessFile& file, std::string_view seam) {
  ARROW_ASSIGN_OR_RAISE(const int64_t size, file.GetSize());
  for (int64_t at = 0; at < size; at += kBlockBytes) {
    ARROW_ASSIGN_OR_RAISE(const auto block,
                          file.ReadAt(at, std::min(kBlockBytes + std::ssize(seam), size - at)));
    if (std::string_view(*block).find(seam) != std::string_view::npos)
      return Error(Code::kInvalid, "the input is several files joined; load each by itself");
  }
  return Status::OK();
}

/// Spark and Hive write timestamps as INT96, which holds more than either of Arrow's units does.
/// Arrow would cut or wrap what does not fit.
Result<arrow::TimeUnit::type> UnitOfInt96(parquet::ParquetFileReader& file) {
  constexpr int64_t kJulian1970 = 2'440'588;
  constexpr Int128 kNanosPerDay = 86'400'000'000'000;
  const auto fits = [](Int128 count) { return count >= INT64_MIN && count <= INT64_MAX; };
  bool fit_micros = true, fit_nanos = true;
  std::vector<parquet::Int96> values(4096);
  std::vector<int16_t> definitions(values.size()), repetitions(values.size());
  const auto metadata = file.metadata();
  for (int column = 0; column < metadata->num_columns(); ++column) {
    if (metadata->schema()->Column(column)->physical_type() != parquet::Type::INT96) continue;
    for (int group = 0; group < metadata->num_row_groups(); ++group) {
      const auto reader =
          std::static_pointer_cast<parquet::Int96Reader>(file.RowGroup(group)->Column(column));
      for (int64_t count = 0; reader->HasNext();) {
        reader->ReadBatch(std::ssize(values), definitions.data(), repetitions.data(), values.data(),
                          &count);
        for (const parquet::Int96& value : std::span(values).first(count)) {
          const Int128 nanos = (value.value[2] - kJulian1970) * kNanosPerDay +
                               Load<int64_t>(reinterpret_cast<const char*>(&value));
          fit_nanos = fit_nanos && fits(nanos);
          fit_micros = fit_micros && nanos % 1000 == 0 && fits(nanos / 1000);
        }
      }
    }
  }
  if (fit_micros || fit_nanos) return fit_micros ? arrow::TimeUnit::MICRO : arrow::TimeUnit::NANO;
  return Error(Code::kInvalid,
               "the file's INT96 timestamps have both nanoseconds and years outside 1678 to 2261; "
               "write it again with microseconds");
}

Status TakeSchema(const std::shared_ptr<arrow::Schema>& schema, const TakeBatch& take) {
  ARROW_ASSIGN_OR_RAISE(const auto empty, EmptyBatchOf(schema));
  return take(*empty, 0);
}

}  // namespace

Result<std::shared_ptr<arrow::RecordBatch>> EmptyBatchOf(
    const std::shared_ptr<arrow::Schema>& schema) {
  arrow::ArrayVector columns;
  for (const auto& field : schema->fields()) {
    ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), arrow::MakeArrayOfNull(field->type(), 0));
  }
  return arrow::RecordBatch::Make(schema, 0, std::move(columns));
}

MemoryCap InputMemoryCap() { return {1 << 30, 8}; }

arrow::MemoryPool* InputMemory() {
  static arrow::ProxyMemoryPool counted(arrow::default_memory_pool());
  static arrow::CappedMemoryPool capped(&counted, InputMemoryCap().bytes());
  return &capped;
}

Status ReadParquetFile(const std::shared_ptr<arrow::io::RandomAccessFile>& file,
                       const TakeBatch& take) {
  ARROW_RETURN_NOT_OK(CheckIsOneFile(*file, "PAR1PAR1\x15"));
  // Page by page, as a row group may be larger than memory.
  parquet::ReaderProperties paged(InputMemory());
  paged.enable_buffered_stream();
  paged.set_page_checksum_verification(true);
  parquet::arrow::FileReaderBuilder builder;
  ARROW_RETURN_NOT_OK(builder.Open(file, paged));
  const auto metadata = builder.raw_reader()->metadata();
  int64_t row_bytes = 1;
  for (int i = 0; i < metadata->num_row_groups(); ++i) {
    const auto group = metadata->RowGroup(i);
    row_bytes =
        std::max(row_bytes, group->total_byte_size() / std::max<int64_t>(group->num_rows(), 1));
  }
  ARROW_ASSIGN_OR_RAISE(const auto unit, UnitOfInt96(*builder.raw_reader()));
  parquet::ArrowReaderProperties properties;
  properties.set_coerce_int96_timestamp_unit(unit);
  properties.set_pre_buffer(false);
  properties.set_arrow_extensions_enabled(true);  // It tells a UUID from other bytes.
  properties.set_batch_size(std::clamp<int64_t>(kBlockBytes / row_bytes, 1, 4096));
  ARROW_ASSIGN_OR_RAISE(const auto reader,
                        builder.memory_pool(InputMemory())->properties(properties)->Build());
  ARROW_ASSIGN_OR_RAISE(const auto batches, reader->GetRecordBatchReader());
  ARROW_RETURN_NOT_OK(TakeSchema(batches->schema(), take));
  for (int64_t rows = 0;;) {
    ARROW_ASSIGN_OR_RAISE(const auto batch, batches->Next());
    if (batch == nullptr) return Status::OK();
    rows += batch->num_rows();
    ARROW_RETURN_NOT_OK(
        take(*batch, static_cast<double>(rows) / static_cast<double>(metadata->num_rows())));
  }
}

Status ReadArrowFile(const std::shared_ptr<arrow::io::RandomAccessFile>& file,
                     const TakeBatch& take) {
  ARROW_RETURN_NOT_OK(CheckIsOneFile(*file, {"ARROW1ARROW1\0\0", 14}));
  ARROW_ASSIGN_OR_RAISE(const auto reader, arrow::ipc::RecordBatchFileReader::Open(
                                               file, {.memory_pool = InputMemory()}));
  ARROW_RETURN_NOT_OK(TakeSchema(reader->schema(), take));
  for (int i = 0; i < reader->num_record_batches(); ++i) {
    ARROW_ASSIGN_OR_RAISE(const auto batch, reader->ReadRecordBatch(i));
    ARROW_RETURN_NOT_OK(take(*batch, static_cast<double>(i) / reader->num_record_batches()));
  }
  return Status::OK();
}

}  // namespace tarn
