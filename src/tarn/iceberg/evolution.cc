#include "tarn/iceberg/evolution.h"

#include <algorithm>
#include <set>

#include <nlohmann/json.hpp>

#include "tarn/iceberg/schema.h"

namespace tarn::iceberg {
namespace {

constexpr char kAppliedKey[] = "tarn.applied";
constexpr char kLastColumnKey[] = "tarn.last-column-id";

Json AppliedJson(const LakeSource& source, const WriteLayout& planned) {
  Json applied{{"columns", source.descriptor.schema.columns.size()},
               {"spec", planned.partitioning.layout.partition_spec},
               {"properties", TableProperties(source)}};
  for (const Fraction& fraction : FractionsOf(source.descriptor.schema))
    applied["fractions"].push_back(fraction.field.name);
  return applied;
}

/// Makes `item` the current one of a list, and adds it unless the list has one with its fields.
void Select(Json& metadata, const char* list, const char* id_key, const char* current_key,
            Json item) {
  int highest = 0;
  for (const Json& other : metadata.at(list)) {
    if (other.at("fields") == item.at("fields")) {
      metadata[current_key] = other.at(id_key);
      return;
    }
    highest = std::max(highest, other.at(id_key).get<int>());
  }
  metadata[current_key] = item[id_key] = highest + 1;
  metadata[list].push_back(std::move(item));
}

/// Readers refuse a partition field that has the name of another, or of a column but its source.
std::string FreeName(const Json& metadata, std::string name) {
  std::set<std::string> taken;
  for (const char* list : {"schemas", "partition-specs"}) {
    for (const Json& item : metadata.at(list)) {
      for (const Json& field : item.at("fields")) taken.insert(field.at("name").get<std::string>());
    }
  }
  while (taken.contains(name)) name += '_';
  return name;
}

/// They go before the column of that name or, if there is none, last.
void AddColumns(Json& metadata, std::vector<Field> added, std::string_view before) {
  Json schema = CurrentSchema(metadata);
  auto& fields = schema.at("fields").get_ref<Json::array_t&>();
  const auto named = [&](std::string_view name) {
    return std::ranges::find_if(fields,
                                [&](const Json& field) { return field.at("name") == name; });
  };
  // A column that another engine has added already is taken as it is, if its type fits.
  std::erase_if(added, [&](const Field& column) { return named(column.name) != fields.end(); });
  if (added.empty()) return;
  int last_id = metadata.at("last-column-id");
  NumberFields(added, last_id);
  const Json more = SchemaJson(added, 0).at("fields");
  fields.insert(named(before), more.begin(), more.end());
  metadata["last-column-id"] = last_id;
  Select(metadata, "schemas", "schema-id", "current-schema-id", std::move(schema));
  for (const Field& column : added) {
    const std::string instead = FreeName(metadata, column.name);
    for (Json& spec : metadata.at("partition-specs")) {
      for (Json& field : spec.at("fields")) {
        if (field.at("name") == column.name) field["name"] = instead;
      }
    }
  }
}

/// A field of an earlier spec that has the same source and transform.
const Json* EarlierField(const Json& metadata, const Json& wanted) {
  for (const Json& spec : metadata.at("partition-specs")) {
    for (const Json& field : spec.at("fields")) {
      if (field.at("source-id") == wanted.at("source-id") &&
          field.at("transform") == wanted.at("transform"))
        return &field;
    }
  }
  return nullptr;
}

Status ChangeSpec(Json& metadata, WriteLayout layout) {
  ARROW_RETURN_NOT_OK(BindColumns(CurrentSchema(metadata), layout.columns));
  Json fields = SpecFieldsJson(layout.partitioning.fields, layout.columns);
  for (Json& field : fields) {
    if (const Json* earlier = EarlierField(metadata, field)) {
      field = *earlier;
      continue;
    }
    const int id = metadata.at("last-partition-id").get<int>() + 1;
    metadata["last-partition-id"] = field["field-id"] = id;
    const std::string name = field.at("name");
    if (field.at("transform") != "identity" && FreeName(metadata, name) != name) {
      field["name"] = FreeName(metadata, fmt::format("{}_{}", name, id));
    }
  }
  Select(metadata, "partition-specs", "spec-id", "default-spec-id",
         {{"fields", std::move(fields)}});
  Select(metadata, "sort-orders", "order-id", "default-sort-order-id",
         {{"fields", SortFields(layout)}});
  return Status::OK();
}

}  // namespace

void NoteApplied(Json& metadata, const LakeSource& source, const WriteLayout& planned) {
  metadata["properties"][kAppliedKey] = DumpJson(AppliedJson(source, planned));
  metadata["properties"][kLastColumnKey] = metadata.at("last-column-id").dump();
}

Applied AppliedOf(const Json& metadata) {
  const Json& properties = metadata.at("properties");
  const Json applied = Json::parse(properties.at(kAppliedKey).get<std::string>());
  return {applied.at("columns"), applied.at("spec"), applied.at("properties"),
          std::stoi(properties.value(kLastColumnKey, metadata.at("last-column-id").dump())),
          applied.value("fractions", std::vector<std::string>())};
}

Result<std::vector<Field>> AppliedColumns(const Json& metadata, const Schema& schema) {
  const Applied applied = AppliedOf(metadata);
  std::vector<Field> columns = NewColumns(schema);
  const auto own = std::ssize(schema.columns);
  std::vector<Field> known;
  std::vector<ptrdiff_t> positions;
  for (ptrdiff_t i = 0; i < std::ssize(columns); ++i) {
    columns[i].id = -1;
    if (i < own ? i >= applied.columns
                : i >= own + 3 && std::ranges::count(applied.fractions, columns[i].name) == 0)
      continue;
    known.push_back(columns[i]);
    positions.push_back(i);
  }
  ARROW_RETURN_NOT_OK(BindColumns(CurrentSchema(metadata), known));
  for (size_t i = 0; i < known.size(); ++i) {
    const Field& column = columns[positions[i]] = known[i];
    // Ids only rise, and a column with a new one has none of the values in the files.
    if (std::max(column.id, LastColumnId(column.type.children)) > applied.last_column_id)
      return Error(Code::kInvalidTable, "its column '{}' was dropped and added again", column.name);
  }
  return columns;
}

std::vector<int> RoundedColumns(const Json& metadata, const Schema& schema) {
  const Applied applied = AppliedOf(metadata);
  const std::vector<std::string> recorded = RoundedNamesOf(PropertiesOf(metadata));
  std::vector<int> rounded;
  for (const auto& [source, field, steps] : FractionsOf(schema)) {
    if (std::ranges::count(recorded, schema.columns[source].name) > 0 ||
        (source < applied.columns && std::ranges::count(applied.fractions, field.name) == 0 &&
         !SnapshotsOf(metadata).empty()))
      rounded.push_back(source);
  }
  return rounded;
}

bool TakesForeignColumns(const Json& metadata, const Schema& schema) {
  const Applied applied = AppliedOf(metadata);
  return std::ranges::any_of(CurrentSchema(metadata).at("fields"), [&](const Json& field) {
    const auto own =
        std::ranges::find(schema.columns, field.at("name").get<std::string>(), &Field::name);
    return own != schema.columns.end() && own - schema.columns.begin() >= applied.columns;
  });
}

Result<std::optional<Json>> Evolved(const Json& metadata, const LakeSource& source,
                                    const WriteLayout& planned, int64_t now_ms) {
  ARROW_RETURN_NOT_OK(AppliedColumns(metadata, source.descriptor.schema));
  const Json wanted = AppliedJson(source, planned);
  const std::string recorded = metadata.at("properties").at(kAppliedKey);
  const bool upgrades = metadata.at("format-version") == 2 && planned.format_version == 3;
  const bool redefines =
      !source.definition.empty() &&
      DumpJson(metadata.at("properties").value(kDefinitionKey, "")) != DumpJson(source.definition);
  if (recorded == DumpJson(wanted) && !upgrades && !redefines) return std::nullopt;
  ARROW_ASSIGN_OR_RAISE(const Json applied, ParseJson(recorded, Code::kCorrupt, kAppliedKey));
  Json next = metadata;
  if (upgrades) next.update({{"format-version", 3}, {"next-row-id", 0}});
  const std::vector<Field>& columns = source.descriptor.schema.columns;
  const auto had = std::min(applied.at("columns").get<ptrdiff_t>(), std::ssize(columns));
  AddColumns(next, {columns.begin() + std::max<ptrdiff_t>(had, 0), columns.end()}, kBucketColumn);
  AddColumns(next, {planned.columns.begin() + std::ssize(columns) + 3, planned.columns.end()}, "");
  Json rounded;
  for (const int column : RoundedColumns(metadata, source.descriptor.schema))
    rounded.push_back(columns[column].name);
  if (!rounded.empty()) next["properties"][kRoundedColumnsKey] = DumpJson(rounded);
  if (applied.at("spec") != wanted.at("spec")) ARROW_RETURN_NOT_OK(ChangeSpec(next, planned));
  const Json& before = applied.at("properties");
  for (const auto& [key, value] : before.items()) {
    if (!wanted.at("properties").contains(key) && !key.starts_with("tarn."))
      next["properties"].erase(key);
  }
  for (const auto& [key, value] : wanted.at("properties").items()) {
    if (before.value(key, Json()) != value) next["properties"][key] = value;
  }
  if (redefines) next["properties"][kDefinitionKey] = source.definition;
  NoteApplied(next, source, planned);
  next["last-updated-ms"] = std::max(now_ms, metadata.at("last-updated-ms").get<int64_t>());
  ARROW_RETURN_NOT_OK(BindLayout(next, planned));
  return std::optional<Json>(std::move(next));
}

}  // namespace tarn::iceberg
