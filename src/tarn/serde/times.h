#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <arrow/type_fwd.h>

#include "tarn/base/bytes.h"
#include "tarn/model/data_type.h"

namespace tarn {

/// How many of a time's or a timestamp's units make a second, and 0 for any other type.
int64_t TimeUnitsOf(const arrow::DataType& type);

/// Converts one date, time or timestamp to another unit or precision.
class TimeCast {
 public:
  /// Nothing unless both types are times of day, or both are dates or timestamps. With
  /// `rounds_down`, digits that `to` lacks are cut off towards the past, so that a time stays in
  /// its second and its day. Without it they are refused.
  static std::optional<TimeCast> Between(const arrow::DataType& from, const DataType& to,
                                         bool rounds_down);

  /// Whether every count stays the same number.
  bool keeps_counts() const { return divisor_ == 1 && factor_ == 1; }

  /// False if the count is refused.
  bool Apply(int64_t count, int64_t& out) const {
    if (divisor_ != 1) {
      if (!rounds_down_ && count % divisor_ != 0) return false;
      count = FloorDiv(count, divisor_);
    }
    return !__builtin_mul_overflow(count, factor_, &out) && out >= least_ && out <= most_;
  }

  /// Why Apply refuses a count, in words that follow the value: "has a time of day".
  std::string WhyNot(int64_t count) const;

 private:
  TypeKind kind_ = TypeKind::kTimestamp;
  int precision_ = 0;
  bool rounds_down_ = false;
  int64_t divisor_ = 1, factor_ = 1;
  int64_t least_ = INT64_MIN, most_ = INT64_MAX;
};

}  // namespace tarn
