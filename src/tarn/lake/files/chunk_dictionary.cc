#include "tarn/lake/files/chunk_dictionary.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "tarn/lake/files/text_key.h"

namespace tarn {
namespace {

/// Numbers are packed in groups of this many, and so many equal ones are worth a run.
constexpr size_t kPackedGroup = 8;

uint8_t* PutRunHeader(uint8_t* out, size_t count, bool is_packed) {
  std::string header;
  PutVarint(header, count << 1 | (is_packed ? 1 : 0));
  return std::ranges::copy(header, out).out;
}

/// The last group is filled up with zeros. It may write four bytes past the end.
uint8_t* PutPacked(uint8_t* out, std::span<const uint32_t> numbers, int width) {
  const size_t groups = (numbers.size() + kPackedGroup - 1) / kPackedGroup;
  out = PutRunHeader(out, groups, /*is_packed=*/true);
  uint8_t* const end = out + groups * width;
  uint64_t pending = 0;
  int bits = 0;
  for (const uint32_t number : numbers) {
    pending |= uint64_t{number} << bits;
    bits += width;
    std::memcpy(out, &pending, 4);
    const int whole = bits & 32;
    out += whole / 8;
    pending >>= whole;
    bits -= whole;
  }
  for (; out < end; pending >>= 8) *out++ = static_cast<uint8_t>(pending);
  return end;
}

bool StartsWithRun(std::span<const uint32_t> numbers) {
  if (numbers.size() < kPackedGroup) return false;
  uint32_t differences = 0;
  for (size_t i = 1; i < kPackedGroup; ++i) differences |= numbers[i] ^ numbers[0];
  return differences == 0;
}

}  // namespace

Status ChunkDictionary::AddTexts(std::span<const parquet::ByteArray> texts,
                                 const char* readable_end) {
  ARROW_RETURN_NOT_OK(numbers_.Reserve(std::ssize(texts)));
  for (const parquet::ByteArray& value : texts) {
    const std::string_view text = TextOf(value);
    const bool is_short = IsShortText(text);
    const TextKey key = is_short ? KeyOfText(text, readable_end)
                                 : TextKey{absl::HashOf(text)} << 64 | text.size() << 8 | 0xff;
    const auto [entry, is_new] =
        index_.try_emplace({static_cast<uint64_t>(key >> 64), static_cast<uint64_t>(key)});
    // A long text whose hash is another's takes its place. A dictionary may hold a value twice.
    if (is_new || (!is_short && std::memcmp(entries_.data() + entry->second.position, value.ptr,
                                            value.len) != 0)) {
      ARROW_RETURN_NOT_OK(entries_.Append(&value.len, sizeof value.len));
      entry->second = {count_++, static_cast<uint32_t>(entries_.length())};
      if (value.len > 0) ARROW_RETURN_NOT_OK(entries_.Append(value.ptr, value.len));
    }
    numbers_.UnsafeAppend(entry->second.number);
  }
  return Status::OK();
}

int ChunkDictionary::bit_width() const { return std::bit_width(std::max(count_, 2U) - 1); }

int64_t ChunkDictionary::MostPageBytes() const {
  constexpr int kMostBesideGroup = 8;
  return (numbers_.length() / int64_t{kPackedGroup} + 2) * (bit_width() + kMostBesideGroup);
}

uint8_t* ChunkDictionary::TakePage(uint8_t* out) {
  const int width = bit_width();
  *out++ = width;
  for (std::span left(numbers_.data(), numbers_.length()); !left.empty();) {
    size_t count = 0;
    if (StartsWithRun(left)) {
      while (count < left.size() && left[count] == left[0]) ++count;
      out = PutRunHeader(out, count, /*is_packed=*/false);
      out = std::copy_n(reinterpret_cast<const uint8_t*>(left.data()), (width + 7) / 8, out);
    } else {
      while (count < left.size() && !StartsWithRun(left.subspan(count)))
        count = std::min(count + kPackedGroup, left.size());
      out = PutPacked(out, left.first(count), width);
    }
    left = left.subspan(count);
  }
  numbers_.bytes_builder()->Rewind(0);
  return out;
}

}  // namespace tarn
