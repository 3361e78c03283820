#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace tarn {

/// The CRC-32C of each whole page of memory within some bytes. The CRC of any range of those bytes
/// then follows without a second pass over them.
class PageCrcs {
 public:
  static constexpr size_t kPageBytes = 4 << 10;

  /// Knows no page.
  PageCrcs() = default;
  /// The bytes must neither move nor change while it is in use.
  explicit PageCrcs(std::string_view bytes);

  /// As Crc32c, for any bytes.
  uint32_t Crc(std::string_view bytes, uint32_t so_far = 0) const;

 private:
  uintptr_t first_page_ = 0;
  std::vector<uint32_t> crcs_;
};

}  // namespace tarn
