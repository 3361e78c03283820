#include "tarn/model/merge_rules.h"

#include <algorithm>

#include "tarn/base/text.h"
#include "tarn/model/table_options.h"

namespace tarn {
namespace {

// As in Fluss, first_value too takes the first value that is not null.
constexpr std::pair<std::string_view, Aggregate> kAggregates[] = {
    {"sum", Aggregate::kSum},
    {"product", Aggregate::kProduct},
    {"max", Aggregate::kMax},
    {"min", Aggregate::kMin},
    {"last_value", Aggregate::kLast},
    {"last_value_ignore_nulls", Aggregate::kLastNotNull},
    {"first_value", Aggregate::kFirstNotNull},
    {"first_value_ignore_nulls", Aggregate::kFirstNotNull},
    {"listagg", Aggregate::kJoin},
    {"string_agg", Aggregate::kJoin},
    {"bool_and", Aggregate::kAnd},
    {"bool_or", Aggregate::kOr},
    {"rbm32", Aggregate::kBitmap},
};

bool CanAggregate(Aggregate function, TypeKind kind) {
  const bool is_number =
      (kind >= TypeKind::kTinyInt && kind <= TypeKind::kDouble) || kind == TypeKind::kDecimal;
  const bool is_text = kind == TypeKind::kString || kind == TypeKind::kChar;
  switch (function) {
    case Aggregate::kSum:
    case Aggregate::kProduct:
      return is_number;
    case Aggregate::kMax:
    case Aggregate::kMin:
      return is_number || is_text || (kind >= TypeKind::kDate && kind <= TypeKind::kTimestampLtz);
    case Aggregate::kJoin:
      return is_text;
    case Aggregate::kAnd:
    case Aggregate::kOr:
      return kind == TypeKind::kBoolean;
    case Aggregate::kBitmap:
      return kind == TypeKind::kBytes;
    default:
      return true;
  }
}

Status ValidateAutoIncrement(const Schema& schema) {
  if (schema.auto_increment.empty()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const int index,
                        FindField(schema.columns, schema.auto_increment[0], Code::kInvalidTable));
  const Field& column = schema.columns[index];
  if (schema.auto_increment.size() == 1 && !schema.primary_key.empty() &&
      std::ranges::count(schema.primary_key, column.name) == 0 &&
      (column.type.kind == TypeKind::kInt || column.type.kind == TypeKind::kBigInt) &&
      column.aggregate.empty()) {
    return Status::OK();
  }
  return Error(
      Code::kInvalidTable,
      "a primary-key table may have one auto-increment column, an INT or a BIGINT outside its key");
}

Status ValidateVersionColumn(const TableDescriptor& table, bool is_versioned) {
  const Option& option = table_option::kVersionColumn;
  if (is_versioned != option.IsSet(table.properties)) {
    return Error(Code::kInvalidConfig, "the versioned merge engine and '{}' need each other",
                 option.key);
  }
  if (!is_versioned) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(
      const int index,
      FindField(table.schema.columns, option.Text(table.properties), Code::kInvalidConfig));
  const TypeKind kind = table.schema.columns[index].type.kind;
  if (kind == TypeKind::kInt || kind == TypeKind::kBigInt || kind == TypeKind::kTimestamp ||
      kind == TypeKind::kTimestampLtz)
    return Status::OK();
  return Error(Code::kInvalidConfig, "'{}' must name an INT, a BIGINT or a timestamp, not a {}",
               option.key, SqlName(kind));
}

}  // namespace

Result<Aggregate> AggregateOf(const Field& column) {
  if (column.aggregate.empty()) return Aggregate::kLastNotNull;
  const std::string name = ToLower(column.aggregate);
  const auto* found =
      std::ranges::find(kAggregates, name, [](const auto& entry) { return entry.first; });
  if (found == std::end(kAggregates)) {
    std::vector<std::string> known;
    for (const auto& entry : kAggregates) known.emplace_back(entry.first);
    return Error(Code::kInvalidConfig, "column '{}': the aggregate function {} is not one of {}",
                 column.name, Excerpt(name), Join(known));
  }
  if (!CanAggregate(found->second, column.type.kind)) {
    return Error(Code::kInvalidConfig, "column '{}': {} cannot aggregate a {}", column.name, name,
                 SqlName(column.type.kind));
  }
  for (const auto& [key, value] : column.aggregate_parameters) {
    if (found->second != Aggregate::kJoin || key != "delimiter" || value.empty()) {
      return Error(Code::kInvalidConfig, "column '{}': {} does not take {} = {}", column.name, name,
                   Excerpt(key), Excerpt(value));
    }
  }
  return found->second;
}

Status ValidateMergeRules(const TableDescriptor& table) {
  using namespace table_option;
  const Properties& options = table.properties;
  const std::string engine = kMergeEngine.Text(options);
  ARROW_RETURN_NOT_OK(ValidateAutoIncrement(table.schema));
  for (const Option* option : {&kMergeEngine, &kDeleteBehavior}) {
    if (option->IsSet(options) && table.schema.primary_key.empty())
      return Error(Code::kInvalidConfig, "'{}' needs a primary key", option->key);
  }
  ARROW_RETURN_NOT_OK(ValidateVersionColumn(table, engine == "versioned"));
  for (const Field& column : table.schema.columns) {
    if (column.aggregate.empty()) continue;
    if (engine != "aggregation" || std::ranges::count(table.schema.primary_key, column.name) > 0) {
      return Error(Code::kInvalidConfig,
                   "column '{}' can have an aggregate function only outside the key, and with '{}' "
                   "= 'aggregation'",
                   column.name, kMergeEngine.key);
    }
    ARROW_RETURN_NOT_OK(AggregateOf(column));
  }
  if (engine == "aggregation" && kChangelogImage.Text(options) == "wal") {
    return Error(
        Code::kInvalidConfig,
        "the aggregation merge engine needs '{}' = 'full', from which Flink undoes its writes",
        kChangelogImage.key);
  }
  if (engine != "first_row" && engine != "versioned") return Status::OK();
  if (!table.schema.auto_increment.empty()) {
    return Error(
        Code::kInvalidConfig,
        "the {} merge engine takes no partial updates, which an auto-increment column needs",
        engine);
  }
  if (kDeleteBehavior.IsSet(options) && kDeleteBehavior.Text(options) == "allow") {
    return Error(Code::kInvalidConfig, "with the {} merge engine, '{}' is 'ignore' or 'disable'",
                 engine, kDeleteBehavior.key);
  }
  return Status::OK();
}

}  // namespace tarn
