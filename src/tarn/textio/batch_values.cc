#include "tarn/textio/batch_values.h"

#include <arrow/array.h>
#include <arrow/extension_type.h>

#include "tarn/base/text.h"
#include "tarn/serde/numbers.h"
#include "tarn/serde/times.h"
#include "tarn/textio/value_parser.h"
#include "tarn/textio/value_text.h"

namespace tarn {
namespace {

/// Without the dictionary or the extension around it, unless that is a UUID.
const arrow::DataType& Unwrapped(const arrow::DataType& type) {
  const arrow::DataType* inner = &type;
  while (true) {
    if (inner->id() == arrow::Type::DICTIONARY) {
      inner = static_cast<const arrow::DictionaryType*>(inner)->value_type().get();
    } else if (inner->id() == arrow::Type::EXTENSION && !IsUuid(*inner)) {
      inner = static_cast<const arrow::ExtensionType*>(inner)->storage_type().get();
    } else {
      return *inner;
    }
  }
}

std::string UuidText(std::string_view bytes) {
  std::string text;
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += fmt::format("{:02x}", static_cast<uint8_t>(bytes[i]));
  }
  return text;
}

Status ReadNumber(const arrow::Array& array, int64_t row, const DataType& type, Datum& out) {
  std::optional<Datum> number = CastNumber(DatumAt(array, row), *array.type(), type, true);
  if (!number) return NotA(ValueText(array, row), type);
  out = *std::move(number);
  return Status::OK();
}

Status ReadTime(const arrow::Array& array, int64_t row, const TimeCast& cast, Datum& out) {
  // The years of four digits, in days from 1970. Text can spell no others.
  constexpr int64_t kFirstDay = -719'528, kLastDay = 2'932'896;
  const int64_t count = std::get<int64_t>(DatumAt(array, row));
  const int64_t units = TimeUnitsOf(*array.type());
  const int64_t day = units == 0 ? count : FloorDiv(count, units * 86'400);
  const bool has_year = day >= kFirstDay && day <= kLastDay;
  if (has_year && cast.Apply(count, out.emplace<int64_t>())) return Status::OK();
  return Error(Code::kInvalid, "{} {}", Excerpt(ValueText(array, row)),
               has_year ? cast.WhyNot(count) : "is outside the years 0 to 9999");
}

}  // namespace

bool IsUuid(const arrow::DataType& type) {
  return type.id() == arrow::Type::EXTENSION &&
         static_cast<const arrow::ExtensionType&>(type).extension_name() == "arrow.uuid";
}

Status BatchValueReader::Read(const arrow::Array& array, const arrow::DataType& original,
                              int64_t row, const DataType& type, Datum& out) {
  using arrow::Type;
  if (array.IsNull(row)) return SetNull(type, out);
  const Type::type id = array.type_id();
  const bool is_bytes = id == Type::BINARY || id == Type::FIXED_SIZE_BINARY;
  if (AreNumbers(*array.type(), type)) return ReadNumber(array, row, type, out);
  if (const auto cast = TimeCast::Between(*array.type(), type, false))
    return ReadTime(array, row, *cast, out);
  if ((id == Type::BOOL && type.kind == TypeKind::kBoolean) ||
      (id == Type::STRING && type.kind == TypeKind::kString) ||
      (is_bytes && type.kind == TypeKind::kBytes) ||
      (type.kind == TypeKind::kBinary && id == Type::FIXED_SIZE_BINARY &&
       array.type()->byte_width() == type.precision)) {
    out = DatumAt(array, row);
    return Status::OK();
  }
  if (is_bytes && type.kind != TypeKind::kBinary) {
    std::string text = std::get<std::string>(DatumAt(array, row));
    if (IsUuid(Unwrapped(original))) text = UuidText(text);
    return type.IsNested() ? json_.Parse(text, type, out) : spelling_.Parse(text, type, out);
  }
  if (type.IsNested() && arrow::is_nested(id) &&
      (id == Type::LIST) == (type.kind == TypeKind::kArray))
    return ReadNested(array, Unwrapped(original), row, type, out);
  // What is left is text, or a value for a column of another kind, which takes it as its text.
  const std::string text = ValueText(array, row);
  if (type.IsNested()) return json_.Parse(text, type, out);
  const bool is_time = type.kind >= TypeKind::kDate && type.kind <= TypeKind::kTimestampLtz;
  return id == Type::STRING || is_time ? spelling_.Parse(text, type, out)
                                       : ParseScalar(text, type, out);
}

Status BatchValueReader::ReadNested(const arrow::Array& array, const arrow::DataType& original,
                                    int64_t row, const DataType& type, Datum& out) {
  auto& parts = out.emplace<std::vector<Datum>>();
  // A struct's fields and a map's entries are both named values, and either fills a ROW or a MAP.
  std::vector<std::string> names;
  std::function<Status(size_t, const DataType&, Datum&)> read_key, read_value;
  if (array.type_id() == arrow::Type::STRUCT) {
    for (const auto& field : array.type()->fields()) names.push_back(field->name());
    read_key = [&](size_t i, const DataType& key, Datum& part) {
      return spelling_.Parse(names[i], key, part);
    };
    read_value = [&](size_t i, const DataType& value, Datum& part) {
      const auto field = static_cast<int>(i);
      return Read(*static_cast<const arrow::StructArray&>(array).field(field),
                  *original.field(field)->type(), row, value, part);
    };
  } else {
    const auto& list = static_cast<const arrow::ListArray&>(array);
    const arrow::DataType& element = *original.field(0)->type();
    const int64_t first = list.value_offset(row), end = list.value_offset(row + 1);
    for (int64_t i = first; i < end && type.kind == TypeKind::kArray; ++i)
      ARROW_RETURN_NOT_OK(
          Read(*list.values(), element, i, type.children[0].type, parts.emplace_back()));
    if (type.kind == TypeKind::kArray) return Status::OK();
    const auto& entries = static_cast<const arrow::StructArray&>(*list.values());
    const auto reader_of = [&](int side) {
      return
          [this, &entries, &element, first, side](size_t i, const DataType& wanted, Datum& part) {
            return Read(*entries.field(side), *element.field(side)->type(),
                        first + static_cast<int64_t>(i), wanted, part);
          };
    };
    read_key = reader_of(0);
    read_value = reader_of(1);
    names.resize(end - first);
    for (size_t i = 0; i < names.size() && type.kind == TypeKind::kRow; ++i) {
      Datum name;
      ARROW_RETURN_NOT_OK(read_key(i, {TypeKind::kString, false}, name));
      names[i] = std::get<std::string>(std::move(name));
    }
  }
  if (type.kind == TypeKind::kRow) return FillRow(type.children, names, parts, read_value);
  for (size_t i = 0; i < names.size(); ++i) {
    ARROW_RETURN_NOT_OK(read_key(i, type.children[0].type, parts.emplace_back()));
    ARROW_RETURN_NOT_OK(read_value(i, type.children[1].type, parts.emplace_back()));
  }
  return CheckKeysDiffer(parts);
}

}  // namespace tarn
