#include "tarn/tables/lakes/lake_keys.h"

#include <thread>

#include <arrow/record_batch.h>

#include "tarn/base/logging.h"
#include "tarn/lake/rows/row_filter.h"
#include "tarn/lake/stopping.h"
#include "tarn/tables/lakes/key_comparison.h"
#include "tarn/tables/lakes/stored_rows.h"

namespace tarn {
namespace {

Status AwaitBucket(KeyBucket& keys, std::chrono::steady_clock::time_point deadline) {
  while (true) {
    Status status = keys.OpenCursor().status();
    if (!IsUnavailable(status)) return status;
    if (std::chrono::steady_clock::now() > deadline)
      return MakeError(Code::kTimeout, status.message());
    std::this_thread::sleep_for(Millis(10));
  }
}

/// kStale until the keys that format 1 stored in two buckets have one row, in the lake too. Before
/// that, the lake may lack a key that nobody has deleted. See KeepExaminingKeys.
Status CheckKeysAreSettled(KeyStore& store, const TieredStream& stream) {
  const TableDescriptor& table = stream.table.info.descriptor;
  std::map<PartitionId, KeyGroup::Buckets> partitions;
  for (const auto& [id, bucket] : stream.buckets) {
    if (!bucket.record->dropped) partitions[id.partition].push_back(bucket.keys);
  }
  for (const auto& [id, buckets] : partitions) {
    const auto group = store.GroupOf(buckets, table);
    const Status examined = group->Examine(stream.key_table);
    if (CodeOf(examined) == Code::kNotLeader) return MakeError(Code::kStale, examined.message());
    ARROW_RETURN_NOT_OK(examined);
    ARROW_ASSIGN_OR_RAISE(const bool has_moved_keys, group->HasMovedKeys());
    if (has_moved_keys && Lakes::FormatOf(table) == "paimon")
      return Error(Code::kStale, "the keys that have moved are yet to be written again");
  }
  return Status::OK();
}

Status CannotTellChangesApart(const TablePath& path, std::string_view cause) {
  return Error(Code::kOffsetOutOfRange,
               "the changelog no longer reaches back to the lake, and that engine's changes cannot "
               "be told from the table's own, as {}. `tarn lake attach {}` makes the table again "
               "from the lake, and keeps its present rows in a table of their own",
               cause, path.ToString());
}

/// Gives the seeded buckets what has changed in the lake since the base. That may fail for those in
/// `by_changelog`, which are compared in the other way too.
Status CorrectSeededKeys(const Tables::Dependencies& deps, const TieredStream& stream,
                         const ForeignChanges& changes, const ComparedBuckets& by_changelog,
                         const std::atomic<bool>& stop) {
  const TablePath& path = stream.table.info.path;
  const std::optional<LakeProgress>& base = changes.base;
  ComparedBuckets compared;
  bool needs_base = false;
  for (const BucketId id : changes.seeded) {
    const TieredStream::Bucket& bucket = stream.buckets.at(id);
    const PartitionBucket name{bucket.partition, id.bucket};
    const bool has_other_way = by_changelog.contains(name) && by_changelog.at(name) == &bucket;
    if (base && bucket.Next(base->offsets) == bucket.Next(changes.head.offsets)) {
      compared.emplace(name, &bucket);
      needs_base = needs_base || !has_other_way;
    } else if (!has_other_way) {
      return CannotTellChangesApart(path, "Tarn has seen no snapshot with its own changes alone");
    }
  }
  if (compared.empty() || !base || base->snapshot_id == changes.head.snapshot_id)
    return Status::OK();
  Status taken = TakeOverLakeRows(deps, stream, compared, changes.head, &*base, stop);
  if (CodeOf(taken) != Code::kStale) return taken;
  return needs_base ? CannotTellChangesApart(path, taken.message()) : Status::OK();
}

}  // namespace

std::vector<BucketId> BucketsAwaitingLake(const Table& table) {
  std::vector<BucketId> awaiting;
  for (const auto& [id, partition] : table.partitions) {
    for (const auto& keys : partition.keys) {
      if (keys->AwaitsLake() && !partition.purged) awaiting.push_back(keys->log().key().id);
    }
  }
  return awaiting;
}

Status LoadKeysFromLake(const Tables& tables, const Table& table, const std::atomic<bool>& stop) {
  const std::vector<BucketId> awaiting = BucketsAwaitingLake(table);
  if (awaiting.empty()) return Status::OK();
  ARROW_RETURN_NOT_OK(table.CheckHasLake() & table.CheckCaughtUp());
  const TieredStream& stream = *table.lake->stream;
  table.lake->tiering->Refresh();
  const auto progress = table.lake->tiering->Pin(true);

  WantedBuckets wanted;
  std::vector<std::pair<const TieredStream::Bucket*, uint64_t>> loads;
  bool is_whole = OffsetOf(stream.Folded(progress->offsets), kRetiredBuckets) >=
                  table.lake_record.retired_offsets;
  for (const BucketId id : awaiting) {
    const TieredStream::Bucket& bucket = stream.buckets.at(id);
    is_whole = is_whole && bucket.Next(progress->offsets) >= bucket.log->floor_offset();
    wanted[{bucket.partition, id.bucket}] = std::ssize(loads);
    loads.emplace_back(&bucket, bucket.keys->unloads());
  }
  if (!is_whole) return Error(Code::kStale, "the lake has gone back to before these keys");

  ARROW_ASSIGN_OR_RAISE(const RowSource source, ReadStoredRows(*table.lake->reader, *progress,
                                                               table.key_table, std::move(wanted)));
  for (const auto& [bucket, unloads] : loads)
    ARROW_RETURN_NOT_OK(bucket->keys->BeginLoadFromLake(unloads));
  int64_t count = 0;
  ARROW_RETURN_NOT_OK(ForEachBatch(source, [&](const RowsPtr& rows) -> Status {
    std::map<int64_t, KeyCursor::Page> pages;
    for (int64_t row = 0; row < rows->num_rows(); ++row) {
      pages[BucketNumberAt(*rows, row)].emplace_back(StoredBytes(*rows, kStoredKey, row),
                                                     StoredBytes(*rows, kStoredValue, row));
    }
    for (const auto& [number, page] : pages)
      ARROW_RETURN_NOT_OK(loads[number].first->keys->AddFromLake(page, loads[number].second));
    count += rows->num_rows();
    return CheckNotStopped(stop);
  }));
  for (const auto& [bucket, unloads] : loads) {
    // The gap that takes a new log to the lake's offset is on its way to the journal.
    const Offset offset = bucket->Next(progress->offsets);
    for (int tries = 0; tries < 500 && bucket->log->held_offset() < offset && !stop; ++tries)
      std::this_thread::sleep_for(Millis(10));
    ARROW_RETURN_NOT_OK(bucket->keys->EndLoadFromLake(offset, table.key_table, unloads));
  }
  LogInfo("loaded {} keys of {} from its lake", count, table.info.path.ToString());
  return tables.deps().keys.Flush();
}

Status AwaitKeys(const Partition& partition, Millis timeout) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  if (partition.floors.empty()) return Status::OK();
  for (const auto& keys : partition.keys) ARROW_RETURN_NOT_OK(AwaitBucket(*keys, deadline));
  return Status::OK();
}

Result<bool> CorrectKeysByLake(const Tables::Dependencies& deps, const TieredStream& stream,
                               const ForeignChanges& changes, const std::atomic<bool>& stop) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(10);
  ComparedBuckets by_changelog;
  for (const auto& [id, bucket] : stream.buckets) {
    if (!bucket.record->dropped && stream.HasWholeChangelog(id, changes.head.offsets)) {
      by_changelog[{bucket.partition, id.bucket}] = &bucket;
    } else if (!changes.seeded.contains(id)) {
      continue;
    }
    if (bucket.log->floor_offset() > 0) ARROW_RETURN_NOT_OK(AwaitBucket(*bucket.keys, deadline));
  }
  const Status settled =
      by_changelog.empty() ? Status::OK() : CheckKeysAreSettled(deps.keys, stream);
  if (CodeOf(settled) != Code::kStale) ARROW_RETURN_NOT_OK(settled);
  if (!settled.ok()) by_changelog.clear();
  ARROW_RETURN_NOT_OK(CorrectSeededKeys(deps, stream, changes, by_changelog, stop));
  if (!by_changelog.empty())
    ARROW_RETURN_NOT_OK(TakeOverLakeRows(deps, stream, by_changelog, changes.head, nullptr, stop));
  return settled.ok();
}

}  // namespace tarn
