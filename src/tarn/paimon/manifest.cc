#include "tarn/paimon/manifest.h"

#include <nlohmann/json.hpp>

#include "tarn/lake/files/avro_objects.h"
#include "tarn/lake/files/avro_writer.h"
#include "tarn/lake/files/metadata_numbers.h"

namespace tarn::paimon {
namespace {

using AvroFields = std::vector<std::pair<const char*, Json>>;

Json AvroRecord(const std::string& name, const AvroFields& fields) {
  Json list = Json::array();
  for (const auto& [field, type] : fields) {
    list.push_back({{"name", field}, {"type", type}});
    if (type.is_array()) list.back()["default"] = nullptr;
  }
  return {{"type", "record"}, {"name", name}, {"fields", list}};
}

Json OrNull(const Json& type) { return Json::array({"null", type}); }
Json ArrayOf(const Json& type) { return {{"type", "array"}, {"items", type}}; }

Json StatsType(const std::string& name) {
  return AvroRecord(name, {{"_MIN_VALUES", "bytes"},
                           {"_MAX_VALUES", "bytes"},
                           {"_NULL_COUNTS", OrNull(ArrayOf(OrNull("long")))}});
}

Json EntryType() {
  const Json file = AvroRecord(
      "file", {{"_FILE_NAME", "string"},
               {"_FILE_SIZE", "long"},
               {"_ROW_COUNT", "long"},
               {"_MIN_KEY", "bytes"},
               {"_MAX_KEY", "bytes"},
               {"_KEY_STATS", StatsType("key_stats")},
               {"_VALUE_STATS", StatsType("value_stats")},
               {"_MIN_SEQUENCE_NUMBER", "long"},
               {"_MAX_SEQUENCE_NUMBER", "long"},
               {"_SCHEMA_ID", "long"},
               {"_LEVEL", "int"},
               {"_EXTRA_FILES", ArrayOf("string")},
               {"_CREATION_TIME", OrNull({{"type", "long"}, {"logicalType", "timestamp-millis"}})},
               {"_DELETE_ROW_COUNT", OrNull("long")},
               {"_EMBEDDED_FILE_INDEX", OrNull("bytes")},
               {"_FILE_SOURCE", OrNull("int")},
               {"_VALUE_STATS_COLS", OrNull(ArrayOf("string"))},
               {"_EXTERNAL_PATH", OrNull("string")},
               {"_FIRST_ROW_ID", OrNull("long")},
               {"_WRITE_COLS", OrNull(ArrayOf("string"))}});
  return AvroRecord("entry", {{"_VERSION", "int"},
                              {"_KIND", "int"},
                              {"_PARTITION", "bytes"},
                              {"_BUCKET", "int"},
                              {"_TOTAL_BUCKETS", "int"},
                              {"_FILE", file}});
}

Json ManifestType() {
  return AvroRecord("manifest", {{"_VERSION", "int"},
                                 {"_FILE_NAME", "string"},
                                 {"_FILE_SIZE", "long"},
                                 {"_NUM_ADDED_FILES", "long"},
                                 {"_NUM_DELETED_FILES", "long"},
                                 {"_PARTITION_STATS", StatsType("partition_stats")},
                                 {"_SCHEMA_ID", "long"},
                                 {"_MIN_BUCKET", OrNull("int")},
                                 {"_MAX_BUCKET", OrNull("int")},
                                 {"_MIN_LEVEL", OrNull("int")},
                                 {"_MAX_LEVEL", OrNull("int")}});
}

Json HashFileType() {
  const Json range = AvroRecord(
      "range", {{"f0", "string"}, {"f1", "int"}, {"f2", "int"}, {"_CARDINALITY", OrNull("long")}});
  return AvroRecord("index_file", {{"_VERSION", "int"},
                                   {"_KIND", "int"},
                                   {"_PARTITION", "bytes"},
                                   {"_BUCKET", "int"},
                                   {"_INDEX_TYPE", "string"},
                                   {"_FILE_NAME", "string"},
                                   {"_FILE_SIZE", "long"},
                                   {"_ROW_COUNT", "long"},
                                   {"_DELETIONS_VECTORS_RANGES", OrNull(ArrayOf(OrNull(range)))},
                                   {"_EXTERNAL_PATH", OrNull("string")}});
}

void Encode(avro::Encoder& out, int64_t number) { out.Long(number); }
void Encode(avro::Encoder& out, const std::string& bytes) { out.Bytes(bytes); }
void Encode(avro::Encoder& out, std::nullopt_t) { out.Optional(false); }

template <typename T>
void Encode(avro::Encoder& out, const std::vector<T>& items);

template <typename T>
void Encode(avro::Encoder& out, const std::optional<T>& value) {
  out.Optional(value.has_value());
  if (value) Encode(out, *value);
}

template <typename T>
void Encode(avro::Encoder& out, const std::vector<T>& items) {
  out.Array(items, [&](const T& item) { Encode(out, item); });
}

void Encode(avro::Encoder& out, const Stats& stats) {
  out.Bytes(stats.min);
  out.Bytes(stats.max);
  out.Optional(true);
  Encode(out, stats.nulls);
}

template <typename... Parts>
Status AddRecord(avro::FileWriter& file, const Parts&... parts) {
  ARROW_ASSIGN_OR_RAISE(avro::Encoder * out, file.NextRecord());
  (Encode(*out, parts), ...);
  return Status::OK();
}

template <typename T>
std::optional<T> OptionalField(const Json& record, const char* key) {
  const auto found = record.find(key);
  if (found == record.end() || found->is_null()) return std::nullopt;
  return found->get<T>();
}

Stats ParseStats(const Json& record) {
  Stats stats{record.at("_MIN_VALUES"), record.at("_MAX_VALUES")};
  for (const Json& count : record.at("_NULL_COUNTS"))
    stats.nulls.push_back(count.is_null() ? std::nullopt : std::optional(count.get<int64_t>()));
  return stats;
}

DataFile ParseDataFile(const Json& record) {
  return {.name = record.at("_FILE_NAME"),
          .bytes = AsCount(record.at("_FILE_SIZE"), "_FILE_SIZE"),
          .rows = AsCount(record.at("_ROW_COUNT"), "_ROW_COUNT"),
          .min_key = record.at("_MIN_KEY"),
          .max_key = record.at("_MAX_KEY"),
          .key_stats = ParseStats(record.at("_KEY_STATS")),
          .value_stats = ParseStats(record.at("_VALUE_STATS")),
          .min_sequence = AsOrdinal(record.at("_MIN_SEQUENCE_NUMBER"), "_MIN_SEQUENCE_NUMBER"),
          .max_sequence = AsOrdinal(record.at("_MAX_SEQUENCE_NUMBER"), "_MAX_SEQUENCE_NUMBER"),
          .schema_id = AsCount(record.at("_SCHEMA_ID"), "_SCHEMA_ID"),
          .level = static_cast<int>(InRange(record.at("_LEVEL"), 0, kMostSmallId, "_LEVEL")),
          .created_ms = OptionalField<int64_t>(record, "_CREATION_TIME"),
          .retractions = OptionalField<int64_t>(record, "_DELETE_ROW_COUNT"),
          .source = OptionalField<int64_t>(record, "_FILE_SOURCE"),
          .stats_columns = OptionalField<std::vector<std::string>>(record, "_VALUE_STATS_COLS"),
          .extra_files = record.at("_EXTRA_FILES"),
          .embedded_index = OptionalField<std::string>(record, "_EMBEDDED_FILE_INDEX"),
          .external_path = OptionalField<std::string>(record, "_EXTERNAL_PATH")};
}

/// Returns the file's size.
Result<int64_t> ReadRecords(const Folder& folder, const std::string& name,
                            const std::function<Status(const Json&)>& visit) {
  if (name.empty()) return 0;
  return avro::ReadObject(folder.deps.store, folder.ManifestUri(name), visit);
}

}  // namespace

Stats Stats::Of(std::span<const Field> fields, const Values& min, const Values& max,
                std::vector<std::optional<int64_t>> nulls) {
  return {EncodeRow(fields, min), EncodeRow(fields, max), std::move(nulls)};
}

Result<std::string> Entry::Uri(const Definition& table) const {
  if (file->external_path) return *file->external_path;
  return table.UriOf(slot, file->name);
}

Result<std::string> EncodeEntries(std::span<const Entry> entries, Random& random) {
  avro::FileWriter out(EntryType().dump(), {}, random);
  for (const Entry& entry : entries) {
    const DataFile& file = *entry.file;
    ARROW_RETURN_NOT_OK(AddRecord(
        out, 2, entry.deletes ? 1 : 0, entry.slot.partition, entry.slot.bucket, entry.total_buckets,
        file.name, file.bytes, file.rows, file.min_key, file.max_key, file.key_stats,
        file.value_stats, file.min_sequence, file.max_sequence, file.schema_id, file.level,
        file.extra_files, file.created_ms, file.retractions, file.embedded_index, file.source,
        file.stats_columns, file.external_path, std::nullopt, std::nullopt));
  }
  return out.Finish();
}

Result<Manifest> Summarize(const Definition& table, std::span<const Entry> entries) {
  const auto widen = [](std::optional<int64_t>& min, std::optional<int64_t>& max, int64_t value) {
    min = std::min(min.value_or(value), value);
    max = std::max(max.value_or(value), value);
  };
  Manifest manifest{.schema_id = table.schema_id};
  const size_t width = table.partition_fields.size();
  Values min(width), max(width);
  std::vector<int64_t> nulls(width);
  for (const Entry& entry : entries) {
    ++(entry.deletes ? manifest.deleted : manifest.added);
    widen(manifest.min_bucket, manifest.max_bucket, entry.slot.bucket);
    widen(manifest.min_level, manifest.max_level, entry.file->level);
    ARROW_ASSIGN_OR_RAISE(const Values values,
                          DecodeRow(table.partition_fields, entry.slot.partition));
    for (size_t i = 0; i < width; ++i) {
      if (values[i].IsNull()) {
        ++nulls[i];
        continue;
      }
      if (min[i].IsNull() || IsLess(values[i], min[i])) min[i] = values[i];
      if (IsLess(max[i], values[i])) max[i] = values[i];
    }
  }
  manifest.partitions = Stats::Of(table.partition_fields, min, max, {nulls.begin(), nulls.end()});
  return manifest;
}

Result<std::string> EncodeManifestList(std::span<const Manifest> manifests, Random& random) {
  avro::FileWriter out(ManifestType().dump(), {}, random);
  for (const Manifest& row : manifests) {
    ARROW_RETURN_NOT_OK(AddRecord(out, 2, row.name, row.bytes, row.added, row.deleted,
                                  row.partitions, row.schema_id, row.min_bucket, row.max_bucket,
                                  row.min_level, row.max_level));
  }
  return out.Finish();
}

Result<std::string> EncodeHashFiles(const HashFiles& files, Random& random) {
  avro::FileWriter out(HashFileType().dump(), {}, random);
  for (const auto& [slot, file] : files) {
    ARROW_RETURN_NOT_OK(AddRecord(out, 1, 0, slot.partition, slot.bucket, std::string("HASH"),
                                  file.name, 4 * file.hashes, file.hashes, std::nullopt,
                                  std::nullopt));
  }
  return out.Finish();
}

Status VisitEntries(const Folder& folder, std::span<const Manifest> manifests,
                    const std::function<void(Entries)>& visit) {
  std::vector<StoredFile> files;
  files.reserve(manifests.size());
  for (const Manifest& manifest : manifests)
    files.push_back({folder.ManifestUri(manifest.name), manifest.bytes});
  return ReadInTurn(folder.deps.store, ObjectCache::OfMetadata(), files, [&](size_t i) {
    const Manifest& manifest = manifests[i];
    Entries entries;
    ARROW_RETURN_NOT_OK(ReadRecords(folder, manifest.name, [&](const Json& record) {
      entries.push_back({{record.at("_PARTITION"), record.at("_BUCKET")},
                         record.at("_TOTAL_BUCKETS"),
                         std::make_shared<DataFile>(ParseDataFile(record.at("_FILE"))),
                         InRange(record.at("_KIND"), 0, 1, "_KIND") != 0});
      return Status::OK();
    }));
    if (std::ssize(entries) < manifest.added + manifest.deleted)
      return avro::CutShort(files[i].uri);
    visit(std::move(entries));
    return Status::OK();
  });
}

Result<Entries> ReadEntries(const Folder& folder, std::span<const Manifest> manifests) {
  Entries all;
  ARROW_RETURN_NOT_OK(VisitEntries(folder, manifests, [&](Entries entries) {
    std::ranges::move(entries, std::back_inserter(all));
  }));
  return all;
}

Result<std::vector<Manifest>> ReadManifestList(const Folder& folder, const Snapshot::List& list) {
  std::vector<Manifest> manifests;
  ARROW_ASSIGN_OR_RAISE(
      const int64_t bytes, ReadRecords(folder, list.name, [&](const Json& record) {
        const auto number = [&](const char* key) { return OptionalField<int64_t>(record, key); };
        manifests.push_back({record.at("_FILE_NAME"),
                             AsCount(record.at("_FILE_SIZE"), "_FILE_SIZE"),
                             AsCount(record.at("_NUM_ADDED_FILES"), "_NUM_ADDED_FILES"),
                             AsCount(record.at("_NUM_DELETED_FILES"), "_NUM_DELETED_FILES"),
                             ParseStats(record.at("_PARTITION_STATS")),
                             AsCount(record.at("_SCHEMA_ID"), "_SCHEMA_ID"), number("_MIN_BUCKET"),
                             number("_MAX_BUCKET"), number("_MIN_LEVEL"), number("_MAX_LEVEL")});
        return Status::OK();
      }));
  if (bytes < list.bytes) return avro::CutShort(folder.ManifestUri(list.name));
  return manifests;
}

Result<Entries> ReadEntries(const Folder& folder, const Snapshot::List& list) {
  ARROW_ASSIGN_OR_RAISE(const auto manifests, ReadManifestList(folder, list));
  return ReadEntries(folder, manifests);
}

void PrefetchSnapshots(const Folder& folder, std::span<const Snapshot> snapshots) {
  if (!IsRemoteUri(folder.location)) return;
  std::vector<StoredFile> files;
  const auto fetch = [&] {
    for (size_t done = 0; done < files.size();)
      done +=
          Prefetch(folder.deps.store, ObjectCache::OfMetadata(), std::span(files).subspan(done));
    files.clear();
  };
  for (const Snapshot& snapshot : snapshots) {
    for (const Snapshot::List* list : {&snapshot.base, &snapshot.delta, &snapshot.changelog}) {
      if (!list->name.empty()) files.push_back({folder.ManifestUri(list->name), list->bytes});
    }
  }
  fetch();
  for (const Snapshot& snapshot : snapshots) {
    for (const Snapshot::List* list : {&snapshot.delta, &snapshot.changelog}) {
      for (const Manifest& manifest : ReadManifestList(folder, *list).ValueOr({}))
        files.push_back({folder.ManifestUri(manifest.name), manifest.bytes});
    }
  }
  fetch();
}

Result<std::vector<std::string>> ReadIndexFileNames(const Folder& folder,
                                                    const std::string& index_manifest) {
  std::vector<std::string> names;
  ARROW_RETURN_NOT_OK(ReadRecords(folder, index_manifest, [&](const Json& record) {
    names.push_back(record.at("_FILE_NAME").get<std::string>());
    return Status::OK();
  }));
  return names;
}

Result<HashFiles> ReadHashFiles(const Folder& folder, const std::string& index_manifest) {
  HashFiles files;
  ARROW_RETURN_NOT_OK(ReadRecords(folder, index_manifest, [&](const Json& record) {
    if (const std::string type = record.at("_INDEX_TYPE");
        type != "HASH" || OptionalField<std::string>(record, "_EXTERNAL_PATH")) {
      return Error(Code::kInvalidTable, "Tarn does not implement its index of the type {}", type);
    }
    if (record.at("_KIND") == 0) {
      files[{record.at("_PARTITION"), record.at("_BUCKET")}] = {
          record.at("_FILE_NAME"), AsCount(record.at("_ROW_COUNT"), "_ROW_COUNT")};
    }
    return Status::OK();
  }));
  return files;
}

}  // namespace tarn::paimon
