#include "tarn/iceberg/manifest_list.h"

#include "tarn/iceberg/avro_schema.h"
#include "tarn/lake/files/avro_objects.h"
#include "tarn/lake/files/avro_writer.h"
#include "tarn/lake/files/metadata_numbers.h"

namespace tarn::iceberg {
namespace {

struct NumberField {
  int id;
  const char* name;
  const char* type;
  int64_t ManifestInfo::* member;
  int64_t least = 0, most = kMostCounted;
};

constexpr NumberField kNumberFields[] = {
    {501, "manifest_length", "long", &ManifestInfo::length},
    {502, "partition_spec_id", "int", &ManifestInfo::spec_id, 0, kMostSmallId},
    {517, "content", "int", &ManifestInfo::content, 0, 1},
    {515, "sequence_number", "long", &ManifestInfo::sequence, 0, kMostOrdinal},
    {516, "min_sequence_number", "long", &ManifestInfo::min_sequence, -1, kMostOrdinal},
    {503, "added_snapshot_id", "long", &ManifestInfo::added_snapshot_id, INT64_MIN, INT64_MAX},
    {504, "added_files_count", "int", &ManifestInfo::added_files},
    {505, "existing_files_count", "int", &ManifestInfo::existing_files},
    {506, "deleted_files_count", "int", &ManifestInfo::deleted_files},
    {512, "added_rows_count", "long", &ManifestInfo::added_rows},
    {513, "existing_rows_count", "long", &ManifestInfo::existing_rows},
    {514, "deleted_rows_count", "long", &ManifestInfo::deleted_rows},
};

std::string ManifestListSchema(bool has_row_ids) {
  const Json summary = RecordType("r508", {RequiredField(509, "contains_null", "boolean"),
                                           OptionalField(518, "contains_nan", "boolean"),
                                           OptionalField(510, "lower_bound", "bytes"),
                                           OptionalField(511, "upper_bound", "bytes")});
  Json::array_t fields;
  fields.push_back(RequiredField(500, "manifest_path", "string"));
  for (const NumberField& field : kNumberFields) {
    fields.push_back(RequiredField(field.id, field.name, field.type));
  }
  fields.push_back(OptionalField(507, "partitions", ListType(508, summary)));
  fields.push_back(OptionalField(519, "key_metadata", "bytes"));
  if (has_row_ids) fields.push_back(OptionalField(520, "first_row_id", "long"));
  return DumpJson(RecordType("manifest_file", fields));
}

void EncodeOptionalBytes(avro::Encoder& out, const std::optional<std::string>& bytes) {
  if (out.Optional(bytes.has_value())) out.Bytes(*bytes);
}

}  // namespace

Result<std::string> EncodeManifestList(const std::vector<ManifestInfo>& manifests,
                                       const SnapshotIds& snapshot, Random& random) {
  Properties header{
      {"format-version", snapshot.first_row_id ? "3" : "2"},
      {"snapshot-id", std::to_string(snapshot.id)},
      {"parent-snapshot-id", snapshot.parent ? std::to_string(*snapshot.parent) : "null"},
      {"sequence-number", std::to_string(snapshot.sequence)}};
  if (snapshot.first_row_id) header["first-row-id"] = std::to_string(*snapshot.first_row_id);
  avro::FileWriter file(ManifestListSchema(snapshot.first_row_id.has_value()), std::move(header),
                        random);
  for (const ManifestInfo& manifest : manifests) {
    ARROW_ASSIGN_OR_RAISE(avro::Encoder * out, file.NextRecord());
    out->Bytes(manifest.path);
    for (const NumberField& field : kNumberFields) out->Long(manifest.*field.member);
    if (out->Optional(manifest.partitions.has_value())) {
      out->Array(*manifest.partitions, [&](const FieldSummary& summary) {
        out->Boolean(summary.contains_null);
        if (out->Optional(summary.contains_nan.has_value())) out->Boolean(*summary.contains_nan);
        EncodeOptionalBytes(*out, summary.lower);
        EncodeOptionalBytes(*out, summary.upper);
      });
    }
    EncodeOptionalBytes(*out, manifest.key_metadata);
    if (snapshot.first_row_id && out->Optional(manifest.first_row_id.has_value()))
      out->Long(*manifest.first_row_id);
  }
  return file.Finish();
}

Result<std::vector<ManifestInfo>> ReadManifestList(ObjectStore& store, const std::string& uri) {
  std::vector<ManifestInfo> manifests;
  ARROW_RETURN_NOT_OK(avro::ReadObject(store, uri, [&](const Json& record) {
    ManifestInfo& manifest = manifests.emplace_back(record.at("500").get<std::string>());
    for (const NumberField& field : kNumberFields) {
      manifest.*field.member =
          InRange(record.at(std::to_string(field.id)), field.least, field.most, field.name);
    }
    if (const auto summaries = OptionalMember<Json::array_t>(record, "507")) {
      manifest.partitions.emplace();
      for (const Json& summary : *summaries) {
        manifest.partitions->push_back({summary.at("509"), OptionalMember<bool>(summary, "518"),
                                        OptionalMember<std::string>(summary, "510"),
                                        OptionalMember<std::string>(summary, "511")});
      }
    }
    manifest.key_metadata = OptionalMember<std::string>(record, "519");
    manifest.first_row_id = OptionalMember<int64_t>(record, "520");
    AsOrdinal(manifest.first_row_id.value_or(0), "first_row_id");
    return Status::OK();
  }));
  return manifests;
}

}  // namespace tarn::iceberg
