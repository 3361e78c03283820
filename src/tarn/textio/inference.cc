#include "tarn/textio/inference.h"

#include <algorithm>
#include <map>

#include <arrow/type.h>
#include <simdjson.h>

#include "tarn/base/text.h"
#include "tarn/textio/batch_rows.h"
#include "tarn/textio/change_reader.h"
#include "tarn/textio/local_text.h"
#include "tarn/textio/time_text.h"

namespace tarn {
namespace {

/// Narrows a column's type down, value by value.
class TypeGuess {
 public:
  explicit TypeGuess(const InputOptions& options)
      : comma_(options.decimal_comma), may_be_code_(options.format != InputFormat::kJson) {}

  void SeeOnlyText() { kinds_ = 0, has_value_ = true; }

  /// JSON keeps its numbers and truth values out of quotes, so with `is_string` it is neither.
  void See(std::string_view text, bool is_string) {
    text = Trim(text);
    if (text.empty() && is_string) return SeeOnlyText();
    if (text.empty() || (!is_string && IsNullWord(text))) return;
    has_value_ = true;
    if (is_string) kinds_ &= ~(kTruth | kNumber);
    if (!EqualsIgnoreCase(text, "true") && !EqualsIgnoreCase(text, "false")) kinds_ &= ~kTruth;
    if ((kinds_ & kNumber) != 0 && !SeeNumber(text)) kinds_ &= ~kNumber;
    if ((kinds_ & kInstant) != 0 && !SeeInstant(text)) kinds_ &= ~kInstant;
    if ((kinds_ & kTimeOfDay) != 0 &&
        (text.ends_with('Z') || !ParseTime(IsoTime(text).value_or(""), 3).ok()))
      kinds_ &= ~kTimeOfDay;
  }

  DataType Type() const {
    if (!has_value_ || kinds_ == 0) return {};
    if ((kinds_ & kTruth) != 0) return {TypeKind::kBoolean};
    if ((kinds_ & kNumber) != 0) {
      if (has_bare_exponent_ && !has_fraction_) return {};
      if (is_whole_) return fits_bigint_ ? DataType{TypeKind::kBigInt} : DataType{};
      if (!is_long_) return {TypeKind::kDouble};
      return whole_digits_ + scale_ <= 38 ? DataType{TypeKind::kDecimal, true, 38, scale_}
                                          : DataType{};
    }
    if ((kinds_ & kTimeOfDay) != 0) return {TypeKind::kTime, true, 3};
    if (!has_time_) return {TypeKind::kDate};
    return {has_zone_ ? TypeKind::kTimestampLtz : TypeKind::kTimestamp, true, has_nanos_ ? 9 : 6};
  }

  /// A value such as 1,2, if the column would be numbers only by reading its comma as a point.
  std::optional<std::string> NumberOrList() const {
    return has_grouped_comma_number_ || Type().kind == TypeKind::kString ? std::nullopt
                                                                         : comma_number_;
  }

 private:
  static constexpr int kTruth = 1, kNumber = 2, kInstant = 4, kTimeOfDay = 8;

  bool SeeNumber(std::string_view text) {
    if (text == "NaN" || text == "Infinity" || text == "-Infinity") {
      is_whole_ = false;
      return true;
    }
    // Postcodes and telephone numbers would lose their zeros, their plus or their spaces.
    if (text[0] == '+' || (text.size() > 1 && text[0] == '0' && IsDigit(text[1]))) return false;
    if (text.find(' ') != std::string_view::npos && text.find_first_of(".,") == std::string::npos)
      return false;
    auto plain = PlainNumber(text, comma_.value_or(false));
    // So would addresses such as 10.100.200.250 their points.
    if (!plain && !comma_ && text.find(',') != std::string_view::npos) {
      plain = PlainNumber(text, true);
      if (plain && !comma_number_) comma_number_ = text;
      if (text.find_first_not_of("0123456789,-") != std::string_view::npos)
        has_grouped_comma_number_ = true;
    }
    if (!plain) return false;
    const bool is_doubtful = !comma_ && plain != PlainNumber(text, true).value_or(*plain);
    const size_t point = plain->find_first_of(".e");
    is_whole_ = is_whole_ && point == std::string::npos && !is_doubtful;
    fits_bigint_ = fits_bigint_ && ParseNumber<int64_t>(*plain);
    // So would a code such as 12E3 its letter, unless other values show that these are numbers.
    const bool is_code = may_be_code_ && point != std::string::npos && (*plain)[point] == 'e' &&
                         text.find_first_of("+-") == std::string_view::npos;
    has_bare_exponent_ = has_bare_exponent_ || is_code;
    has_fraction_ = has_fraction_ || (point != std::string::npos && !is_code);
    if (plain->find('e') != std::string::npos) return ParseNumber<double>(*plain).has_value();
    const auto whole = static_cast<int>(std::min(point, plain->size()));
    whole_digits_ = std::max(whole_digits_, whole);
    scale_ = std::max(scale_, static_cast<int>(plain->size()) - whole - 1);
    is_long_ = is_long_ || IsTooLongForDouble(*plain);
    return true;
  }

  bool SeeInstant(std::string_view text) {
    const DateReadings readings = IsoDates(text);
    const std::string iso = readings.day_first.value_or(readings.month_first.value_or(""));
    if (std::ranges::all_of(text, IsDigit) || (readings.has_short_year && readings.has_points))
      return false;
    const bool fits_micros = ParseTimestamp(iso, 6).ok();
    if (!fits_micros && !ParseTimestamp(iso, 9).ok()) return false;
    has_nanos_ = has_nanos_ || !fits_micros;
    has_time_ = has_time_ || iso.size() > 10;
    has_zone_ = has_zone_ || iso.find_first_of("Zz+-", 10) != std::string::npos ||
                text.ends_with("UTC") || text.ends_with("GMT");
    return true;
  }

  std::optional<bool> comma_;
  bool may_be_code_;
  int kinds_ = kTruth | kNumber | kInstant | kTimeOfDay;
  bool has_value_ = false;
  bool is_whole_ = true, fits_bigint_ = true, is_long_ = false;
  bool has_bare_exponent_ = false, has_fraction_ = false;
  std::optional<std::string> comma_number_;
  bool has_grouped_comma_number_ = false;
  int whole_digits_ = 0, scale_ = 0;
  bool has_time_ = false, has_zone_ = false, has_nanos_ = false;
};

using Guesses = std::vector<std::pair<std::string, TypeGuess>>;

template <typename Visit>
void ForEachRecord(std::string_view text, char delimiter, bool is_whole,
                   const InputOptions& options, const Visit& visit) {
  CsvRecord record(options);
  while (!text.empty()) {
    const auto size = record.Read(text, delimiter, is_whole);
    if (!size) return;
    text.remove_prefix(std::min(*size + 1, text.size()));
    if (record.error.ok() && !std::ranges::all_of(record.cells, &CsvRecord::Cell::IsBlank))
      visit(record.cells);
  }
}

/// The delimiter that gives the most records of one width, and that width.
std::pair<char, size_t> ShapeOf(std::string_view sample, const InputOptions& options) {
  std::pair<char, size_t> shape(options.delimiter.value_or(','), 1);
  std::pair<size_t, size_t> best;
  for (const char usual : kUsualDelimiters) {
    const char delimiter = options.delimiter.value_or(usual);
    std::map<size_t, size_t> counts;
    ForEachRecord(sample.substr(0, 256 << 10), delimiter, true, options,
                  [&](const auto& cells) { ++counts[cells.size()]; });
    size_t records = 0;
    for (const auto& [width, count] : counts) records += count;
    for (const auto& [width, count] : counts) {
      if (width == 1 || count * 4 < records || std::pair(count, width) <= best) continue;
      best = {count, width};
      shape = {delimiter, width};
    }
  }
  return shape;
}

bool IsValue(std::string_view text, const InputOptions& options) {
  TypeGuess guess(options);
  guess.See(text, false);
  return guess.Type().kind != TypeKind::kString;
}

Guesses Headed(const std::vector<CsvRecord::Cell>& header, const InputOptions& options) {
  Guesses guesses;
  for (const CsvRecord::Cell& cell : header)
    guesses.emplace_back(Trim(cell.text), TypeGuess(options));
  return guesses;
}

Result<Guesses> GuessCsv(std::string_view sample, bool is_whole, const InputOptions& options) {
  const auto [delimiter, width] = ShapeOf(sample, options);
  const auto filled = [](const std::vector<CsvRecord::Cell>& cells) {
    return std::ranges::count_if(cells, [](const auto& cell) { return !Trim(cell.text).empty(); });
  };
  int64_t fullest = 0;
  ForEachRecord(sample, delimiter, is_whole, options, [&](const auto& cells) {
    if (cells.size() == width) fullest = std::max(fullest, filled(cells));
  });
  // `later` is for the last of the first rows that could be the header too.
  constexpr int kLatestHeader = 20;
  Guesses guesses, later;
  int rows = 0;
  ForEachRecord(sample, delimiter, is_whole, options, [&](const auto& cells) {
    if (cells.size() != width) return;
    if (guesses.empty()) {
      // A title fills few cells. A data frame's header leaves out the first, over its index.
      if (2 * (filled(cells) + (cells[0].IsBlank() ? 1 : 0)) > fullest)
        guesses = Headed(cells, options);
      return;
    }
    if (width > 1 && Trim(cells.back().text) == guesses.back().first &&
        Trim(cells[0].text).ends_with(guesses[0].first))
      return;
    for (Guesses* each : {&guesses, &later}) {
      for (size_t i = 0; i < each->size(); ++i) {
        if (cells[i].text != options.null_text) (*each)[i].second.See(cells[i].text, false);
      }
    }
    const auto is_name = [&](const auto& cell) {
      return !Trim(cell.text).empty() && !IsNullWord(cell.text) && cell.text != options.null_text &&
             !IsValue(cell.text, options);
    };
    if (++rows <= kLatestHeader && std::ranges::all_of(cells, is_name))
      later = Headed(cells, options);
  });
  const auto typed = std::ranges::count_if(
      later, [](const auto& guess) { return guess.second.Type().kind != TypeKind::kString; });
  if (width > 1 && 2 * typed >= std::ssize(later) && typed > 0) {
    return Error(Code::kInvalid,
                 "the header may be the line that starts with {} or the one with {}; remove the "
                 "lines above it, or make the table with tarn sql",
                 Excerpt(guesses[0].first), Excerpt(later[0].first));
  }
  for (const auto& [name, guess] : guesses) {
    const bool is_year = name.size() == 4 && std::ranges::all_of(name, IsDigit);
    if (IsValue(name, options) && !is_year) {
      return Error(Code::kInvalid,
                   "{} is a value, not a column's name; the first full line must name every column",
                   Excerpt(name));
    }
    // Semicolons between values are the sign of a decimal comma.
    if (const auto value = guess.NumberOrList(); value && delimiter != ';') {
      return Error(Code::kInvalid,
                   "column {}: {} may be a number or a list; --decimal comma reads it as a number, "
                   "and --decimal point keeps it as text",
                   Excerpt(name), Excerpt(*value));
    }
  }
  return guesses;
}

void SeeJsonRow(std::string_view row, const InputOptions& options,
                simdjson::ondemand::parser& parser, Guesses& guesses) {
  using simdjson::ondemand::json_type;
  const simdjson::padded_string padded(row);
  simdjson::ondemand::document document = parser.iterate(padded);
  for (simdjson::ondemand::field member : document.get_object()) {
    const std::string_view name = member.unescaped_key();
    auto guess = std::ranges::find(guesses, name, &Guesses::value_type::first);
    if (guess == guesses.end()) guess = guesses.emplace(guess, name, TypeGuess(options));
    const json_type type = member.value().type();
    if (type == json_type::object || type == json_type::array) {
      guess->second.SeeOnlyText();
    } else if (type == json_type::string) {
      guess->second.See(member.value().get_string(), true);
    } else {
      guess->second.See(member.value().raw_json_token(), false);
    }
  }
}

Guesses GuessJson(std::string_view sample, bool is_whole, InputOptions options) {
  options.decimal_comma = false;
  options.format = InputFormat::kJson;
  JsonFrames frames(sample);
  simdjson::ondemand::parser parser;
  Guesses guesses;
  while (!(sample = Trim(sample)).empty()) {
    const size_t skipped = frames.SkipPunctuation(sample);
    const auto size = skipped > 0 ? skipped : frames.RowSize(sample, is_whole);
    if (!size) break;
    // A row that is not JSON has no say. It is reported when it is read.
    std::ignore = Catching(Code::kInvalid, "", [&] {
      if (skipped == 0) SeeJsonRow(sample.substr(0, *size), options, parser, guesses);
      return Status::OK();
    });
    sample.remove_prefix(*size);
  }
  return guesses;
}

/// A log table keeps Debezium's delete marker as a column.
bool IsOwnColumn(const std::string& name) {
  return name == kDeletedColumn ||
         (!name.empty() && std::ranges::count(MarkerColumns(), name, &Field::name) == 0);
}

/// JSON under a title or a comment would be taken for CSV with that line as its header.
Status CheckHasNoJsonRows(std::string_view sample) {
  constexpr int kMostTitles = 20;
  for (int line = 1; line <= kMostTitles + 1 && !sample.empty(); ++line) {
    const size_t end = std::min(sample.find_first_of("\r\n"), sample.size());
    const std::string_view text = Trim(sample.substr(0, end));
    sample.remove_prefix(
        std::min(end + (sample.substr(end).starts_with("\r\n") ? 2 : 1), sample.size()));
    const bool is_object = (text.starts_with('{') || text.starts_with("[{")) &&
                           text.find_last_of("}],") == text.size() - 1 &&
                           text.find("\":") != std::string_view::npos;
    if (is_object || text == "{" || text == "[" || text == "[{") {
      return Error(
          Code::kInvalid,
          "line {} is JSON, but the lines above it are not; remove them or, if it is a row "
          "of CSV, use --format csv",
          line);
    }
    if (std::ranges::count(text, '"') % 2 != 0) break;  // The next lines are inside a value.
  }
  return Status::OK();
}

}  // namespace

Result<std::vector<Field>> InferColumns(std::string_view sample, bool is_whole,
                                        const InputOptions& options) {
  if (options.format == InputFormat::kDebeziumJson)
    return Error(Code::kInvalid, "change events do not show their types; create the table first");
  if (sample.starts_with(kByteOrderMark)) sample.remove_prefix(kByteOrderMark.size());
  const bool is_json = options.format ? options.format != InputFormat::kCsv : LooksLikeJson(sample);
  if (!is_json && !options.format) ARROW_RETURN_NOT_OK(CheckHasNoJsonRows(sample));
  ARROW_ASSIGN_OR_RAISE(const Guesses guesses, is_json ? GuessJson(sample, is_whole, options)
                                                       : GuessCsv(sample, is_whole, options));
  TableDescriptor table;
  for (const auto& [name, guess] : guesses) {
    if (!IsUtf8(name)) {
      return Error(Code::kInvalid, "the header is not UTF-8; name its encoding with --encoding");
    }
    if (IsOwnColumn(name)) table.schema.columns.push_back({name, guess.Type()});
  }
  if (table.schema.columns.empty()) return Error(Code::kInvalid, "the input names no columns");

  // What would stop the load is better said before there is a table.
  InputOptions trial_options = options;
  if (options.dead_letter) trial_options.dead_letter = [](auto&&...) { return Status::OK(); };
  std::vector<Field> with_meta = table.schema.columns;
  std::ranges::copy(MarkerColumns(), std::back_inserter(with_meta));
  RowReader trial(with_meta, trial_options, {MarkerColumns().size()});
  trial.Feed(sample);
  if (is_whole) trial.EndInput();
  auto row = trial.Next();
  while (row.ok() && *row != nullptr) row = trial.Next();
  ARROW_RETURN_NOT_OK(row);
  return table.schema.columns;
}

Result<std::vector<Field>> InferColumns(const arrow::Schema& schema) {
  std::vector<Field> columns;
  for (const auto& field : schema.fields()) {
    const auto type = TypeHolding(field->type());
    ARROW_RETURN_NOT_OK(WithContext(type.status(), "column " + Excerpt(field->name())));
    if (IsOwnColumn(field->name())) columns.push_back({field->name(), *type});
  }
  return columns;
}

}  // namespace tarn
