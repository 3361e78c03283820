#include "tarn/iceberg/manifest.h"

#include <algorithm>
#include <cmath>
#include <map>

#include <arrow/type.h>

#include "tarn/base/text.h"
#include "tarn/iceberg/avro_schema.h"
#include "tarn/iceberg/bounds.h"
#include "tarn/lake/files/avro_objects.h"
#include "tarn/lake/files/avro_writer.h"
#include "tarn/lake/files/metadata_numbers.h"
#include "tarn/store/immutable_objects.h"

namespace tarn::iceberg {
namespace {

using TypesById = std::map<int, const DataType*>;

void CollectTypes(const std::vector<Field>& fields, TypesById& types) {
  for (const Field& field : fields) {
    types[field.id] = &field.type;
    CollectTypes(field.type.children, types);
  }
}

Json PartitionValueType(const PartitionField& field) {
  const DataType& type = field.type;
  switch (type.kind) {
    case TypeKind::kBoolean:
      return "boolean";
    case TypeKind::kBigInt:
      return "long";
    case TypeKind::kFloat:
      return "float";
    case TypeKind::kDouble:
      return "double";
    case TypeKind::kChar:
    case TypeKind::kString:
      return "string";
    case TypeKind::kBinary:
    case TypeKind::kBytes:
      return "bytes";
    case TypeKind::kDate:
      return {{"type", "int"}, {"logicalType", "date"}};
    case TypeKind::kTime:
      return {{"type", "long"}, {"logicalType", "time-micros"}};
    case TypeKind::kTimestamp:
    case TypeKind::kTimestampLtz:
      return {{"type", "long"},
              {"logicalType", "timestamp-micros"},
              {"adjust-to-utc", type.kind == TypeKind::kTimestampLtz}};
    case TypeKind::kDecimal:
      return {{"type", "fixed"},
              {"name", fmt::format("decimal_{}", field.id)},
              {"size", arrow::DecimalType::DecimalSize(type.precision)},
              {"logicalType", "decimal"},
              {"precision", type.precision},
              {"scale", type.scale}};
    default:
      return "int";
  }
}

void EncodePartitionValue(avro::Encoder& out, const DataType& type, const Datum& value) {
  if (!out.Optional(!value.IsNull())) return;
  if (const auto* bytes = std::get_if<std::string>(&value)) return out.Bytes(*bytes);
  if (const auto* unscaled = std::get_if<Int128>(&value)) {
    for (int byte = arrow::DecimalType::DecimalSize(type.precision); byte-- > 0;) {
      out.bytes().push_back(static_cast<char>(*unscaled >> (8 * byte)));
    }
  } else if (const auto* real = std::get_if<double>(&value)) {
    type.kind == TypeKind::kFloat ? out.Float(static_cast<float>(*real)) : out.Double(*real);
  } else {
    const int64_t number = std::get<int64_t>(value);
    type.kind == TypeKind::kBoolean ? out.Boolean(number != 0) : out.Long(number);
  }
}

/// A map from field id, which Avro holds as an array of pairs.
Json MetricField(int id, std::string_view name, int key_id, const char* value_type) {
  const Json pair = RecordType(
      fmt::format("k{}_v{}", key_id, key_id + 1),
      {RequiredField(key_id, "key", "int"), RequiredField(key_id + 1, "value", value_type)});
  return OptionalField(id, name, {{"type", "array"}, {"logicalType", "map"}, {"items", pair}});
}

std::string EntrySchema(const std::vector<PartitionField>& fields) {
  Json::array_t partition;
  std::set<std::string> taken;
  for (const PartitionField& field : fields) {
    const std::string name = avro::LegalName(field.name, taken);
    partition.push_back(OptionalField(field.id, name, PartitionValueType(field)));
    if (name != field.name) partition.back()["iceberg-field-name"] = field.name;
  }
  const Json file =
      RecordType("r2", {RequiredField(134, "content", "int"),
                        RequiredField(100, "file_path", "string"),
                        RequiredField(101, "file_format", "string"),
                        RequiredField(102, "partition", RecordType("r102", partition)),
                        RequiredField(103, "record_count", "long"),
                        RequiredField(104, "file_size_in_bytes", "long"),
                        MetricField(108, "column_sizes", 117, "long"),
                        MetricField(109, "value_counts", 119, "long"),
                        MetricField(110, "null_value_counts", 121, "long"),
                        MetricField(137, "nan_value_counts", 138, "long"),
                        MetricField(125, "lower_bounds", 126, "bytes"),
                        MetricField(128, "upper_bounds", 129, "bytes"),
                        OptionalField(131, "key_metadata", "bytes"),
                        OptionalField(132, "split_offsets", ListType(133, "long")),
                        OptionalField(135, "equality_ids", ListType(136, "int")),
                        OptionalField(140, "sort_order_id", "int"),
                        OptionalField(142, "first_row_id", "long"),
                        OptionalField(143, "referenced_data_file", "string"),
                        OptionalField(144, "content_offset", "long"),
                        OptionalField(145, "content_size_in_bytes", "long")});
  return DumpJson(RecordType(
      "manifest_entry",
      {RequiredField(0, "status", "int"), OptionalField(1, "snapshot_id", "long"),
       OptionalField(3, "sequence_number", "long"),
       OptionalField(4, "file_sequence_number", "long"), RequiredField(2, "data_file", file)}));
}

FileDetails DetailsOf(const FileEntry& entry, const TypesById& types, const MetricsModes& modes) {
  FileDetails details;
  for (const ColumnStats& stats : entry.file.columns) {
    ColumnMetrics& column =
        details.columns[stats.field_id] = {std::nullopt, stats.values, stats.nulls, stats.nans};
    if (stats.bytes > 0) column.bytes = stats.bytes;
    if (const auto type = types.find(stats.field_id); type != types.end()) {
      const size_t length = modes.Of(stats.field_id).bound_length;
      column.lower = LowerBound(*type->second, stats.min, length);
      column.upper = UpperBound(*type->second, stats.max, length);
    } else if (stats.field_id >= kRowSequenceId && !stats.min.IsNull() && !stats.max.IsNull()) {
      // Readers match deletes to files by the bounds of their paths, so those are never cut.
      const DataType own{stats.field_id == kDeletedPathId ? TypeKind::kString : TypeKind::kBigInt};
      column.lower = SingleValue(own, stats.min);
      column.upper = SingleValue(own, stats.max);
    }
  }
  return details;
}

/// Writes a metric map, present even when empty, with the columns that have the metric. It leaves
/// out what `modes` forbid, also from the entry of a file that was written under other modes.
template <typename Value>
void EncodeMetric(avro::Encoder& out, const FileDetails& details, const MetricsModes& modes,
                  std::optional<Value> ColumnMetrics::* metric) {
  out.Optional(true);
  std::vector<std::pair<int, const Value*>> pairs;
  for (const auto& [id, column] : details.columns) {
    const bool is_bound = std::is_same_v<Value, std::string>;
    if (!modes.Of(id).has_counts || (is_bound && modes.Of(id).bound_length == 0)) continue;
    if (const auto& value = column.*metric) pairs.emplace_back(id, &*value);
  }
  out.Array(pairs, [&](const auto& pair) {
    out.Long(pair.first);
    if constexpr (std::is_same_v<Value, std::string>) {
      out.Bytes(*pair.second);
    } else {
      out.Long(*pair.second);
    }
  });
}

void EncodeEntry(avro::Encoder& out, const FileEntry& entry, const Spec& spec,
                 const TypesById& types, const MetricsModes& modes) {
  out.Long(entry.state);
  if (out.Optional(entry.state == FileEntry::kExisting)) out.Long(entry.snapshot_id);
  if (out.Optional(entry.state != FileEntry::kAdded)) out.Long(entry.sequence);
  if (out.Optional(entry.state != FileEntry::kAdded)) out.Long(entry.file_sequence);
  const WrittenFile& file = entry.file;
  out.Long(entry.content);
  out.Bytes(file.uri);
  out.Bytes(entry.vector ? "PUFFIN" : "PARQUET");
  for (size_t i = 0; i < entry.partition.size(); ++i)
    EncodePartitionValue(out, spec.fields[i].type, entry.partition[i]);
  out.Long(file.rows);
  out.Long(file.bytes);
  const FileDetails made = entry.details ? FileDetails() : DetailsOf(entry, types, modes);
  const FileDetails& details = entry.details ? *entry.details : made;
  for (const auto metric :
       {&ColumnMetrics::bytes, &ColumnMetrics::values, &ColumnMetrics::nulls, &ColumnMetrics::nans})
    EncodeMetric(out, details, modes, metric);
  EncodeMetric(out, details, modes, &ColumnMetrics::lower);
  EncodeMetric(out, details, modes, &ColumnMetrics::upper);
  if (out.Optional(details.key_metadata.has_value())) out.Bytes(*details.key_metadata);
  for (const auto* list : {&file.row_group_offsets, &details.equality_ids}) {
    if (out.Optional(!list->empty())) out.Array(*list, [&](int64_t item) { out.Long(item); });
  }
  if (out.Optional(details.sort_order_id.has_value())) out.Long(*details.sort_order_id);
  if (out.Optional(entry.first_row_id.has_value())) out.Long(*entry.first_row_id);
  if (out.Optional(entry.data_file.has_value())) out.Bytes(*entry.data_file);
  if (out.Optional(entry.vector.has_value())) out.Long(entry.vector->offset);
  if (out.Optional(entry.vector.has_value())) out.Long(entry.vector->size);
}

Datum DecodePartitionValue(const DataType& type, const Json& value) {
  if (value.is_null()) return {};
  if (type.kind == TypeKind::kDecimal) return FromBigEndian(value.get<std::string>());
  if (value.is_string()) return value.get<std::string>();
  if (type.kind == TypeKind::kFloat || type.kind == TypeKind::kDouble) return value.get<double>();
  return value.is_boolean() ? int64_t{value.get<bool>()} : value.get<int64_t>();
}

template <typename Value>
void DecodeMetric(const Json& file, int id, int key_id,
                  std::optional<Value> ColumnMetrics::* metric, FileDetails& details) {
  const auto pairs = file.find(std::to_string(id));
  if (pairs == file.end()) return;
  const std::string key = std::to_string(key_id), value = std::to_string(key_id + 1);
  for (const Json& pair : *pairs)
    details.columns[pair.at(key)].*metric = pair.at(value).get<Value>();
}

FileDetails DecodeDetails(const Json& file) {
  FileDetails details{
      {},
      OptionalMember<std::string>(file, "131"),
      OptionalMember<std::vector<int64_t>>(file, "135").value_or(std::vector<int64_t>()),
      OptionalMember<int64_t>(file, "140")};
  DecodeMetric(file, 108, 117, &ColumnMetrics::bytes, details);
  DecodeMetric(file, 109, 119, &ColumnMetrics::values, details);
  DecodeMetric(file, 110, 121, &ColumnMetrics::nulls, details);
  DecodeMetric(file, 137, 138, &ColumnMetrics::nans, details);
  DecodeMetric(file, 125, 126, &ColumnMetrics::lower, details);
  DecodeMetric(file, 128, 129, &ColumnMetrics::upper, details);
  return details;
}

Result<FileEntry> DecodeEntry(const Json& record, const ManifestInfo& manifest, const Spec* spec,
                              Details details) {
  const Json& file = record.at("2");
  const int64_t content =
      InRange(OptionalMember<int64_t>(file, "134").value_or(0), 0, 2, "content");
  FileEntry entry{{{},
                   {file.at("100"), AsCount(file.at("103"), "record_count"),
                    AsCount(file.at("104"), "file_size_in_bytes")}},
                  FileEntry::kExisting,
                  static_cast<FileEntry::Content>(content),
                  static_cast<int>(manifest.spec_id)};
  entry.snapshot_id = OptionalMember<int64_t>(record, "1").value_or(manifest.added_snapshot_id);
  entry.sequence = AsOrdinal(OptionalMember<int64_t>(record, "3").value_or(manifest.sequence),
                             "sequence_number");
  entry.file_sequence = OptionalMember<int64_t>(record, "4").value_or(entry.sequence);
  entry.data_file = OptionalMember<std::string>(file, "143");
  entry.first_row_id = OptionalMember<int64_t>(file, "142");
  AsOrdinal(entry.first_row_id.value_or(0), "first_row_id");
  if (details == Details::kRead) {
    entry.details = std::make_shared<FileDetails>(DecodeDetails(file));
    entry.file.row_group_offsets =
        OptionalMember<std::vector<int64_t>>(file, "132").value_or(std::vector<int64_t>());
  }
  const std::string format = file.at("101");
  if (EqualsIgnoreCase(format, "puffin")) {
    entry.vector = {AsCount(file.at("144"), "content_offset"),
                    InRange(file.at("145"), 0, INT32_MAX, "content_size_in_bytes")};
  } else if (!EqualsIgnoreCase(format, "parquet")) {
    return Error(Code::kInvalidTable, "{} is in the format {}, and Tarn reads Parquet alone",
                 entry.file.uri, format);
  } else if (entry.content == FileEntry::kPositionDeletes) {
    const ColumnMetrics paths = DecodeDetails(file).columns[kDeletedPathId];
    ColumnStats& stats = entry.file.columns.emplace_back(kDeletedPathId);
    if (paths.lower) stats.min = *paths.lower;
    if (paths.upper) stats.max = *paths.upper;
  }
  for (size_t i = 0; spec != nullptr && i < spec->fields.size(); ++i) {
    entry.partition.push_back(DecodePartitionValue(
        spec->fields[i].type, file.at("102").at(std::to_string(spec->fields[i].id))));
  }
  return entry;
}

FieldSummary Summarize(const std::vector<FileEntry>& files, size_t index, const DataType& type) {
  FieldSummary summary;
  const Datum* min = nullptr;
  const Datum* max = nullptr;
  for (const PartitionFile& file : files) {
    const Datum& value = file.partition[index];
    if (value.IsNull()) {
      summary.contains_null = true;
    } else if (const auto* real = std::get_if<double>(&value);
               real != nullptr && std::isnan(*real)) {
      summary.contains_nan = true;
    } else {
      if (min == nullptr || IsLess(value, *min)) min = &value;
      if (max == nullptr || IsLess(*max, value)) max = &value;
    }
  }
  if (min != nullptr) {
    summary.lower = SingleValue(type, *min);
    summary.upper = SingleValue(type, *max);
  }
  return summary;
}

}  // namespace

bool PartitionKey::operator<(const PartitionKey& other) const {
  return spec_id != other.spec_id
             ? spec_id < other.spec_id
             : std::ranges::lexicographical_compare(values, other.values, IsLess);
}

std::string FileEntry::name() const {
  return vector ? fmt::format("{}#{}", file.uri, vector->offset) : file.uri;
}

Result<ManifestInfo> WriteManifest(Uploads& uploads, const std::string& uri,
                                   const WriteLayout& layout, const Spec& spec,
                                   const std::vector<FileEntry>& entries, Random& random) {
  const bool has_data = entries.at(0).content == FileEntry::kData;
  avro::FileWriter writer(EntrySchema(spec.fields),
                          {{"schema", layout.schema_json},
                           {"schema-id", std::to_string(layout.schema_id)},
                           {"partition-spec", spec.json},
                           {"partition-spec-id", std::to_string(spec.id)},
                           {"format-version", std::to_string(layout.format_version)},
                           {"content", has_data ? "data" : "deletes"}},
                          random);
  TypesById types;
  CollectTypes(layout.columns, types);
  ManifestInfo info{
      .path = uri, .spec_id = spec.id, .content = has_data ? 0 : 1, .min_sequence = INT64_MAX};
  for (const FileEntry& entry : entries) {
    ARROW_ASSIGN_OR_RAISE(avro::Encoder * out, writer.NextRecord());
    EncodeEntry(*out, entry, spec, types, layout.metrics);
    const bool stays = entry.state == FileEntry::kExisting;
    const bool is_new = entry.state == FileEntry::kAdded;
    ++(stays ? info.existing_files : is_new ? info.added_files : info.deleted_files);
    (stays ? info.existing_rows : is_new ? info.added_rows : info.deleted_rows) += entry.file.rows;
    if (stays) info.min_sequence = std::min(info.min_sequence, entry.sequence);
  }
  info.partitions.emplace();
  for (size_t i = 0; i < spec.fields.size(); ++i)
    info.partitions->push_back(Summarize(entries, i, spec.fields[i].type));
  ARROW_ASSIGN_OR_RAISE(std::string bytes, writer.Finish());
  info.length = std::ssize(bytes);
  ARROW_RETURN_NOT_OK(uploads.Put(uri, std::move(bytes)));
  return info;
}

Status VisitManifests(ObjectStore& store, const std::vector<const ManifestInfo*>& manifests,
                      const std::function<Status(const ManifestInfo&)>& visit) {
  std::vector<StoredFile> files;
  files.reserve(manifests.size());
  for (const ManifestInfo* manifest : manifests)
    files.push_back({manifest->path, manifest->length});
  return ReadInTurn(store, ObjectCache::OfMetadata(), files,
                    [&](size_t i) { return visit(*manifests[i]); });
}

Result<std::vector<FileEntry>> ReadLiveFiles(ObjectStore& store, const ManifestInfo& manifest,
                                             const Spec* spec, Details details) {
  std::vector<FileEntry> entries;
  ARROW_RETURN_NOT_OK(avro::ReadObject(store, manifest.path, [&](const Json& record) {
    if (InRange(record.at("0"), 0, 2, "status") == FileEntry::kDeleted) return Status::OK();
    return DecodeEntry(record, manifest, spec, details).Value(&entries.emplace_back());
  }));
  if (std::ssize(entries) < manifest.added_files + manifest.existing_files)
    return avro::CutShort(manifest.path);
  if (auto next = manifest.first_row_id) {
    for (FileEntry& entry : entries) {
      if (!entry.first_row_id) entry.first_row_id = std::exchange(*next, *next + entry.file.rows);
    }
  }
  return entries;
}

Result<bool> HasEntryFrom(ObjectStore& store, const ManifestInfo& manifest, int64_t sequence) {
  if (manifest.sequence <= sequence) return manifest.sequence == sequence;
  bool has_entry = false;
  ARROW_RETURN_NOT_OK(avro::ReadObject(store, manifest.path, [&](const Json& record) {
    has_entry = has_entry || OptionalMember<int64_t>(record, "3") == sequence;
    return Status::OK();
  }));
  return has_entry;
}

}  // namespace tarn::iceberg
