#include "tarn/model/auto_partition.h"

#include <algorithm>

#include "tarn/base/calendar.h"
#include "tarn/base/text.h"
#include "tarn/model/partition_name.h"
#include "tarn/model/table_options.h"

namespace tarn {
namespace {

constexpr char kDateFormat[] = "yyyy-MM-dd";

/// The column that holds the time, if the options name one or there is no choice.
const Field* TimeColumnOf(const TableDescriptor& table) {
  const std::vector<std::string>& keys = table.partition_keys;
  std::string name = table_option::kAutoPartitionKey.Text(table.properties);
  if (name.empty() && keys.size() == 1) name = keys[0];
  const auto column = std::ranges::find(table.schema.columns, name, &Field::name);
  return std::ranges::count(keys, name) > 0 && column != table.schema.columns.end() ? &*column
                                                                                    : nullptr;
}

Status BadOption(const Option& option, std::string_view problem) {
  return Error(Code::kInvalidConfig, "'{}' {}", option.key, problem);
}

}  // namespace

void AutoPartitioning::Complete(TableDescriptor& table) {
  using namespace table_option;
  if (!kAutoPartition.Flag(table.properties)) return;
  if (table.partition_keys.size() > 1) table.properties.emplace(kAutoPartitionAhead.key, "0");
  if (const Field* column = TimeColumnOf(table);
      column != nullptr && column->type.kind == TypeKind::kDate) {
    table.properties.emplace(kAutoPartitionFormat.key, kDateFormat);
  }
}

Result<std::optional<AutoPartitioning>> AutoPartitioning::Of(const TableDescriptor& table) {
  using namespace table_option;
  const Properties& options = table.properties;
  const std::vector<std::string>& keys = table.partition_keys;
  if (!kAutoPartition.Flag(options)) return std::nullopt;
  if (keys.empty())
    return BadOption(kAutoPartition, "needs a table that is PARTITIONED BY a column");
  const Field* column = TimeColumnOf(table);
  if (column == nullptr)
    return BadOption(kAutoPartitionKey, "must be one of the partition keys: " + Join(keys));

  constexpr std::string_view kDefaultFormats[] = {"yyyy", "yyyyQ", "yyyyMM", "yyyyMMdd",
                                                  "yyyyMMddHH"};
  const std::vector<std::string> units = SplitList(kAutoPartitionUnit.choices);
  const auto unit = std::ranges::find(units, kAutoPartitionUnit.Text(options)) - units.begin();
  const std::string fields(kDefaultFormats[unit]);
  AutoPartitioning result;
  result.key_ = std::ranges::find(keys, column->name) - keys.begin();
  result.unit_ = static_cast<Unit>(unit);
  result.format_ =
      kAutoPartitionFormat.IsSet(options) ? kAutoPartitionFormat.Text(options) : fields;
  result.ahead_ = kAutoPartitionAhead.Number(options);
  result.kept_ = kAutoPartitionKept.Number(options);
  if (keys.size() > 1 && result.ahead_ > 0) {
    return BadOption(kAutoPartitionAhead,
                     "must be 0 with several partition keys, as the other values are unknown");
  }
  const TypeKind kind = column->type.kind;
  const bool fits = kind == TypeKind::kDate
                        ? result.format_ == kDateFormat && result.unit_ == Unit::kDay
                    : kind == TypeKind::kInt || kind == TypeKind::kBigInt
                        ? result.format_ == fields
                        : kind == TypeKind::kString || kind == TypeKind::kChar;
  if (!fits) {
    return Error(
        Code::kInvalidConfig,
        "no value of '{}', a {}, would name an automatic partition. Use a STRING; an INT or "
        "BIGINT with the default format; or a DATE by day, as '{}'",
        column->name, SqlName(kind), kDateFormat);
  }
  ARROW_RETURN_NOT_OK(result.ParseFormat(fields));
  ARROW_RETURN_NOT_OK(result.ParseZone(kAutoPartitionZone.Text(options)));
  return result;
}

// The fields are of fixed width and largest first, so values sort as their times do.
Status AutoPartitioning::ParseFormat(const std::string& fields) {
  std::string seen;
  bool quoted = false;
  for (const char c : format_) {
    if (c == '\'') {
      quoted = !quoted;
    } else if (quoted || !IsLetter(c)) {
      parts_.push_back({c});
    } else {
      const char letter = c == 'u' ? 'y' : c == 'q' ? 'Q' : c == 'L' ? 'M' : c;
      if (!seen.ends_with(letter)) parts_.push_back({letter});
      // Separators inside a field would leave its width short.
      if (parts_.back().letter == letter) ++parts_.back().width, seen += letter;
    }
  }
  if (seen != fields || quoted) {
    return BadOption(
        table_option::kAutoPartitionFormat,
        fmt::format("must have the fields of {}, in that order, for this time unit", fields));
  }
  return WithContext(ValidateName(ValueAt(0, 0), "the partition", Code::kInvalidConfig),
                     Quote(table_option::kAutoPartitionFormat.key, '\''));
}

Status AutoPartitioning::ParseZone(const std::string& name) {
  std::string_view offset = name;
  if (offset.starts_with("UTC") || offset.starts_with("GMT")) offset.remove_prefix(3);
  if (offset.empty() && !name.empty()) return Status::OK();
  // Java reads a bare "+08:00" as GMT, so it is refused, and clients cannot disagree.
  if (name.starts_with("GMT+") || name.starts_with("GMT-")) {
    const auto parts = SplitList(offset.substr(1), ':');
    const int hours =
        parts.empty() || parts.size() > 2 ? -1 : ParseNumber<int>(parts[0]).value_or(-1);
    const int minutes = parts.size() == 2 ? ParseNumber<int>(parts[1]).value_or(-1) : 0;
    if (hours >= 0 && hours < 24 && minutes >= 0 && minutes < 60) {
      offset_ = std::chrono::minutes((hours * 60 + minutes) * (offset[0] == '-' ? -1 : 1));
      return Status::OK();
    }
  }
  try {
    zone_ = std::chrono::locate_zone(name);
    return Status::OK();
  } catch (const std::runtime_error&) {
    return BadOption(
        table_option::kAutoPartitionZone,
        fmt::format("is {}, not a zone such as UTC, Asia/Tokyo or GMT+05:30", Excerpt(name)));
  }
}

std::string AutoPartitioning::ValueAt(int64_t now_ms, int64_t units) const {
  const int64_t utc = FloorDiv<int64_t>(now_ms, 1000) + (unit_ == Unit::kHour ? units * 3600 : 0);
  const auto offset =
      zone_ == nullptr
          ? offset_
          : zone_->get_info(std::chrono::sys_seconds(std::chrono::seconds(utc))).offset;
  const int64_t hours = FloorDiv<int64_t>(utc + offset.count(), 3600);
  const CivilDate date =
      CivilDate::FromDays(FloorDiv<int64_t>(hours, 24) + (unit_ == Unit::kDay ? units : 0));
  constexpr int64_t kMonthsPerUnit[] = {12, 3, 1, 0, 0};
  const int64_t months =
      date.year * 12 + date.month - 1 + units * kMonthsPerUnit[static_cast<int>(unit_)];
  const auto number_of = [&](char field) -> int64_t {
    if (field == 'y') return std::max<int64_t>(months / 12, 0);
    if (field == 'Q') return FloorMod<int64_t>(months, 12) / 3 + 1;
    if (field == 'M') return FloorMod<int64_t>(months, 12) + 1;
    return field == 'd' ? date.day : FloorMod<int64_t>(hours, 24);
  };
  std::string value;
  for (const auto& [letter, width] : parts_) {
    value += width == 0 ? std::string(1, letter) : fmt::format("{:0{}}", number_of(letter), width);
  }
  return value;
}

bool AutoPartitioning::IsInFormat(std::string_view value) const {
  ByteReader reader(value);
  const bool matches = std::ranges::all_of(parts_, [&](const Part& part) {
    if (part.width == 0) return reader.Get<char>() == part.letter;
    const auto number = ParseNumber<unsigned>(reader.Take(part.width));
    const char field = part.letter;
    const unsigned most = field == 'Q'   ? 4
                          : field == 'M' ? 12
                          : field == 'd' ? 31
                          : field == 'H' ? 23
                                         : 9999;
    return number && *number <= most && (*number > 0 || field == 'H');
  });
  return matches && reader.remaining() == 0;
}

std::vector<std::string> AutoPartitioning::Upcoming(int64_t now_ms) const {
  std::vector<std::string> names;
  names.reserve(ahead_);
  for (int64_t units = 0; units < ahead_; ++units) names.push_back(ValueAt(now_ms, units));
  return names;
}

bool AutoPartitioning::IsExpired(std::string_view partition, int64_t now_ms) const {
  const std::string value = PartitionValuesOf(partition).at(key_);
  return kept_ >= 0 && IsInFormat(value) && value < ValueAt(now_ms, -kept_);
}

Status AutoPartitioning::CheckNew(std::string_view partition, int64_t now_ms) const {
  const std::string value = PartitionValuesOf(partition).at(key_);
  if (!IsInFormat(value)) {
    return Error(Code::kInvalidPartition, "the partition value '{}' is not a time in the format {}",
                 value, format_);
  }
  if (!IsExpired(partition, now_ms)) return Status::OK();
  return Error(Code::kInvalidPartition,
               "the partition value '{}' is older than '{}', the oldest that '{}' keeps", value,
               ValueAt(now_ms, -kept_), table_option::kAutoPartitionKept.key);
}

}  // namespace tarn
