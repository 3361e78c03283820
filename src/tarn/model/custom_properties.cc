#include "tarn/model/custom_properties.h"

#include <algorithm>

#include "tarn/base/text.h"
#include "tarn/model/foreign_options.h"
#include "tarn/model/paimon_options.h"
#include "tarn/model/secrets.h"
#include "tarn/model/table_options.h"

namespace tarn {
namespace {

constexpr std::string_view kAutoIncrementKey = "auto-increment.fields";

/// What Flink's datagen connector takes after `fields.COLUMN.`. CREATE TABLE LIKE copies these.
constexpr std::string_view kGeneratorSettings[] = {
    ".kind", ".min", ".max", ".max-past", ".length", ".var-len", ".start", ".end", ".null-rate"};

Status NoEffect(std::string_view key, std::string_view advice) {
  return Error(Code::kInvalidConfig, "{} would have no effect; {}", Excerpt(key), advice);
}

bool IsOfTheSchema(std::string_view key) {
  return key.starts_with("auto-increment.") ||
         (key.starts_with("fields.") &&
          std::ranges::none_of(kGeneratorSettings, [&](auto end) { return key.ends_with(end); }));
}

Status CheckNamesNoLocation(const std::string& key, const std::string& value) {
  const bool is_location = key == "location" || key == "path" || key == "warehouse";
  return is_location && value.find('/') != std::string::npos
             ? NoEffect(key, "the server's settings say where tables are stored")
             : Status::OK();
}

/// For a key that does not describe the table's columns or buckets.
Status CheckIsNoOption(const std::string& key, const std::string& value) {
  const std::string lower = ToLower(key);
  if (const auto advice = AdviceForForeignOption(lower)) return NoEffect(key, *advice);
  if (lower.starts_with("bucket."))
    return NoEffect(key, "CREATE TABLE takes 'bucket.num' and 'bucket.key'");
  return CheckNamesNoLocation(lower, value);
}

/// Any key may be kept for others, but one this close to an option would silently do nothing.
Status CheckNotMisspelt(const std::string& key) {
  if (key.starts_with("iceberg.") || key.starts_with(paimon_option::kPrefix) ||
      paimon_option::IsKnown(key))
    return Status::OK();
  std::vector<std::string> known{"bucket.num", "bucket.key", std::string(kAutoIncrementKey)};
  for (const Option* option : table_option::kAll) known.emplace_back(option->key);
  const std::string hint = DidYouMean(key, known);
  return hint.empty() ? Status::OK()
                      : Error(Code::kInvalidConfig, "unknown option {}{}", Excerpt(key), hint);
}

bool NamesAColumn(const Schema& schema, std::string_view key) {
  return std::ranges::any_of(schema.columns, [&](const Field& column) {
    return key.starts_with(fmt::format("fields.{}.", column.name));
  });
}

/// Flink's connector repeats as custom properties what it has put into the definition.
bool RepeatsDefinition(const TableDescriptor& table, const std::string& key,
                       const std::string& value) {
  if (key == "bucket.num") return ParseNumber<int>(Trim(value)) == table.bucket_count;
  if (key == "bucket.key") return SplitList(value) == table.bucket_keys;
  if (key == kAutoIncrementKey) return SplitList(value) == table.schema.auto_increment;
  const Properties stated =
      key.starts_with("table.") ? table.properties : OptionsOfSchema(table.schema);
  const auto found = stated.find(key);
  return found != stated.end() && EqualsIgnoreCase(Trim(found->second), Trim(value));
}

}  // namespace

Properties OptionsOfSchema(const Schema& schema) {
  Properties options;
  if (!schema.auto_increment.empty())
    options.emplace(kAutoIncrementKey, Join(schema.auto_increment, ","));
  for (const Field& column : schema.columns) {
    if (!column.aggregate.empty())
      options[fmt::format("fields.{}.agg", column.name)] = column.aggregate;
    for (const auto& [key, value] : column.aggregate_parameters) {
      options[fmt::format("fields.{}.{}.{}", column.name, column.aggregate, key)] = value;
    }
  }
  return options;
}

Status CheckCustomProperties(const TableDescriptor& new_table) {
  for (const auto& [key, value] : new_table.custom_properties) {
    const bool defines = key.starts_with("bucket.") || IsOfTheSchema(key);
    if ((defines || key.starts_with("table.")) && RepeatsDefinition(new_table, key, value))
      continue;
    if (key == "bucket.num" || key == "bucket.key" || key == kAutoIncrementKey)
      return NoEffect(key, "as a custom property it must agree with the table's definition");
    if (key.starts_with("auto-increment."))
      return NoEffect(key, "use 'auto-increment.fields' and 'table.auto-increment.cache-size'");
    if (IsOfTheSchema(key) && key.ends_with(".agg") && !NamesAColumn(new_table.schema, key))
      return NoEffect(key, "it names no column of the table");
    if (IsOfTheSchema(key)) {
      return NoEffect(key,
                      "with 'table.merge-engine' = 'aggregation', a column of the schema gets its "
                      "function from 'fields.COLUMN.agg', and listagg its separator from "
                      "'fields.COLUMN.listagg.delimiter'");
    }
    ARROW_RETURN_NOT_OK(CheckIsNoOption(key, value));
    ARROW_RETURN_NOT_OK(CheckNotMisspelt(key));
  }
  return Status::OK();
}

Status CheckCustomChange(const TableDescriptor& table, const std::string& key,
                         const std::optional<std::string>& value) {
  // A property that was stored without effect can still be removed.
  if (!value && table.custom_properties.contains(key) &&
      !OptionsOfSchema(table.schema).contains(key))
    return Status::OK();
  if (IsOfTheSchema(key)) {
    return Error(Code::kInvalidConfig,
                 "{} cannot be changed: only CREATE TABLE sets aggregates and auto-increment",
                 Excerpt(key));
  }
  ARROW_RETURN_NOT_OK(CheckIsNoOption(key, value.value_or("")));
  return value ? CheckNotMisspelt(key) : Status::OK();
}

Status CheckDatabaseProperty(const std::string& key, const std::string& value) {
  constexpr std::string_view kOfTables[] = {"table.",  "table-default.", "bucket.",  "fields.",
                                            "paimon.", "iceberg.",       "datalake."};
  ARROW_RETURN_NOT_OK(CheckHasNoSecrets({{key, value}}));
  const std::string lower = ToLower(key);
  if (std::ranges::any_of(kOfTables, [&](auto start) { return lower.starts_with(start); }))
    return NoEffect(key, "tables take no options from their database, so set it on each table");
  return CheckNamesNoLocation(lower, value);
}

}  // namespace tarn
