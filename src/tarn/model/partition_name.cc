#include "tarn/model/partition_name.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include <fmt/ranges.h>

#include "tarn/base/calendar.h"
#include "tarn/base/text.h"
#include "tarn/model/instant.h"

namespace tarn {
namespace {

constexpr int64_t kMillisPerDay = 86'400'000;

/// As Java prints a number, with '_' for the point.
template <typename Real>
std::string RealName(Real value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "Inf" : "-Inf";
  const bool plain = value == 0 || (std::abs(value) >= Real(1e-3) && std::abs(value) < Real(1e7));
  char buffer[64];
  const std::string_view text(
      buffer, std::to_chars(buffer, std::end(buffer), value,
                            plain ? std::chars_format::fixed : std::chars_format::scientific)
                  .ptr);
  const size_t exponent = text.find('e');
  std::string name(text.substr(0, exponent));
  if (name.find('.') == std::string::npos) name += ".0";
  std::ranges::replace(name, '.', '_');
  return plain ? name
               : fmt::format("{}E{}", name, std::stoi(std::string(text.substr(exponent + 1))));
}

std::string DayName(int64_t days) {
  const CivilDate date = CivilDate::FromDays(days);
  return fmt::format("{:04}-{:02}-{:02}", date.year, date.month, date.day);
}

std::string SecondName(int64_t millis) {
  return fmt::format("{:02}-{:02}-{:02}", millis / 3'600'000, millis / 60'000 % 60,
                     millis / 1000 % 60);
}

std::string TimestampName(MillisAndNanos time) {
  const int64_t of_day = FloorMod(time.millis, kMillisPerDay);
  std::string fraction = fmt::format("{:03}{:06}", of_day % 1000, time.nanos);
  fraction.erase(fraction.find_last_not_of('0') + 1);
  return fmt::format("{}-{}_{}", DayName(FloorDiv(time.millis, kMillisPerDay)), SecondName(of_day),
                     fraction);
}

}  // namespace

std::string PartitionValueText(const DataType& type, const Datum& value) {
  switch (type.kind) {
    case TypeKind::kChar:
    case TypeKind::kString:
      return std::get<std::string>(value);
    case TypeKind::kBinary:
    case TypeKind::kBytes: {
      std::string hex;
      for (const char byte : std::get<std::string>(value))
        hex += fmt::format("{:02x}", static_cast<uint8_t>(byte));
      return hex;
    }
    case TypeKind::kFloat:
      return RealName(static_cast<float>(std::get<double>(value)));
    case TypeKind::kDouble:
      return RealName(std::get<double>(value));
    case TypeKind::kBoolean:
      return std::get<int64_t>(value) != 0 ? "true" : "false";
    case TypeKind::kDate:
      return DayName(std::get<int64_t>(value));
    case TypeKind::kTime: {
      const int64_t millis = MillisAndNanos::Of(std::get<int64_t>(value), type.precision).millis;
      return fmt::format("{}_{:03}", SecondName(millis), millis % 1000);
    }
    case TypeKind::kTimestamp:
    case TypeKind::kTimestampLtz:
      return TimestampName(MillisAndNanos::Of(std::get<int64_t>(value), type.precision));
    default:
      return std::to_string(std::get<int64_t>(value));
  }
}

std::vector<std::string> PartitionValuesOf(std::string_view name) { return SplitList(name, '$'); }

PartitionNamer::PartitionNamer(const TableDescriptor& table) {
  const std::vector<Field>& all = table.schema.columns;
  for (const std::string& key : table.partition_keys) {
    const auto column = std::ranges::find(all, key, &Field::name);
    if (column == all.end()) continue;
    keys_.push_back(*column);
    columns_.push_back(static_cast<int>(column - all.begin()));
  }
}

Status PartitionNamer::AddValue(size_t key, std::string_view text, std::string& name) const {
  if (const Status valid = ValidateName(text, "the partition", Code::kInvalidPartition);
      !valid.ok()) {
    return WithContext(valid, fmt::format("column '{}'", keys_[key].name));
  }
  name.append(key > 0 ? "$" : "").append(text);
  return Status::OK();
}

Result<std::string> PartitionNamer::OfKey(const std::vector<Datum>& key) const {
  std::string name;
  for (size_t i = 0; i < keys_.size(); ++i) {
    if (key[i].IsNull()) {
      return Error(Code::kInvalidPartition, "the partition key '{}' cannot be null", keys_[i].name);
    }
    ARROW_RETURN_NOT_OK(AddValue(i, PartitionValueText(keys_[i].type, key[i]), name));
  }
  return name;
}

Result<std::string> PartitionNamer::OfRow(const std::vector<Datum>& row) const {
  std::vector<Datum> key;
  key.reserve(columns_.size());
  for (const int column : columns_) key.push_back(row[column]);
  return OfKey(key);
}

Result<std::string> PartitionNamer::OfSpec(const Properties& spec) const {
  ARROW_RETURN_NOT_OK(CheckPartial(spec));
  std::string name;
  for (size_t i = 0; i < keys_.size(); ++i) {
    const auto value = spec.find(keys_[i].name);
    if (value == spec.end()) {
      return Error(Code::kInvalidPartition, "the partition needs a value for '{}'", keys_[i].name);
    }
    ARROW_RETURN_NOT_OK(AddValue(i, value->second, name));
  }
  return name;
}

Properties PartitionNamer::SpecOf(std::string_view name) const {
  const std::vector<std::string> values = PartitionValuesOf(name);
  Properties spec;
  for (size_t i = 0; i < std::min(keys_.size(), values.size()); ++i)
    spec[keys_[i].name] = values[i];
  return spec;
}

Status PartitionNamer::CheckPartial(const Properties& spec) const {
  for (const auto& [column, value] : spec) {
    if (std::ranges::count(keys_, column, &Field::name) == 0) {
      return Error(Code::kInvalidPartition, "{} is not a partition key; the keys are {}",
                   Excerpt(column), Join(NamesOf(keys_)));
    }
  }
  return Status::OK();
}

}  // namespace tarn
