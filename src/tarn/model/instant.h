#pragma once

#include <cstdint>
#include <optional>

#include "tarn/base/bytes.h"
#include "tarn/model/data_type.h"

namespace tarn {

/// A time or timestamp as Fluss's rows and clients hold it, whatever its precision.
struct MillisAndNanos {
  static constexpr int64_t kNanosPerMilli = 1'000'000;

  int64_t millis = 0;
  int32_t nanos = 0;  ///< Within the millisecond.

  /// From a count in the Arrow unit of `precision`. It wraps on overflow, as Java's does.
  static MillisAndNanos Of(int64_t count, int precision) {
    const Int128 total = Int128{count} * NanosPerUnit(precision);
    return {static_cast<int64_t>(FloorDiv<Int128>(total, kNanosPerMilli)),
            static_cast<int32_t>(FloorMod<Int128>(total, kNanosPerMilli))};
  }

  /// In the Arrow unit of `precision`, rounded down. Nothing if that overflows.
  std::optional<int64_t> Count(int precision) const {
    const auto count =
        FloorDiv<Int128>(Int128{millis} * kNanosPerMilli + nanos, NanosPerUnit(precision));
    if (count < INT64_MIN || count > INT64_MAX) return std::nullopt;
    return static_cast<int64_t>(count);
  }

  static int64_t NanosPerUnit(int precision) {
    return 1'000'000'000 / UnitsPerSecond(UnitOfPrecision(precision));
  }
};

}  // namespace tarn
