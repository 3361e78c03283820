#include "tarn/tiering/definition.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "tarn/model/table_json.h"

namespace tarn {
namespace {

constexpr int kDefinitionVersion = 1;

}  // namespace

std::string LakeDefinition::Encode() const {
  const TableInfo& info = table.info;
  Json json{{"version", kDefinitionVersion},
            {"id", info.id},
            {"schema-id", info.schema_id},
            {"descriptor", Json::parse(TableToJson(info.descriptor))},
            {"created", info.created_ms},
            {"modified", info.modified_ms},
            {"earlier-widths", table.earlier_widths},
            {"reshaped", table.lake_record.reshaped},
            {"resume-offset", table.resume_offset}};
  if (final_offsets) json["final-offsets"] = *final_offsets;
  return DumpJson(json);
}

Result<LakeDefinition> LakeDefinition::Decode(std::string_view text) {
  constexpr std::string_view kWhat = "the table's definition in the lake";
  ARROW_ASSIGN_OR_RAISE(const Json json, ParseJson(text, Code::kCorrupt, kWhat));
  return Catching(Code::kCorrupt, kWhat, [&]() -> Result<LakeDefinition> {
    if (const int version = json.at("version"); version != kDefinitionVersion) {
      return Error(Code::kUnsupportedVersion,
                   "{} has version {}, and this Tarn reads {}; upgrade Tarn", kWhat, version,
                   kDefinitionVersion);
    }
    ARROW_ASSIGN_OR_RAISE(auto descriptor, TableFromJson(DumpJson(json.at("descriptor"))));
    LakeDefinition definition{{.info = {{},
                                        json.at("id"),
                                        json.at("schema-id"),
                                        std::move(descriptor),
                                        json.at("created"),
                                        json.at("modified")},
                               .earlier_widths = json.at("earlier-widths"),
                               .lake_record = {.reshaped = json.at("reshaped")},
                               .resume_offset = json.at("resume-offset")}};
    if (json.contains("final-offsets"))
      definition.final_offsets = json["final-offsets"].get<int64_t>();
    const TableRecord& table = definition.table;
    const size_t width = table.info.descriptor.schema.columns.size();
    if (table.info.id < 0 || std::ssize(table.earlier_widths) + 1 != table.info.schema_id ||
        std::ranges::any_of(table.earlier_widths, [&](size_t each) { return each > width; }))
      return Error(Code::kCorrupt, "{} contradicts itself", kWhat);
    return definition;
  });
}

CommittedStream CommittedStream::Of(const TieredStream& stream, int64_t complete_ms,
                                    std::vector<WriterEpoch> epochs) {
  CommittedStream committed{.retired_rows = stream.table.lake_record.retired_rows,
                            .purged_rows = stream.table.lake_record.purged_rows,
                            .complete_ms = complete_ms,
                            .epochs = std::move(epochs)};
  for (const auto& [id, bucket] : stream.buckets) {
    if (bucket.origin > 0) committed.origins[id] = bucket.origin;
    if (id.bucket > 0 || id.partition == kNoPartition) continue;
    committed.partitions.push_back(
        {.id = id.partition, .name = bucket.record->name, .dropped = bucket.record->dropped});
  }
  return committed;
}

std::string CommittedStream::Encode() const {
  Json json{{"complete", complete_ms}};
  for (const PartitionRecord& partition : partitions)
    json[partition.dropped ? "dropped" : "partitions"][fmt::to_string(partition.id)] =
        partition.name;
  if (!origins.empty()) json["origins"] = Json::parse(OffsetsToJson(origins));
  if (retired_rows > 0) json["retired-rows"] = retired_rows;
  if (purged_rows > 0) json["purged-rows"] = purged_rows;
  for (const WriterEpoch& epoch : epochs)
    json["epochs"].push_back(Json::array({epoch.id, epoch.position}));
  return DumpJson(json);
}

Result<CommittedStream> CommittedStream::Decode(std::string_view text) {
  constexpr std::string_view kWhat = "the description of the stream in the lake's snapshot";
  ARROW_ASSIGN_OR_RAISE(const Json json, ParseJson(text, Code::kCorrupt, kWhat));
  return Catching(Code::kCorrupt, kWhat, [&]() -> Result<CommittedStream> {
    CommittedStream committed{.retired_rows = json.value("retired-rows", int64_t{0}),
                              .purged_rows = json.value("purged-rows", int64_t{0}),
                              .complete_ms = json.at("complete")};
    for (const bool dropped : {false, true}) {
      const Json names = json.value(dropped ? "dropped" : "partitions", Json::object());
      for (const auto& [id, name] : names.items())
        committed.partitions.push_back(
            {.id = PartitionId(std::stoll(id)), .name = name, .dropped = dropped});
    }
    std::ranges::sort(committed.partitions, {}, &PartitionRecord::id);
    if (json.contains("origins"))
      ARROW_RETURN_NOT_OK(OffsetsFromJson(DumpJson(json["origins"])).Value(&committed.origins));
    for (const Json& epoch : json.value("epochs", Json::array()))
      committed.epochs.push_back({epoch.at(0), epoch.at(1)});
    return committed;
  });
}

int64_t SumOf(const BucketOffsets& offsets) {
  int64_t sum = 0;
  for (const auto& [id, offset] : offsets) sum += offset.value();
  return sum;
}

}  // namespace tarn
