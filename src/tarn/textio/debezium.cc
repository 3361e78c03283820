#include "tarn/textio/debezium.h"

#include "tarn/base/text.h"
#include "tarn/model/instant.h"
#include "tarn/textio/value_parser.h"

namespace tarn {
namespace {

bool IsDateOrTime(const DataType& type) {
  return type.kind >= TypeKind::kDate && type.kind <= TypeKind::kTimestampLtz;
}

/// Debezium counts days, or else ms, µs or ns by the precision of the source's column.
Status ParseDateOrTime(const std::string& text, const DataType& type, Datum& out) {
  const auto count = ParseNumber<int64_t>(text);
  if (!count) return ParseScalar(text, type, out);
  constexpr int64_t kDay = 86'400'000;
  constexpr int64_t kFirstDay = -719'162;
  constexpr int64_t kLastDay = 2'932'896;
  if (type.kind == TypeKind::kDate) {
    out = *count;
    return *count >= kFirstDay && *count <= kLastDay
               ? Status::OK()
               : Error(Code::kInvalid, "{} is not a number of days", text);
  }
  const auto time = MillisAndNanos::Of(*count, std::max(type.precision, 3));
  const int64_t day = FloorDiv(time.millis, kDay);
  // A time in a coarser unit than the column's lands just beside 1970.
  const bool is_too_early = type.precision > 3 && *count != 0 && std::abs(day) < 100;
  if (type.kind == TypeKind::kTime ? day != 0 : day < kFirstDay || day > kLastDay || is_too_early) {
    return Error(
        Code::kInvalid,
        "{} is not in the unit of {}; give the column the precision that it has in the source",
        text, type.ToSql());
  }
  out = *time.Count(type.precision);
  return Status::OK();
}

}  // namespace

DebeziumParser::DebeziumParser(std::vector<Field> columns)
    : columns_(std::move(columns)), row_type_{.kind = TypeKind::kRow, .children = columns_} {
  for (Field& column : row_type_.children) {
    if (IsDateOrTime(column.type)) column.type = {};
    column.type.nullable = true;
  }
}

Result<std::optional<std::vector<Datum>>> DebeziumParser::ParseRow(const Datum& text) {
  if (text.IsNull()) return std::nullopt;
  Datum parsed;
  ARROW_RETURN_NOT_OK(json_.Parse(std::get<std::string>(text), row_type_, parsed));
  auto& row = std::get<std::vector<Datum>>(parsed);
  for (size_t i = 0; i < row.size(); ++i) {
    const auto* value = std::get_if<std::string>(&row[i]);
    if (value == nullptr || !IsDateOrTime(columns_[i].type)) continue;
    if (const DataType& type = columns_[i].type;
        type.kind != TypeKind::kDate && ParseNumber<int64_t>(*value)) {
      assumed_units_.try_emplace(columns_[i].name, type.precision <= 3   ? "milliseconds"
                                                   : type.precision <= 6 ? "microseconds"
                                                                         : "nanoseconds");
    }
    ARROW_RETURN_NOT_OK(WithContext(ParseDateOrTime(std::string(*value), columns_[i].type, row[i]),
                                    "column " + Excerpt(columns_[i].name)));
  }
  return std::move(row);
}

Result<DebeziumParser::Event> DebeziumParser::Parse(std::string_view line) {
  enum Member { kOp, kBefore, kAfter, kSchema, kPayload };
  static const DataType kEnvelope{
      .kind = TypeKind::kRow, .children = {{"op"}, {"before"}, {"after"}, {"schema"}, {"payload"}}};
  if (Trim(line) == "null") return Event();
  Datum parsed;
  ARROW_RETURN_NOT_OK(json_.Pick(line, kEnvelope, parsed));
  const auto& members = std::get<std::vector<Datum>>(parsed);
  if (const auto* schema = std::get_if<std::string>(&members[kSchema]);
      schema != nullptr && schema->find("connect.data.Decimal") != std::string::npos) {
    return Error(Code::kInvalid,
                 "the decimals are in base64; set the connector's decimal.handling.mode to string");
  }
  if (const auto* payload = std::get_if<std::string>(&members[kPayload])) {
    ARROW_RETURN_NOT_OK(json_.Pick(std::string(*payload), kEnvelope, parsed));
  }
  const std::string op = members[kOp].IsNull() ? "" : std::get<std::string>(members[kOp]);
  if (op != "c" && op != "r" && op != "u" && op != "d") {
    return Error(Code::kInvalid, "a change event has the op c, r, u or d, not {}", Excerpt(op));
  }
  if (const char* needed = op == "d" ? "before" : "after";
      members[op == "d" ? kBefore : kAfter].IsNull()) {
    return Error(Code::kInvalid, "an event with the op {} needs a row in '{}'", op, needed);
  }
  if (op != "d" && std::get<std::string>(members[kAfter]).find("__debezium_unavailable_value") !=
                       std::string::npos) {
    return Error(Code::kInvalid,
                 "the event lacks a large value that did not change; set the source table's "
                 "REPLICA IDENTITY to FULL");
  }
  Event event{.is_update = op == "u"};
  ARROW_ASSIGN_OR_RAISE(event.before, ParseRow(members[kBefore]));
  if (op != "d") ARROW_RETURN_NOT_OK(ParseRow(members[kAfter]).Value(&event.after));
  return event;
}

}  // namespace tarn
