#include "tarn/iceberg/metadata.h"

#include <map>

#include <nlohmann/json.hpp>

#include "tarn/base/text.h"
#include "tarn/iceberg/schema.h"
#include "tarn/lake/files/avro_reader.h"
#include "tarn/lake/files/metadata_numbers.h"
#include "tarn/lake/offset_properties.h"

namespace tarn::iceberg {
namespace {

// docs/formats/iceberg.md describes it.
constexpr char kManifestsKey[] = "tarn.manifests";

constexpr std::string_view kPropertyPrefix = "iceberg.";
constexpr Option kFormatVersion{"iceberg.format-version", Option::Kind::kChoice, "2", "2,3"};
constexpr Option kFileFormat{"iceberg.write.format.default", Option::Kind::kChoice, "parquet",
                             "parquet"};

Json SummaryOf(const NewSnapshot& snapshot, const Json* parent) {
  const FileCounts& added = snapshot.added;
  const FileCounts& removed = snapshot.removed;
  Json summary{{"operation", added.delete_files == 0 ? "append"
                             : added.data_files == 0 ? "delete"
                                                     : "overwrite"},
               {kOwnerKey, snapshot.source_uuid},
               {kManifestsKey, std::to_string(snapshot.manifests)}};
  if (snapshot.committed) {
    for (const auto& [key, value] :
         OffsetProperties(snapshot.ids.id, snapshot.source_uuid, *snapshot.committed))
      summary[key] = value;
  }
  if (!snapshot.operation.empty()) summary["operation"] = snapshot.operation;
  const std::tuple<const char*, int64_t, int64_t> counts[] = {
      {"data-files", added.data_files, removed.data_files},
      {"records", added.rows, removed.rows},
      {"files-size", added.bytes, removed.bytes},
      {"delete-files", added.delete_files, removed.delete_files},
      {"position-deletes", added.deletes, removed.deletes},
      {"equality-deletes", 0, 0}};
  for (const auto& [name, more, fewer] : counts) {
    const std::string key = fmt::format("total-{}", name);
    if (more > 0 || key.find("delete") == std::string::npos)
      summary[fmt::format("added-{}", name)] = std::to_string(more);
    const bool is_of_data = key == "total-data-files" || key == "total-records";
    if (fewer > 0)
      summary[fmt::format("{}-{}", is_of_data ? "deleted" : "removed", name)] =
          std::to_string(fewer);
    const auto before =
        parent == nullptr ? 0 : ParseNumber<int64_t>(parent->at("summary").value(key, ""));
    if (before && *before >= 0 && *before <= kMostOrdinal)
      summary[key] = std::to_string(*before + more - fewer);
  }
  return summary;
}

/// Those that a commit adds to, or subtracts from.
void CheckCounters(const Json& metadata) {
  for (const char* key : {"last-sequence-number", "next-row-id", "last-updated-ms"})
    AsOrdinal(IdMember(metadata, key).value_or(0), key);
  for (const char* key : {"last-column-id", "last-partition-id"})
    InRange(IdMember(metadata, key).value_or(0), 0, kMostSmallId, key);
  for (const Json& snapshot : SnapshotsOf(metadata))
    AsOrdinal(snapshot.at("timestamp-ms"), "timestamp-ms");
}

}  // namespace

std::optional<int64_t> IdMember(const Json& object, const char* key) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null() || *found == -1) return std::nullopt;
  return found->get<int64_t>();
}

const std::vector<Json>& SnapshotsOf(const Json& metadata) {
  static const Json::array_t kNone;
  const auto found = metadata.find("snapshots");
  return found == metadata.end() || found->is_null() ? kNone
                                                     : found->get_ref<const Json::array_t&>();
}

bool HasOffsets(const Json& snapshot) {
  return snapshot.contains("summary") && snapshot["summary"].contains(kOffsetsVersionKey);
}

Properties TableProperties(const LakeSource& source) {
  Properties result{{"write.parquet.compression-codec", "zstd"},
                    {"write.metadata.delete-after-commit.enabled", "true"}};
  for (const Properties* given :
       {&source.descriptor.properties, &source.descriptor.custom_properties}) {
    for (const auto& [key, value] : *given) {
      if (key == kFormatVersion.key || key.starts_with("iceberg.tarn.")) continue;
      const bool direct = key.starts_with(kPropertyPrefix);
      result[direct ? key.substr(kPropertyPrefix.size()) : "fluss." + key] = value;
    }
  }
  if (!source.descriptor.comment.empty()) result["comment"] = source.descriptor.comment;
  result[kOwnerKey] = source.uuid;
  return result;
}

// Fluss sorts by offset alone, as each of its files holds one bucket.
Json SortFields(const WriteLayout& layout) {
  Json fields = Json::array();
  for (const Field& column : layout.columns) {
    if (column.name == kOffsetColumn ||
        (column.name == kBucketColumn && !layout.partitioning.layout.mirrored)) {
      fields.push_back({{"transform", "identity"},
                        {"source-id", column.id},
                        {"direction", "asc"},
                        {"null-order", "nulls-first"}});
    }
  }
  return fields;
}

const Json& Selected(const Json& metadata, const char* list, const char* id_key, int id) {
  for (const Json& item : metadata.at(list)) {
    if (item.at(id_key) == id) return item;
  }
  throw std::runtime_error(fmt::format("'{}' has no {} {}", list, id_key, id));
}

const Json& CurrentSchema(const Json& metadata) {
  return Selected(metadata, "schemas", "schema-id", metadata.at("current-schema-id"));
}

Result<Spec> SpecOf(const Json& metadata, int id, const std::vector<Field>& columns) {
  return ReadSpec(Selected(metadata, "partition-specs", "spec-id", id), metadata.at("schemas"),
                  columns);
}

Result<WriteLayout> PlanLayout(const TableDescriptor& table) {
  for (const Option& option : {kFormatVersion, kFileFormat}) {
    ARROW_RETURN_NOT_OK(option.Check(option.Text(table.custom_properties)));
  }
  WriteLayout layout{NewColumns(table.schema)};
  layout.format_version = kFormatVersion.Text(table.custom_properties) == "3" ? 3 : 2;
  for (const Field& column : table.schema.columns) {
    const bool is_timestamp =
        column.type.kind == TypeKind::kTimestamp || column.type.kind == TypeKind::kTimestampLtz;
    if (is_timestamp && column.type.precision > 6 &&
        std::ranges::count(table.schema.primary_key, column.name) > 0) {
      return Error(Code::kInvalidTable,
                   "the key column '{}' has nanoseconds, and Iceberg's microseconds would not tell "
                   "its rows apart",
                   column.name);
    }
  }
  ARROW_ASSIGN_OR_RAISE(layout.partitioning, PlanPartitioning(table, LakeColumns(table.schema)));
  return layout;
}

Json NewTableMetadata(const LakeSource& source, const WriteLayout& layout,
                      const std::string& location, const std::string& table_uuid, int64_t now_ms) {
  const auto& fields = layout.partitioning.fields;
  const Json spec{{"spec-id", 0}, {"fields", SpecFieldsJson(fields, layout.columns)}};
  const Json order{{"order-id", 1}, {"fields", SortFields(layout)}};
  Json schema = SchemaJson(layout.columns, 0);
  if (Json ids = IdentifierIds(source.descriptor.schema, layout.columns); !ids.empty())
    schema["identifier-field-ids"] = std::move(ids);
  Json metadata{{"format-version", layout.format_version},
                {"table-uuid", table_uuid},
                {"location", location},
                {"last-sequence-number", 0},
                {"last-updated-ms", now_ms},
                {"last-column-id", LastColumnId(layout.columns)},
                {"current-schema-id", 0},
                {"schemas", Json::array({schema})},
                {"default-spec-id", 0},
                {"partition-specs", Json::array({spec})},
                {"last-partition-id", fields.empty() ? 999 : fields.back().id},
                {"default-sort-order-id", 1},
                {"sort-orders", Json::array({order})},
                {"properties", TableProperties(source)},
                {"current-snapshot-id", -1},
                {"refs", Json::object()},
                {"snapshots", Json::array()},
                {"snapshot-log", Json::array()},
                {"metadata-log", Json::array()}};
  if (layout.format_version == 3) metadata["next-row-id"] = 0;
  if (!source.definition.empty()) metadata["properties"][kDefinitionKey] = source.definition;
  return metadata;
}

Json IdentifierIds(const Schema& schema, const std::vector<Field>& columns) {
  Json ids = Json::array();
  for (const Field& column : columns) {
    if (std::ranges::count(schema.primary_key, column.name) == 0) continue;
    if (column.type.kind == TypeKind::kFloat || column.type.kind == TypeKind::kDouble)
      return Json::array();
    ids.push_back(column.id);
  }
  return ids;
}

Properties PropertiesOf(const Json& metadata) {
  const auto found = metadata.find("properties");
  return found == metadata.end() || found->is_null() ? Properties() : found->get<Properties>();
}

LakeOwners OwnersOf(const Json& metadata) { return LakeOwners::Of(PropertiesOf(metadata)); }

Result<WriteLayout> BindLayout(const Json& metadata, WriteLayout layout) {
  layout.format_version = metadata.at("format-version");
  if (layout.format_version != 2 && layout.format_version != 3) {
    return Error(Code::kInvalidTable, "its format version is {}, not 2 or 3",
                 layout.format_version);
  }
  CheckCounters(metadata);
  layout.schema_id = metadata.at("current-schema-id");
  layout.spec_id = metadata.at("default-spec-id");
  const Json& schema = Selected(metadata, "schemas", "schema-id", layout.schema_id);
  const Json& spec = Selected(metadata, "partition-specs", "spec-id", layout.spec_id);
  layout.schema_json = DumpJson(schema);
  ARROW_RETURN_NOT_OK(BindColumns(schema, layout.columns));
  ARROW_RETURN_NOT_OK(
      BindPartitioning(spec.at("fields"), layout.columns, layout.partitioning.fields));
  const Properties properties = PropertiesOf(metadata);
  layout.metrics = MetricsModes(properties, schema);
  layout.hashes_folders = HashesFolders(properties);
  return layout;
}

const Json* FindSnapshot(const Json& metadata, int64_t id) {
  for (const Json& snapshot : SnapshotsOf(metadata)) {
    if (snapshot.at("snapshot-id") == id) return &snapshot;
  }
  return nullptr;
}

const Json* CurrentSnapshot(const Json& metadata) {
  const auto id = IdMember(metadata, "current-snapshot-id");
  const Json* snapshot = id ? FindSnapshot(metadata, *id) : nullptr;
  if (id && snapshot == nullptr) throw std::runtime_error("the current snapshot is not listed");
  return snapshot;
}

Result<std::vector<ManifestInfo>> ManifestsOf(ObjectStore& store, const Json& snapshot) {
  const std::string uri = snapshot.at("manifest-list");
  ARROW_ASSIGN_OR_RAISE(auto manifests, ReadManifestList(store, uri));
  // Other engines give no count, but files cannot be there without a manifest.
  const Json summary = snapshot.value("summary", Json::object());
  const auto count = [&](const char* key) { return ParseNumber<size_t>(summary.value(key, "")); };
  const size_t least = count(kManifestsKey).value_or(count("added-data-files") > 0U ? 1 : 0);
  if (manifests.size() < least) return avro::CutShort(uri);
  return manifests;
}

std::vector<const Json*> AncestryOf(const Json& metadata, std::optional<int64_t> id) {
  std::map<int64_t, const Json*> unvisited;
  for (const Json& snapshot : SnapshotsOf(metadata))
    unvisited[snapshot.at("snapshot-id")] = &snapshot;
  std::vector<const Json*> ancestry;
  while (id) {
    const auto found = unvisited.extract(*id);
    if (!found) break;
    id = IdMember(*ancestry.emplace_back(found.mapped()), "parent-snapshot-id");
  }
  return ancestry;
}

std::vector<const Json*> MainAncestry(const Json& metadata) {
  return AncestryOf(metadata, IdMember(metadata, "current-snapshot-id"));
}

Result<LakeHistory> HistoryOf(const Json& metadata) {
  LakeHistory history;
  const Json* current = CurrentSnapshot(metadata);
  if (current == nullptr) return history;
  history.snapshots.push_back(current->at("snapshot-id"));
  history.head_sequence = current->value("sequence-number", int64_t{0});
  for (const Json* snapshot : MainAncestry(metadata)) {
    const int64_t id = snapshot->at("snapshot-id");
    history.oldest_sequence = snapshot->value("sequence-number", int64_t{0});
    const Json& summary = snapshot->at("summary");
    if (summary.contains(kOffsetsVersionKey)) {
      Properties own;
      for (const auto& item : summary.items()) {
        if (item.key().starts_with("tarn.")) own[item.key()] = item.value().get<std::string>();
      }
      ARROW_ASSIGN_OR_RAISE(history.committed, ParseOffsetProperties(id, own, OwnersOf(metadata)));
      break;
    }
    if (const auto parent = IdMember(*snapshot, "parent-snapshot-id"))
      history.snapshots.push_back(*parent);
  }
  return history;
}

bool IsInHistory(const Json& metadata, int64_t id) {
  return IdMember(metadata, "current-snapshot-id") == id ||
         std::ranges::any_of(MainAncestry(metadata), [&](const Json* snapshot) {
           return IdMember(*snapshot, "parent-snapshot-id") == id;
         });
}

SnapshotIds NextSnapshotIds(const Json& metadata, int64_t id) {
  return {id, IdMember(metadata, "current-snapshot-id"),
          metadata.at("format-version") == 2
              ? std::nullopt
              : std::optional(metadata.value("next-row-id", int64_t{0})),
          metadata.at("last-sequence-number").get<int64_t>() + 1};
}

void AddSnapshot(Json& metadata, const NewSnapshot& added, int64_t now_ms) {
  // Readers refuse a log whose times go backwards, whatever the clock does.
  now_ms = std::max(now_ms, metadata.at("last-updated-ms").get<int64_t>());
  const int64_t id = added.ids.id;
  Json snapshot{{"snapshot-id", id},
                {"sequence-number", added.ids.sequence},
                {"timestamp-ms", now_ms},
                {"manifest-list", added.manifest_list},
                {"schema-id", metadata.at("current-schema-id")},
                {"summary", SummaryOf(added, CurrentSnapshot(metadata))}};
  if (added.ids.parent) snapshot["parent-snapshot-id"] = *added.ids.parent;
  if (const auto first = added.ids.first_row_id) {
    snapshot["first-row-id"] = *first;
    snapshot["added-rows"] = added.numbered_rows;
    metadata["next-row-id"] = *first + added.numbered_rows;
  }
  metadata["snapshots"].push_back(std::move(snapshot));
  metadata["snapshot-log"].push_back({{"snapshot-id", id}, {"timestamp-ms", now_ms}});
  metadata["refs"]["main"]["snapshot-id"] = id;
  metadata["refs"]["main"]["type"] = "branch";
  metadata["current-snapshot-id"] = id;
  metadata["last-sequence-number"] = added.ids.sequence;
  metadata["last-updated-ms"] = now_ms;
}

}  // namespace tarn::iceberg
