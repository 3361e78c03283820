#include "samples.h"

#include <nlohmann/json.hpp>

#include "tarn/base/bytes.h"
#include "tarn/model/instant.h"
#include "tarn/model/table_json.h"
#include "tarn/sql/statement.h"

namespace tarn::fuzz {
namespace {

int Pick(SeededRandom& random, int low, int high) {
  return low + static_cast<int>(random.Below(high - low + 1));
}

DataType RandomType(SeededRandom& random, int depth) {
  const TypeKind last = depth > 0 ? TypeKind::kRow : TypeKind::kBinary;
  DataType type{static_cast<TypeKind>(Pick(random, 1, static_cast<int>(last)))};
  if (type.kind == TypeKind::kArray) type = DataType::Array(RandomType(random, depth - 1));
  if (type.kind == TypeKind::kRow) type.children = RandomColumns(random, depth - 1);
  if (type.kind == TypeKind::kMap) {
    DataType key = RandomType(random, 0);
    type = DataType::Map(std::move(key), RandomType(random, depth - 1));
  }
  if (type.HasLength()) type.precision = Pick(random, 1, 12);
  if (type.HasPrecision()) type.precision = Pick(random, 0, 9);
  if (type.kind == TypeKind::kDecimal) {
    type.precision = Pick(random, 1, 38);
    type.scale = Pick(random, 0, type.precision);
  }
  type.nullable = random.Below(4) != 0;
  return type;
}

/// From -limit to limit.
Int128 RandomNumber(SeededRandom& random, Int128 limit) {
  const Int128 wide = Int128{random.Next() >> 1} << 64;
  const Int128 choices[] = {0, 1, limit, (wide | random.Next()) % (limit + 1)};
  const Int128 size = choices[random.Below(std::size(choices))];
  return random.Below(2) == 0 ? size : -size;
}

Int128 PowerOfTen(int exponent) { return exponent == 0 ? 1 : 10 * PowerOfTen(exponent - 1); }

std::string RandomText(SeededRandom& random, size_t size, std::string_view letters) {
  std::string text;
  while (text.size() < size) text += letters[random.Below(letters.size())];
  return text;
}

Datum RandomValue(SeededRandom& random, const DataType& type) {
  if (type.nullable && random.Below(5) == 0) return {};
  const auto number = [&](int64_t limit) {
    return static_cast<int64_t>(RandomNumber(random, limit));
  };
  constexpr std::string_view kBytes("\0\x01\x7f\x80\xff", 5), kLetters = "ab ,\"\\\n'";
  switch (type.kind) {
    case TypeKind::kBoolean:
      return int64_t{Pick(random, 0, 1)};
    case TypeKind::kTinyInt:
      return number(INT8_MAX);
    case TypeKind::kSmallInt:
      return number(INT16_MAX);
    case TypeKind::kInt:
      return number(INT32_MAX);
    case TypeKind::kBigInt:
      return number(INT64_MAX);
    case TypeKind::kFloat:
    case TypeKind::kDouble:
      return static_cast<double>(number(1 << 20)) / 64;
    case TypeKind::kString:
      return RandomText(random, random.Below(10), kLetters) + (random.Below(2) == 0 ? "" : "é日");
    case TypeKind::kChar:
      return RandomText(random, type.precision, "abc");
    case TypeKind::kBytes:
      return RandomText(random, random.Below(10), kBytes);
    case TypeKind::kBinary:
      return RandomText(random, type.precision, kBytes);
    case TypeKind::kDate:
      return number(700'000);
    case TypeKind::kDecimal:
      return RandomNumber(random, PowerOfTen(type.precision) - 1);
    case TypeKind::kTime:
    case TypeKind::kTimestamp:
    case TypeKind::kTimestampLtz: {
      // Whole steps of the precision. Rows hold no time of day finer than a millisecond.
      const bool is_time = type.kind == TypeKind::kTime;
      const auto steps =
          static_cast<int64_t>(PowerOfTen(is_time ? std::min(type.precision, 3) : type.precision));
      const int64_t count =
          is_time ? std::abs(number(86'400 * steps - 1)) : number(9'000'000'000 * steps);
      return count * (UnitsPerSecond(UnitOfPrecision(type.precision)) / steps);
    }
    case TypeKind::kRow:
      return RandomRow(random, type.children);
    default: {
      Values parts;
      for (size_t count = random.Below(type.kind == TypeKind::kMap ? 2 : 4); count > 0; --count)
        std::ranges::move(RandomRow(random, type.children), std::back_inserter(parts));
      return parts;
    }
  }
}

void CollectValues(Json& json, std::vector<Json*>& values) {
  values.push_back(&json);
  if (!json.is_structured()) return;
  for (Json& part : json) CollectValues(part, values);
}

}  // namespace

TableDescriptor TableOf(const std::string& definition) {
  TableDescriptor table =
      std::get<sql::CreateTable>(Must(sql::ParseScript("CREATE TABLE t " + definition))[0].body)
          .descriptor;
  table.schema.AssignFieldIds();
  return table;
}

std::vector<Field> RandomColumns(SeededRandom& random, int depth) {
  std::vector<Field> columns(Pick(random, 1, 9));
  for (size_t i = 0; i < columns.size(); ++i)
    columns[i] = {fmt::format("c{}", i), RandomType(random, depth)};
  return columns;
}

Values RandomRow(SeededRandom& random, const std::vector<Field>& columns) {
  Values row(columns.size());
  for (size_t i = 0; i < row.size(); ++i) row[i] = RandomValue(random, columns[i].type);
  return row;
}

RowsPtr BatchOf(const std::vector<Field>& columns, const std::vector<Values>& rows) {
  const auto builder = Must(BatchBuilder::Make(ToArrowSchema(columns)));
  for (const Values& row : rows) Must(builder->Append(row));
  return Must(builder->Finish());
}

RowsPtr RandomBatch(SeededRandom& random, const std::vector<Field>& columns, size_t rows) {
  std::vector<Values> values(rows);
  for (Values& row : values) row = RandomRow(random, columns);
  return BatchOf(columns, values);
}

void ChangeBytes(SeededRandom& random, std::string& input) {
  for (size_t changes = 1 + random.Below(3); changes > 0 && !input.empty(); --changes) {
    const size_t at = random.Below(input.size());
    const size_t size = 1 + random.Below(8);
    switch (random.Below(8)) {
      case 0:
        input.erase(at, size);
        break;
      case 1:
        input.insert(at, input.substr(random.Below(input.size()), size));
        break;
      case 2:
        input.replace(at, size, size, '\xff');
        break;
      case 3:
        input[at] = static_cast<char>(random.Next());
        break;
      default:
        input[at] = static_cast<char>(input[at] ^ 1 << random.Below(8));
    }
  }
}

void ChangeVarint(SeededRandom& random, std::string& input) {
  if (input.size() < 2) return;
  // Text is passed over, or it would get most of the changes.
  size_t at = 0;
  for (int tries = 0; tries < 8 && (at == 0 || (input[at] >= '-' && input[at] <= 'z')); ++tries)
    at = 1 + random.Below(input.size() - 1);
  size_t end = at;
  while (end + 1 < input.size() && (input[end] & 0x80) != 0) ++end;
  constexpr uint64_t kExtremes[] = {1,          6,
                                    INT32_MAX,  UINT32_MAX - 1,
                                    UINT32_MAX, uint64_t{1} << 40,
                                    INT64_MAX,  UINT64_MAX - 1,
                                    UINT64_MAX};
  std::string number;
  PutVarint(number, kExtremes[random.Below(std::size(kExtremes))]);
  input.replace(at, end + 1 - at, number);
}

bool ChangeJson(SeededRandom& random, std::string& input) {
  const size_t start = input.find('{');
  if (start > 1) return false;
  auto json = ParseJson(std::string_view(input).substr(start), Code::kInvalid, "");
  if (!json.ok()) return false;
  std::vector<Json*> values;
  CollectValues(*json, values);
  const Json others = {
      nullptr,       true,          0,     -1, 1,   INT32_MAX, INT32_MIN,
      INT64_MAX,     INT64_MIN,     1e300, "", "0", "-1",      "9223372036854775807",
      Json::array(), Json::object()};
  Json& chosen = *values[random.Below(values.size())];
  if (chosen.is_structured() && !chosen.empty() && random.Below(2) == 0) {
    chosen.erase(std::next(chosen.begin(), static_cast<ptrdiff_t>(random.Below(chosen.size()))));
  } else {
    chosen = Json(random.Below(4) == 0 ? *values[random.Below(values.size())]
                                       : others[random.Below(others.size())]);
  }
  input.replace(start, std::string::npos, DumpJson(*json));
  return true;
}

}  // namespace tarn::fuzz
