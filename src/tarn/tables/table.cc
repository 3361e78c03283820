#include "tarn/tables/table.h"

#include <algorithm>
#include "tarn/base/text.h"
#include "tarn/model/partition_spelling.h"
#include "tarn/model/table_options.h"

namespace tarn {

std::string Table::NameInLake(const Partition& partition) const {
  if (!HasSeveralSpellings(info.descriptor)) return partition.name;
  const std::string usual = UsualPartitionName(info.descriptor, partition.name);
  const auto has_it = [&](const auto& entry) { return entry.second.name == usual; };
  return usual == partition.name || std::ranges::any_of(partitions, has_it) ? partition.name
                                                                            : usual;
}

Status Table::CheckPartitioned() const {
  return IsPartitioned() ? Status::OK()
                         : Error(Code::kTableNotPartitioned, "table {} is not partitioned",
                                 info.path.ToString());
}

Status Table::CheckHasLake() const {
  if (lake) return Status::OK();
  return Error(Code::kLakeNotConfigured,
               "table {0} has no lake that is being tiered; start with `ALTER TABLE {0} SET ('{1}' "
               "= 'true')`",
               info.path.ToString(), table_option::kLakeEnabled.key);
}

Status Table::CheckCaughtUp() const {
  if (lake_record.next_uuid.empty()) return Status::OK();
  return Error(
      Code::kRecovering,
      "{0} is from a backup, and has yet to catch up from its lake; `tarn lake status {0}` "
      "tells how that stands",
      info.path.ToString());
}

Status Table::Refresh() const {
  if (!partitions.empty())
    ARROW_RETURN_NOT_OK(partitions.begin()->second.logs[0]->CheckNotStopped());
  // In this order, so that no log seems to be behind its lake.
  if (lake) lake->tiering->Refresh();
  if (partitions.empty() || !partitions.begin()->second.logs[0]->is_shared()) return Status::OK();
  return (lake ? lake->stream : StreamOf(*this))->Refresh();
}

Result<std::shared_ptr<BucketLog>> Table::ServedLogOf(BucketId bucket) const {
  ARROW_ASSIGN_OR_RAISE(auto log, LogOf(bucket));
  ARROW_RETURN_NOT_OK(log->CheckServed());
  return log;
}

Result<std::shared_ptr<BucketLog>> Table::ReadableLogOf(BucketId bucket) const {
  const auto found = partitions.find(bucket.partition);
  if (found == partitions.end() || found->second.purged || bucket.bucket < 0 ||
      bucket.bucket >= info.descriptor.bucket_count)
    return LogOf(bucket);
  return found->second.logs[bucket.bucket];
}

Result<const Partition*> Table::FindPartition(std::string_view name) const {
  const auto found = partition_ids.find(name);
  if (found != partition_ids.end() && IsPartitioned()) return &partitions.at(found->second);
  return Error(Code::kPartitionNotExist, "table {} has no partition {}", info.path.ToString(),
               Excerpt(name));
}

Result<std::shared_ptr<BucketLog>> Table::LogOf(BucketId bucket) const {
  const auto found = partitions.find(bucket.partition);
  const int buckets = info.descriptor.bucket_count;
  if (found != partitions.end() && !found->second.dropped && bucket.bucket >= 0 &&
      bucket.bucket < buckets) {
    return found->second.logs[bucket.bucket];
  }
  return Error(Code::kUnknownTableOrBucket, "there is no {}: {} has {} buckets {}",
               BucketKey{info.id, bucket}.ToString(), info.path.ToString(), buckets,
               IsPartitioned() ? "in each of the partitions that it lists" : "and no partitions");
}

Result<std::shared_ptr<KeyBucket>> Table::KeysOf(BucketId bucket) const {
  if (!HasPrimaryKey())
    return Error(Code::kNoPrimaryKey, "{} has no primary key", info.path.ToString());
  ARROW_RETURN_NOT_OK(LogOf(bucket));
  ARROW_RETURN_NOT_OK(CheckCaughtUp());
  if (lake) lake->tiering->NoteUse();
  return partitions.at(bucket.partition).keys[bucket.bucket];
}

Offset Table::LakeOriginOf(const Partition& partition, BucketNumber bucket) const {
  return std::max(partition.FirstOffset(bucket),
                  OffsetOf(lake_record.origin, {partition.id, bucket}));
}

std::shared_ptr<const TieredStream> StreamOf(const Table& table) {
  auto stream =
      std::make_shared<TieredStream>(static_cast<const TableRecord&>(table), table.key_table);
  for (const auto& [id, partition] : table.partitions) {
    const auto record = std::make_shared<const PartitionRecord>(partition);
    const std::string name = table.NameInLake(partition);
    for (const auto& log : partition.logs) {
      const BucketId bucket = log->key().id;
      stream->buckets[bucket] = {log, name, table.LakeOriginOf(partition, bucket.bucket),
                                 table.key_table ? partition.keys[bucket.bucket] : nullptr, record};
    }
  }
  return stream;
}

int64_t RowsLeftInLake(const Table& table, const LakeProgress& progress) {
  int64_t rows = table.lake_record.retired_rows - progress.absent_rows;
  for (const auto& [id, bucket] : table.lake->stream->buckets)
    rows += bucket.Next(progress.offsets) - bucket.origin;
  return rows;
}

bool HasUnlistedRows(const Table& table) {
  if (table.lake_record.retired_rows > table.lake_record.purged_rows) return true;
  return std::ranges::any_of(table.partitions, [&](const auto& entry) {
    const Partition& partition = entry.second;
    const auto has_rows = [&](const auto& log) {
      return log->end_offset() > table.LakeOriginOf(partition, log->key().id.bucket);
    };
    return partition.dropped && !partition.purged && std::ranges::any_of(partition.logs, has_rows);
  });
}

int64_t UntieredRowsOf(const Table& table) {
  const BucketOffsets tiered = table.lake->tiering->state().progress.offsets;
  int64_t rows = 0;
  for (const auto& [id, bucket] : table.lake->stream->buckets) {
    if (!bucket.record->purged) rows += bucket.Lag(tiered, bucket.End());
  }
  return rows;
}

LakeStatus LakeStatusOf(const Table& table) {
  const TableTiering::State state = table.lake->tiering->state();
  LakeStatus status{.snapshot_id = state.progress.snapshot_id,
                    .dead_letter_rows = state.progress.dead_letter_rows,
                    .error = state.error,
                    .warning = state.warning};
  if (status.error.ok() && status.dead_letter_rows > 0) {
    status.error = Error(Code::kStorage,
                         "rows that the lake cannot take are dead letters in {} ({} of them); the "
                         "others are tiered. "
                         "Correct and append them if you want them, then delete the files",
                         table.lake->dead_letter_directory, status.dead_letter_rows);
  }
  const auto awaits_lake = [](const auto& entry) {
    return entry.second.keys != nullptr && entry.second.keys->AwaitsLake();
  };
  if (std::ranges::any_of(table.lake->stream->buckets, awaits_lake))
    status.warning = "keys are being loaded from the lake; the server's log tells if that fails";
  const LakeRecord& record = table.lake_record;
  // Of a log table, all that the lake has less what the log has too. A primary-key table's lake has
  // no count of rows, so its dropped partitions count with their changes.
  status.rows_only_in_lake = table.HasPrimaryKey() || state.progress.absent_rows < 0
                                 ? record.retired_rows - record.purged_rows
                                 : record.retired_rows - state.progress.absent_rows;
  for (const auto& [id, bucket] : table.lake->stream->buckets) {
    const Offset tiered = bucket.Next(state.progress.offsets);
    const bool dropped = bucket.record->dropped;
    status.lag_rows += bucket.Lag(state.progress.offsets, bucket.log->durable_offset());
    if (table.HasPrimaryKey() && !dropped) continue;
    const Offset start =
        std::max(dropped ? tiered : bucket.log->local_start_offset(), bucket.origin);
    status.rows_only_in_lake +=
        tiered - bucket.origin - bucket.record->OffsetsBetween(id.bucket, start, tiered);
  }
  status.rows_only_in_lake = std::max<int64_t>(status.rows_only_in_lake, 0);
  return status;
}

Result<LakeProgress> SnapshotForConnectors(const Table& table) {
  const std::string name = table.info.path.ToString();
  if (!table.lake) return Error(Code::kLakeSnapshotNotExist, "table {} has no lake", name);
  ARROW_RETURN_NOT_OK(table.CheckCaughtUp());
  const TableTiering::State state = table.lake->tiering->state();
  const TieredStream& stream = *table.lake->stream;
  const bool lacks_keys = std::ranges::any_of(stream.buckets, [&](const auto& entry) {
    const auto& [id, bucket] = entry;
    return table.LogOf(id).ok() && bucket.log->end_offset() > 0 &&
           stream.NeedsSeed(id, state.progress.offsets);
  });
  const char* obstacle = !table.lake->layout.mirrored ? "its lake is laid out independently"
                         : state.progress.dead_letter_rows > 0 ? "some of its rows are dead letters"
                         : !state.progress.snapshot_id         ? "nothing has been tiered yet"
                         : lacks_keys ? "the keys of a bucket have yet to be tiered"
                                      : nullptr;
  if (obstacle == nullptr) {
    LakeProgress progress = state.progress;
    std::erase_if(progress.offsets,
                  [&](const auto& entry) { return !table.LogOf(entry.first).ok(); });
    return progress;
  }
  if (table.HasPrimaryKey() && (table.lake->layout.mirrored || !HasUnlistedRows(table))) {
    return Error(Code::kLakeSnapshotNotExist,
                 "table {} has no lake snapshot for connectors, as {}; its key snapshots hold all "
                 "of its rows",
                 name, obstacle);
  }
  const auto has_left_rows = [&](const auto& entry) {
    const auto& [id, bucket] = entry;
    return (table.LogOf(id).ok() ? bucket.log->earliest_offset() : bucket.log->end_offset()) >
           bucket.origin;
  };
  if (HasUnlistedRows(table) || std::ranges::any_of(table.lake->stream->buckets, has_left_rows)) {
    return Error(Code::kOnlyInLake,
                 "the oldest rows of {} are only in its lake, which Fluss connectors cannot read "
                 "with the log, as {}; read the lake table at {} itself",
                 name, obstacle, table.lake->location);
  }
  return Error(Code::kLakeSnapshotNotExist,
               "table {} has no lake snapshot for connectors, as {}; the log holds all of its rows",
               name, obstacle);
}

}  // namespace tarn
