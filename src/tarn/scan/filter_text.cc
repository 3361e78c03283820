#include "tarn/scan/filter_text.h"

#include <algorithm>

#include "tarn/base/text.h"
#include "tarn/textio/value_parser.h"

namespace tarn {
namespace {

class FilterParser {
 public:
  FilterParser(std::string_view text, const std::vector<Field>& columns)
      : rest_(Trim(text)), columns_(columns) {}

  Result<Filter> Parse() && {
    if (rest_.empty()) return Filter();
    do {
      ARROW_RETURN_NOT_OK(AddCondition());
    } while (Accept("AND"));
    if (!rest_.empty()) return Expected("AND or the end (for OR, use IN, or a SELECT)");
    return std::move(filter_);
  }

 private:
  static bool IsBare(char c) {
    return !IsSpace(c) && std::string_view("=<>!(),'\"`").find(c) == std::string_view::npos;
  }

  std::string_view BareText() const {
    return rest_.substr(0, std::ranges::find_if_not(rest_, IsBare) - rest_.begin());
  }

  void Skip(size_t size) { rest_ = Trim(rest_.substr(size)); }

  bool Accept(std::string_view token) {
    const bool found =
        IsLetter(token[0]) ? EqualsIgnoreCase(BareText(), token) : rest_.starts_with(token);
    if (found) Skip(token.size());
    return found;
  }

  Status Expect(std::string_view token) { return Accept(token) ? Status::OK() : Expected(token); }

  Status Expected(std::string_view what) const {
    return Error(Code::kInvalid, "expected {}, but found {}", what,
                 rest_.empty() ? "the end" : Excerpt(rest_));
  }

  /// Bare, or in one of these quotes, which is doubled inside.
  Result<std::string> Text(std::string_view quotes, std::string_view what) {
    if (rest_.empty() || quotes.find(rest_[0]) == std::string_view::npos) {
      std::string bare(BareText());
      if (bare.empty()) return Expected(what);
      Skip(bare.size());
      return bare;
    }
    std::string text;
    for (size_t at = 1; at < rest_.size(); ++at) {
      const bool is_quote = rest_[at] == rest_[0];
      if (is_quote) ++at;
      if (is_quote && !rest_.substr(at).starts_with(rest_[0])) {
        Skip(at);
        return text;
      }
      text += rest_[at];
    }
    return Error(Code::kInvalid, "the quote that starts {} is not closed", Excerpt(rest_));
  }

  Result<Datum> Value(const Field& column) {
    if (Accept("NULL"))
      return Error(Code::kInvalid, "nothing equals NULL; write IS NULL or IS NOT NULL");
    DataType type = column.type;
    if (type.kind == TypeKind::kChar) type = {TypeKind::kString};
    // Any time that the column's unit can count may be compared with.
    if (type.HasPrecision() && type.kind != TypeKind::kDecimal)
      type.precision = (type.precision + 2) / 3 * 3;
    if (type.kind != TypeKind::kString)
      (void)(Accept("DATE") || Accept("TIME") || Accept("TIMESTAMP"));
    // A bare word could as well be a column, which is not supported.
    if (type.kind == TypeKind::kString && !rest_.starts_with('\''))
      return Expected("text in single quotes");
    ARROW_ASSIGN_OR_RAISE(const std::string text, Text("'", "a value"));
    Datum value;
    ARROW_RETURN_NOT_OK(
        WithContext(ParseScalar(text, type, value), "column " + Excerpt(column.name)));
    return value;
  }

  Status AddValue(int column) {
    return Value(columns_[column]).Value(&filter_.back().values.emplace_back());
  }

  Status Add(int column, Condition::Test test) {
    filter_.push_back({column, test});
    return AddValue(column);
  }

  Status AddCondition() {
    using enum Condition::Test;
    constexpr std::pair<std::string_view, Condition::Test> kComparisons[] = {
        {"<=", kAtMost}, {">=", kAtLeast}, {"<>", kNotIn}, {"!=", kNotIn},
        {"<", kLess},    {">", kGreater},  {"==", kIn},    {"=", kIn}};
    ARROW_ASSIGN_OR_RAISE(const std::string name, Text("\"`", "a column"));
    ARROW_ASSIGN_OR_RAISE(const int column, FindField(columns_, name, Code::kInvalid));
    if (const DataType& type = columns_[column].type; type.IsNested()) {
      return Error(Code::kInvalid, "{} is {}, which only a SELECT can filter on", Excerpt(name),
                   type.ToSql());
    }
    if (Accept("IS")) {
      filter_.push_back({column, Accept("NOT") ? kIsNotNull : kIsNull});
      return Expect("NULL");
    }
    if (Accept("BETWEEN")) {
      ARROW_RETURN_NOT_OK(Add(column, kAtLeast));
      ARROW_RETURN_NOT_OK(Expect("AND"));
      return Add(column, kAtMost);
    }
    for (const auto& [symbol, test] : kComparisons) {
      if (Accept(symbol)) return Add(column, test);
    }
    const bool negated = Accept("NOT");
    if (!Accept("IN")) return Expected(negated ? "IN" : "a comparison, IN, BETWEEN or IS");
    ARROW_RETURN_NOT_OK(Expect("("));
    ARROW_RETURN_NOT_OK(Add(column, negated ? kNotIn : kIn));
    while (Accept(",")) ARROW_RETURN_NOT_OK(AddValue(column));
    return Expect(")");
  }

  std::string_view rest_;
  const std::vector<Field>& columns_;
  Filter filter_;
};

}  // namespace

Result<Filter> ParseFilter(std::string_view text, const std::vector<Field>& columns) {
  auto filter = FilterParser(text, columns).Parse();
  ARROW_RETURN_NOT_OK(WithContext(filter.status(), "the filter is wrong"));
  return filter;
}

}  // namespace tarn
