#include "tarn/offline/repair.h"

#include <list>

#include "tarn/base/text.h"
#include "tarn/kv/key_repair.h"
#include "tarn/model/table_options.h"
#include "tarn/scan/replay.h"

namespace tarn {
namespace {

struct BucketOrigin {
  std::string partition;
  Offset first_offset;
};

using NamedBuckets = std::map<BucketKey, BucketOrigin>;

Result<NamedBuckets> BucketsOf(Catalog& catalog, const TableInfo& table) {
  std::vector<PartitionRecord> partitions(1);
  if (!table.descriptor.partition_keys.empty())
    ARROW_RETURN_NOT_OK(catalog.ListPartitions(table.id).Value(&partitions));
  NamedBuckets buckets;
  for (const PartitionRecord& partition : partitions) {
    for (BucketNumber bucket{0}; bucket < table.descriptor.bucket_count; ++bucket)
      buckets[{table.id, {partition.id, bucket}}] = {partition.name, partition.FirstOffset(bucket)};
  }
  return buckets;
}

std::string RepairOf(const TablePath& table, const BucketKey& key) {
  return fmt::format("{}, repair of {}", table.ToString(), key.id.ToString());
}

std::string RangesText(const std::vector<OffsetRange>& ranges) {
  std::vector<std::string> texts;
  texts.reserve(ranges.size());
  for (const OffsetRange& range : ranges)
    texts.push_back(fmt::format("{} to {}", range.start, range.end - 1));
  return Join(texts);
}

class TableRepair {
 public:
  TableRepair(const Tables::Dependencies& deps, PartCache& cache, bool forced, TableRecord table,
              TieringRecord tiering)
      : deps_(deps),
        cache_(cache),
        forced_(forced),
        table_(std::move(table)),
        tiering_(std::move(tiering)) {}

  const TableInfo& info() const { return table_.info; }

  /// Offsets that the lake, the keys or a snapshot of them have seen must not be given out again.
  Status RestoreEnd(const BucketKey& key) const {
    ARROW_ASSIGN_OR_RAISE(const Offset applied, AppliedOffset(key));
    return deps_.log.RestoreGap(
        deps_.log.OpenBucket(key),
        std::max({applied, OffsetOf(tiering_.sent, key.id), deps_.snapshots.FurthestOffset(key)}));
  }

  /// What was done, or "" for a sound bucket.
  Result<std::string> Repair(const BucketKey& key, const BucketOrigin& origin) {
    const auto log = deps_.log.OpenBucket(key);
    ARROW_ASSIGN_OR_RAISE(const auto damage, deps_.log.FindDamage(*log));
    if (has_key()) return RepairChangelog(log, origin.first_offset, damage);
    if (!damage) return "";
    const auto rebuild = [&](OffsetRange range) -> Result<std::vector<SharedBytes>> {
      std::vector<SharedBytes> batches;
      const Status read = ReadLake(key.id, origin.partition, range, batches);
      if (!read.ok() && !forced_) {
        return WithContext(read,
                           "the lake has some of the damaged rows, and cannot be read. Fix it, or "
                           "give them up with --force");
      }
      return batches;
    };
    ARROW_ASSIGN_OR_RAISE(const auto lost, deps_.log.Repair(*log, rebuild));
    if (!lost.empty()) return "gave up offsets " + RangesText(lost);
    return damage->empty() ? kRewritten
                           : "damaged rows are taken from the lake, and no row is lost";
  }

 private:
  static constexpr const char* kRewritten = "a damaged file is written again, and no row is lost";

  bool has_key() const { return !info().descriptor.schema.primary_key.empty(); }

  Result<Offset> AppliedOffset(const BucketKey& key) const {
    return has_key() ? deps_.keys.StoredOffset(key) : Result<Offset>(Offset());
  }

  Result<std::string> RepairChangelog(const std::shared_ptr<BucketLog>& log, Offset first_offset,
                                      const std::optional<std::vector<OffsetRange>>& damage) const {
    ARROW_ASSIGN_OR_RAISE(const Offset stored, AppliedOffset(log->key()));
    const Offset applied = std::max(stored, first_offset);
    const Offset repaired = log->repaired_offset();
    const bool replays_holes = applied >= log->local_start_offset() && applied < repaired;
    if (!damage && !replays_holes) return "";
    const auto lost = damage.value_or(std::vector<OffsetRange>());
    const bool keys_lack_changes = !lost.empty() && lost.back().end > applied;
    // Tiering rewrites a lake from the keys if the lake is behind a repair, so the log is extended
    // to put the lake behind.
    if (keys_lack_changes || replays_holes)
      ARROW_RETURN_NOT_OK(deps_.log.RestoreGap(log, log->end_offset() + 1));
    ARROW_RETURN_NOT_OK(deps_.log.Repair(*log));

    std::vector<std::string> done;
    if (!lost.empty()) {
      done.push_back(fmt::format("gave up offsets {}, whose changes the keys {}", RangesText(lost),
                                 keys_lack_changes ? "lack" : "have"));
    }
    if (replays_holes) {
      done.push_back(fmt::format(
          "the keys are rebuilt without what an earlier repair gave up before offset {}",
          repaired));
    }
    return done.empty() ? kRewritten : Join(done);
  }

  /// Adds what the lake has of `range`, also if it then fails.
  Status ReadLake(BucketId id, const std::string& partition, OffsetRange range,
                  std::vector<SharedBytes>& batches) {
    constexpr size_t kReadBytes = 1 << 20;
    if (!tiering_.confirmed || tiering_.confirmed->absent_rows < 0) return Status::OK();
    const Offset end = std::min(range.end, OffsetOf(tiering_.confirmed->offsets, id));
    if (range.start < end && !replay_) ARROW_RETURN_NOT_OK(OpenReplay());
    while (replay_ && range.start < end) {
      const PartitionBucket stream_bucket{partition, id.bucket};
      const auto bytes = replay_->Read(stream_bucket, range.start, end, kReadBytes);
      if (CodeOf(bytes.status()) == Code::kOffsetOutOfRange) {
        ARROW_ASSIGN_OR_RAISE(range.start,
                              replay_->NextOffset(stream_bucket, range.start + 1, end));
        continue;
      }
      ARROW_RETURN_NOT_OK(bytes);
      ARROW_ASSIGN_OR_RAISE(const auto views, SplitBatches(*bytes));
      for (const BatchView batch : views) {
        batches.push_back(SharedBytes::CopyOf(batch.bytes()));
        range.start = batch.next_offset();
      }
    }
    return Status::OK();
  }

  /// Leaves no replay if the lake does not give rows back as they were written.
  Status OpenReplay() {
    if (!table_option::kLakeEnabled.Flag(info().descriptor.properties)) return Status::OK();
    const std::shared_ptr<LakeReader> lake =
        deps_.lakes.CatalogOf(info().descriptor)
            ->OpenReader({info().path, table_.uuid, info().descriptor, info().id});
    if (!IsReplayable(info().descriptor)) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const auto snapshots, lake->ListSnapshots());
    if (snapshots.empty()) return Error(Code::kNotFound, "it has no snapshot");
    const auto confirmed = std::ranges::find(snapshots, tiering_.confirmed->id, &SnapshotInfo::id);
    const int64_t id = confirmed == snapshots.end() ? snapshots.back().id : confirmed->id;
    replay_.emplace(
        Replay::Source{
            .table = info(), .lake = lake, .snapshot_id = id, .cache_prefix = table_.uuid},
        cache_);
    return Status::OK();
  }

  const Tables::Dependencies& deps_;
  PartCache& cache_;
  const bool forced_;
  const TableRecord table_;
  const TieringRecord tiering_;
  std::optional<Replay> replay_;
};

}  // namespace

Status RepairLogs(const Tables::Dependencies& deps, PartCache& cache, bool forced,
                  const CheckReport& report) {
  ARROW_ASSIGN_OR_RAISE(const auto tables, deps.catalog.ListTables());
  std::list<std::pair<TableRepair, NamedBuckets>> repairs;
  // All ends come first, since the first checkpoint forgets that the journal had lost anything.
  for (const TableRecord& table : tables) {
    ARROW_ASSIGN_OR_RAISE(const TieringRecord tiering, deps.catalog.GetTiering(table.info.id));
    ARROW_ASSIGN_OR_RAISE(const NamedBuckets buckets, BucketsOf(deps.catalog, table.info));
    const TableRepair& repair =
        repairs.emplace_back(TableRepair(deps, cache, forced, table, tiering), buckets).first;
    for (const auto& [key, origin] : buckets)
      ARROW_RETURN_NOT_OK(WithContext(repair.RestoreEnd(key), RepairOf(table.info.path, key)));
  }
  for (auto& [repair, buckets] : repairs) {
    for (const auto& [key, origin] : buckets) {
      const auto outcome = repair.Repair(key, origin);
      if (!outcome.ok() || !outcome->empty()) report(RepairOf(repair.info().path, key), outcome);
    }
  }
  return deps.log.WriteCheckpointNow();
}

Status RepairKeys(Catalog& catalog, RocksContext& rocks, const std::string& path,
                  const CheckReport& report) {
  ARROW_ASSIGN_OR_RAISE(const auto tables, catalog.ListTables());
  std::vector<BucketKey> buckets;
  std::map<TableId, TablePath> paths;
  for (const TableRecord& table : tables) {
    ARROW_ASSIGN_OR_RAISE(const NamedBuckets named, BucketsOf(catalog, table.info));
    for (const auto& [key, origin] : named) buckets.push_back(key);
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
