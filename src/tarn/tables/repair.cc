#include "tarn/tables/repair.h"

#include "tarn/base/text.h"
#include "tarn/kv/key_repair.h"
#include "tarn/model/table_options.h"
#include "tarn/scan/replay.h"

namespace tarn {
namespace {

Result<std::vector<BucketKey>> BucketKeysOf(Catalog& catalog, const TableInfo& table) {
  std::vector<PartitionRecord> partitions(1);
  if (!table.descriptor.partition_keys.empty())
    ARROW_RETURN_NOT_OK(catalog.ListPartitions(table.id).Value(&partitions));
  std::vector<BucketKey> keys;
  for (const PartitionRecord& partition : partitions) {
    for (int32_t bucket = 0; bucket < table.descriptor.bucket_count; ++bucket)
      keys.push_back({table.id, {partition.id, bucket}});
  }
  return keys;
}

std::string RepairOf(const TablePath& table, const BucketKey& key) {
  return fmt::format("{}, repair of {}", table.ToString(), key.id.ToString());
}

bool LakeReplays(const Lakes& lakes, const TableRecord& table) {
  const TableInfo& info = table.info;
  return table_option::kLakeEnabled.Flag(info.descriptor.properties) &&
         IsReplayable(info.descriptor,
                      *lakes.CatalogOf(info.descriptor)
                           ->OpenReader({info.path, table.uuid, info.descriptor, info.id}));
}

/// What was done, or "" for a sound bucket.
Result<std::string> RepairBucket(const Tables::Dependencies& deps, const TableRecord& table,
                                 const TieringRecord& tiering, const BucketKey& key) {
  const bool has_key = !table.info.descriptor.schema.primary_key.empty();
  const auto log = deps.log.OpenBucket(key);
  ARROW_ASSIGN_OR_RAISE(const int64_t applied,
                        has_key ? deps.keys.StoredOffset(key) : Result<int64_t>(0));
  // Offsets that the lake or the keys have seen must not be given out again.
  ARROW_RETURN_NOT_OK(deps.log.RestoreGap(log, std::max(applied, OffsetOf(tiering.sent, key.id))));
  ARROW_ASSIGN_OR_RAISE(const auto damage, deps.log.FindDamage(*log));
  if (!damage) return "";

  const int64_t replayed = !damage->empty() && tiering.confirmed && LakeReplays(deps.lakes, table)
                               ? OffsetOf(tiering.confirmed->offsets, key.id)
                               : 0;
  int64_t start = 0;
  std::vector<std::string> lost;
  for (const OffsetRange& range : *damage) {
    if (range.end <= replayed) start = range.end;
    if (range.end > replayed) lost.push_back(fmt::format("{} to {}", range.start, range.end - 1));
  }
  const bool keys_lack_changes = has_key && !damage->empty() && damage->back().end > applied;
  // A lake that is behind a repair is written again from the keys, so this one must be behind.
  if (keys_lack_changes) ARROW_RETURN_NOT_OK(deps.log.RestoreGap(log, log->end_offset() + 1));
  ARROW_RETURN_NOT_OK(deps.log.Mend(*log, start));

  if (!lost.empty()) {
    return fmt::format("gave up offsets {}{}", Join(lost),
                       !has_key            ? ""
                       : keys_lack_changes ? ", whose changes the keys lack"
                                           : ", whose changes the keys have");
  }
  if (start == 0) return "a damaged file is written again, and no row is lost";
  return fmt::format("the lake now serves the offsets before {}, and no row is lost", start);
}

}  // namespace

Status RepairLogs(const Tables::Dependencies& deps, const CheckReport& report) {
  ARROW_ASSIGN_OR_RAISE(const auto tables, deps.catalog.ListTables());
  for (const TableRecord& table : tables) {
    ARROW_ASSIGN_OR_RAISE(const TieringRecord tiering, deps.catalog.GetTiering(table.info.id));
    ARROW_ASSIGN_OR_RAISE(const auto keys, BucketKeysOf(deps.catalog, table.info));
    for (const BucketKey& key : keys) {
      const auto outcome = RepairBucket(deps, table, tiering, key);
      if (!outcome.ok() || !outcome->empty()) report(RepairOf(table.info.path, key), outcome);
    }
  }
  return deps.log.WriteCheckpointNow();
}

Status RepairKeys(Catalog& catalog, RocksContext& rocks, const std::string& path,
                  const CheckReport& report) {
  ARROW_ASSIGN_OR_RAISE(const auto tables, catalog.ListTables());
  std::vector<BucketKey> buckets;
  std::map<int64_t, TablePath> paths;
  for (const TableRecord& table : tables) {
    ARROW_ASSIGN_OR_RAISE(const auto keys, BucketKeysOf(catalog, table.info));
    buckets.insert(buckets.end(), keys.begin(), keys.end());
    paths[table.info.id] = table.info.path;
  }
  ARROW_ASSIGN_OR_RAISE(const auto left_out, RepairKeyDatabase(rocks, path, buckets));
  for (const BucketKey& key : left_out) {
    report(RepairOf(paths[key.table], key),
           std::string("gave up its keys, which its changelog rebuilds if that is whole"));
  }
  return Status::OK();
}

}  // namespace tarn
