#include "tarn/model/data_type.h"

#include <algorithm>
#include <set>

#include <arrow/type.h>

#include "tarn/base/text.h"

namespace tarn {
namespace {

struct KindNames {
  TypeKind kind;
  std::string_view sql;
  std::string_view json = sql;
};

constexpr KindNames kKindNames[] = {
    {TypeKind::kBoolean, "BOOLEAN"},
    {TypeKind::kTinyInt, "TINYINT"},
    {TypeKind::kSmallInt, "SMALLINT"},
    {TypeKind::kInt, "INT", "INTEGER"},
    {TypeKind::kBigInt, "BIGINT"},
    {TypeKind::kFloat, "FLOAT"},
    {TypeKind::kDouble, "DOUBLE"},
    {TypeKind::kString, "STRING"},
    {TypeKind::kBytes, "BYTES"},
    {TypeKind::kDate, "DATE"},
    {TypeKind::kTime, "TIME", "TIME_WITHOUT_TIME_ZONE"},
    {TypeKind::kTimestamp, "TIMESTAMP", "TIMESTAMP_WITHOUT_TIME_ZONE"},
    {TypeKind::kTimestampLtz, "TIMESTAMP_LTZ", "TIMESTAMP_WITH_LOCAL_TIME_ZONE"},
    {TypeKind::kDecimal, "DECIMAL"},
    {TypeKind::kChar, "CHAR"},
    {TypeKind::kBinary, "BINARY"},
    {TypeKind::kArray, "ARRAY"},
    {TypeKind::kMap, "MAP"},
    {TypeKind::kRow, "ROW"},
};

const KindNames& NamesOfKind(TypeKind kind) {
  return *std::ranges::find(kKindNames, kind, &KindNames::kind);
}

std::optional<TypeKind> KindNamed(std::string_view name, std::string_view KindNames::* member) {
  for (const KindNames& names : kKindNames) {
    if (EqualsIgnoreCase(names.*member, name)) return names.kind;
  }
  return std::nullopt;
}

Status CheckRange(const DataType& type, std::string_view what, int value, int min, int max) {
  if (value >= min && value <= max) return Status::OK();
  return Error(Code::kInvalidTable, "the {} of {} must be from {} to {}, not {}", what,
               SqlName(type.kind), min, max, value);
}

std::shared_ptr<arrow::Field> ToArrowField(const Field& field) {
  return arrow::field(field.name, field.type.ToArrow(), field.type.nullable);
}

}  // namespace

DataType DataType::Array(DataType element) {
  return {.kind = TypeKind::kArray, .children = {{"item", std::move(element)}}};
}

DataType DataType::Map(DataType key, DataType value) {
  key.nullable = false;
  return {.kind = TypeKind::kMap,
          .children = {{"key", std::move(key)}, {"value", std::move(value)}}};
}

Status DataType::Validate() const {
  if (IsNested()) return ValidateFields(children);
  if (HasLength()) return CheckRange(*this, "length", precision, 1, INT32_MAX);
  if (kind == TypeKind::kDecimal) {
    ARROW_RETURN_NOT_OK(CheckRange(*this, "precision", precision, 1, 38));
    return CheckRange(*this, "scale", scale, 0, precision);
  }
  return HasPrecision() ? CheckRange(*this, "precision", precision, 0, 9) : Status::OK();
}

std::string DataType::ToSql() const {
  std::string sql(SqlName(kind));
  if (kind == TypeKind::kDecimal) {
    sql += fmt::format("({}, {})", precision, scale);
  } else if (HasLength() || HasPrecision()) {
    sql += fmt::format("({})", precision);
  } else if (IsNested()) {
    std::vector<std::string> parts;
    for (const Field& child : children) {
      const std::string name = kind == TypeKind::kRow ? Quote(child.name, '`') + " " : "";
      parts.push_back(name + child.type.ToSql());
    }
    sql += fmt::format("<{}>", Join(parts));
  }
  return nullable ? sql : sql + " NOT NULL";
}

std::shared_ptr<arrow::DataType> DataType::ToArrow() const {
  switch (kind) {
    case TypeKind::kBoolean:
      return arrow::boolean();
    case TypeKind::kTinyInt:
      return arrow::int8();
    case TypeKind::kSmallInt:
      return arrow::int16();
    case TypeKind::kInt:
      return arrow::int32();
    case TypeKind::kBigInt:
      return arrow::int64();
    case TypeKind::kFloat:
      return arrow::float32();
    case TypeKind::kDouble:
      return arrow::float64();
    case TypeKind::kChar:
    case TypeKind::kString:
      return arrow::utf8();
    case TypeKind::kBytes:
      return arrow::binary();
    case TypeKind::kBinary:
      return arrow::fixed_size_binary(precision);
    case TypeKind::kDecimal:
      return arrow::decimal128(precision, scale);
    case TypeKind::kDate:
      return arrow::date32();
    case TypeKind::kTime:
      return precision <= 3 ? arrow::time32(UnitOfPrecision(precision))
                            : arrow::time64(UnitOfPrecision(precision));
    case TypeKind::kTimestamp:
      return arrow::timestamp(UnitOfPrecision(precision));
    case TypeKind::kTimestampLtz:
      return arrow::timestamp(UnitOfPrecision(precision), "UTC");
    case TypeKind::kArray:
      return arrow::list(ToArrowField(children[0]));
    case TypeKind::kMap:
      return std::make_shared<arrow::MapType>(ToArrowField(children[0]), ToArrowField(children[1]));
    case TypeKind::kRow:
      break;
  }
  return arrow::struct_(ToArrowSchema(children)->fields());
}

std::string_view SqlName(TypeKind kind) { return NamesOfKind(kind).sql; }

std::string_view JsonName(TypeKind kind) { return NamesOfKind(kind).json; }

std::optional<TypeKind> KindFromSqlName(std::string_view name) {
  return KindNamed(name, &KindNames::sql);
}

std::optional<TypeKind> KindFromJsonName(std::string_view name) {
  return KindNamed(name, &KindNames::json);
}

Status ValidateFields(const std::vector<Field>& fields) {
  if (fields.empty()) return Error(Code::kInvalidTable, "a table or a ROW needs a column");
  std::set<std::string_view> seen;
  for (const Field& field : fields) {
    if (Trim(field.name).empty()) return Error(Code::kInvalidTable, "a column has no name");
    if (!seen.insert(field.name).second) {
      return Error(Code::kInvalidTable, "column {} is declared twice", Excerpt(field.name));
    }
    ARROW_RETURN_NOT_OK(WithContext(field.type.Validate(), "column " + Excerpt(field.name)));
  }
  return Status::OK();
}

std::vector<std::string> NamesOf(const std::vector<Field>& fields) {
  std::vector<std::string> names;
  names.reserve(fields.size());
  for (const Field& field : fields) names.push_back(field.name);
  return names;
}

Result<int> FindField(const std::vector<Field>& fields, std::string_view name, Code code) {
  const auto found = std::ranges::find(fields, name, &Field::name);
  if (found != fields.end()) return static_cast<int>(found - fields.begin());
  return Error(code, "unknown column {}{}", Excerpt(name), DidYouMean(name, NamesOf(fields)));
}

std::shared_ptr<arrow::Schema> ToArrowSchema(const std::vector<Field>& fields) {
  arrow::FieldVector converted(fields.size());
  std::ranges::transform(fields, converted.begin(), ToArrowField);
  return arrow::schema(std::move(converted));
}

int64_t UnitsPerSecond(arrow::TimeUnit::type unit) {
  constexpr int64_t kUnits[] = {1, 1'000, 1'000'000, 1'000'000'000};
  return kUnits[unit];
}

arrow::TimeUnit::type UnitOfPrecision(int precision) {
  return static_cast<arrow::TimeUnit::type>((precision + 2) / 3);
}

Result<std::vector<int>> FindFields(const std::vector<Field>& fields,
                                    const std::vector<std::string>& names, Code code) {
  std::vector<int> positions;
  for (const std::string& name : names) {
    ARROW_ASSIGN_OR_RAISE(positions.emplace_back(), FindField(fields, name, code));
  }
  return positions;
}

Result<DataType> TypeOfArrow(const arrow::DataType& type) {
  std::vector<Field> parts;
  for (const auto& field :
       type.id() == arrow::Type::MAP ? type.field(0)->type()->fields() : type.fields()) {
    ARROW_ASSIGN_OR_RAISE(parts.emplace_back(field->name()).type, TypeOfArrow(*field->type()));
    parts.back().type.nullable = field->nullable();
  }
  switch (type.id()) {
    case arrow::Type::LIST:
      return DataType::Array(parts[0].type);
    case arrow::Type::MAP:
      return DataType::Map(parts[0].type, parts[1].type);
    case arrow::Type::STRUCT:
      return DataType{.kind = TypeKind::kRow, .children = std::move(parts)};
    case arrow::Type::FIXED_SIZE_BINARY:
      return DataType{TypeKind::kBinary, true, type.byte_width()};
    case arrow::Type::TIME32:
    case arrow::Type::TIME64:
      return DataType{TypeKind::kTime, true, 3 * static_cast<const arrow::TimeType&>(type).unit()};
    case arrow::Type::TIMESTAMP: {
      const auto& timestamp = static_cast<const arrow::TimestampType&>(type);
      return DataType{timestamp.timezone().empty() ? TypeKind::kTimestamp : TypeKind::kTimestampLtz,
                      true, 3 * timestamp.unit()};
    }
    case arrow::Type::DECIMAL128: {
      const auto& decimal = static_cast<const arrow::DecimalType&>(type);
      return DataType{TypeKind::kDecimal, true, decimal.precision(), decimal.scale()};
    }
    default:
      break;
  }
  for (int kind = 1; kind <= static_cast<int>(TypeKind::kDate); ++kind) {
    if (DataType plain{static_cast<TypeKind>(kind)}; plain.ToArrow()->Equals(type)) return plain;
  }
  return Error(Code::kInvalid, "no column type is held as Arrow's {}", type.ToString());
}

}  // namespace tarn
