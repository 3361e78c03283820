#include "tarn/model/watermark.h"

#include <algorithm>
#include <cmath>

#include "tarn/base/text.h"

namespace tarn {
namespace {

constexpr Option kWatermarkColumn{"schema.watermark.0.rowtime"};
constexpr Option kWatermarkExpression{"schema.watermark.0.strategy.expr"};
constexpr Option kWatermarkType{"schema.watermark.0.strategy.data-type"};

Result<DataType> EventTimeType(const TableDescriptor& table, const std::string& column) {
  ARROW_ASSIGN_OR_RAISE(const int at, FindField(table.schema.columns, column, Code::kInvalid));
  const DataType& type = table.schema.columns[at].type;
  if (type.kind == TypeKind::kTimestamp || type.kind == TypeKind::kTimestampLtz) return type;
  return Error(Code::kInvalid, "a watermark needs a TIMESTAMP or a TIMESTAMP_LTZ, and '{}' is {}",
               column, type.ToSql());
}

}  // namespace

Result<Watermark> Watermark::Behind(std::string column, std::string_view amount,
                                    std::string_view unit) {
  constexpr std::pair<std::string_view, double> kUnits[] = {
      {"SECOND", 1e3}, {"MINUTE", 6e4}, {"HOUR", 36e5}, {"DAY", 864e5}};
  const auto count = ParseNumber<double>(amount);
  if (unit.ends_with('s') || unit.ends_with('S')) unit.remove_suffix(1);
  for (const auto& [name, millis] : kUnits) {
    if (EqualsIgnoreCase(name, unit) && count && *count >= 0 && *count < 1e9) {
      return Watermark{std::move(column), std::llround(*count * millis),
                       fmt::format("'{}' {}", amount, name)};
    }
  }
  return Error(Code::kInvalid,
               "a watermark's interval is a number that is not negative, and SECOND, MINUTE, HOUR "
               "or DAY, as in INTERVAL '5' SECOND");
}

std::optional<Watermark> Watermark::Of(const TableDescriptor& table) {
  Watermark plain{kWatermarkColumn.Text(table.custom_properties)};
  if (plain.column.empty() || !EventTimeType(table, plain.column).ok()) return std::nullopt;
  const std::string expression = kWatermarkExpression.Text(table.custom_properties);
  if (expression == plain.Expression()) return plain;
  const std::string start = plain.Expression() + " - INTERVAL '";
  const size_t end = expression.find("' ", start.size());
  if (!expression.starts_with(start) || end == std::string::npos) return std::nullopt;
  const auto delayed = Behind(plain.column, expression.substr(start.size(), end - start.size()),
                              expression.substr(end + 2));
  return delayed.ok() ? std::optional(*delayed) : std::nullopt;
}

Status Watermark::AddTo(TableDescriptor& table) const {
  ARROW_ASSIGN_OR_RAISE(const DataType type, EventTimeType(table, column));
  Properties& options = table.custom_properties;
  if (kWatermarkColumn.IsSet(options)) return Error(Code::kInvalid, "a table has one watermark");
  options.emplace(kWatermarkColumn.key, column);
  options.emplace(kWatermarkExpression.key, Expression());
  options.emplace(kWatermarkType.key,
                  fmt::format("TIMESTAMP({}){}", type.precision,
                              type.kind == TypeKind::kTimestamp ? "" : " WITH LOCAL TIME ZONE"));
  return Status::OK();
}

std::string Watermark::Expression() const {
  return Quote(column, '`') + (interval.empty() ? "" : " - INTERVAL " + interval);
}

}  // namespace tarn
