#include "tarn/base/options.h"

#include <algorithm>

#include "tarn/base/text.h"

namespace tarn {
namespace {

struct Unit {
  std::string_view names;
  int64_t factor;
};

std::optional<int64_t> ParseWithUnit(std::string_view text, std::span<const Unit> units) {
  text = Trim(text);
  const size_t digits = std::ranges::find_if_not(text, IsDigit) - text.begin();
  const auto number = ParseNumber<int64_t>(text.substr(0, digits));
  const std::string name = ToLower(Trim(text.substr(digits)));
  if (!number || name.empty()) return number;
  for (const Unit& unit : units) {
    const auto names = SplitList(unit.names);
    if (std::ranges::count(names, name) > 0 && *number <= INT64_MAX / unit.factor) {
      return *number * unit.factor;
    }
  }
  return std::nullopt;
}

Result<int64_t> ParseOptionNumber(Option::Kind kind, std::string_view text) {
  if (kind == Option::Kind::kBytes) return ParseByteSize(text);
  if (kind == Option::Kind::kDuration) {
    ARROW_ASSIGN_OR_RAISE(const Millis duration, ParseDuration(text));
    return duration.count();
  }
  if (const auto number = ParseNumber<int64_t>(Trim(text))) return *number;
  return Error(Code::kInvalidConfig, "{} is not a whole number", Excerpt(text));
}

}  // namespace

Result<Millis> ParseDuration(std::string_view text) {
  static constexpr Unit kUnits[] = {{"ms,milli,millis,millisecond,milliseconds", 1},
                                    {"s,sec,secs,second,seconds", 1000},
                                    {"m,min,mins,minute,minutes", 60'000},
                                    {"h,hour,hours", 3'600'000},
                                    {"d,day,days", 86'400'000}};
  if (const auto value = ParseWithUnit(text, kUnits)) return Millis(*value);
  return Error(Code::kInvalidConfig, "{} is not a duration such as 500ms, 30s, 5min, 2h or 7d",
               Excerpt(text));
}

Result<int64_t> ParseByteSize(std::string_view text) {
  static constexpr Unit kUnits[] = {{"b,byte,bytes", 1},
                                    {"k,kb,kib,kibibytes", 1LL << 10},
                                    {"m,mb,mib,mebibytes", 1LL << 20},
                                    {"g,gb,gib,gibibytes", 1LL << 30},
                                    {"t,tb,tib,tebibytes", 1LL << 40}};
  if (const auto value = ParseWithUnit(text, kUnits)) return *value;
  return Error(Code::kInvalidConfig, "{} is not a size such as 512kb, 64mb or 1gb", Excerpt(text));
}

Status Option::Check(std::string_view value) const {
  if (kind == Kind::kText || kind == Kind::kSecret) return Status::OK();
  if (kind == Kind::kFlag || kind == Kind::kChoice) {
    const auto allowed = SplitList(kind == Kind::kFlag ? "true,false" : choices);
    if (std::ranges::count(allowed, ToLower(Trim(value))) > 0) return Status::OK();
    return Error(Code::kInvalidConfig, "'{}': {} is not supported; use {}", key, Excerpt(value),
                 Join(allowed, " or "));
  }
  const auto number = ParseOptionNumber(kind, value);
  ARROW_RETURN_NOT_OK(WithContext(number.status(), Quote(key, '\'')));
  if (*number >= min && *number <= max) return Status::OK();
  const char* unit = kind == Kind::kDuration ? " ms" : kind == Kind::kBytes ? " bytes" : "";
  return Error(Code::kInvalidConfig, "'{}' is {}, but must be at {} {}{}", key, Excerpt(value),
               *number < min ? "least" : "most", *number < min ? min : max, unit);
}

std::string Option::Text(const Properties& values) const {
  const auto found = values.find(key);
  const std::string_view text = found == values.end() ? fallback : found->second;
  return kind == Kind::kText || kind == Kind::kSecret ? std::string(text) : ToLower(Trim(text));
}

bool Option::Flag(const Properties& values) const { return Text(values) == "true"; }

int64_t Option::Number(const Properties& values) const {
  return ParseOptionNumber(kind, Text(values)).ValueOrDie();
}

Status CheckOptions(std::span<const Option* const> known, const Properties& values,
                    std::string_view what) {
  for (const auto& [key, value] : values) {
    const auto option = std::ranges::find(known, key, &Option::key);
    if (option == known.end()) {
      std::vector<std::string> keys;
      for (const Option* candidate : known) keys.emplace_back(candidate->key);
      return Error(Code::kInvalidConfig, "unknown {} {}{}", what, Excerpt(key),
                   DidYouMean(key, keys));
    }
    ARROW_RETURN_NOT_OK((*option)->Check(value));
  }
  return Status::OK();
}

}  // namespace tarn
