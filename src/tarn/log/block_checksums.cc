#include "tarn/log/block_checksums.h"

#include <algorithm>

#include "tarn/base/hash.h"
#include "tarn/log/file_format.h"
#include "tarn/log/padding.h"

namespace tarn {
namespace {

/// A part is what one batch has of one block of the segment.
constexpr uint64_t kPartBlock = 4 << 10;

/// A block has two slots: for a part that starts with it, and for one that starts inside it.
uint64_t SlotOfPart(uint64_t start) {
  return FileFormat::kHeaderSize +
         sizeof(uint32_t) * (start / kPartBlock * 2 + (start % kPartBlock == 0 ? 0 : 1));
}

/// The size of the slots from a batch's first to its last.
size_t SizeOfSlots(uint64_t position, size_t size) {
  const uint64_t last = (position + size - 1) / kPartBlock * kPartBlock;
  return SlotOfPart(last) + sizeof(uint32_t) - SlotOfPart(position);
}

/// The seed includes the part's position, so that sound bytes at the wrong position fail too.
uint32_t SeedOfPart(uint32_t seed, uint64_t start) { return seed ^ static_cast<uint32_t>(start); }

Status ReadFully(File& file, uint64_t position, std::span<char> out) {
  ARROW_ASSIGN_OR_RAISE(const size_t read, file.ReadAt(position, out));
  return read == out.size() ? Status::OK() : Error(Code::kCorrupt, "a file is cut short");
}

}  // namespace

Status WriteBlockChecksums(File& checksums, uint32_t seed, uint64_t position, std::string_view head,
                           std::string_view rest, const PageCrcs& known) {
  std::string slots(SizeOfSlots(position, head.size() + rest.size()), '\0');
  for (uint64_t start = position; !rest.empty();) {
    size_t capacity = kPartBlock - start % kPartBlock;
    uint32_t crc = SeedOfPart(seed, start);
    char* const slot = &slots[SlotOfPart(start) - SlotOfPart(position)];
    start += capacity;
    for (std::string_view* const from : {&head, &rest}) {
      const std::string_view taken = from->substr(0, capacity);
      crc = known.Crc(taken, crc);
      from->remove_prefix(taken.size());
      capacity -= taken.size();
    }
    Store(slot, crc);
  }
  return checksums.Write(SlotOfPart(position), slots);
}

Status PartReader::Start(uint64_t position, uint64_t end) {
  // Two parts hold the header wherever it starts, and most often the Arrow metadata too.
  constexpr size_t kFirstParts = 2;
  const auto small = [] { return Error(Code::kNotFound, "the batch has no block checksums"); };
  do {
    if (end < position + kBlockChecksummedBytes) return small();
    position_ = position;
    bytes_.resize(kFirstParts * kPartBlock - position % kPartBlock);
    ARROW_RETURN_NOT_OK(ReadFully(data_, position, bytes_));
    position += SizeOfPadding(bytes_);
  } while (position != position_);
  const size_t size = batch().size();
  if (size < kBlockChecksummedBytes || size > end - position) return small();
  GrowForOverwrite(bytes_, size);
  slots_.resize(SizeOfSlots(position, size));
  ARROW_RETURN_NOT_OK(ReadFully(sums_, SlotOfPart(position), slots_));
  loaded_.assign((position % kPartBlock + size + kPartBlock - 1) / kPartBlock, false);
  return Verify(0, kFirstParts);
}

size_t PartReader::StartOf(size_t part) const {
  return part == 0 ? 0 : std::min(part * kPartBlock - position_ % kPartBlock, bytes_.size());
}

Status PartReader::Load(std::string_view range) {
  if (range.empty()) return Status::OK();
  const uint64_t start = position_ % kPartBlock + (range.data() - bytes_.data());
  const size_t end = (start + range.size() - 1) / kPartBlock + 1;
  for (size_t first = start / kPartBlock, last = first; first < end; first = ++last) {
    while (last < end && !loaded_[last]) ++last;
    if (last == first) continue;
    const std::span bytes(&bytes_[StartOf(first)], StartOf(last) - StartOf(first));
    ARROW_RETURN_NOT_OK(ReadFully(data_, position_ + StartOf(first), bytes));
    ARROW_RETURN_NOT_OK(Verify(first, last));
  }
  return Status::OK();
}

Status PartReader::Verify(size_t first_part, size_t end_part) {
  for (size_t part = first_part; part < end_part; ++part) {
    const uint64_t start = position_ + StartOf(part);
    const std::string_view bytes(&bytes_[StartOf(part)], StartOf(part + 1) - StartOf(part));
    if (Crc32c(bytes, SeedOfPart(seed_, start)) !=
        tarn::Load<uint32_t>(&slots_[SlotOfPart(start) - SlotOfPart(position_)]))
      return Error(Code::kCorrupt, "a part of a batch does not match its sum");
    loaded_[part] = true;
  }
  return Status::OK();
}

}  // namespace tarn
