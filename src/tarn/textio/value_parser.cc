#include "tarn/textio/value_parser.h"

#include <algorithm>

#include <arrow/util/base64.h>

#include "tarn/base/text.h"
#include "tarn/textio/time_text.h"

namespace tarn {
namespace {

/// A number such as "-1.50" or "15e-1" times 10^scale, if that is whole and has at most
/// `precision` digits.
std::optional<Int128> ParseExact(std::string_view text, int precision, int scale) {
  const bool negative = text.starts_with('-');
  if (negative) text.remove_prefix(1);
  int64_t shift = scale;
  if (const size_t e = text.find_first_of("eE"); e != std::string_view::npos) {
    const auto exponent =
        ParseNumber<int16_t>(text.substr(e + (text.substr(e + 1).starts_with('+') ? 2 : 1)));
    if (!exponent) return std::nullopt;
    shift += *exponent;
    text = text.substr(0, e);
  }
  std::string digits(text);
  if (const size_t point = digits.find('.'); point != std::string::npos) {
    digits.erase(point, 1);
    shift -= static_cast<int64_t>(digits.size() - point);
  }
  if (digits.empty() || !std::ranges::all_of(digits, IsDigit)) return std::nullopt;
  digits.erase(0, digits.find_first_not_of('0'));
  if (digits.empty()) return 0;
  for (; shift < 0 && digits.back() == '0'; ++shift) digits.pop_back();
  if (shift < 0 || std::ssize(digits) + shift > precision) return std::nullopt;
  Int128 value = 0;
  for (const char digit : digits.append(shift, '0')) value = value * 10 + (digit - '0');
  return negative ? -value : value;
}

template <typename T>
bool ParseInteger(std::string_view text, Datum& out) {
  if (const auto plain = ParseNumber<T>(text)) {
    out = int64_t{*plain};
    return true;
  }
  // "5.0" is how many tools write a whole number. "5.000" may be five thousand, so it is refused.
  const auto exact =
      text.ends_with(".0") ? ParseNumber<T>(text.substr(0, text.size() - 2)) : std::nullopt;
  if (exact) out = int64_t{*exact};
  return exact.has_value();
}

template <typename T>
bool ParseReal(std::string_view text, Datum& out) {
  const auto value = ParseNumber<T>(text);
  if (value) out = double{*value};
  return value.has_value();
}

bool ParseBoolean(std::string_view text, Datum& out) {
  constexpr std::string_view kSpellings[] = {"false", "true", "0", "1", "no", "yes", "f", "t"};
  const auto* found = std::ranges::find(kSpellings, ToLower(text));
  out = int64_t{(found - kSpellings) % 2};
  return found != std::end(kSpellings);
}

Status ParseText(std::string_view text, const DataType& type, Datum& out) {
  if (!IsUtf8(text))
    return Error(Code::kInvalid,
                 "{} is not UTF-8; name the input's encoding, as in --encoding windows-1252",
                 Excerpt(text));
  if (type.kind == TypeKind::kChar && std::cmp_greater(Utf8Length(text), type.precision)) {
    return Error(Code::kInvalid, "{} is longer than CHAR({})", Excerpt(text), type.precision);
  }
  auto* reused = std::get_if<std::string>(&out);
  (reused != nullptr ? *reused : out.emplace<std::string>()) = text;
  return Status::OK();
}

Status ParseBytes(std::string_view text, const DataType& type, Datum& out) {
  Result<std::string> bytes = arrow::util::base64_decode(text);
  if (!bytes.ok() || arrow::util::base64_encode(*bytes) != text) {
    return Error(Code::kInvalid, "{} is not base64", Excerpt(text));
  }
  if (type.kind == TypeKind::kBinary && std::ssize(*bytes) != type.precision) {
    return Error(Code::kInvalid, "{} is {} bytes, not the {} of its BINARY column", Excerpt(text),
                 bytes->size(), type.precision);
  }
  out = *std::move(bytes);
  return Status::OK();
}

}  // namespace

Status NotA(std::string_view text, const DataType& type) {
  DataType shown = type;
  shown.nullable = true;
  return Error(Code::kInvalid, "{} is not a valid {}", Excerpt(text), shown.ToSql());
}

Status ParseScalar(std::string_view text, const DataType& type, Datum& out) {
  if (type.kind == TypeKind::kString || type.kind == TypeKind::kChar)
    return ParseText(text, type, out);
  text = Trim(text);
  const std::string_view number =
      text.starts_with('+') && !text.starts_with("+-") ? text.substr(1) : text;
  bool parsed = false;
  switch (type.kind) {
    case TypeKind::kBoolean:
      parsed = ParseBoolean(text, out);
      break;
    case TypeKind::kTinyInt:
      parsed = ParseInteger<int8_t>(number, out);
      break;
    case TypeKind::kSmallInt:
      parsed = ParseInteger<int16_t>(number, out);
      break;
    case TypeKind::kInt:
      parsed = ParseInteger<int32_t>(number, out);
      break;
    case TypeKind::kBigInt:
      parsed = ParseInteger<int64_t>(number, out);
      break;
    case TypeKind::kFloat:
      parsed = ParseReal<float>(number, out);
      break;
    case TypeKind::kDouble:
      parsed = ParseReal<double>(number, out);
      break;
    case TypeKind::kDecimal: {
      const auto unscaled = ParseExact(number, type.precision, type.scale);
      parsed = unscaled.has_value();
      out = unscaled.value_or(0);
      break;
    }
    case TypeKind::kBytes:
    case TypeKind::kBinary:
      return ParseBytes(text, type, out);
    case TypeKind::kDate:
      return ParseDate(text).Value(&out.emplace<int64_t>());
    case TypeKind::kTime:
      return ParseTime(text, type.precision).Value(&out.emplace<int64_t>());
    case TypeKind::kTimestamp:
    case TypeKind::kTimestampLtz:
      return ParseTimestamp(text, type.precision).Value(&out.emplace<int64_t>());
    default:
      break;
  }
  return parsed ? Status::OK() : NotA(text, type);
}

Status SetNull(const DataType& type, Datum& out) {
  out = Datum();
  return type.nullable ? Status::OK()
                       : Error(Code::kInvalid, "a value is required, but there is none");
}

std::string FoldedName(std::string_view name) {
  std::string folded = ToLower(name);
  for (size_t at = 0; (at = folded.find("\u00a0")) != std::string::npos;) folded.erase(at, 2);
  std::erase_if(folded, [](char c) { return IsSpace(c) || c == '_' || c == '-'; });
  return folded.insert(0, name.substr(0, name.find_first_not_of('_')));
}

Result<int> MatchField(const std::vector<Field>& fields, std::string_view name) {
  if (const auto exact = std::ranges::find(fields, name, &Field::name); exact != fields.end())
    return static_cast<int>(exact - fields.begin());
  const std::string folded = FoldedName(name);
  const auto alike = [&](const Field& field) { return FoldedName(field.name) == folded; };
  if (std::ranges::count_if(fields, alike) != 1) return FindField(fields, name, Code::kInvalid);
  return static_cast<int>(std::ranges::find_if(fields, alike) - fields.begin());
}

Status FillRow(const std::vector<Field>& fields, const std::vector<std::string>& names,
               std::vector<Datum>& parts,
               const std::function<Status(size_t, const DataType&, Datum&)>& read) {
  constexpr size_t kMissing = SIZE_MAX;
  std::vector<size_t> sources(fields.size(), kMissing);
  for (size_t i = 0; i < names.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(const int field, MatchField(fields, names[i]));
    if (std::exchange(sources[field], i) != kMissing)
      return Error(Code::kInvalid, "column {} is given twice", Excerpt(names[i]));
  }
  parts.resize(fields.size());
  for (size_t i = 0; i < fields.size(); ++i) {
    const Status status = sources[i] == kMissing ? SetNull(fields[i].type, parts[i])
                                                 : read(sources[i], fields[i].type, parts[i]);
    if (!status.ok()) return WithContext(status, "column " + Excerpt(fields[i].name));
  }
  return Status::OK();
}

Status CheckKeysDiffer(const std::vector<Datum>& parts) {
  std::vector<const Datum*> keys;
  for (size_t i = 0; i < parts.size(); i += 2) keys.push_back(&parts[i]);
  const auto less = [](const Datum* a, const Datum* b) { return IsLess(*a, *b); };
  std::ranges::sort(keys, less);
  if (std::ranges::adjacent_find(keys, std::not_fn(less)) == keys.end()) return Status::OK();
  return Error(Code::kInvalid, "a key of the map is given twice");
}

}  // namespace tarn
