#include "tarn/client/cell.h"

#include <arrow/util/decimal.h>

#include "tarn/base/text.h"
#include "tarn/model/instant.h"

namespace tarn::client {
namespace {

using fluss::TypeId;

std::string_view NameOfCell(const Cell& cell) { return SqlName(static_cast<TypeKind>(cell.id)); }

bool CanHold(TypeKind kind, TypeId id) {
  if (kind >= TypeKind::kTinyInt && kind <= TypeKind::kBigInt)
    return id == TypeId::Int || id == TypeId::BigInt;
  if (kind == TypeKind::kDouble && id == TypeId::Float) return true;
  if (kind == TypeKind::kChar) return id == TypeId::String;
  if (kind == TypeKind::kBinary) return id == TypeId::Bytes;
  if (kind == TypeKind::kDecimal && id == TypeId::String) return true;
  if (kind == TypeKind::kTimestampLtz) return id == TypeId::Timestamp;
  return static_cast<int>(kind) == static_cast<int>(id);
}

Status OutOfRange(const DataType& type, std::string_view value) {
  return Error(Code::kClient, "{} is out of the range of {}", value, type.ToSql());
}

Status DecimalToDatum(const std::string& text, const DataType& type, Datum& out) {
  constexpr int32_t kMostDigits = 76;
  arrow::Decimal256 value;
  int32_t digits = 0;
  int32_t scale = 0;
  if (!arrow::Decimal256::FromString(text, &value, &digits, &scale).ok() || digits > kMostDigits) {
    return Error(Code::kClient, "{} is not a decimal number", Excerpt(text));
  }
  if (value != 0 && digits - scale > type.precision - type.scale + 1)
    return OutOfRange(type, Excerpt(text));
  if (value == 0 || scale - type.scale > kMostDigits) {
    value = 0;
  } else {
    value = scale > type.scale ? value.ReduceScaleBy(scale - type.scale)
                               : value.IncreaseScaleBy(type.scale - scale);
  }
  if (!value.FitsInPrecision(type.precision)) return OutOfRange(type, Excerpt(text));
  out = Load<Int128>(reinterpret_cast<const char*>(value.native_endian_bytes()));
  return Status::OK();
}

Status BytesToDatum(const std::string& bytes, const DataType& type, Datum& out) {
  const bool is_text = type.kind == TypeKind::kString || type.kind == TypeKind::kChar;
  if (is_text && !IsUtf8(bytes)) return Error(Code::kClient, "{} is not UTF-8", Excerpt(bytes));
  if (type.kind == TypeKind::kChar && std::cmp_greater(Utf8Length(bytes), type.precision)) {
    return Error(Code::kClient, "{} is longer than {}", Excerpt(bytes), type.ToSql());
  }
  if (type.kind == TypeKind::kBinary && std::ssize(bytes) != type.precision) {
    return Error(Code::kClient, "{} bytes are not a {}", bytes.size(), type.ToSql());
  }
  out = bytes;
  return Status::OK();
}

Status NumberToDatum(const Cell& cell, const DataType& type, Datum& out) {
  std::optional<int64_t> number = cell.number;
  if (type.HasPrecision()) number = MillisAndNanos{cell.number, cell.nanos}.Count(type.precision);
  const bool fits = type.kind == TypeKind::kTinyInt    ? std::in_range<int8_t>(cell.number)
                    : type.kind == TypeKind::kSmallInt ? std::in_range<int16_t>(cell.number)
                    : type.kind == TypeKind::kInt      ? std::in_range<int32_t>(cell.number)
                    : type.kind == TypeKind::kTime
                        ? cell.number >= 0 && cell.number < 86'400'000
                        : cell.nanos >= 0 && cell.nanos < MillisAndNanos::kNanosPerMilli;
  if (!fits || !number) return OutOfRange(type, std::to_string(cell.number));
  out = *number;
  return Status::OK();
}

Status PartsToDatum(const std::vector<Cell>& parts, const DataType& type, Datum& out) {
  static const Cell kNull;
  const bool is_row = type.kind == TypeKind::kRow;
  if (is_row && parts.size() > type.children.size()) {
    return Error(Code::kClient, "{} fields are too many for {}", parts.size(), type.ToSql());
  }
  auto& values = out.emplace<std::vector<Datum>>(is_row ? type.children.size() : parts.size());
  for (size_t i = 0; i < values.size(); ++i) {
    ARROW_RETURN_NOT_OK(ToDatum(i < parts.size() ? parts[i] : kNull,
                                type.children[i % type.children.size()].type, values[i]));
  }
  return Status::OK();
}

}  // namespace

Status ToDatum(const Cell& cell, const DataType& type, Datum& out) {
  if (cell.id == TypeId::Unknown) {
    out = Datum();
    return type.nullable ? Status::OK()
                         : Error(Code::kClient, "a value of {} cannot be null", type.ToSql());
  }
  if (!CanHold(type.kind, cell.id))
    return Error(Code::kClient, "a value was set as {}, but its type is {}", NameOfCell(cell),
                 type.ToSql());
  if (type.IsNested()) return PartsToDatum(cell.parts, type, out);
  if (type.kind == TypeKind::kDecimal) return DecimalToDatum(cell.bytes, type, out);
  if (cell.id == TypeId::String || cell.id == TypeId::Bytes)
    return BytesToDatum(cell.bytes, type, out);
  if (cell.id != TypeId::Float && cell.id != TypeId::Double) return NumberToDatum(cell, type, out);
  out = cell.real;
  return Status::OK();
}

Status CellList::ToRow(const std::vector<Field>& fields, const std::vector<bool>& wanted,
                       std::vector<Datum>& out) const {
  static const Cell kNull;
  if (cells.size() > fields.size())
    return Error(Code::kClient, "the row has {} columns, but the table has {}", cells.size(),
                 fields.size());
  out.resize(fields.size());
  for (size_t i = 0; i < fields.size(); ++i) {
    if (!wanted[i]) {
      out[i] = Datum();
    } else if (const Status status =
                   ToDatum(i < cells.size() ? cells[i] : kNull, fields[i].type, out[i]);
               !status.ok()) {
      return WithContext(status, "column " + Excerpt(fields[i].name));
    }
  }
  return Status::OK();
}

}  // namespace tarn::client
