// fluss::Date, fluss::Time and fluss::Timestamp.
#include <algorithm>
#include <stdexcept>

#include "fluss.hpp"
#include "tarn/base/calendar.h"
#include "tarn/base/status.h"

namespace fluss {

Date Date::FromYMD(int year, int month, int day) {
  const auto date = std::chrono::year(year) / month / day;
  if (!date.ok() || std::abs(year) > INT16_MAX || month < 1 || month > 12 || day < 1 || day > 31) {
    throw std::invalid_argument(fmt::format("there is no day {}-{}-{}", year, month, day));
  }
  return {static_cast<int32_t>(std::chrono::sys_days(date).time_since_epoch().count())};
}

int Date::Year() const {
  return static_cast<int>(tarn::CivilDate::FromDays(days_since_epoch).year);
}
int Date::Month() const {
  return static_cast<int>(tarn::CivilDate::FromDays(days_since_epoch).month);
}
int Date::Day() const { return static_cast<int>(tarn::CivilDate::FromDays(days_since_epoch).day); }

Time Time::FromHMS(int hour, int minute, int second, int millis) {
  return {((hour * 60 + minute) * 60 + second) * 1000 + millis};
}

int Time::Hour() const { return millis_since_midnight / 3'600'000; }
int Time::Minute() const { return millis_since_midnight / 60'000 % 60; }
int Time::Second() const { return millis_since_midnight / 1000 % 60; }
int Time::Millis() const { return millis_since_midnight % 1000; }

Timestamp Timestamp::FromMillisNanos(int64_t ms, int32_t nanos) {
  return {ms, std::clamp(nanos, 0, kMaxNanoOfMillisecond)};
}

Timestamp Timestamp::FromTimePoint(std::chrono::system_clock::time_point tp) {
  const auto whole = std::chrono::floor<std::chrono::milliseconds>(tp);
  return {whole.time_since_epoch().count(),
          static_cast<int32_t>(std::chrono::nanoseconds(tp - whole).count())};
}

}  // namespace fluss
