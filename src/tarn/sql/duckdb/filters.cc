// The conditions of a query that the server can prune by.

#include <arrow/type.h>
#include <arrow/type_traits.h>

#include "tarn/base/bytes.h"
#include "tarn/base/text.h"
#include "tarn/serde/times.h"
#include "tarn/sql/duckdb/bridge.h"
#include "tarn/textio/time_text.h"

// After the bridge, which must come before any of DuckDB's headers.
#include <duckdb/planner/expression/list.hpp>

namespace tarn::sql {
namespace {

using duckdb::Expression;
using duckdb::ExpressionClass;
using duckdb::ExpressionType;
using duckdb::LogicalTypeId;

constexpr int64_t kNanosPerSecond = 1'000'000'000;

/// How many nanoseconds one of a date's or a timestamp's units has, and 0 for any other type.
int64_t NanosPerUnit(const duckdb::LogicalType& type) {
  switch (type.id()) {
    case LogicalTypeId::DATE:
      return 86'400 * kNanosPerSecond;
    case LogicalTypeId::TIMESTAMP_SEC:
      return kNanosPerSecond;
    case LogicalTypeId::TIMESTAMP_MS:
      return 1'000'000;
    case LogicalTypeId::TIMESTAMP:
    case LogicalTypeId::TIMESTAMP_TZ:
      return 1000;
    default:
      return type.id() == LogicalTypeId::TIMESTAMP_NS ? 1 : 0;
  }
}

class FilterWriter {
 public:
  explicit FilterWriter(const arrow::FieldVector& columns) : columns_(columns) {}

  void Add(const Expression& condition) {
    const ExpressionType type = condition.GetExpressionType();
    if (condition.GetExpressionClass() == ExpressionClass::BOUND_COMPARISON) {
      const auto& sides = condition.Cast<duckdb::BoundComparisonExpression>();
      Compare(*sides.left, type, *sides.right);
      if (SymbolOf(type) != nullptr)
        Compare(*sides.right, duckdb::FlipComparisonExpression(type), *sides.left);
    } else if (condition.GetExpressionClass() == ExpressionClass::BOUND_BETWEEN) {
      const auto& between = condition.Cast<duckdb::BoundBetweenExpression>();
      Compare(*between.input, between.LowerComparisonType(), *between.lower);
      Compare(*between.input, between.UpperComparisonType(), *between.upper);
    } else if (condition.GetExpressionClass() == ExpressionClass::BOUND_OPERATOR) {
      AddOperator(type, condition.Cast<duckdb::BoundOperatorExpression>().children);
    } else if (type == ExpressionType::CONJUNCTION_AND) {
      for (const auto& part : condition.Cast<duckdb::BoundConjunctionExpression>().children)
        Add(*part);
    }
  }

  std::string Text() const { return Join(conditions_, " AND "); }

 private:
  static const char* SymbolOf(ExpressionType comparison) {
    switch (comparison) {
      case ExpressionType::COMPARE_EQUAL:
        return "=";
      case ExpressionType::COMPARE_NOTEQUAL:
        return "<>";
      case ExpressionType::COMPARE_LESSTHAN:
        return "<";
      case ExpressionType::COMPARE_LESSTHANOREQUALTO:
        return "<=";
      case ExpressionType::COMPARE_GREATERTHAN:
        return ">";
      default:
        return comparison == ExpressionType::COMPARE_GREATERTHANOREQUALTO ? ">=" : nullptr;
    }
  }

  static const duckdb::Value* ConstantOf(const Expression& expression) {
    if (expression.GetExpressionClass() != ExpressionClass::BOUND_CONSTANT) return nullptr;
    const duckdb::Value& value = expression.Cast<duckdb::BoundConstantExpression>().value;
    return value.IsNull() ? nullptr : &value;
  }

  /// Nothing for a type whose text the server reads otherwise.
  static std::optional<std::string> LiteralOf(const Expression& expression) {
    const duckdb::Value* value = ConstantOf(expression);
    if (value == nullptr) return std::nullopt;
    if (value->type().id() == LogicalTypeId::VARCHAR)
      return Quote(duckdb::StringValue::Get(*value), '\'');
    if (value->type().IsNumeric() || value->type().id() == LogicalTypeId::BOOLEAN)
      return value->ToString();
    return std::nullopt;
  }

  const arrow::Field* ColumnOf(const Expression& expression) const {
    if (expression.GetExpressionClass() != ExpressionClass::BOUND_COLUMN_REF) return nullptr;
    const auto& field =
        columns_.at(expression.Cast<duckdb::BoundColumnRefExpression>().binding.column_index);
    return field == nullptr || arrow::is_nested(field->type()->id()) ? nullptr : field.get();
  }

  void Put(const arrow::Field& column, std::string_view test, std::string_view value = "") {
    conditions_.push_back(
        fmt::format("{} {}{}{}", Quote(column.name(), '"'), test, value.empty() ? "" : " ", value));
  }

  void Compare(const Expression& subject, ExpressionType comparison, const Expression& other) {
    const char* symbol = SymbolOf(comparison);
    if (symbol == nullptr) return;
    if (NanosPerUnit(subject.return_type) > 0) return CompareTimes(subject, symbol, other);
    const auto literal = LiteralOf(other);
    if (const arrow::Field* column = ColumnOf(subject); column != nullptr && literal)
      Put(*column, symbol, *literal);
  }

  /// A date or a timestamp, perhaps cast to another, is held between the instants that can pass.
  void CompareTimes(const Expression& subject, std::string_view symbol, const Expression& other) {
    const Expression& source = subject.GetExpressionClass() == ExpressionClass::BOUND_CAST
                                   ? *subject.Cast<duckdb::BoundCastExpression>().child
                                   : subject;
    const arrow::Field* column = ColumnOf(source);
    const duckdb::Value* value = ConstantOf(other);
    if (column == nullptr || value == nullptr || NanosPerUnit(source.return_type) == 0 ||
        symbol == "<>")
      return;
    const Int128 unit = NanosPerUnit(value->type());
    const bool is_date = value->type().id() == LogicalTypeId::DATE;
    const Int128 instant =
        unit * (is_date ? value->GetValueUnsafe<int32_t>() : value->GetValueUnsafe<int64_t>());
    // A cast to a date cuts the time off. One to a coarser timestamp may round either way.
    const Int128 slack = !is_date && unit > NanosPerUnit(source.return_type) ? unit : 0;
    if (symbol[0] != '<') Bound(*column, ">=", instant + (symbol == ">" ? unit : 0) - slack);
    if (symbol[0] != '>') Bound(*column, "<=", instant + (symbol == "<" ? 0 : unit) - 1 + slack);
  }

  void Bound(const arrow::Field& column, std::string_view symbol, Int128 nanos) {
    // From 1700 to 2200, which every unit can hold.
    if (nanos < Int128{-8'520'336'000} * kNanosPerSecond ||
        nanos > Int128{7'258'118'400} * kNanosPerSecond)
      return;
    const int64_t units = TimeUnitsOf(*column.type());
    const auto count = FloorDiv(static_cast<int64_t>(nanos),
                                units == 0 ? 86'400 * kNanosPerSecond : kNanosPerSecond / units);
    Put(column, symbol,
        Quote(units == 0 ? FormatDate(count) : FormatTimestamp(count, units), '\''));
  }

  void AddOperator(ExpressionType type,
                   const duckdb::vector<duckdb::unique_ptr<Expression>>& operands) {
    const arrow::Field* column = operands.empty() ? nullptr : ColumnOf(*operands[0]);
    if (column == nullptr) return;
    if (type == ExpressionType::OPERATOR_IS_NULL) Put(*column, "IS NULL");
    if (type == ExpressionType::OPERATOR_IS_NOT_NULL) Put(*column, "IS NOT NULL");
    constexpr size_t kLongestList = 100;
    if (type != ExpressionType::COMPARE_IN || operands.size() > kLongestList) return;
    std::vector<std::string> literals;
    for (size_t i = 1; i < operands.size(); ++i) {
      const auto literal = LiteralOf(*operands[i]);
      if (!literal) return;
      literals.push_back(*literal);
    }
    Put(*column, "IN", fmt::format("({})", Join(literals)));
  }

  const arrow::FieldVector& columns_;
  std::vector<std::string> conditions_;
};

}  // namespace

std::string FilterTextOf(const duckdb::vector<duckdb::unique_ptr<Expression>>& conditions,
                         const arrow::FieldVector& columns) {
  FilterWriter writer(columns);
  for (const auto& condition : conditions) writer.Add(*condition);
  return writer.Text();
}

}  // namespace tarn::sql
