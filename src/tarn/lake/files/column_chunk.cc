#include "tarn/lake/files/column_chunk.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>
#include <vector>

#include <arrow/array.h>
#include <arrow/buffer_builder.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/compression.h>
#include <parquet/column_page.h>
#include <parquet/column_writer.h>
#include <parquet/metadata.h>

#include "tarn/base/bytes.h"
#include "tarn/lake/files/chunk_dictionary.h"
#include "tarn/lake/files/text_key.h"

namespace tarn {
namespace {

std::unique_ptr<parquet::PageWriter> OpenPages(const ColumnChunk::Target& target, bool buffered) {
  return parquet::PageWriter::Open(target.out, arrow::Compression::ZSTD, target.metadata, -1, -1,
                                   target.properties->memory_pool(), buffered, nullptr, nullptr,
                                   target.properties->page_checksum_enabled(), target.column_index,
                                   target.offset_index,
                                   arrow::util::CodecOptions(ColumnChunk::kZstdLevel));
}

Status NullInRequired(const parquet::ColumnDescriptor& column) {
  return Status::Invalid("the column ", column.name(), " has a null, and may have none");
}

/// For the types that Parquet stores otherwise than Arrow does. Its library converts them.
class ConvertedChunk final : public ColumnChunk {
 public:
  explicit ConvertedChunk(const Target& target)
      : pool_(target.properties->memory_pool()),
        writer_(parquet::ColumnWriter::Make(target.metadata, OpenPages(target, /*buffered=*/true),
                                            target.properties)) {}

  Status Add(const std::shared_ptr<arrow::ArrayData>& values, Selection selection) override {
    ARROW_ASSIGN_OR_RAISE(const auto array, Selected(arrow::MakeArray(values), selection));
    const bool nullable = writer_->descr()->max_definition_level() > 0;
    if (!nullable && array->null_count() > 0) return NullInRequired(*writer_->descr());
    std::vector<int16_t> levels(nullable ? array->length() : 0, 1);
    if (array->null_count() > 0) {
      for (int64_t row = 0; row < array->length(); ++row) levels[row] = array->IsValid(row) ? 1 : 0;
    }
    parquet::ArrowWriteContext context(pool_, parquet::default_arrow_writer_properties().get());
    return writer_->WriteArrow(nullable ? levels.data() : nullptr, nullptr, array->length(), *array,
                               &context, nullable);
  }

  Result<int64_t> Finish() override { return writer_->Close(); }

 private:
  arrow::MemoryPool* const pool_;
  const std::shared_ptr<parquet::ColumnWriter> writer_;
};

/// For numbers and texts, whose values are the same bytes in both. A page has the levels that say
/// which rows are null, and then the other rows' values, or their places in the dictionary.
template <typename Type>
class NativeChunk final : public ColumnChunk {
  using Value = Type::c_type;
  static constexpr bool kIsText = std::is_same_v<Type, parquet::ByteArrayType>;
  static constexpr int64_t kPageRows = 20'000;
  /// Left free before a page's values, so that these need not move to make way for its levels.
  static constexpr int64_t kLevelBytes = 8 + kPageRows / 8;
  static constexpr int64_t kRunRows = 512;

 public:
  explicit NativeChunk(Target target)
      : target_(std::move(target)),
        column_(*target_.metadata->descr()),
        pool_(target_.properties->memory_pool()),
        page_(pool_),
        valid_(pool_),
        page_stats_(parquet::MakeStatistics<Type>(&column_, pool_)),
        chunk_stats_(parquet::MakeStatistics<Type>(&column_, pool_)),
        chunk_sizes_(parquet::SizeStatistics::Make(&column_)) {
    if (target_.properties->dictionary_enabled(column_.path())) dictionary_.emplace(pool_);
  }

  Status Add(const std::shared_ptr<arrow::ArrayData>& values, Selection selection) override {
    if (selection.empty()) return AddRows(*values, values->length, std::identity());
    return AddRows(*values, std::ssize(selection),
                   [selection](int64_t i) { return int64_t{selection[i]}; });
  }

  Result<int64_t> Finish() override {
    ARROW_RETURN_NOT_OK(EndPage());
    const bool fell_back = dictionary_page_.has_value();
    if (dictionary_) ARROW_RETURN_NOT_OK(EndDictionary());
    const auto writer = OpenPages(target_, /*buffered=*/false);
    int64_t bytes = dictionary_page_ ? writer->WriteDictionaryPage(*dictionary_page_) : 0;
    for (const parquet::DataPageV1& page : pages_) bytes += writer->WriteDataPage(page);
    target_.metadata->SetStatistics(Encoded(*chunk_stats_));
    if (chunk_sizes_->is_set()) target_.metadata->SetSizeStatistics(*chunk_sizes_);
    writer->Close(dictionary_page_.has_value(), fell_back);
    return bytes;
  }

 private:
  /// Takes the rows a short run at a time, which it goes over while they are in the cache.
  template <typename RowAt>
  Status AddRows(const arrow::ArrayData& array, int64_t count, const RowAt& row_at) {
    const uint8_t* const nulls = array.GetNullCount() > 0 ? array.buffers[0]->data() : nullptr;
    const auto* numbers = array.GetValues<std::conditional_t<kIsText, int32_t, Value>>(1);
    const auto* text = kIsText ? array.GetValues<uint8_t>(2, 0) : nullptr;
    const int64_t page_bytes = target_.properties->data_pagesize();
    static thread_local std::array<Value, kRunRows> run;
    for (int64_t next = 0; next < count;) {
      const int64_t first = next;
      const int64_t last = first + std::min({count - first, kRunRows, kPageRows - page_rows_});
      const int64_t room = page_bytes - page_.length();
      int64_t bytes = 0;
      Value* end = run.data();
      if (nulls != nullptr) ARROW_RETURN_NOT_OK(CatchUpLevels(last - first));
      for (; next < last && (!kIsText || bytes < room); ++next) {
        const int64_t row = row_at(next);
        if (nulls != nullptr) {
          const bool is_valid = arrow::bit_util::GetBit(nulls, array.offset + row);
          valid_.UnsafeAppend(is_valid);
          if (!is_valid) continue;
        }
        if constexpr (kIsText) {
          *end = Value(numbers[row + 1] - numbers[row], text + numbers[row]);
          __builtin_prefetch(end->ptr);
          bytes += end->len;
        } else {
          *end = numbers[row];
        }
        ++end;
      }
      const std::span<const Value> values(run.data(), end);
      page_rows_ += next - first;
      page_stats_->IncrementNullCount(next - first - std::ssize(values));
      if constexpr (kIsText) {
        ARROW_RETURN_NOT_OK(
            AddTexts(values, bytes, reinterpret_cast<const char*>(text) + numbers[array.length]));
      } else {
        ARROW_RETURN_NOT_OK(AddNumbers(values));
      }
      const bool outgrown =
          dictionary_ && dictionary_->bytes() >= target_.properties->dictionary_pagesize_limit();
      if (outgrown || page_rows_ == kPageRows || page_.length() >= page_bytes)
        ARROW_RETURN_NOT_OK(EndPage());
      if (outgrown) ARROW_RETURN_NOT_OK(EndDictionary());
    }
    return Status::OK();
  }

  /// No levels are kept for arrays without nulls, until one with nulls follows in the page.
  Status CatchUpLevels(int64_t more) {
    ARROW_RETURN_NOT_OK(valid_.Append(page_rows_ - valid_.length(), true));
    return valid_.Reserve(more);
  }

  Result<uint8_t*> Extend(int64_t bytes) {
    const int64_t start = std::max(page_.length(), kLevelBytes);
    ARROW_RETURN_NOT_OK(page_.Reserve(start + bytes - page_.length()));
    page_.UnsafeAdvance(start + bytes - page_.length());
    return page_.mutable_data() + start;
  }

  Status AddNumbers(std::span<const Value> values) {
    page_stats_->Update(values.data(), std::ssize(values), 0);
    if (dictionary_) return dictionary_->AddNumbers(values);
    ARROW_ASSIGN_OR_RAISE(uint8_t* const out, Extend(static_cast<int64_t>(values.size_bytes())));
    std::memcpy(out, values.data(), values.size_bytes());
    return Status::OK();
  }

  Status AddTexts(std::span<const Value> values, int64_t bytes, const char* readable_end) {
    if (values.empty()) return Status::OK();
    page_text_bytes_ += bytes;
    if (dictionary_) {
      ARROW_RETURN_NOT_OK(dictionary_->AddTexts(values, readable_end));
    } else {
      ARROW_ASSIGN_OR_RAISE(uint8_t* out, Extend(bytes + 4 * std::ssize(values)));
      for (const Value& value : values) {
        std::memcpy(out, &value.len, sizeof value.len);
        out = std::copy_n(value.ptr, value.len, out + sizeof value.len);
      }
    }
    TextBounds bounds(TextOf(values[0]), readable_end);
    for (const Value& value : values) bounds.Add(TextOf(value));
    // The library takes a text with no address for an absent one.
    const auto present = [](std::string_view bound) { return Value(bound.empty() ? "" : bound); };
    page_stats_->SetMinMax(present(bounds.min()), present(bounds.max()));
    page_stats_->IncrementNumValues(std::ssize(values));
    return Status::OK();
  }

  /// Their length, and then one run: a count of ones, or else the bits themselves.
  Result<std::string> TakeLevels() {
    std::string levels;
    const bool has_nulls = valid_.false_count() > 0;
    if (column_.max_definition_level() == 0) {
      if (has_nulls) return NullInRequired(column_);
    } else {
      std::string run;
      if (has_nulls) {
        ARROW_RETURN_NOT_OK(CatchUpLevels(0));
        const auto size = static_cast<size_t>(arrow::bit_util::BytesForBits(page_rows_));
        PutVarint(run, size << 1 | 1);
        run.append(reinterpret_cast<const char*>(valid_.data()), size);
      } else {
        PutVarint(run, static_cast<uint64_t>(page_rows_) << 1);
        run += '\1';
      }
      Put(levels, static_cast<uint32_t>(run.size()));
      levels += run;
    }
    valid_.Reset();
    return levels;
  }

  Status EndPage() {
    if (page_rows_ == 0) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(uint8_t* end, Extend(dictionary_ ? dictionary_->MostPageBytes() : 0));
    if (dictionary_) end = dictionary_->TakePage(end);
    ARROW_ASSIGN_OR_RAISE(const std::string levels, TakeLevels());
    uint8_t* const start = page_.mutable_data() + kLevelBytes - levels.size();
    std::ranges::copy(levels, start);
    ARROW_ASSIGN_OR_RAISE(const auto compressed, Compressed(start, end - start));

    parquet::SizeStatistics sizes = *parquet::SizeStatistics::Make(&column_);
    if (const int64_t nulls = page_stats_->null_count(); column_.max_definition_level() > 0)
      sizes.definition_level_histogram = {nulls, page_rows_ - nulls};
    if (kIsText) sizes.unencoded_byte_array_data_bytes = std::exchange(page_text_bytes_, 0);
    chunk_sizes_->Merge(sizes);
    chunk_stats_->Merge(*page_stats_);
    pages_.emplace_back(compressed, static_cast<int32_t>(page_rows_),
                        dictionary_ ? parquet::Encoding::RLE_DICTIONARY : parquet::Encoding::PLAIN,
                        parquet::Encoding::RLE, parquet::Encoding::RLE, end - start,
                        Encoded(*page_stats_), earlier_rows_, std::move(sizes));
    earlier_rows_ += std::exchange(page_rows_, 0);
    page_stats_->Reset();
    // A very long value must not keep its room.
    page_.capacity() > 4 * target_.properties->data_pagesize() ? page_.Reset() : page_.Rewind(0);
    return Status::OK();
  }

  Result<std::shared_ptr<arrow::Buffer>> Compressed(const uint8_t* bytes, int64_t size) const {
    const int64_t most = target_.codec->MaxCompressedLen(size, bytes);
    ARROW_ASSIGN_OR_RAISE(const auto room, arrow::AllocateBuffer(most, pool_));
    ARROW_ASSIGN_OR_RAISE(const int64_t used,
                          target_.codec->Compress(size, bytes, most, room->mutable_data()));
    return room->CopySlice(0, used, pool_);
  }

  /// The values that follow are stored plain.
  Status EndDictionary() {
    ARROW_ASSIGN_OR_RAISE(const auto entries, dictionary_->TakeEntries());
    dictionary_page_.emplace(entries, dictionary_->count(), parquet::Encoding::PLAIN);
    dictionary_.reset();
    return Status::OK();
  }

  parquet::EncodedStatistics Encoded(parquet::Statistics& stats) const {
    parquet::EncodedStatistics encoded = stats.Encode();
    encoded.ApplyStatSizeLimits(target_.properties->max_statistics_size(column_.path()));
    encoded.set_is_signed(column_.sort_order() == parquet::SortOrder::SIGNED);
    return encoded;
  }

  const Target target_;
  const parquet::ColumnDescriptor& column_;
  arrow::MemoryPool* const pool_;

  std::optional<ChunkDictionary> dictionary_;  ///< Until it has become a page.
  std::optional<parquet::DictionaryPage> dictionary_page_;
  std::vector<parquet::DataPageV1> pages_;
  int64_t earlier_rows_ = 0;

  // Of the page that is being filled.
  arrow::BufferBuilder page_;
  arrow::TypedBufferBuilder<bool> valid_;
  int64_t page_rows_ = 0, page_text_bytes_ = 0;
  const std::shared_ptr<parquet::TypedStatistics<Type>> page_stats_;

  const std::shared_ptr<parquet::TypedStatistics<Type>> chunk_stats_;
  const std::unique_ptr<parquet::SizeStatistics> chunk_sizes_;
};

/// Parquet has no unit of seconds, and INT96 is not a count.
bool IsStoredAsItIs(const arrow::DataType& type, const parquet::ColumnDescriptor& column) {
  if (type.id() != arrow::Type::TIMESTAMP) return true;
  return column.physical_type() == parquet::Type::INT64 &&
         static_cast<const arrow::TimestampType&>(type).unit() != arrow::TimeUnit::SECOND;
}

}  // namespace

std::unique_ptr<ColumnChunk> ColumnChunk::Make(const arrow::DataType& type, const Target& target) {
  switch (IsStoredAsItIs(type, *target.metadata->descr()) ? type.id() : arrow::Type::NA) {
    case arrow::Type::INT32:
    case arrow::Type::DATE32:
      return std::make_unique<NativeChunk<parquet::Int32Type>>(target);
    case arrow::Type::INT64:
    case arrow::Type::TIMESTAMP:
      return std::make_unique<NativeChunk<parquet::Int64Type>>(target);
    case arrow::Type::FLOAT:
      return std::make_unique<NativeChunk<parquet::FloatType>>(target);
    case arrow::Type::DOUBLE:
      return std::make_unique<NativeChunk<parquet::DoubleType>>(target);
    case arrow::Type::STRING:
    case arrow::Type::BINARY:
      return std::make_unique<NativeChunk<parquet::ByteArrayType>>(target);
    default:
      return std::make_unique<ConvertedChunk>(target);
  }
}

}  // namespace tarn
