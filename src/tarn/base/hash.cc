#include "tarn/base/hash.h"

#include <bit>

#include <crc32c/crc32c.h>

#include "tarn/base/bytes.h"
#include "tarn/base/rust_hash.h"

namespace tarn {
namespace {

uint32_t Scramble(uint32_t block) { return std::rotl(block * 0xcc9e2d51U, 15) * 0x1b873593U; }

uint32_t MixBlock(uint32_t state, uint32_t block) {
  return std::rotl(state ^ Scramble(block), 13) * 5 + 0xe6546b64U;
}

/// Mixes the whole blocks, and leaves the other bytes in `bytes`.
uint32_t MixBlocks(uint32_t state, std::string_view& bytes) {
  for (; bytes.size() >= 4; bytes.remove_prefix(4)) {
    state = MixBlock(state, Load<uint32_t>(&bytes[0]));
  }
  return state;
}

uint32_t Avalanche(uint32_t state, size_t length) {
  state ^= static_cast<uint32_t>(length);
  state = (state ^ (state >> 16)) * 0x85ebca6bU;
  state = (state ^ (state >> 13)) * 0xc2b2ae35U;
  return state ^ (state >> 16);
}

}  // namespace

uint32_t Crc32c(std::string_view bytes, uint32_t so_far) {
  return crc32c::Extend(so_far, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
}

uint32_t Murmur3(std::string_view bytes) {
  const size_t length = bytes.size();
  const uint32_t state = MixBlocks(0, bytes);
  uint32_t last = 0;
  for (size_t i = bytes.size(); i > 0; --i) last = last << 8 | static_cast<uint8_t>(bytes[i - 1]);
  return Avalanche(state ^ Scramble(last), length);
}

uint32_t Murmur3Bytewise(std::string_view bytes) {
  const size_t length = bytes.size();
  uint32_t state = MixBlocks(42, bytes);
  for (const char byte : bytes) {
    state = MixBlock(state, static_cast<uint32_t>(static_cast<int8_t>(byte)));
  }
  return Avalanche(state, length);
}

uint32_t Murmur3BytewiseUnsigned(std::string_view bytes) {
  const size_t length = bytes.size();
  uint32_t state = MixBlocks(42, bytes);
  for (const char byte : bytes) state = MixBlock(state, static_cast<uint8_t>(byte));
  return Avalanche(state, length);
}

}  // namespace tarn
