#include "tarn/sql/duckdb/column_flows.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

#include "tarn/base/text.h"

// After the bridge, which must come before any of DuckDB's headers.
#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/parser/expression/cast_expression.hpp>
#include <duckdb/parser/expression/function_expression.hpp>
#include <duckdb/parser/expression/subquery_expression.hpp>
#include <duckdb/parser/parsed_expression_iterator.hpp>
#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/logical_operator_visitor.hpp>
#include <duckdb/planner/operator/logical_aggregate.hpp>
#include <duckdb/planner/operator/logical_cteref.hpp>
#include <duckdb/planner/operator/logical_dependent_join.hpp>
#include <duckdb/planner/operator/logical_get.hpp>
#include <duckdb/planner/operator/logical_insert.hpp>
#include <duckdb/planner/operator/logical_materialized_cte.hpp>
#include <duckdb/planner/operator/logical_set_operation.hpp>
#include <duckdb/planner/operator/logical_unnest.hpp>
#include <duckdb/planner/operator/logical_window.hpp>

namespace tarn::sql {
namespace {

constexpr char kMarkedCast[] = "tarn_cast";

void MarkCastsIn(duckdb::unique_ptr<duckdb::ParsedExpression>& expression) {
  using enum duckdb::ExpressionClass;
  duckdb::ParsedExpressionIterator::EnumerateChildren(*expression, MarkCastsIn);
  if (expression->GetExpressionClass() == SUBQUERY)
    MarkCasts(*expression->Cast<duckdb::SubqueryExpression>().subquery->node);
  if (expression->GetExpressionClass() != CAST ||
      expression->Cast<duckdb::CastExpression>().child->GetExpressionClass() == CONSTANT)
    return;
  const std::string alias = std::exchange(expression->alias, "");
  duckdb::vector<duckdb::unique_ptr<duckdb::ParsedExpression>> cast;
  cast.push_back(std::move(expression));
  expression = duckdb::make_uniq<duckdb::FunctionExpression>(kMarkedCast, std::move(cast));
  expression->SetAlias(alias);
}

/// Whether a function works out new values, as the statement asks, from numbers or times. Any other
/// whose result could hold an argument's spelling is taken to pass it on.
bool MakesNewValues(std::string_view function) {
  constexpr std::string_view kFunctions[] = {
      "+",        "-",       "*",         "/",           "//",       "%",     "abs", "round",
      "floor",    "ceil",    "trunc",     "count",       "sum",      "avg",   "len", "date_trunc",
      "strftime", "dayname", "monthname", "time_bucket", "timezone", "printf"};
  return std::ranges::count(kFunctions, function) > 0;
}

/// Whether the result of an expression can show how one of its children is spelled.
bool CanShow(const duckdb::Expression& result, const duckdb::Expression& child) {
  using enum duckdb::ExpressionClass;
  const auto is_child = [&](const auto& other) { return other.get() == &child; };
  const duckdb::LogicalType& type = result.return_type;
  if (result.GetExpressionClass() == BOUND_CASE) {
    return std::ranges::none_of(result.Cast<duckdb::BoundCaseExpression>().case_checks, is_child,
                                &duckdb::BoundCaseCheck::when_expr);
  }
  const auto is_aggregated = [&](const std::string& name, const auto& arguments) {
    // The second argument of arg_max and its like only picks a row.
    const bool picks = name.starts_with("arg") || name.ends_with("_by");
    return !MakesNewValues(name) &&
           (picks ? is_child(arguments[0]) : std::ranges::any_of(arguments, is_child));
  };
  if (result.GetExpressionClass() == BOUND_AGGREGATE) {
    const auto& call = result.Cast<duckdb::BoundAggregateExpression>();
    if (!is_aggregated(call.function.name, call.children)) return false;
  } else if (result.GetExpressionClass() == BOUND_WINDOW) {
    const auto& call = result.Cast<duckdb::BoundWindowExpression>();
    if (!is_aggregated(call.aggregate ? call.aggregate->name : "", call.children) &&
        !is_child(call.default_expr))
      return false;
  } else if (result.GetExpressionClass() == BOUND_FUNCTION) {
    const std::string& name = result.Cast<duckdb::BoundFunctionExpression>().function.name;
    if (name == kMarkedCast) return type.IsNested() || type.IsJSONType();
    if (MakesNewValues(name) && !type.IsNested()) return false;
  }
  return type.IsNested() || type.id() == duckdb::LogicalTypeId::VARCHAR ||
         child.return_type.IsNested() || child.return_type == type;
}

/// The step into its first argument that a call takes, if it takes a field or an element.
std::optional<std::string> StepOf(const duckdb::BoundFunctionExpression& call) {
  if (call.children.size() != 2) return std::nullopt;
  const std::string& name = call.function.name;
  const duckdb::LogicalType& whole = call.children[0]->return_type;
  if (whole.id() == duckdb::LogicalTypeId::LIST &&
      (name == "array_extract" || name == "list_extract"))
    return "";
  if (whole.id() != duckdb::LogicalTypeId::STRUCT ||
      (name != "array_extract" && !name.starts_with("struct_extract")) ||
      call.children[1]->GetExpressionClass() != duckdb::ExpressionClass::BOUND_CONSTANT)
    return std::nullopt;
  const duckdb::Value& key = call.children[1]->Cast<duckdb::BoundConstantExpression>().value;
  return ToLower(key.type().IsIntegral()
                     ? duckdb::StructType::GetChildName(whole, key.GetValue<uint64_t>() - 1)
                     : key.ToString());
}

template <typename Change>
Flows Changed(const Flows& flows, const Change& change) {
  Flows changed;
  for (Flow flow : flows) {
    change(flow);
    changed.insert(std::move(flow));
  }
  return changed;
}

/// Notes that the statement looks at these values.
Flows Computed(const Flows& flows, bool keeps_shape = true) {
  return Changed(flows, [&](Flow& flow) {
    if (std::exchange(flow.is_copy, false)) flow.computed_parts->insert(flow.path);
    flow.has_shape = flow.has_shape && keeps_shape;
  });
}

Flows Narrowed(const Flows& flows, const std::string& step) {
  return Changed(flows, [&](Flow& flow) {
    if (flow.has_shape) flow.path.push_back(step);
  });
}

class FlowTracer {
 public:
  PlanFlows Trace(duckdb::LogicalOperator& plan) {
    plan.ResolveOperatorTypes();
    Visit(plan);
    return std::move(found_);
  }

 private:
  using Expressions = duckdb::vector<duckdb::unique_ptr<duckdb::Expression>>;

  Flows& At(const duckdb::ColumnBinding& column) {
    return flows_[{column.table_index, column.column_index}];
  }

  Flows Of(const duckdb::Expression& expression) {
    using enum duckdb::ExpressionClass;
    const duckdb::ExpressionClass kind = expression.GetExpressionClass();
    if (kind == BOUND_COLUMN_REF)
      return At(expression.Cast<duckdb::BoundColumnRefExpression>().binding);
    if (kind == BOUND_UNNEST)
      return Narrowed(Of(*expression.Cast<duckdb::BoundUnnestExpression>().child), "");
    if (kind == BOUND_CAST) {
      const duckdb::Expression& given = *expression.Cast<duckdb::BoundCastExpression>().child;
      return Changed(Of(given), [&](Flow& flow) {
        flow.is_widened = flow.is_widened || flow.was_cast;
        flow.was_cast = given.return_type.id() != duckdb::LogicalTypeId::VARCHAR &&
                        expression.return_type.id() != duckdb::LogicalTypeId::VARCHAR;
      });
    }
    if (kind == BOUND_FUNCTION) {
      const auto& call = expression.Cast<duckdb::BoundFunctionExpression>();
      if (call.function.name == kMarkedCast && call.return_type == duckdb::LogicalType::VARCHAR)
        return Of(*call.children[0]);
      if (const auto step = StepOf(call)) {
        Computed(Of(*call.children[1]));
        return Narrowed(Of(*call.children[0]), *step);
      }
    }
    Flows shown;
    duckdb::ExpressionIterator::EnumerateChildren(expression, [&](const duckdb::Expression& child) {
      Flows flows = Computed(Of(child), child.return_type == expression.return_type);
      if (CanShow(expression, child)) shown.merge(flows);
    });
    return shown;
  }

  Flows ComputeWithOutputs(duckdb::LogicalOperator& input) {
    Flows all;
    for (const duckdb::ColumnBinding& column : input.GetColumnBindings())
      all.merge(Computed(At(column), false));
    return all;
  }

  void Define(duckdb::idx_t table, const Expressions& columns) {
    for (size_t i = 0; i < columns.size(); ++i) At({table, i}) = Of(*columns[i]);
  }

  void Visit(duckdb::LogicalOperator& node) {
    using enum duckdb::LogicalOperatorType;
    if (node.type == LOGICAL_MATERIALIZED_CTE) {
      Visit(*node.children[0]);
      const duckdb::idx_t table = node.Cast<duckdb::LogicalMaterializedCTE>().table_index;
      for (size_t i = 0;
           const duckdb::ColumnBinding& column : node.children[0]->GetColumnBindings())
        At({table, i++}) = At(column);
      return Visit(*node.children[1]);
    }
    for (const auto& child : node.children) Visit(*child);
    switch (node.type) {
      case LOGICAL_INSERT:
        return VisitInsert(node.Cast<duckdb::LogicalInsert>());
      case LOGICAL_PROJECTION:
        return Define(node.GetTableIndex()[0], node.expressions);
      case LOGICAL_UNNEST:
        return Define(node.Cast<duckdb::LogicalUnnest>().unnest_index, node.expressions);
      case LOGICAL_WINDOW:
        return Define(node.Cast<duckdb::LogicalWindow>().window_index, node.expressions);
      case LOGICAL_AGGREGATE_AND_GROUP_BY: {
        const auto& aggregate = node.Cast<duckdb::LogicalAggregate>();
        for (size_t i = 0; i < aggregate.groups.size(); ++i)
          At({aggregate.group_index, i}) = Computed(Of(*aggregate.groups[i]));
        return Define(aggregate.aggregate_index, node.expressions);
      }
      case LOGICAL_CTE_REF: {
        const auto& reference = node.Cast<duckdb::LogicalCTERef>();
        for (const duckdb::ColumnBinding& column : node.GetColumnBindings())
          At(column) = At({reference.cte_index, column.column_index});
        return;
      }
      case LOGICAL_UNION:
      case LOGICAL_EXCEPT:
      case LOGICAL_INTERSECT:
        return VisitSetOperation(node.Cast<duckdb::LogicalSetOperation>());
      case LOGICAL_GET:
        if (auto& get = node.Cast<duckdb::LogicalGet>(); !get.function.extra_info.empty())
          return VisitCall(get);
        [[fallthrough]];
      default:
        return VisitOther(node);
    }
  }

  void VisitInsert(duckdb::LogicalInsert& insert) {
    const auto given = insert.children[0]->GetColumnBindings();
    // The map says which input each column of the table takes. Without one they are in order.
    const auto& map = insert.column_index_map;
    for (size_t i = 0; i < (map.empty() ? given.size() : map.size()); ++i) {
      const duckdb::idx_t input = map.empty() ? i : map[duckdb::PhysicalIndex(i)];
      found_.inserted.push_back(input < given.size() ? At(given[input]) : Flows());
    }
  }

  void VisitCall(duckdb::LogicalGet& get) {
    PlanFlows::Call& call = found_.calls[get.function.extra_info];
    if (call.bound == nullptr) {
      call.bound.reset(get.bind_data.release());
      call.computed_parts.resize(get.returned_types.size());
    }
    for (size_t i = 0; i < get.GetColumnIds().size(); ++i) {
      const duckdb::idx_t column = get.GetColumnIds()[i].GetPrimaryIndex();
      if (column < call.computed_parts.size())
        At({get.table_index, i}) = {Flow{&call.computed_parts[column]}};
    }
  }

  void VisitSetOperation(duckdb::LogicalSetOperation& set) {
    const bool compares = set.type != duckdb::LogicalOperatorType::LOGICAL_UNION || !set.setop_all;
    for (const auto& child : set.children) {
      const auto columns = child->GetColumnBindings();
      for (size_t i = 0; i < set.column_count; ++i) {
        At({set.table_index, i})
            .merge(Changed(compares ? Computed(At(columns[i])) : At(columns[i]), [&](Flow& flow) {
              flow.meets_reals = flow.meets_reals || set.types[i].IsFloating();
            }));
      }
    }
  }

  /// Its expressions look at values. A filter, a join or a sort hands on its input's columns. Of
  /// any other operator nothing is known, so each of its columns may come from all of its input.
  void VisitOther(duckdb::LogicalOperator& node) {
    using enum duckdb::LogicalOperatorType;
    Flows all;
    duckdb::LogicalOperatorVisitor::EnumerateExpressions(
        node, [&](duckdb::unique_ptr<duckdb::Expression>* expression) {
          all.merge(Computed(Of(**expression), false));
        });
    if (node.type == LOGICAL_DEPENDENT_JOIN) {
      const auto& join = node.Cast<duckdb::LogicalDependentJoin>();
      if (join.join_condition != nullptr) Computed(Of(*join.join_condition));
      for (const Expressions* list : {&join.arbitrary_expressions, &join.expression_children}) {
        for (const auto& expression : *list) Computed(Of(*expression));
      }
      if (join.subquery_type == duckdb::SubqueryType::ANY) ComputeWithOutputs(*node.children[1]);
    }
    if (node.type == LOGICAL_FILTER || node.type == LOGICAL_ORDER_BY ||
        node.type == LOGICAL_LIMIT || node.type == LOGICAL_SAMPLE ||
        node.type == LOGICAL_DISTINCT ||
        (node.type >= LOGICAL_JOIN && node.type <= LOGICAL_DEPENDENT_JOIN))
      return;
    for (const auto& child : node.children) all.merge(ComputeWithOutputs(*child));
    for (const duckdb::ColumnBinding& column : node.GetColumnBindings())
      At(column).insert(all.begin(), all.end());
  }

  PlanFlows found_;
  std::map<std::pair<duckdb::idx_t, duckdb::idx_t>, Flows> flows_;  ///< By column binding.
};

}  // namespace

void AddCastMarker(duckdb::DuckDB& engine) {
  const auto pass = [](duckdb::DataChunk& arguments, duckdb::ExpressionState&,
                       duckdb::Vector& out) { out.Reference(arguments.data[0]); };
  const duckdb::LogicalType any = duckdb::LogicalType::TEMPLATE("T");
  duckdb::ExtensionLoader(*engine.instance, "tarn")
      .RegisterFunction(duckdb::ScalarFunction(kMarkedCast, {any}, any, pass));
}

void MarkCasts(duckdb::QueryNode& query) {
  duckdb::ParsedExpressionIterator::EnumerateQueryNodeChildren(query, MarkCastsIn);
}

PlanFlows TraceFlows(duckdb::LogicalOperator& plan) { return FlowTracer().Trace(plan); }

}  // namespace tarn::sql
