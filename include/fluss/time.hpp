// Dates and times. Programs include <fluss.hpp>.
#pragma once

#include <chrono>
#include <cstdint>

namespace fluss {

struct Date {
  static Date FromDays(int32_t days) { return Date{days}; }
  /// Months and days count from 1. Throws std::invalid_argument if there is no such day.
  static Date FromYMD(int year, int month, int day);
  int Year() const;
  int Month() const;
  int Day() const;

  int32_t days_since_epoch = 0;
};

/// A time of day.
struct Time {
  static constexpr int32_t kMillisPerSecond = 1'000;
  static constexpr int32_t kMillisPerMinute = 60'000;
  static constexpr int32_t kMillisPerHour = 3'600'000;

  static Time FromMillis(int32_t ms) { return Time{ms}; }
  static Time FromHMS(int hour, int minute, int second, int millis = 0);
  int Hour() const;
  int Minute() const;
  int Second() const;
  int Millis() const;

  int32_t millis_since_midnight = 0;
};

/// For both TIMESTAMP and TIMESTAMP_LTZ.
struct Timestamp {
  static constexpr int32_t kMaxNanoOfMillisecond = 999'999;
  static constexpr int64_t kNanosPerMilli = 1'000'000;

  static Timestamp FromMillis(int64_t ms) { return Timestamp{ms}; }
  /// `nanos` is brought into its range.
  static Timestamp FromMillisNanos(int64_t ms, int32_t nanos);
  static Timestamp FromTimePoint(std::chrono::system_clock::time_point tp);

  int64_t epoch_millis = 0;
  int32_t nano_of_millisecond = 0;
};

}  // namespace fluss
