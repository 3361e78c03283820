#include "tarn/model/predicate.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace tarn {
namespace {

bool IsBelow(const Datum& a, const Datum& b) {
  const auto* left = std::get_if<double>(&a);
  const auto* right = std::get_if<double>(&b);
  if (left == nullptr || right == nullptr) return IsLess(a, b);
  return !std::isnan(*left) && (std::isnan(*right) || *left < *right);
}

bool IsSame(const Datum& a, const Datum& b) { return !IsBelow(a, b) && !IsBelow(b, a); }

}  // namespace

bool Condition::Passes(const Datum& value) const {
  if (value.IsNull()) return test == kIsNull;
  const auto is_it = [&](const Datum& listed) { return IsSame(listed, value); };
  switch (test) {
    case kIn:
      return std::ranges::any_of(values, is_it);
    case kNotIn:
      return std::ranges::none_of(values, is_it);
    case kLess:
      return IsBelow(value, values[0]);
    case kAtMost:
      return !IsBelow(values[0], value);
    case kGreater:
      return IsBelow(values[0], value);
    case kAtLeast:
      return !IsBelow(value, values[0]);
    default:
      return test == kIsNotNull;
  }
}

ValueBounds ValueBounds::Exactly(Datum value) {
  const bool is_null = value.IsNull();
  const bool is_nan = std::holds_alternative<double>(value) && std::isnan(std::get<double>(value));
  if (is_nan) return {.may_have_nulls = false};
  return {value, std::move(value), is_null, !is_null, false};
}

ValueBounds ValueBounds::InUnit(int64_t from, int64_t to) const {
  const auto scaled = [&](const Datum& bound, bool upper) -> Datum {
    const auto* units = std::get_if<int64_t>(&bound);
    if (units == nullptr) return {};
    const Int128 exact = to > from ? Int128{*units} * (to / from) + (upper ? to / from - 1 : 0)
                                   : FloorDiv<Int128>(*units, from / to);
    return exact < INT64_MIN || exact > INT64_MAX ? Datum() : Datum(static_cast<int64_t>(exact));
  };
  return {scaled(min, false), scaled(max, true), may_have_nulls, may_have_values, may_have_nans};
}

bool MayPass(const Condition& condition, const ValueBounds& bounds) {
  if (condition.test == Condition::kIsNull) return bounds.may_have_nulls;
  if (!bounds.may_have_values) return false;
  if (condition.test == Condition::kIsNotNull) return true;
  const std::vector<Datum>& values = condition.values;
  if (values.empty()) return condition.test == Condition::kNotIn;
  if (bounds.may_have_nans && std::holds_alternative<double>(values[0]) &&
      condition.Passes(std::numeric_limits<double>::quiet_NaN()))
    return true;
  // A bound of another kind than the column's, from a type that was changed, proves nothing.
  const bool has_min = bounds.min.index() == values[0].index();
  const bool has_max = bounds.max.index() == values[0].index();
  switch (condition.test) {
    case Condition::kIn:
      return std::ranges::any_of(values, [&](const Datum& value) {
        return !(has_min && IsBelow(value, bounds.min)) && !(has_max && IsBelow(bounds.max, value));
      });
    case Condition::kNotIn:
      return !has_min || !has_max || !IsSame(bounds.min, bounds.max) ||
             condition.Passes(bounds.min);
    case Condition::kLess:
    case Condition::kAtMost:
      return !has_min || condition.Passes(bounds.min);
    default:
      return !has_max || condition.Passes(bounds.max);
  }
}

bool MayPass(const Filter& filter, const std::function<ValueBounds(int column)>& bounds_of) {
  return std::ranges::all_of(filter, [&](const Condition& condition) {
    return MayPass(condition, bounds_of(condition.column));
  });
}

}  // namespace tarn
