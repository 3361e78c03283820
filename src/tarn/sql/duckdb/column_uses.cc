#include "tarn/sql/duckdb/column_uses.h"

#include <algorithm>
#include <set>
#include <utility>

#include <arrow/type.h>

#include "tarn/base/text.h"
#include "tarn/sql/duckdb/column_flows.h"

// After the bridge, which must come before any of DuckDB's headers.
#include <duckdb/parser/statement/insert_statement.hpp>
#include <duckdb/planner/binder.hpp>

namespace tarn::sql {
namespace {

bool HasNanos(const DataType& type) {
  if (type.kind >= TypeKind::kTime && type.kind <= TypeKind::kTimestampLtz)
    return type.precision > 6;
  return std::ranges::any_of(type.children, HasNanos, &Field::type);
}

bool HasText(const DataType& type) {
  if (type.kind == TypeKind::kString || type.kind == TypeKind::kChar) return true;
  return std::ranges::any_of(type.children, HasText, &Field::type);
}

bool Overlap(const PartPath& a, const PartPath& b) {
  const auto [in_a, in_b] = std::ranges::mismatch(a, b);
  return in_a == a.end() || in_b == b.end();
}

/// A flow that ends in a table's column of this type.
struct Arrival {
  Flow flow;
  const DataType* type;
};

/// Notes the parts that arrive as text. Those that arrive as anything else need their own type.
void NoteParts(const Flow& flow, const DataType& type, ColumnUse& use) {
  if (flow.has_shape && (type.kind == TypeKind::kRow || type.kind == TypeKind::kArray)) {
    for (const Field& child : type.children) {
      Flow part = flow;
      part.path.push_back(type.kind == TypeKind::kRow ? ToLower(child.name) : "");
      NoteParts(part, child.type, use);
    }
    return;
  }
  const bool is_map = type.kind == TypeKind::kMap && flow.has_shape;
  if (!HasText(is_map ? type.children[1].type : type)) {
    flow.computed_parts->insert(flow.path);
    return;
  }
  TextUse& text = use.texts[flow.path];
  text.is_computed = text.is_computed || type.IsNested();
  text.is_whole = text.is_whole || (flow.has_shape && !type.IsNested());
  text.is_widened = text.is_widened || flow.is_widened;
}

/// Of the column that has these computed parts.
ColumnUse UseOf(const std::set<PartPath>& computed_parts, const std::vector<Arrival>& arrivals) {
  ColumnUse use;
  bool is_copied = computed_parts.empty();
  for (const auto& [flow, type] : arrivals) {
    if (flow.computed_parts != &computed_parts) continue;
    is_copied = is_copied && flow.path.empty() &&
                (use.target == nullptr || use.target->ToArrow()->Equals(type->ToArrow()));
    use.target = type;
    use.meets_reals = use.meets_reals || (flow.meets_reals && type->kind != TypeKind::kDouble &&
                                          type->kind != TypeKind::kFloat);
    NoteParts(flow, *type, use);
  }
  if (!is_copied) use.target = nullptr;
  for (auto& [path, text] : use.texts) {
    const auto overlaps = [&](const PartPath& other) { return Overlap(path, other); };
    const auto is_other = [&](const auto& other) {
      return other.first != path && overlaps(other.first);
    };
    text.is_computed = text.is_computed || std::ranges::any_of(computed_parts, overlaps) ||
                       std::ranges::any_of(use.texts, is_other);
  }
  return use;
}

}  // namespace

ColumnUses::ColumnUses(const duckdb::SQLStatement& insert, const std::vector<Field>& columns)
    : insert_(insert.Copy()), columns_(columns) {}

const TracedCall* ColumnUses::Find(duckdb::ClientContext& context, const std::string& key) {
  if (const auto statement = std::exchange(insert_, nullptr)) {
    auto& parsed = statement->Cast<duckdb::InsertStatement>();
    MarkCasts(*parsed.select_statement->node);
    for (const auto& [name, with] : parsed.cte_map.map) MarkCasts(*with->query->node);
    // An exception ends the statement, and this object with it.
    is_tracing_ = true;
    const auto binder = duckdb::Binder::CreateBinder(context);
    const duckdb::BoundStatement bound = binder->Bind(*statement);
    is_tracing_ = false;

    PlanFlows flows = TraceFlows(*bound.plan);
    std::vector<Arrival> arrivals;
    for (size_t i = 0; i < flows.inserted.size(); ++i) {
      for (const Flow& flow : flows.inserted[i]) arrivals.push_back({flow, &columns_.at(i).type});
    }
    const bool wants_nanos = std::ranges::any_of(columns_, HasNanos, &Field::type);
    for (const auto& [call_key, call] : flows.calls) {
      TracedCall& traced = calls_[call_key] = {call.bound};
      for (const std::set<PartPath>& computed_parts : call.computed_parts)
        traced.uses.emplace_back(UseOf(computed_parts, arrivals)).wants_nanos = wants_nanos;
    }
  }
  const auto found = calls_.find(key);
  return found == calls_.end() ? nullptr : &found->second;
}

}  // namespace tarn::sql
