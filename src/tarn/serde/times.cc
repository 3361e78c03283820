#include "tarn/serde/times.h"

#include <algorithm>

#include <arrow/type.h>

namespace tarn {
namespace {

constexpr int64_t kNanosPerSecond = 1'000'000'000;
constexpr int64_t kNanosPerDay = 86'400 * kNanosPerSecond;

}  // namespace

int64_t TimeUnitsOf(const arrow::DataType& type) {
  if (arrow::is_time(type.id()))
    return UnitsPerSecond(static_cast<const arrow::TimeType&>(type).unit());
  if (type.id() != arrow::Type::TIMESTAMP) return 0;
  return UnitsPerSecond(static_cast<const arrow::TimestampType&>(type).unit());
}

std::optional<TimeCast> TimeCast::Between(const arrow::DataType& from, const DataType& to,
                                          bool rounds_down) {
  const int64_t from_units = TimeUnitsOf(from);
  if ((from_units == 0 && from.id() != arrow::Type::DATE32) || to.kind < TypeKind::kDate ||
      to.kind > TypeKind::kTimestampLtz ||
      arrow::is_time(from.id()) != (to.kind == TypeKind::kTime))
    return std::nullopt;

  // In nanoseconds: the unit of each type, and the smallest step that `to` can take.
  const int64_t from_unit = from_units == 0 ? kNanosPerDay : kNanosPerSecond / from_units;
  int64_t to_unit = kNanosPerDay, step = kNanosPerDay;
  if (to.kind != TypeKind::kDate) {
    to_unit = kNanosPerSecond / UnitsPerSecond(UnitOfPrecision(to.precision));
    step = kNanosPerSecond;
    for (int digit = 0; digit < to.precision; ++digit) step /= 10;
  }
  step = std::max(step, from_unit);

  TimeCast cast;
  cast.kind_ = to.kind;
  cast.precision_ = to.precision;
  cast.rounds_down_ = rounds_down;
  cast.divisor_ = step / from_unit;
  cast.factor_ = step / to_unit;
  if (to.kind == TypeKind::kDate) {
    cast.least_ = INT32_MIN;
    cast.most_ = INT32_MAX;
  } else if (to.kind == TypeKind::kTime) {
    cast.least_ = 0;
    cast.most_ = kNanosPerDay / to_unit - 1;
  }
  return cast;
}

std::string TimeCast::WhyNot(int64_t count) const {
  if (!rounds_down_ && count % divisor_ != 0) {
    if (kind_ == TypeKind::kDate) return "is not a date, as it has a time of day";
    return fmt::format(
        "has more than {} digits after the second; round it, or give the column a higher precision",
        precision_);
  }
  if (kind_ == TypeKind::kTime) return "is not a time of day, which is before 24:00:00";
  return precision_ > 6 ? "is outside the years 1678 to 2261, which nanoseconds can hold"
                        : "is too far from 1970";
}

}  // namespace tarn
