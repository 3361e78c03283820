#include "tarn/sql/duckdb/file_column.h"

#include <algorithm>
#include <optional>

#include "tarn/base/text.h"

// After the bridge, which must come before any of DuckDB's headers.
#include <duckdb/common/type_visitor.hpp>

namespace tarn::sql {
namespace {

constexpr int kWidestDecimal = 38;

bool FitDecimal(const TextSurvey& numbers) {
  return numbers.is_finite && numbers.whole_digits + numbers.scale <= kWidestDecimal;
}

bool HasLongNumber(const TextSurvey& values) {
  return !values.long_number.empty() || std::ranges::any_of(values.parts, HasLongNumber);
}

bool HasJson(const duckdb::LogicalType& type) {
  return duckdb::TypeVisitor::Contains(
      type, [](const duckdb::LogicalType& part) { return part.IsJSONType(); });
}

bool HasDecimals(const DataType& type) {
  return type.kind == TypeKind::kDecimal ||
         std::ranges::any_of(type.children, HasDecimals, &Field::type);
}

duckdb::LogicalType TextTypeOf(const duckdb::LogicalType& type) {
  std::vector<duckdb::LogicalType> inner = InnerTypes(type);
  if (inner.empty()) return type.IsJSONType() ? type : duckdb::LogicalType::VARCHAR;
  std::ranges::transform(inner, inner.begin(), TextTypeOf);
  return WithInnerTypes(type, inner);
}

/// Text in the shape of `target`, for a cast to finish. DATE marks the text that is meant as one.
duckdb::LogicalType CopiedType(const duckdb::LogicalType& type, const DataType& target) {
  using duckdb::LogicalType;
  using enum duckdb::LogicalTypeId;
  if (target.kind == TypeKind::kDate || target.kind == TypeKind::kTimestamp ||
      target.kind == TypeKind::kTimestampLtz)
    return LogicalType::DATE;
  if (target.kind == TypeKind::kArray && type.id() == LIST)
    return LogicalType::LIST(CopiedType(InnerTypes(type)[0], target.children[0].type));
  if (target.kind == TypeKind::kMap && (type.id() == MAP || type.id() == STRUCT)) {
    const DataType& value = target.children[1].type;
    const LogicalType found =
        type.id() == MAP ? duckdb::MapType::ValueType(type) : LogicalType::JSON();
    return LogicalType::MAP(LogicalType::VARCHAR, CopiedType(found, value));
  }
  if (target.kind == TypeKind::kRow && type.id() == STRUCT) {
    auto fields = duckdb::StructType::GetChildTypes(type);
    for (auto& field : fields) {
      const auto part = std::ranges::find_if(target.children, [&](const Field& each) {
        return EqualsIgnoreCase(each.name, field.first);
      });
      field.second =
          CopiedType(field.second, part == target.children.end() ? DataType() : part->type);
    }
    return LogicalType::STRUCT(std::move(fields));
  }
  return target.IsNested() ? TextTypeOf(type) : LogicalType::VARCHAR;
}

/// The type that a column is read in, given DuckDB's guess and what the statement does with it.
duckdb::LogicalType TypeForUse(duckdb::LogicalType type, const ColumnUse& use,
                               const FileSpelling& spelling) {
  using duckdb::LogicalType;
  if (use.target == nullptr) {
    const auto as_text = [](const LogicalType& part, bool is_reached) {
      return is_reached ? LogicalType(LogicalType::VARCHAR) : TextTypeOf(part);
    };
    for (const auto& [path, text] : use.texts) {
      if (!text.is_computed) type = WithPart(type, path, false, as_text).value_or(type);
    }
  } else if (type == LogicalType::VARCHAR && CopiedType(type, *use.target) == LogicalType::DATE) {
    // DuckDB guesses text if one value is not in the query's format, which still holds for the
    // rest.
    if (!spelling.timestamp_format.empty() && use.target->kind != TypeKind::kDate)
      return use.target->precision > 6 ? LogicalType::TIMESTAMP_NS : LogicalType::TIMESTAMP_TZ;
    if (!spelling.date_format.empty() && use.target->kind == TypeKind::kDate)
      return LogicalType::DATE;
  }
  return type;
}

}  // namespace

std::string RefusalSql(const std::string& column, const std::string& why) {
  return fmt::format("error({})", Quote(fmt::format("column {}: {}", Excerpt(column), why), '\''));
}

FileColumn::FileColumn(std::string name, duckdb::LogicalType type, bool is_declared, ColumnUse use,
                       const FileSpelling& spelling)
    : name_(std::move(name)),
      guess_(std::move(type)),
      type_(is_declared ? guess_ : TypeForUse(guess_, use, spelling)),
      is_declared_(is_declared),
      use_(std::move(use)),
      spelling_(spelling),
      survey_(TypeToSurvey()) {}

bool FileColumn::IsCopiedToText() const {
  return IsCopied() &&
         (use_.target->kind == TypeKind::kString || use_.target->kind == TypeKind::kChar);
}

std::string FileColumn::GivenFormat() const {
  using enum duckdb::LogicalTypeId;
  if (IsCopiedToText()) return "";
  const auto has = [&](auto id) { return duckdb::TypeVisitor::Contains(type_, id); };
  if (has(DATE) && !spelling_.date_format.empty()) return spelling_.date_format;
  return has(TIMESTAMP) || has(TIMESTAMP_TZ) || has(TIMESTAMP_NS) ? spelling_.timestamp_format : "";
}

duckdb::LogicalType FileColumn::TypeToSurvey() const {
  // A nested value in CSV is text in DuckDB's own notation.
  if (!spelling_.is_json && type_.IsNested()) return duckdb::LogicalType::VARCHAR;
  if (!GivenFormat().empty()) {
    if (is_declared_ || IsCopied()) return TextTypeOf(type_);
    // The format settles the dates, but a number beside them may be too long for a DOUBLE.
    return duckdb::TypeVisitor::VisitReplace(type_, [](const duckdb::LogicalType& part) {
      return part.IsNested() || part == duckdb::LogicalType::DOUBLE ? part : TextTypeOf(part);
    });
  }
  if (is_declared_) {
    return duckdb::TypeVisitor::VisitReplace(type_, [](const duckdb::LogicalType& part) {
      return part.IsNumeric() ? duckdb::LogicalType(duckdb::LogicalType::VARCHAR) : part;
    });
  }
  if (!IsCopied()) return type_;
  const bool may_have_commas =
      spelling_.has_semicolons && type_ == duckdb::LogicalType::DOUBLE && !IsCopiedToText();
  return may_have_commas ? type_ : CopiedType(type_, *use_.target);
}

duckdb::LogicalType FileColumn::TextType() const { return TextTypeOf(survey_.type); }

std::string FileColumn::PlainText(const std::string& text) const {
  if (!type_.IsNumeric() || IsCopiedToText()) return text;
  std::string plain = text;
  if (!spelling_.thousands.empty())
    plain = fmt::format("replace({}, {}, '')", plain, Quote(spelling_.thousands, '\''));
  if (spelling_.decimal_separator.empty()) return plain;
  return fmt::format("replace({}, {}, '.')", plain, Quote(spelling_.decimal_separator, '\''));
}

std::string FileColumn::WayToDeclare(const std::string& type) const {
  return fmt::format("{} = {{{}: {}{}}})",
                     spelling_.is_json ? "read_json(FILE, columns" : "read_csv(FILE, types",
                     Quote(name_, '\''), Quote(type, '\''), spelling_.is_json ? ", ..." : "");
}

duckdb::LogicalType FileColumn::ExactType(const TextSurvey& values, const std::string& field,
                                          Bridge& bridge) const {
  using enum duckdb::LogicalTypeId;
  const duckdb::LogicalTypeId id = values.type.id();
  std::vector<duckdb::LogicalType> inner;
  inner.reserve(values.parts.size());
  for (size_t i = 0; i < values.parts.size(); ++i) {
    inner.push_back(
        ExactType(values.parts[i],
                  id == STRUCT ? duckdb::StructType::GetChildName(values.type, i) : field, bridge));
  }
  if (!inner.empty()) return WithInnerTypes(values.type, inner);
  if (!values.long_number.empty() && FitDecimal(values))
    return duckdb::LogicalType::DECIMAL(kWidestDecimal, static_cast<uint8_t>(values.scale));
  if (!values.has_nanos || !use_.wants_nanos) return values.type;
  if (id == TIME) return TIME_NS;
  (id == TIMESTAMP_TZ ? bridge.nano_instants : bridge.nano_local_times).insert(ToLower(field));
  return TIMESTAMP_NS;
}

std::string FileColumn::Doubt(const TextSurvey& values, bool is_inner) const {
  for (const TextSurvey& part : values.parts) {
    if (std::string doubt = Doubt(part, true); !doubt.empty()) return doubt;
  }
  if (!IsCopied() && !values.long_number.empty() && !FitDecimal(values)) {
    return fmt::format(
        "{} has more digits than a DOUBLE keeps, and no DECIMAL holds all of the column; to round "
        "it, use {}, or keep its digits with 'VARCHAR'",
        Excerpt(values.long_number), WayToDeclare("DOUBLE"));
  }
  if (!values.doubtful_number.empty() && spelling_.has_semicolons && !spelling_.shows_point &&
      spelling_.decimal_separator.empty()) {
    return fmt::format(
        "{} may be a fraction or over a thousand; say which with read_csv(FILE, decimal_separator "
        "= '.'), or with decimal_separator = ',', thousands = '.'",
        Excerpt(values.doubtful_number));
  }
  // By custom, a date with points has its day first.
  const bool has_order = spelling_.shows_day_first != spelling_.shows_month_first ||
                         (!spelling_.shows_day_first && !values.lacks_points);
  std::string date = values.unclear_date;
  if (date.empty() && !has_order) date = values.doubtful_date;
  if (date.empty() && is_inner) date = values.local_date;
  if (date.empty()) return "";
  return fmt::format(
      "the order of the parts of {} is not known; give its format, as in read_{}(FILE, {}), "
      "or use `tarn produce --date-order`",
      Excerpt(date), spelling_.is_json ? "json" : "csv",
      date.find(':') == std::string::npos ? "dateformat = '%d/%m/%Y'"
                                          : "timestampformat = '%d/%m/%Y %H:%M:%S'");
}

FileColumn::Conversion FileColumn::Read(const std::string& text,
                                        const duckdb::LogicalType& exact) const {
  using enum duckdb::LogicalTypeId;
  const auto cast = [&](const std::string& value, const duckdb::LogicalType& type) {
    return fmt::format("{}CAST({} AS {})", spelling_.ignores_errors ? "TRY_" : "", value,
                       type.ToString());
  };
  const auto has = [&](auto id) { return duckdb::TypeVisitor::Contains(type_, id); };
  // DuckDB makes NULL of an instant in CSV that it cannot read.
  const bool may_lose_instants = !spelling_.is_json && has(TIMESTAMP_TZ);
  if (const std::string format = GivenFormat(); !format.empty()) {
    if (EqualsIgnoreCase(format, "iso")) return {cast(text, type_), may_lose_instants};
    if (type_.IsNested()) {
      return {cast(RefusalSql(name_,
                              "dates inside a value are read by a format only if nothing else in "
                              "the file needs its exact text; use `tarn produce --date-order`"),
                   type_),
              IsCopied() ? has(DOUBLE) && HasDecimals(*use_.target) : HasLongNumber(survey_)};
    }
    const auto by_format = [&](bool may_fail) {
      return cast(
          fmt::format("{}strptime({}, {})", may_fail ? "" : "try_", text, Quote(format, '\'')),
          type_);
    };
    // A value in another format must have its year first. A cast would take 13/01/26 for the
    // year 13.
    return {fmt::format(
                "coalesce({}, CASE WHEN regexp_matches({}, '^ *[0-9]{{4}}') THEN {} ELSE {} END)",
                by_format(false), text, cast(text, type_), by_format(!spelling_.ignores_errors)),
            may_lose_instants};
  }
  if (const std::string doubt = Doubt(survey_, false); !doubt.empty()) {
    return {fmt::format("CASE WHEN {} IS NOT NULL THEN {} END::{}", text, RefusalSql(name_, doubt),
                        exact.ToString())};
  }
  const bool is_respelled = !survey_.local_date.empty();
  const std::string value =
      is_respelled ? fmt::format("tarn_iso_date({}, {})", text, spelling_.shows_month_first)
                   : PlainText(text);
  if (is_declared_) {
    // Whatever type is asked for, DuckDB makes a DOUBLE of a fraction in JSON.
    return {cast(value, type_), is_respelled || may_lose_instants || has(DECIMAL) ||
                                    (spelling_.is_json && has(VARCHAR))};
  }
  if (IsCopied()) {
    const TypeKind kind = use_.target->kind;
    if (use_.target->IsNumber() && type_ == VARCHAR && !spelling_.is_json) {
      return {fmt::format("CASE WHEN contains({0}, ',') THEN {1} ELSE {0} END", text,
                          RefusalSql(name_,
                                     "a number has a comma; say what it is with read_csv(FILE, "
                                     "decimal_separator = ','), or with thousands = ','"))};
    }
    const bool loses_nothing = type_ == DOUBLE
                                   ? kind == TypeKind::kDouble
                                   : (type_ == BIGINT || type_ == BOOLEAN) && !IsCopiedToText() &&
                                         !use_.meets_reals && !survey_.IsNeeded();
    if (loses_nothing) return {cast(value, type_), false};
    return {value, is_respelled || exact != type_ || HasJson(type_)};
  }
  return {cast(value, exact), is_respelled || exact != type_};
}

std::string FileColumn::Guards(const std::string& text, const std::string& value,
                               const duckdb::LogicalType& exact) const {
  std::string guards;
  const auto refuse = [&](const std::string& condition, const std::string& why) {
    guards += fmt::format(" WHEN {} THEN {}", condition, RefusalSql(name_, why));
  };
  for (const auto& [path, use] : use_.texts) {
    // A format makes DuckDB read all of a nested value, also the parts that are only copied.
    if (IsCopied() ? GivenFormat().empty() || !type_.IsNested() : !use.is_computed) continue;
    duckdb::LogicalType guess, better;
    bool is_flattened = false;
    const auto checked =
        WithPart(type_, path, true, [&](const duckdb::LogicalType& part, bool is_reached) {
          guess = part;
          // DuckDB's text of a nested value is not the file's JSON, and that of JSON keeps its
          // quotes.
          is_flattened = use.is_whole && is_reached && (part.IsNested() || part.IsJSONType());
          better = !is_flattened     ? TextTypeOf(part)
                   : part.IsNested() ? duckdb::LogicalType::JSON()
                                     : duckdb::LogicalType::VARCHAR;
          return TextTypeOf(part);
        });
    if (!checked || better == guess) continue;
    const auto declared = WithPart(type_, path, false, [&](const auto&, bool) { return better; });
    refuse(is_flattened || use.is_widened ? text + " IS NOT NULL"
                                          : fmt::format("({0})::{2} IS DISTINCT FROM {1}::{2}",
                                                        value, text, checked->ToString()),
           fmt::format("the statement uses it as a {}, which would change how it is spelled in a "
                       "text column; read it as text, with {}",
                       guess.ToString(), WayToDeclare(declared.value_or(better).ToString())));
  }
  if (use_.meets_reals && !IsCopied() && exact.IsNumeric() && !exact.IsFloating()) {
    refuse(
        fmt::format("try_cast(({0})::DOUBLE AS {1}) IS DISTINCT FROM ({0})", value,
                    exact.ToString()),
        fmt::format(
            "a UNION would round it to a DOUBLE; cast the column to {} in each part of the UNION",
            exact.id() == duckdb::LogicalTypeId::DECIMAL ? exact.ToString() : "a DECIMAL"));
  }
  return guards;
}

FileColumn::Conversion FileColumn::Convert(const std::string& text, Bridge& bridge) const {
  if (is_declared_) return Read(text, type_);
  duckdb::LogicalType exact = type_;
  if (GivenFormat().empty()) exact = IsCopied() ? TextType() : ExactType(survey_, name_, bridge);
  Conversion read = Read(text, exact);
  if (const std::string guards = Guards(text, read.sql, exact); !guards.empty())
    return {fmt::format("CASE{} ELSE {} END", guards, read.sql)};
  read.is_needed = read.is_needed || type_ != guess_ || (!use_.texts.empty() && HasJson(type_));
  return read;
}

}  // namespace tarn::sql
