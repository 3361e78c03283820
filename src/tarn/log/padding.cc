#include "tarn/log/padding.h"

#include "tarn/log/file_format.h"
#include "tarn/store/disk.h"

namespace tarn {
namespace {

/// As a batch's base offset, it would be negative.
constexpr std::string_view kPaddingMagic = "TARNPAD\xff";

}  // namespace

uint64_t PadTo(uint64_t from, uint64_t offset) {
  const uint64_t size = (offset - from) % File::kBlockBytes;
  return from + size + (size > 0 && size < kLeastPadding ? File::kBlockBytes : 0);
}

std::string MakePadding(size_t size) {
  std::string padding(kPaddingMagic);
  Put(padding, static_cast<uint32_t>(size));
  AppendCrc(padding);
  padding.resize(size);
  return padding;
}

size_t SizeOfPadding(std::string_view bytes) {
  if (bytes.size() < kLeastPadding || !bytes.starts_with(kPaddingMagic) ||
      !EndsWithCrc(bytes.substr(0, kLeastPadding)))
    return 0;
  return Load<uint32_t>(&bytes[kPaddingMagic.size()]);
}

}  // namespace tarn
