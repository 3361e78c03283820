#include "tarn/lake/retention.h"

#include <algorithm>
#include <chrono>

#include "tarn/base/text.h"
#include "tarn/lake/lake.h"
#include "tarn/model/instant.h"
#include "tarn/model/table_options.h"

namespace tarn {
namespace {

constexpr int64_t kRetentionHourMs = 3'600'000;
constexpr int64_t kRetentionDayMs = 24 * kRetentionHourMs;

bool IsAutomaticKey(const TableDescriptor& table, const std::string& column) {
  if (!table_option::kAutoPartition.Flag(table.properties)) return false;
  const std::string key = table_option::kAutoPartitionKey.Text(table.properties);
  return key.empty() ? table.partition_keys == std::vector{column} : key == column;
}

/// How surely a term tells a time, from 0 for not at all.
int TimeRank(const TableDescriptor& table, const PartitionTerm& term, TypeKind kind) {
  using enum TypeKind;
  if (term.transform >= Transform::kYear && term.transform <= Transform::kHour) return 4;
  if (term.transform != Transform::kIdentity) return 0;
  if (kind == kDate || kind == kTimestamp || kind == kTimestampLtz) return 3;
  if (kind != kString && kind != kChar && kind != kInt && kind != kBigInt) return 0;
  if (IsAutomaticKey(table, term.column)) return 2;
  const std::string word = ToLower(term.column.substr(term.column.rfind('_') + 1));
  return word == "dt" || word == "ds" || word == "date" || word == "day" ? 1 : 0;
}

std::optional<std::chrono::year_month> MonthAfter1970(Int128 months) {
  constexpr int64_t kMostMonths = int64_t{30'000} * 12;  // Within the range of std::chrono.
  if (months < -kMostMonths || months > kMostMonths) return std::nullopt;
  return std::chrono::year(1970) / 1 + std::chrono::months(static_cast<int64_t>(months));
}

std::optional<Int128> StartOfMonthMs(Int128 months) {
  const auto month = MonthAfter1970(months);
  if (!month) return std::nullopt;
  return Int128{std::chrono::sys_days(*month / 1).time_since_epoch().count()} * kRetentionDayMs;
}

/// Reads a year, a month, a day and perhaps an hour, each of full width, with or without a sign
/// between them. Fewer fields could mean something else, and count only with `any_unit`.
std::optional<Int128> EndOfDateText(std::string_view text, bool any_unit) {
  const auto take = [&](size_t width) {
    const size_t start = !text.empty() && !IsDigit(text[0]) && width < 4 ? 1 : 0;
    const std::string_view digits = text.substr(start, width);
    const auto number = digits.size() == width ? ParseNumber<unsigned>(digits) : std::nullopt;
    if (number) text.remove_prefix(start + width);
    return number;
  };
  const auto year = take(4);
  if (!year || *year < 1900) return std::nullopt;
  const int64_t january = (int64_t{*year} - 1970) * 12;
  if (any_unit && text.empty()) return StartOfMonthMs(january + 12);
  const auto month = take(2);
  if (any_unit && !month && std::ranges::count_if(text, IsDigit) == 1 && text.back() >= '1' &&
      text.back() <= '4')
    return StartOfMonthMs(january + int64_t{3} * (text.back() - '0'));
  if (!month || *month < 1 || *month > 12) return std::nullopt;
  if (any_unit && text.empty()) return StartOfMonthMs(january + *month);
  const std::chrono::year_month_day date{std::chrono::year(static_cast<int>(*year)),
                                         std::chrono::month(*month),
                                         std::chrono::day(take(2).value_or(0))};
  const auto hour = take(2);
  if (!date.ok() || !text.empty() || hour > 23U) return std::nullopt;
  return Int128{std::chrono::sys_days(date).time_since_epoch().count()} * kRetentionDayMs +
         Int128{hour.value_or(23) + 1} * kRetentionHourMs;
}

}  // namespace

Result<std::optional<PartitionRetention>> PartitionRetention::Of(
    const TableDescriptor& table, const std::vector<PartitionTerm>& spec) {
  const Option& option = table_option::kPartitionRetention;
  if (!option.IsSet(table.properties)) return std::nullopt;
  ARROW_RETURN_NOT_OK(option.Check(option.Text(table.properties)));
  PartitionRetention retention;
  retention.kept_ms_ = option.Number(table.properties);
  if (retention.kept_ms_ <= 0) {
    return Error(Code::kInvalidConfig, "'{}' must be above zero; to keep all rows, leave it unset",
                 option.key);
  }
  if (!table.schema.primary_key.empty()) {
    return Error(Code::kInvalidConfig,
                 "'{}' is for log tables: a primary-key table would keep the rows that its lake "
                 "has dropped. Delete the keys instead",
                 option.key);
  }
  const std::vector<Field> columns = LakeColumns(table.schema);
  int best = 0;
  for (size_t i = 0; i < spec.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(const int column,
                          FindField(columns, spec[i].column, Code::kInvalidConfig));
    const int rank = TimeRank(table, spec[i], columns[column].type.kind);
    if (rank <= best) continue;
    best = rank;
    retention.position_ = i;
    retention.term_ = spec[i];
    retention.type_ = columns[column].type;
  }
  if (best == 0) {
    return Error(Code::kInvalidConfig,
                 "'{}' needs a lake that is partitioned by time: by a transform such as "
                 "days(event_time), by a DATE, or by a column of dates such as 2026-01-31 or "
                 "20260131 whose name is or ends in dt, ds, date or day",
                 option.key);
  }
  retention.is_automatic_ = IsAutomaticKey(table, retention.term_.column);
  // Automatic partitions are named in local time, and a day ends up to 12 hours after UTC's.
  if (retention.is_automatic_ && table_option::kAutoPartitionZone.Text(table.properties) != "UTC")
    retention.kept_ms_ += std::min(12 * kRetentionHourMs, INT64_MAX - retention.kept_ms_);
  return retention;
}

std::optional<Int128> PartitionRetention::EndOf(Transform transform, const Datum& value) const {
  if (const auto* text = std::get_if<std::string>(&value))
    return transform == Transform::kIdentity ? EndOfDateText(*text, is_automatic_) : std::nullopt;
  const auto* number = std::get_if<int64_t>(&value);
  if (number == nullptr) return std::nullopt;
  const Int128 next = Int128{*number} + 1;
  switch (transform) {
    case Transform::kYear:
      return StartOfMonthMs(next * 12);
    case Transform::kMonth:
      return StartOfMonthMs(next);
    case Transform::kDay:
      return next * kRetentionDayMs;
    case Transform::kHour:
      return next * kRetentionHourMs;
    case Transform::kIdentity:
      break;
    default:
      return std::nullopt;
  }
  if (type_.kind == TypeKind::kDate) return next * kRetentionDayMs;
  if (!type_.HasPrecision()) return EndOfDateText(std::to_string(*number), is_automatic_);
  return FloorDiv<Int128>(Int128{*number} * MillisAndNanos::NanosPerUnit(type_.precision),
                          MillisAndNanos::kNanosPerMilli) +
         1;
}

bool PartitionRetention::HasExpired(Transform transform, const Datum& value, int64_t now_ms) const {
  const auto end = EndOf(transform, value);
  return end && *end <= Int128{now_ms} - kept_ms_;
}

}  // namespace tarn
