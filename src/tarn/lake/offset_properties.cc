#include "tarn/lake/offset_properties.h"

#include "tarn/base/text.h"
#include "tarn/lake/files/metadata_numbers.h"
#include "tarn/model/table_json.h"

namespace tarn {
namespace {

constexpr char kOffsetsVersion[] = "1";
constexpr char kOffsetsKey[] = "tarn.offsets";
constexpr char kStreamKey[] = "tarn.stream";
constexpr char kAbsentRowsKey[] = "tarn.absent-rows";
constexpr char kCommitIdKey[] = "tarn.commit-id";

}  // namespace

Properties OffsetProperties(int64_t snapshot_id, const std::string& table_uuid,
                            const CommittedOffsets& committed) {
  Properties properties{{kOffsetsVersionKey, kOffsetsVersion},
                        {kOwnerKey, table_uuid},
                        {kOffsetsKey, OffsetsToJson(committed.offsets)},
                        {kAbsentRowsKey, std::to_string(committed.absent_rows)}};
  if (!committed.stream.empty()) properties.emplace(kStreamKey, committed.stream);
  if (committed.commit_id != snapshot_id)
    properties.emplace(kCommitIdKey, std::to_string(committed.commit_id));
  return properties;
}

Result<std::optional<CommittedOffsets>> ParseOffsetProperties(int64_t snapshot_id,
                                                              const Properties& properties,
                                                              const LakeOwners& owners) {
  if (!properties.contains(kOffsetsVersionKey)) return std::nullopt;
  const auto text = [&](const char* key) { return Option{key}.Text(properties); };
  if (const std::string version = text(kOffsetsVersionKey); version != kOffsetsVersion)
    return NewerOffsetsVersion(snapshot_id, version);
  if (!owners.Includes(text(kOwnerKey)))
    return Error(Code::kInvalidTable, "its snapshot {} was written for another table", snapshot_id);
  const auto number = [&](const char* key, int64_t otherwise) {
    return properties.contains(key) ? ParseNumber<int64_t>(text(key)) : otherwise;
  };
  const std::optional<int64_t> commit_id = number(kCommitIdKey, snapshot_id);
  const std::optional<int64_t> absent = number(kAbsentRowsKey, 0);
  if (!commit_id || !absent || *absent < -kMostOrdinal || *absent > kMostOrdinal)
    return Error(Code::kCorrupt, "its snapshot {} has damaged committed offsets", snapshot_id);
  ARROW_ASSIGN_OR_RAISE(auto offsets, OffsetsFromJson(text(kOffsetsKey)));
  return CommittedOffsets{*commit_id, std::move(offsets), *absent, text(kStreamKey)};
}

}  // namespace tarn
