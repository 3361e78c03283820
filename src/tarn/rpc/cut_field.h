#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "tarn/base/bytes.h"

namespace tarn {

/// Gives `take` the bytes of each field of this number in a protobuf message, and leaves the other
/// fields in `others`. Protobuf's own parser would copy those bytes, which costs as much as
/// receiving them does. False if the message is malformed, or if `take` returns false.
template <typename Take>
bool CutField(std::string_view message, uint64_t number, std::string& others, const Take& take) {
  constexpr uint64_t kVarint = 0, kFixed64 = 1, kSized = 2, kFixed32 = 5;
  others.clear();
  for (ByteReader reader(message); reader.remaining() > 0;) {
    const size_t start = message.size() - reader.remaining();
    const uint64_t tag = reader.GetVarint();
    const uint64_t type = tag % 8;
    if (type != kVarint && type != kFixed64 && type != kSized && type != kFixed32) return false;
    const uint64_t value = type == kFixed64 ? 8 : type == kFixed32 ? 4 : reader.GetVarint();
    const std::string_view bytes = reader.Take(type == kVarint ? 0 : value);
    if (!reader.ok()) return false;
    if (tag / 8 != number || type != kSized) {
      others += message.substr(start, message.size() - reader.remaining() - start);
    } else if (!take(bytes)) {
      return false;
    }
  }
  return true;
}

}  // namespace tarn
