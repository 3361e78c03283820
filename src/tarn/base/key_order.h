#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace tarn {

/// The positions of `keys` in the order of their bytes. Equal keys keep their order.
std::vector<uint32_t> SortedPositions(std::span<const std::string_view> keys);

}  // namespace tarn
