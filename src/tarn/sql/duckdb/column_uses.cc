#include "tarn/sql/duckdb/column_uses.h"

#include <algorithm>

#include "tarn/base/text.h"
#include "tarn/sql/duckdb/bridge.h"

// After the bridge, which must come before any of DuckDB's headers.
#include <duckdb/parser/expression/columnref_expression.hpp>
#include <duckdb/parser/expression/star_expression.hpp>
#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/statement/insert_statement.hpp>
#include <duckdb/parser/tableref/joinref.hpp>

namespace tarn::sql {
namespace {

bool HasNanos(const DataType& type) {
  if (type.kind >= TypeKind::kTime && type.kind <= TypeKind::kTimestampLtz)
    return type.precision > 6;
  return std::ranges::any_of(type.children, HasNanos, &Field::type);
}

const DataType* TypeOfNamesake(const std::vector<Field>& columns, const std::string& name) {
  const auto found = std::ranges::find_if(
      columns, [&](const Field& column) { return EqualsIgnoreCase(column.name, name); });
  return found == columns.end() ? nullptr : &found->type;
}

/// Adds the conditions of joins to `text`. False if a name in the select list may be another than
/// a file's or a table's own.
bool NoteJoins(const duckdb::TableRef& from, std::string& text) {
  using enum duckdb::TableReferenceType;
  if (!from.column_name_alias.empty()) return false;
  if (from.type != JOIN) return from.type == BASE_TABLE || from.type == TABLE_FUNCTION;
  const auto& join = from.Cast<duckdb::JoinRef>();
  text += fmt::format("{} {} ", join.condition ? join.condition->ToString() : "",
                      Join(join.using_columns));
  return join.ref_type != duckdb::JoinRefType::NATURAL && NoteJoins(*join.left, text) &&
         NoteJoins(*join.right, text);
}

}  // namespace

ColumnUses::ColumnUses(const duckdb::InsertStatement& insert, const std::vector<Field>& columns)
    : columns_(columns),
      named_(insert.columns),
      is_by_name_(insert.column_order == duckdb::InsertColumnOrder::INSERT_BY_NAME) {
  using enum duckdb::ExpressionClass;
  if (insert.select_statement == nullptr || !insert.cte_map.map.empty() ||
      insert.select_statement->node->type != duckdb::QueryNodeType::SELECT_NODE)
    return;
  const auto& select = insert.select_statement->node->Cast<duckdb::SelectNode>();
  if (!select.cte_map.map.empty() || !NoteJoins(*select.from_table, computations_)) return;
  const auto note = [&](const duckdb::unique_ptr<duckdb::ParsedExpression>& expression) {
    if (expression != nullptr) computations_ += expression->ToString() + " ";
  };
  bool positions_are_known = true;
  for (const auto& expression : select.select_list) {
    Item item{.alias = expression->GetAlias()};
    const auto* star = dynamic_cast<const duckdb::StarExpression*>(expression.get());
    if (expression->GetExpressionClass() == COLUMN_REF) {
      // A longer name may be that of a column's field.
      const auto& parts = expression->Cast<duckdb::ColumnRefExpression>().column_names;
      item.column = parts.back();
      for (size_t i = 0; i + 1 < parts.size(); ++i) computations_ += parts[i] + " ";
    } else if (star != nullptr && !star->columns && star->rename_list.empty()) {
      item.is_star = true;
      for (const auto& name : star->exclude_list) item.excluded.push_back(name.column);
      for (const auto& [name, replacement] : star->replace_list) {
        computations_ += name + " ";
        note(replacement);
      }
      positions_are_known =
          positions_are_known && select.from_table->type != duckdb::TableReferenceType::JOIN;
    } else {
      note(expression);
      // These may stand for several columns.
      const std::string text = ToLower(expression->ToString());
      positions_are_known = positions_are_known && star == nullptr &&
                            text.find("columns(") == std::string::npos &&
                            text.find("unnest(") == std::string::npos;
    }
    if (positions_are_known) items_.push_back(std::move(item));
  }
  note(select.where_clause);
  note(select.having);
  note(select.qualify);
  // These may name a column by its position, or take all.
  computes_all_ = !positions_are_known || !select.groups.group_expressions.empty() ||
                  select.aggregate_handling != duckdb::AggregateHandling::STANDARD_HANDLING;
  for (const auto& modifier : select.modifiers) {
    if (modifier->type == duckdb::ResultModifierType::DISTINCT_MODIFIER) computes_all_ = true;
    if (modifier->type != duckdb::ResultModifierType::ORDER_MODIFIER) continue;
    for (const auto& order : modifier->Cast<duckdb::OrderModifier>().orders) {
      const auto kind = order.expression->GetExpressionClass();
      computes_all_ = computes_all_ || kind == CONSTANT || kind == STAR;
      note(order.expression);
    }
  }
  computations_ = ToLower(computations_);
  for (const char* any_column : {"select *", ".*", "columns(", "#"})
    computes_all_ = computes_all_ || computations_.find(any_column) != std::string::npos;
}

const DataType* ColumnUses::TargetOf(size_t position, const std::string& name) const {
  if (!is_by_name_ && named_.empty())
    return position < columns_.size() ? &columns_[position].type : nullptr;
  if (!is_by_name_ && position >= named_.size()) return nullptr;
  return TypeOfNamesake(columns_, is_by_name_ ? name : named_[position]);
}

bool ColumnUses::Mentions(const std::string& name) const {
  const auto is_in_word = [&](size_t at) {
    const char c = at < computations_.size() ? computations_[at] : ' ';
    return IsLetter(c) || IsDigit(c) || c == '_';
  };
  const std::string word = duckdb::StringUtil::Replace(ToLower(name), "\"", "\"\"");
  for (size_t at = 0; !word.empty() && (at = computations_.find(word, at)) != std::string::npos;
       ++at) {
    if (!is_in_word(at - 1) && !is_in_word(at + word.size())) return true;
  }
  return false;
}

std::vector<ColumnUse> ColumnUses::Of(const std::vector<std::string>& names) const {
  std::vector<ColumnUse> uses(
      names.size(), {.wants_nanos = std::ranges::any_of(columns_, HasNanos, &Field::type)});
  // Where the way of the columns is not known, they most likely go by their names or their
  // positions.
  const auto namesake = [&](const std::string& name) { return TypeOfNamesake(columns_, name); };
  const bool has_namesakes = std::ranges::any_of(names, namesake);
  for (size_t i = 0; i < names.size() && items_.empty(); ++i)
    uses[i].target = has_namesakes ? namesake(names[i]) : TargetOf(i, names[i]);
  size_t position = 0;
  const auto copy = [&](size_t column, const std::string& alias) {
    ColumnUse& use = uses[column];
    const DataType* target = TargetOf(position, alias.empty() ? names[column] : alias);
    // A column that goes to two target columns needs a type that serves both.
    use.is_computed = use.target != nullptr || target == nullptr || computes_all_ ||
                      Mentions(names[column]) || Mentions(alias);
    if (use.target == nullptr || (target != nullptr && target->kind == TypeKind::kString))
      use.target = target;
  };
  for (const Item& item : items_) {
    for (size_t i = 0; i < names.size(); ++i) {
      const auto is_it = [&](const std::string& name) { return EqualsIgnoreCase(name, names[i]); };
      if (item.is_star ? std::ranges::any_of(item.excluded, is_it) : !is_it(item.column)) continue;
      copy(i, item.alias);
      if (item.is_star) ++position;
    }
    if (!item.is_star) ++position;
  }
  return uses;
}

}  // namespace tarn::sql
