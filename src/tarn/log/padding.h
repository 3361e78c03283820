#pragma once

// What fills a segment around a batch that is written in whole blocks, straight from the buffer
// that it arrived in. docs/formats/log.md describes it.

#include <cstdint>
#include <string>
#include <string_view>

namespace tarn {

inline constexpr size_t kLeastPadding = 16;

/// The first position from `from` on that lies `offset` bytes into a block, and that padding can
/// reach.
uint64_t PadTo(uint64_t from, uint64_t offset = 0);

/// `size` is 0, or at least kLeastPadding.
std::string MakePadding(size_t size);

/// The size of the padding that these bytes start with, or 0. Only its header has to be there.
size_t SizeOfPadding(std::string_view bytes);

}  // namespace tarn
