#pragma once

// What the writer and the parser of binary rows agree on.

#include <cstddef>

#include "tarn/model/data_type.h"

namespace tarn::row_slots {

/// A decimal of more digits is big-endian bytes, not a 64-bit number.
inline bool IsWideDecimal(const DataType& type) {
  return type.kind == TypeKind::kDecimal && type.precision > 18;
}

inline bool IsTimestamp(const DataType& type) {
  return type.kind == TypeKind::kTimestamp || type.kind == TypeKind::kTimestampLtz;
}

/// Whether nanoseconds follow the milliseconds.
inline bool HasNanos(const DataType& type) { return IsTimestamp(type) && type.precision > 3; }

/// Whether the value is a run of bytes.
inline bool IsBytes(const DataType& type) {
  return type.kind == TypeKind::kString || type.kind == TypeKind::kBytes || type.HasLength() ||
         type.IsNested() || IsWideDecimal(type);
}

/// Whether an indexed row lists the value's length.
inline bool IsListed(const DataType& type) { return IsBytes(type) && !type.HasLength(); }

/// The bytes of a number, and of an array's slot.
inline size_t WidthOf(const DataType& type) {
  switch (type.kind) {
    case TypeKind::kBoolean:
    case TypeKind::kTinyInt:
      return 1;
    case TypeKind::kSmallInt:
      return 2;
    case TypeKind::kInt:
    case TypeKind::kFloat:
    case TypeKind::kDate:
    case TypeKind::kTime:
      return 4;
    default:
      return 8;
  }
}

/// Whether a compacted row holds the number as a varint.
inline bool IsVarint(const DataType& type) {
  return WidthOf(type) >= 4 && type.kind != TypeKind::kFloat && type.kind != TypeKind::kDouble;
}

/// An array starts with its count and a null bit for each element, in words of four bytes.
inline size_t ArrayHeaderSize(size_t count) { return 4 + (count + 31) / 32 * 4; }

/// Up to this many bytes lie in their slot, under a last byte of 0x80 plus their count.
inline constexpr size_t kMaxInline = 7;

}  // namespace tarn::row_slots
