#include "tarn/base/page_crcs.h"

#include <algorithm>
#include <array>

#include "tarn/base/hash.h"

namespace tarn {
namespace {

/// What the CRC of the bytes before a page adds to the page's own. That is linear, and the same for
/// all pages, so a table for each byte of the CRC gives it.
uint32_t CarriedOverPage(uint32_t so_far) {
  static const auto kTables = [] {
    static constexpr char kZeros[PageCrcs::kPageBytes] = {};
    const std::string_view page(kZeros, sizeof kZeros);
    std::array<std::array<uint32_t, 256>, 4> tables{};
    for (size_t byte = 0; byte < tables.size(); ++byte) {
      for (uint32_t value = 0; value < 256; ++value)
        tables[byte][value] = Crc32c(page, value << (8 * byte)) ^ Crc32c(page);
    }
    return tables;
  }();
  return kTables[0][so_far & 0xff] ^ kTables[1][so_far >> 8 & 0xff] ^
         kTables[2][so_far >> 16 & 0xff] ^ kTables[3][so_far >> 24];
}

uintptr_t AddressOf(std::string_view bytes) {
  return reinterpret_cast<uintptr_t>(std::to_address(bytes.begin()));
}

}  // namespace

PageCrcs::PageCrcs(std::string_view bytes)
    : first_page_((AddressOf(bytes) + kPageBytes - 1) / kPageBytes) {
  bytes.remove_prefix(std::min(bytes.size(), first_page_ * kPageBytes - AddressOf(bytes)));
  crcs_.reserve(bytes.size() / kPageBytes);
  for (; bytes.size() >= kPageBytes; bytes.remove_prefix(kPageBytes))
    crcs_.push_back(Crc32c(bytes.substr(0, kPageBytes)));
}

uint32_t PageCrcs::Crc(std::string_view bytes, uint32_t so_far) const {
  if (crcs_.empty()) return Crc32c(bytes, so_far);
  while (!bytes.empty()) {
    const uintptr_t address = AddressOf(bytes);
    const std::string_view part = bytes.substr(0, kPageBytes - address % kPageBytes);
    const uintptr_t page = address / kPageBytes - first_page_;  // It wraps before the first.
    so_far = part.size() == kPageBytes && page < crcs_.size()
                 ? crcs_[page] ^ CarriedOverPage(so_far)
                 : Crc32c(part, so_far);
    bytes.remove_prefix(part.size());
  }
  return so_far;
}

}  // namespace tarn
