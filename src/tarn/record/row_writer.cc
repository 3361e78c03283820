#include <algorithm>
#include <bit>
#include <ranges>

#include "tarn/model/instant.h"
#include "tarn/record/row_format.h"
#include "tarn/record/row_slots.h"

namespace tarn {
namespace {

size_t WholeWords(size_t size) { return (size + 7) / 8 * 8; }

void SetBit(char* bits, size_t index) {
  bits[index / 8] = static_cast<char>(bits[index / 8] | 1 << index % 8);
}

/// The bits of a value that is not a run of bytes, zero-extended. Times are in milliseconds.
uint64_t BitsOf(const DataType& type, const Datum& value) {
  if (const auto* real = std::get_if<double>(&value)) {
    return type.kind == TypeKind::kFloat ? std::bit_cast<uint32_t>(static_cast<float>(*real))
                                         : std::bit_cast<uint64_t>(*real);
  }
  if (const auto* unscaled = std::get_if<Int128>(&value)) return static_cast<uint64_t>(*unscaled);
  int64_t number = std::get<int64_t>(value);
  if (type.HasPrecision()) number = MillisAndNanos::Of(number, type.precision).millis;
  return static_cast<uint64_t>(number) & UINT64_MAX >> (64 - 8 * row_slots::WidthOf(type));
}

uint32_t NanosOf(const DataType& type, const Datum& value) {
  return MillisAndNanos::Of(std::get<int64_t>(value), type.precision).nanos;
}

void PutNumber(RowFormat format, const DataType& type, const Datum& value, std::string& out) {
  const uint64_t bits = BitsOf(type, value);
  if (format == RowFormat::kCompacted && row_slots::IsVarint(type)) {
    PutVarint(out, bits);
    if (row_slots::HasNanos(type)) PutVarint(out, NanosOf(type, value));
  } else {
    out.append(reinterpret_cast<const char*>(&bits), row_slots::WidthOf(type));
    if (row_slots::HasNanos(type)) Put(out, NanosOf(type, value));
  }
}

std::string PlainBytesOf(const Datum& value) {
  const auto* unscaled = std::get_if<Int128>(&value);
  return unscaled != nullptr ? MinimalBigEndian(*unscaled) : std::get<std::string>(value);
}

/// Fills the slot at `slot` of `out`, an array or a Paimon row, and appends what does not fit it.
/// `bytes` is for a value that is a run of them.
void FillSlot(const DataType& type, const Datum& value, std::string_view bytes, size_t slot,
              std::string& out) {
  const uint64_t position = uint64_t{out.size()} << 32;
  if (row_slots::HasNanos(type)) {
    Store(&out[slot], position | NanosOf(type, value));
    Put(out, BitsOf(type, value));
  } else if (!row_slots::IsBytes(type)) {
    const uint64_t bits = BitsOf(type, value);
    std::memcpy(&out[slot], &bits, row_slots::WidthOf(type));
  } else if (std::holds_alternative<std::string>(value) && bytes.size() <= row_slots::kMaxInline) {
    bytes.copy(&out[slot], bytes.size());
    out[slot + 7] = static_cast<char>(0x80 | bytes.size());
  } else {
    Store(&out[slot], position | bytes.size());
    const size_t capacity =
        row_slots::IsWideDecimal(type) ? sizeof(Int128) : WholeWords(bytes.size());
    out.append(bytes).append(capacity - bytes.size(), '\0');
  }
}

Status CheckTimeFits(const DataType& type, const Datum& value) {
  if (type.kind != TypeKind::kTime || NanosOf(type, value) == 0) return Status::OK();
  return Error(Code::kInvalid, "this table's row format holds a TIME to the millisecond only");
}

Result<std::string> RunOfBytes(RowFormat format, const DataType& type, const Datum& value);

/// Of every `stride`th value from `first` on.
Result<std::string> ArrayBytes(RowFormat format, const DataType& type,
                               const std::vector<Datum>& values, size_t first, size_t stride) {
  const size_t count = values.size() / stride;
  const size_t header = row_slots::ArrayHeaderSize(count);
  const size_t width = row_slots::WidthOf(type);
  std::string out(WholeWords(header + width * count), '\0');
  Store(out.data(), static_cast<int32_t>(count));
  for (size_t i = 0; i < count; ++i) {
    const Datum& value = values[first + i * stride];
    if (value.IsNull()) {
      SetBit(&out[4], i);
      continue;
    }
    ARROW_RETURN_NOT_OK(CheckTimeFits(type, value));
    std::string bytes;
    if (row_slots::IsBytes(type))
      ARROW_RETURN_NOT_OK(RunOfBytes(format, type, value).Value(&bytes));
    FillSlot(type, value, bytes, header + width * i, out);
  }
  return out;
}

Result<std::string> RunOfBytes(RowFormat format, const DataType& type, const Datum& value) {
  if (!type.IsNested()) return PlainBytesOf(value);
  const auto& parts = std::get<std::vector<Datum>>(value);
  if (type.kind == TypeKind::kArray) return ArrayBytes(format, type.children[0].type, parts, 0, 1);
  std::string out;
  if (type.kind == TypeKind::kRow) {
    ARROW_RETURN_NOT_OK(PutRow(format, type.children, parts, out));
    return out;
  }
  ARROW_ASSIGN_OR_RAISE(const std::string keys,
                        ArrayBytes(format, type.children[0].type, parts, 0, 2));
  ARROW_ASSIGN_OR_RAISE(const std::string values,
                        ArrayBytes(format, type.children[1].type, parts, 1, 2));
  Put(out, static_cast<int32_t>(keys.size()));
  return out + keys + values;
}

}  // namespace

Status PutRow(RowFormat format, std::span<const Field> columns, std::span<const Datum> row,
              std::string& out) {
  const size_t start = out.size();
  out.append((columns.size() + 7) / 8, '\0');
  // A null has no entry in the list of lengths, though there is space for one.
  size_t next_length = out.size();
  if (format == RowFormat::kIndexed) {
    out.append(4 * std::ranges::count_if(columns, row_slots::IsListed, &Field::type), '\0');
  }
  for (size_t i = 0; i < columns.size(); ++i) {
    const DataType& type = columns[i].type;
    if (row[i].IsNull()) {
      SetBit(&out[start], i);
      continue;
    }
    if (!row_slots::IsBytes(type)) {
      ARROW_RETURN_NOT_OK(CheckTimeFits(type, row[i]));
      PutNumber(format, type, row[i], out);
      continue;
    }
    ARROW_ASSIGN_OR_RAISE(std::string bytes, RunOfBytes(format, type, row[i]));
    if (format == RowFormat::kCompacted) {
      PutVarint(out, bytes.size());
    } else if (row_slots::IsListed(type)) {
      Store(&out[std::exchange(next_length, next_length + 4)], static_cast<int32_t>(bytes.size()));
    } else if (std::ssize(bytes) <= type.precision) {
      bytes.resize(type.precision);
    } else {
      return Error(Code::kInvalid, "'{}' has {} bytes, and an indexed row gives a {} only {}",
                   columns[i].name, bytes.size(), SqlName(type.kind), type.precision);
    }
    out += bytes;
  }
  return Status::OK();
}

void PutCompacted(const DataType& type, const Datum& value, std::string& out) {
  if (!row_slots::IsBytes(type)) return PutNumber(RowFormat::kCompacted, type, value, out);
  const std::string bytes = PlainBytesOf(value);
  PutVarint(out, bytes.size());
  out += bytes;
}

void PutPaimonRow(std::span<const Field> columns, std::span<const Datum> row, std::string& out) {
  // A byte for the kind of change, then the null bits.
  const size_t header = WholeWords(1 + (columns.size() + 7) / 8);
  // Offsets count from the row's start, so it is made in position only if nothing precedes it.
  std::string apart;
  std::string& slots = out.empty() ? out : apart;
  slots.assign(header + 8 * columns.size(), '\0');
  for (size_t i = 0; i < columns.size(); ++i) {
    const DataType& type = columns[i].type;
    if (row[i].IsNull()) {
      SetBit(&slots[1], i);
      // Paimon reserves space for these, and tells rows apart by their bytes.
      const size_t capacity = row_slots::IsWideDecimal(type) ? 16
                              : row_slots::HasNanos(type)    ? 8
                                                             : 0;
      if (capacity > 0) Store(&slots[header + 8 * i], uint64_t{slots.size()} << 32);
      slots.append(capacity, '\0');
      continue;
    }
    if (const auto* const text = std::get_if<std::string>(&row[i])) {
      FillSlot(type, row[i], *text, header + 8 * i, slots);
    } else {
      FillSlot(type, row[i], row_slots::IsBytes(type) ? PlainBytesOf(row[i]) : "", header + 8 * i,
               slots);
    }
  }
  out += apart;
}

}  // namespace tarn
