#include "tarn/iceberg/manifest.h"

#include <cmath>
#include <map>

#include <arrow/type.h>

#include "tarn/base/text.h"
#include "tarn/iceberg/avro_schema.h"
#include "tarn/iceberg/bounds.h"
#include "tarn/lake/avro_reader.h"
#include "tarn/lake/avro_writer.h"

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
  const Json file = RecordType(
      "r2",
      {RequiredField(134, "content", "int"), RequiredField(100, "file_path", "string"),
       RequiredField(101, "file_format", "string"),
       RequiredField(102, "partition", RecordType("r102", partition)),
       RequiredField(103, "record_count", "long"), RequiredField(104, "file_size_in_bytes", "long"),
       MetricField(108, "column_sizes", 117, "long"), MetricField(109, "value_counts", 119, "long"),
       MetricField(110, "null_value_counts", 121, "long"),
       MetricField(137, "nan_value_counts", 138, "long"),
       MetricField(125, "lower_bounds", 126, "bytes"),
       MetricField(128, "upper_bounds", 129, "bytes"),
       OptionalField(132, "split_offsets", ListType(133, "long")),
       OptionalField(143, "referenced_data_file", "string"),
       OptionalField(144, "content_offset", "long"),
       OptionalField(145, "content_size_in_bytes", "long")});
  return DumpJson(RecordType(
      "manifest_entry",
      {RequiredField(0, "status", "int"), OptionalField(1, "snapshot_id", "long"),
       OptionalField(3, "sequence_number", "long"),
       OptionalField(4, "file_sequence_number", "long"), RequiredField(2, "data_file", file)}));
}

/// Writes a metric map, present even when empty, with the columns for which `metric` has a value.
template <typename Metric>
void EncodeMetric(avro::Encoder& out, const WrittenFile& file, const Metric& metric) {
  out.Optional(true);
  std::vector<std::pair<int, typename std::invoke_result_t<Metric, ColumnStats>::value_type>> pairs;
  for (const ColumnStats& column : file.columns) {
    if (auto value = metric(column)) pairs.emplace_back(column.field_id, *std::move(value));
  }
  out.Array(pairs, [&](const auto& pair) {
    out.Long(pair.first);
    if constexpr (std::is_same_v<decltype(pair.second), std::string>) {
      out.Bytes(pair.second);
    } else {
      out.Long(pair.second);
    }
  });
}

void EncodeEntry(avro::Encoder& out, const FileEntry& entry, const Spec& spec,
                 const TypesById& types) {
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
  EncodeMetric(out, file, [](const ColumnStats& c) {
    return c.bytes > 0 ? std::optional(c.bytes) : std::nullopt;
  });
  EncodeMetric(out, file, [](const ColumnStats& c) { return c.values; });
  EncodeMetric(out, file, [](const ColumnStats& c) { return c.nulls; });
  EncodeMetric(out, file, [](const ColumnStats& c) { return c.nans; });
  // Readers match deletes to files by the bounds of their paths, so those are never cut.
  const auto bound = [&](const ColumnStats& c, const Datum& value,
                         auto cut) -> std::optional<std::string> {
    if (entry.content == FileEntry::kData) return cut(*types.at(c.field_id), value);
    return value.IsNull()
               ? std::nullopt
               : std::optional(SingleValue(
                     {c.field_id == kDeletedPathId ? TypeKind::kString : TypeKind::kBigInt},
                     value));
  };
  EncodeMetric(out, file, [&](const ColumnStats& c) { return bound(c, c.min, LowerBound); });
  EncodeMetric(out, file, [&](const ColumnStats& c) { return bound(c, c.max, UpperBound); });
  if (out.Optional(!file.row_group_offsets.empty()))
    out.Array(file.row_group_offsets, [&](int64_t offset) { out.Long(offset); });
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

/// From the metric map with this id.
Datum DeletedPathBound(const Json& file, const char* id, const char* key_id, const char* value_id) {
  for (const Json& pair : OptionalMember<Json::array_t>(file, id).value_or(Json::array_t())) {
    if (pair.at(key_id) == kDeletedPathId) return pair.at(value_id).get<std::string>();
  }
  return {};
}

Result<FileEntry> DecodeEntry(const Json& record, const ManifestInfo& manifest, const Spec* spec) {
  const Json& file = record.at("2");
  FileEntry entry{{{}, {file.at("100"), file.at("103"), file.at("104")}},
                  FileEntry::kExisting,
                  static_cast<FileEntry::Content>(OptionalMember<int>(file, "134").value_or(0)),
                  static_cast<int>(manifest.spec_id)};
  entry.snapshot_id = OptionalMember<int64_t>(record, "1").value_or(manifest.added_snapshot_id);
  entry.sequence = OptionalMember<int64_t>(record, "3").value_or(manifest.sequence);
  entry.file_sequence = OptionalMember<int64_t>(record, "4").value_or(entry.sequence);
  entry.data_file = OptionalMember<std::string>(file, "143");
  const std::string format = file.at("101");
  if (EqualsIgnoreCase(format, "puffin")) {
    entry.vector = {file.at("144"), file.at("145")};
  } else if (!EqualsIgnoreCase(format, "parquet")) {
    return Error(Code::kInvalidTable, "{} is in the format {}, and Tarn reads Parquet alone",
                 entry.file.uri, format);
  } else if (entry.content == FileEntry::kPositionDeletes) {
    entry.file.columns = {{.field_id = kDeletedPathId,
                           .min = DeletedPathBound(file, "125", "126", "127"),
                           .max = DeletedPathBound(file, "128", "129", "130")}};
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

Result<ManifestInfo> WriteManifest(ObjectStore& store, const std::string& uri,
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
    EncodeEntry(*out, entry, spec, types);
    const bool stays = entry.state == FileEntry::kExisting;
    const bool is_new = entry.state == FileEntry::kAdded;
    ++(stays ? info.existing_files : is_new ? info.added_files : info.deleted_files);
    (stays ? info.existing_rows : is_new ? info.added_rows : info.deleted_rows) += entry.file.rows;
    if (stays) info.min_sequence = std::min(info.min_sequence, entry.sequence);
  }
  info.partitions.emplace();
  for (size_t i = 0; i < spec.fields.size(); ++i)
    info.partitions->push_back(Summarize(entries, i, spec.fields[i].type));
  ARROW_ASSIGN_OR_RAISE(const std::string bytes, writer.Finish());
  info.length = std::ssize(bytes);
  ARROW_RETURN_NOT_OK(store.Put(uri, bytes));
  return info;
}

Result<std::vector<FileEntry>> ReadLiveFiles(ObjectStore& store, const ManifestInfo& manifest,
                                             const Spec* spec) {
  ARROW_ASSIGN_OR_RAISE(const std::string bytes, store.Get(manifest.path));
  std::vector<FileEntry> entries;
  ARROW_RETURN_NOT_OK(avro::ReadFile(bytes, manifest.path, [&](const Json& record) {
    if (record.at("0").get<int>() == FileEntry::kDeleted) return Status::OK();
    return DecodeEntry(record, manifest, spec).Value(&entries.emplace_back());
  }));
  return entries;
}

}  // namespace tarn::iceberg
