#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include <absl/container/flat_hash_map.h>
#include <arrow/buffer_builder.h>
#include <arrow/stl_allocator.h>
#include <parquet/types.h>

#include "tarn/base/status.h"

namespace tarn {

inline std::string_view TextOf(const parquet::ByteArray& value) {
  return {reinterpret_cast<const char*>(value.ptr), value.len};
}

/// The distinct values of a Parquet column chunk, and the numbers of those in its current page.
class ChunkDictionary {
 public:
  explicit ChunkDictionary(arrow::MemoryPool* pool)
      : entries_(pool), numbers_(pool), index_(Index::allocator_type(pool)) {}

  /// Bytes after the texts may be read, up to `readable_end`.
  Status AddTexts(std::span<const parquet::ByteArray> texts, const char* readable_end);

  template <typename Number>
  Status AddNumbers(std::span<const Number> values) {
    ARROW_RETURN_NOT_OK(numbers_.Reserve(std::ssize(values)));
    ARROW_RETURN_NOT_OK(entries_.Reserve(static_cast<int64_t>(values.size_bytes())));
    uint64_t last = 0;
    uint32_t number = UINT32_MAX;
    for (const Number& value : values) {
      uint64_t bits = 0;
      std::memcpy(&bits, &value, sizeof value);
      if (std::exchange(last, bits) != bits || number == UINT32_MAX) {
        const auto [entry, is_new] = index_.try_emplace({bits, 0}, Entry{count_});
        if (is_new) entries_.UnsafeAppend(&value, sizeof value);
        count_ += is_new ? 1 : 0;
        number = entry->second.number;
      }
      numbers_.UnsafeAppend(number);
    }
    return Status::OK();
  }

  int64_t MostPageBytes() const;
  /// Writes the page's numbers in the encoding RLE_DICTIONARY, and forgets them. Returns their end.
  uint8_t* TakePage(uint8_t* out);

  int32_t count() const { return static_cast<int32_t>(count_); }
  int64_t bytes() const { return entries_.length(); }
  /// In the plain encoding. Nothing can be added afterwards.
  Result<std::shared_ptr<arrow::Buffer>> TakeEntries() { return entries_.Finish(); }

 private:
  /// A number's bits, a short text's key, or a long text's hash.
  using Key = std::pair<uint64_t, uint64_t>;
  struct Entry {
    uint32_t number;
    uint32_t position = 0;  ///< Of a text's bytes in `entries_`.
  };
  using Index = absl::flat_hash_map<Key, Entry, absl::Hash<Key>, std::equal_to<>,
                                    arrow::stl::allocator<std::pair<const Key, Entry>>>;

  int bit_width() const;

  arrow::BufferBuilder entries_;
  uint32_t count_ = 0;
  arrow::TypedBufferBuilder<uint32_t> numbers_;
  Index index_;
};

}  // namespace tarn
