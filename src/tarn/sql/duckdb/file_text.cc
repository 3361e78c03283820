#include "tarn/sql/duckdb/file_text.h"

#include <algorithm>

#include "tarn/base/text.h"
#include "tarn/textio/json_parser.h"
#include "tarn/textio/local_text.h"
#include "tarn/textio/value_text.h"

// After the bridge, which must come before any of DuckDB's headers.
#include <duckdb/common/vector_operations/binary_executor.hpp>
#include <duckdb/main/extension/extension_loader.hpp>

namespace tarn::sql {
namespace {

/// DuckDB calls the second of `id` and `Id` "Id_1", and a member with no name "C" and its position.
const JsonPart& MemberFor(const std::vector<JsonPart>& members,
                          const duckdb::child_list_t<duckdb::LogicalType>& fields, size_t field) {
  const std::string& name = fields[field].first;
  if (field < members.size() && members[field].name == name) return members[field];
  if (const auto found = std::ranges::find(members, name, &JsonPart::name); found != members.end())
    return *found;
  const std::string_view stem(name.data(), std::min(name.rfind('_'), name.size()));
  const auto has = [&](const auto& is_it) {
    return std::ranges::any_of(fields, [&](const auto& other) { return is_it(other.first); });
  };
  const bool is_numbered =
      stem.size() < name.size() && ParseNumber<int>(name.substr(stem.size() + 1)) &&
      has([&](const std::string& other) { return EqualsIgnoreCase(other, stem); }) &&
      !has([&](const std::string& other) { return other == stem; });
  if (is_numbered) return MemberOf(members, stem);
  return MemberOf(members, name == fmt::format("C{}", field) ? std::string_view() : name);
}

void SetText(duckdb::Vector& out, duckdb::idx_t row, const std::string& text) {
  duckdb::FlatVector::GetData<duckdb::string_t>(out)[row] =
      duckdb::StringVector::AddString(out, text);
}

void SetFromJson(JsonParser& parser, const JsonPart& value, duckdb::Vector& out,
                 duckdb::idx_t row) {
  using enum duckdb::LogicalTypeId;
  const duckdb::LogicalType& type = out.GetType();
  if (value.kind == JsonPart::Kind::kNull) return duckdb::FlatVector::SetNull(out, row, true);
  if (type.id() == VARCHAR) {
    if (!type.IsJSONType() || value.kind != JsonPart::Kind::kString)
      return SetText(out, row, value.text);
    std::string quoted;
    AppendJsonString(quoted, value.text);
    return SetText(out, row, quoted);
  }
  if (value.kind != (type.id() == LIST ? JsonPart::Kind::kArray : JsonPart::Kind::kObject)) {
    Throw(Error(Code::kInvalid, "{} is not a JSON {}", Excerpt(value.text),
                type.id() == LIST ? "array" : "object"));
  }
  const std::vector<JsonPart> parts = Throw(parser.Split(value.text));
  if (type.id() == STRUCT) {
    const auto& fields = duckdb::StructType::GetChildTypes(type);
    for (size_t i = 0; i < fields.size(); ++i) {
      SetFromJson(parser, MemberFor(parts, fields, i), *duckdb::StructVector::GetEntries(out)[i],
                  row);
    }
    return;
  }
  duckdb::idx_t next = duckdb::ListVector::GetListSize(out);
  duckdb::ListVector::Reserve(out, next + parts.size());
  duckdb::ListVector::SetListSize(out, next + parts.size());
  duckdb::FlatVector::GetData<duckdb::list_entry_t>(out)[row] = {next, parts.size()};
  for (const JsonPart& part : parts) {
    if (type.id() == MAP) SetText(duckdb::MapVector::GetKeys(out), next, part.name);
    SetFromJson(
        parser, part,
        type.id() == MAP ? duckdb::MapVector::GetValues(out) : duckdb::ListVector::GetEntry(out),
        next++);
  }
}

void ReadJsonMembers(duckdb::DataChunk& arguments, duckdb::ExpressionState&, duckdb::Vector& out) {
  duckdb::Vector& objects = arguments.data[0];
  objects.Flatten(arguments.size());
  JsonParser parser;
  for (duckdb::idx_t row = 0; row < arguments.size(); ++row) {
    JsonPart object;
    if (!duckdb::FlatVector::IsNull(objects, row))
      object.text = duckdb::FlatVector::GetData<duckdb::string_t>(objects)[row].GetString();
    if (!object.text.empty() && object.text != "null") object.kind = JsonPart::Kind::kObject;
    SetFromJson(parser, object, out, row);
  }
}

duckdb::unique_ptr<duckdb::FunctionData> BindJsonMembers(
    duckdb::ClientContext&, duckdb::ScalarFunction& function,
    duckdb::vector<duckdb::unique_ptr<duckdb::Expression>>& arguments) {
  const std::function<bool(const duckdb::LogicalType&)> is_text = [&](const auto& type) {
    const auto inner = InnerTypes(type);
    if (type.id() == duckdb::LogicalTypeId::MAP && duckdb::MapType::KeyType(type).IsNested())
      return false;
    return inner.empty() ? type.id() == duckdb::LogicalTypeId::VARCHAR
                         : std::ranges::all_of(inner, is_text);
  };
  if (!is_text(arguments[1]->return_type))
    Throw(Error(Code::kInvalid, "{} reads only text", function.name));
  function.SetReturnType(arguments[1]->return_type);
  return nullptr;
}

bool StartsWithIsoYear(std::string_view text) {
  const size_t end = text.find_first_not_of("0123456789");
  return end != std::string_view::npos && end >= 4 && text[end] == '-';
}

void SpellIsoDates(duckdb::DataChunk& arguments, duckdb::ExpressionState&, duckdb::Vector& out) {
  duckdb::BinaryExecutor::Execute<duckdb::string_t, bool, duckdb::string_t>(
      arguments.data[0], arguments.data[1], out, arguments.size(),
      [&](const duckdb::string_t& given, bool month_first) {
        const std::string text(Trim({given.GetData(), given.GetSize()}));
        DateReadings readings = StartsWithIsoYear(text) ? DateReadings() : IsoDates(text);
        if (month_first) std::swap(readings.day_first, readings.month_first);
        return duckdb::StringVector::AddString(
            out, readings.day_first.value_or(readings.month_first.value_or(text)));
      });
}

/// Which of a type's InnerTypes a step of a path leads to, if any.
std::optional<size_t> PositionOf(const duckdb::LogicalType& type, const std::string& step) {
  if (type.id() == duckdb::LogicalTypeId::LIST && step.empty()) return 0;
  if (type.id() != duckdb::LogicalTypeId::STRUCT) return std::nullopt;
  for (size_t i = 0; i < duckdb::StructType::GetChildCount(type); ++i) {
    if (EqualsIgnoreCase(duckdb::StructType::GetChildName(type, i), step)) return i;
  }
  return std::nullopt;
}

void KeepFirst(std::string& first, std::string_view text) {
  if (first.empty()) first = text;
}

}  // namespace

void AddTextFunctions(duckdb::DuckDB& engine) {
  using duckdb::LogicalType;
  duckdb::ExtensionLoader loader(*engine.instance, "tarn");
  duckdb::ScalarFunction members("tarn_json_members", {LogicalType::VARCHAR, LogicalType::ANY},
                                 LogicalType::ANY, ReadJsonMembers, BindJsonMembers);
  members.SetNullHandling(duckdb::FunctionNullHandling::SPECIAL_HANDLING);
  members.SetFallible();
  loader.RegisterFunction(members);
  loader.RegisterFunction(duckdb::ScalarFunction("tarn_iso_date",
                                                 {LogicalType::VARCHAR, LogicalType::BOOLEAN},
                                                 LogicalType::VARCHAR, SpellIsoDates));
}

std::vector<duckdb::LogicalType> InnerTypes(const duckdb::LogicalType& type) {
  using enum duckdb::LogicalTypeId;
  if (type.id() == LIST || type.id() == MAP) return {duckdb::ListType::GetChildType(type)};
  std::vector<duckdb::LogicalType> inner;
  if (type.id() != STRUCT) return inner;
  for (const auto& field : duckdb::StructType::GetChildTypes(type)) inner.push_back(field.second);
  return inner;
}

duckdb::LogicalType WithInnerTypes(const duckdb::LogicalType& type,
                                   const std::vector<duckdb::LogicalType>& inner) {
  if (type.id() == duckdb::LogicalTypeId::LIST) return duckdb::LogicalType::LIST(inner[0]);
  if (type.id() == duckdb::LogicalTypeId::MAP) return duckdb::LogicalType::MAP(inner[0]);
  auto fields = duckdb::StructType::GetChildTypes(type);
  for (size_t i = 0; i < fields.size(); ++i) fields[i].second = inner[i];
  return duckdb::LogicalType::STRUCT(std::move(fields));
}

std::optional<duckdb::LogicalType> WithPart(const duckdb::LogicalType& type,
                                            std::span<const std::string> path, bool alone,
                                            const ChangePart& change) {
  const bool is_struct = type.id() == duckdb::LogicalTypeId::STRUCT;
  if (path.empty() || (!is_struct && type.id() != duckdb::LogicalTypeId::LIST))
    return change(type, path.empty());
  const std::optional<size_t> at = PositionOf(type, path[0]);
  if (!at) return std::nullopt;
  std::vector<duckdb::LogicalType> inner = InnerTypes(type);
  const auto part = WithPart(inner[*at], path.subspan(1), alone, change);
  if (!part) return std::nullopt;
  if (alone && is_struct)
    return duckdb::LogicalType::STRUCT({{duckdb::StructType::GetChildName(type, *at), *part}});
  inner[*at] = *part;
  return WithInnerTypes(type, inner);
}

TextSurvey::TextSurvey(duckdb::LogicalType meant) : type(std::move(meant)) {
  for (const duckdb::LogicalType& inner : InnerTypes(type)) parts.emplace_back(inner);
}

bool TextSurvey::IsNeeded() const {
  using enum duckdb::LogicalTypeId;
  constexpr duckdb::LogicalTypeId kGuessed[] = {DOUBLE, DATE, TIME, TIMESTAMP, TIMESTAMP_TZ};
  return std::ranges::count(kGuessed, type.id()) > 0 ||
         std::ranges::any_of(parts, &TextSurvey::IsNeeded);
}

void TextSurvey::See(duckdb::Vector& texts, duckdb::idx_t count) {
  using enum duckdb::LogicalTypeId;
  if (!IsNeeded()) return;
  texts.Flatten(count);
  if (type.id() == LIST || type.id() == MAP)
    return parts[0].See(duckdb::ListVector::GetEntry(texts),
                        duckdb::ListVector::GetListSize(texts));
  for (size_t i = 0; i < parts.size(); ++i)
    parts[i].See(*duckdb::StructVector::GetEntries(texts)[i], count);
  for (duckdb::idx_t row = 0; row < count && parts.empty(); ++row) {
    if (duckdb::FlatVector::IsNull(texts, row)) continue;
    const duckdb::string_t& value = duckdb::FlatVector::GetData<duckdb::string_t>(texts)[row];
    const std::string_view text = Trim({value.GetData(), value.GetSize()});
    type.id() == DOUBLE ? SeeNumber(text) : SeeDate(text);
  }
}

void TextSurvey::SeeNumber(std::string_view text) {
  const bool has_exponent = text.find_first_of("eE") != std::string_view::npos;
  const std::string expanded = has_exponent ? WithoutExponent(text) : "";
  const std::string_view plain = has_exponent ? expanded : text;
  const size_t point = std::min(plain.find('.'), plain.size());
  const auto decimals = static_cast<int64_t>(plain.size() - point) - 1;
  whole_digits =
      std::max<int64_t>(whole_digits, std::count_if(plain.begin(), plain.begin() + point, IsDigit));
  scale = std::max(scale, decimals);
  is_finite = is_finite && std::ranges::none_of(plain, IsLetter);
  if (decimals == 3 && !has_exponent && PlainNumber(text, true)) {
    KeepFirst(doubtful_number, text);
  } else if (decimals >= 0) {
    shows_point = true;
  }
  // Programs write an exponent for what was a DOUBLE to them.
  if (long_number.empty() && !has_exponent && IsTooLongForDouble(text)) long_number = text;
}

void TextSurvey::SeeDate(std::string_view text) {
  if (const size_t point = text.rfind('.');
      point != std::string_view::npos && point > text.find(':')) {
    const std::string_view rest = text.substr(point + 1);
    const std::string_view fraction = rest.substr(0, rest.find_first_not_of("0123456789"));
    has_nanos = has_nanos || fraction.find_first_not_of('0', 6) != std::string_view::npos;
  }
  if (type.id() == duckdb::LogicalTypeId::TIME || text.empty() || StartsWithIsoYear(text)) return;
  const DateReadings readings = IsoDates(text);
  const bool is_date = readings.day_first || readings.month_first;
  // A cast would take 99-02-13 for a day of the first century.
  const size_t digits = text.find_first_not_of("0123456789");
  if (is_date ? readings.has_short_year : digits > 0 && digits < 4) KeepFirst(unclear_date, text);
  if (!is_date) return;
  KeepFirst(local_date, text);
  shows_day_first = shows_day_first || !readings.month_first;
  shows_month_first = shows_month_first || !readings.day_first;
  if (readings.day_first && readings.month_first && readings.day_first != readings.month_first) {
    KeepFirst(doubtful_date, text);
    lacks_points = lacks_points || !readings.has_points;
  }
}

}  // namespace tarn::sql
