#include "tarn/tables/lakes/catch_up.h"

#include <algorithm>

#include "tarn/base/logging.h"
#include "tarn/model/table_options.h"
#include "tarn/tables/lakes/forks.h"

namespace tarn {
namespace {

Status GoneOwnWay(const Table& table, std::string_view sign) {
  return Error(
      Code::kAlreadyExists,
      "{0} is older than its lake, and cannot catch up in place, as {1}. `tarn lake attach "
      "{0}` makes it again from the lake, and keeps the rows that the lake lacks in a table "
      "of their own",
      table.info.path.ToString(), sign);
}

bool StartsWithColumns(const Schema& schema, const Schema& start) {
  const auto is_same = [](const Field& a, const Field& b) {
    return a.name == b.name && a.type.ToSql() == b.type.ToSql();
  };
  return std::ranges::mismatch(start.columns, schema.columns, is_same).in1 == start.columns.end();
}

/// What catching up changes in the catalog.
struct CatchUpPlan {
  TableRecord table;
  std::vector<PartitionRecord> partitions;  ///< All that the table then has.
  std::set<PartitionId> added, removed;
};

/// The newer of the two definitions wins, and the lake stays where the table has it.
Status MergeDefinition(const Table& table, const LakeContents& lake, TableRecord& next) {
  if (!lake.defined) return Status::OK();
  const TableRecord& theirs = lake.defined->table;
  const bool is_newer = theirs.info.modified_ms > table.info.modified_ms;
  const Schema& newer = (is_newer ? theirs.info : table.info).descriptor.schema;
  if (!StartsWithColumns(newer, (is_newer ? table.info : theirs.info).descriptor.schema))
    return GoneOwnWay(table, "it has been given other columns since");
  next.lake_record.reshaped = next.lake_record.reshaped || theirs.lake_record.reshaped;
  if (!is_newer) return Status::OK();
  next.info.descriptor = theirs.info.descriptor;
  next.info.schema_id = theirs.info.schema_id;
  next.info.modified_ms = theirs.info.modified_ms;
  next.earlier_widths = theirs.earlier_widths;
  Lakes::Unbind(next.info.descriptor);
  next.info.descriptor.properties.merge(Lakes::LocationOptionsOf(table.info.descriptor));
  return Status::OK();
}

/// Raises the floor of each bucket of which the lake has more than the log.
Status MergeOffsets(const Table& table, const std::map<BucketId, Fork>& forks,
                    const BucketOffsets& tiered, PartitionRecord& partition) {
  const int32_t buckets = table.info.descriptor.bucket_count;
  for (BucketNumber bucket{0}; bucket < buckets; ++bucket) {
    const Fork& fork = forks.at({partition.id, bucket});
    const Offset offset = OffsetOf(tiered, {partition.id, bucket});
    if (offset <= fork.shared_end) continue;
    // A log table's rows past a gap are sound. A key's new value may rest on an outdated one.
    if (fork.first_own && (table.HasPrimaryKey() || *fork.first_own < offset))
      return GoneOwnWay(table, "it has taken rows since, at offsets that the lake has too");
    partition.floors.resize(buckets);
    partition.floors[bucket] = offset;
    for (OffsetGap& gap : partition.gaps) {
      if (gap.starts[bucket] < offset && offset < gap.ends[bucket]) gap.starts[bucket] = offset;
    }
  }
  return Status::OK();
}

Status MergePartitions(const Table& table, const std::map<BucketId, Fork>& forks,
                       const LakeContents& lake, CatchUpPlan& plan) {
  const int32_t buckets = table.info.descriptor.bucket_count;
  const CommittedStream& stream = *lake.stream;
  const auto has_own_rows = [&](PartitionId partition) {
    return std::any_of(forks.lower_bound({partition}), forks.lower_bound({partition + 1}),
                       [](const auto& entry) { return entry.second.first_own.has_value(); });
  };
  // Otherwise a partition that the lake does not know may have been dropped, with all of its rows.
  const bool has_retired_none =
      OffsetOf(lake.committed->offsets, kRetiredBuckets) == table.lake_record.retired_offsets;
  for (const auto& [id, partition] : table.partitions) {
    const auto known = std::ranges::find(stream.partitions, id, &PartitionRecord::id);
    const bool is_known = known != stream.partitions.end();
    if (!is_known && has_own_rows(id) && has_retired_none &&
        std::ranges::count(stream.partitions, partition.name, &PartitionRecord::name) == 0) {
      plan.partitions.push_back(partition);
      continue;
    }
    if (is_known ? known->name != partition.name || (known->dropped && has_own_rows(id))
                 : has_own_rows(id))
      return GoneOwnWay(table,
                        fmt::format("the lake knows partition '{}' otherwise", partition.name));
    if (!is_known) {
      plan.removed.insert(id);
      continue;
    }
    PartitionRecord& merged = plan.partitions.emplace_back(partition);
    merged.dropped = known->dropped || merged.purged;
    ARROW_RETURN_NOT_OK(MergeOffsets(table, forks, lake.committed->offsets, merged));
  }
  for (const PartitionRecord& known : stream.partitions) {
    if (table.partitions.contains(known.id)) continue;
    plan.added.insert(known.id);
    plan.partitions.push_back(PartitionFromLake(known, buckets, stream.origins,
                                                lake.committed->offsets, table.resume_offset));
  }
  LakeRecord& record = plan.table.lake_record;
  record.retired_offsets = OffsetOf(lake.committed->offsets, kRetiredBuckets);
  record.retired_rows = stream.retired_rows;
  record.purged_rows = stream.purged_rows;
  std::erase_if(record.origin,
                [&](const auto& origin) { return plan.removed.contains(origin.first.partition); });
  return Status::OK();
}

Result<CatchUpPlan> PlanCatchUp(const Tables& tables, const Table& table,
                                const LakeContents& lake) {
  CatchUpPlan plan{table};
  ARROW_RETURN_NOT_OK(MergeDefinition(table, lake, plan.table));
  ARROW_ASSIGN_OR_RAISE(const bool is_ahead, IsLakeAhead(tables, table, lake));
  if (!is_ahead) return plan;
  if (!lake.committed || (table.IsPartitioned() && !lake.stream))
    return GoneOwnWay(table, "the lake's snapshots do not say which rows they have");
  ARROW_ASSIGN_OR_RAISE(const auto forks, FindForks(tables, table, lake));
  if (table.IsPartitioned()) {
    ARROW_RETURN_NOT_OK(MergePartitions(table, forks, lake, plan));
  } else {
    ARROW_RETURN_NOT_OK(
        MergeOffsets(table, forks, lake.committed->offsets,
                     plan.partitions.emplace_back(table.partitions.begin()->second)));
  }
  return plan;
}

/// The table's record comes last, as it is what says that the table has caught up.
Status StoreCatchUp(Tables& tables, const Table& table, CatchUpPlan plan,
                    const NamedOffsets& scanned, const TieringRecord& tiering) {
  Catalog& catalog = tables.deps().catalog;
  ARROW_ASSIGN_OR_RAISE(const bool has_ids,
                        catalog.TakeIds({plan.added.begin(), plan.added.end()}));
  if (!has_ids) return GoneOwnWay(table, "the ids of the lake's partitions have been used here");
  for (const PartitionId id : plan.removed)
    ARROW_RETURN_NOT_OK(catalog.RemovePartition(table, id, {}));
  for (const PartitionRecord& partition : plan.partitions)
    ARROW_RETURN_NOT_OK(catalog.PutPartition(table.info.id, partition));
  ARROW_RETURN_NOT_OK(RetireOtherPartitions(catalog, table.info, scanned, plan.partitions));
  plan.table.uuid = std::exchange(plan.table.lake_record.next_uuid, "");
  plan.table.info.descriptor.properties[std::string(table_option::kLakeEnabled.key)] = "true";
  tables.deps().keys.ForgetTable(table.info.id);
  return catalog.PutTable(plan.table, tiering);
}

/// For a table whose lake is missing, which its tiering then reports.
Status GiveUpCatchUp(Tables& tables, const TablePath& path) {
  Tables::DdlTransaction ddl(tables);
  ARROW_ASSIGN_OR_RAISE(const TablePtr table, ddl.Current(path));
  TableRecord record = *table;
  record.lake_record.next_uuid.clear();
  const Status stored = tables.deps().catalog.PutTable(record);
  return stored & ddl.Align(path);
}

}  // namespace

Status BeginRecovery(Tables& tables, Tables::DdlTransaction& ddl, const TablePath& path) {
  const Tables::Dependencies& deps = tables.deps();
  ARROW_ASSIGN_OR_RAISE(const TablePtr table, ddl.Current(path));
  Offset highest;
  for (const auto stream = StreamOf(*table); const auto& [id, bucket] : stream->buckets)
    highest = std::max(highest, bucket.End());
  TableRecord record = *table;
  record.closing = false;
  record.resume_offset = ResumeOffsetFor(record, highest, deps.clock.NowMs());
  if (table->lake && record.lake_record.next_uuid.empty())
    record.lake_record.next_uuid = deps.random.NextUuid();
  const auto store = [&]() -> Status {
    for (const auto& [id, partition] : table->partitions) {
      if (partition.purged) continue;
      PartitionRecord next = partition;
      OffsetGap& gap = next.gaps.emplace_back();
      for (const auto& log : partition.logs) gap.starts.push_back(log->end_offset());
      gap.ends.assign(partition.logs.size(), record.resume_offset);
      ARROW_RETURN_NOT_OK(deps.catalog.PutPartition(record.info.id, next));
    }
    return deps.catalog.PutTable(record);
  };
  const Status stored = store();
  return stored & ddl.Align(path);
}

Result<bool> IsLakeAhead(const Tables& tables, const Table& table, const LakeContents& lake) {
  ARROW_ASSIGN_OR_RAISE(const TieringRecord tiering,
                        tables.deps().catalog.GetTiering(table.info.id));
  const auto stream = StreamOf(table);
  BucketOffsets offsets =
      lake.committed ? stream->Folded(lake.committed->offsets) : BucketOffsets();
  if (!lake.committed && lake.snapshot_id) {
    // Another engine has expired Tarn's snapshots, so the rows must tell.
    const auto opened =
        tables.deps()
            .lakes.CatalogOf(table.info.descriptor)
            ->Open({table.info.path, lake.uuid, table.info.descriptor, table.info.id});
    ARROW_RETURN_NOT_OK(opened->Refresh());
    ARROW_ASSIGN_OR_RAISE(const NamedOffsets scanned, opened->ScanOffsets());
    offsets = stream->OffsetsOf(scanned);
  }
  if (lake.committed && SharedHistoryOf(*stream, tiering, lake).IsExceededBy(offsets)) return true;
  return std::ranges::any_of(offsets, [&](const auto& entry) {
    return entry.second > (entry.first == kRetiredBuckets ? table.lake_record.retired_offsets
                                                          : OffsetOf(tiering.sent, entry.first));
  });
}

Result<BucketOffsets> FindUntieredOffsets(const Tables& tables, const Table& table,
                                          const LakeContents& lake) {
  ARROW_ASSIGN_OR_RAISE(const TieringRecord tiering,
                        tables.deps().catalog.GetTiering(table.info.id));
  BucketOffsets offsets = tiering.confirmed ? tiering.confirmed->offsets : BucketOffsets();
  // Another owner's offsets and times say nothing about this log.
  if ((lake.uuid != table.uuid && lake.uuid != table.lake_record.next_uuid) || !lake.committed)
    return offsets;
  ARROW_ASSIGN_OR_RAISE(const auto forks, FindForks(tables, table, lake));
  for (const auto& [id, fork] : forks)
    offsets[id] =
        std::max(offsets[id], std::min(fork.shared_end, OffsetOf(lake.committed->offsets, id)));
  return offsets;
}

Status CatchUpFromLake(Tables& tables, const TablePath& path) {
  const Tables::Dependencies& deps = tables.deps();
  ARROW_ASSIGN_OR_RAISE(TablePtr table, tables.Find(path));
  ARROW_RETURN_NOT_OK(deps.lakes.CheckWritable(table->info.descriptor));
  const auto catalog = deps.lakes.CatalogOf(table->info.descriptor);
  const auto first_look = LakeContents::Read(*catalog, path);
  if (CodeOf(first_look.status()) == Code::kTableNotExist) return GiveUpCatchUp(tables, path);
  ARROW_RETURN_NOT_OK(first_look);
  if (first_look->uuid != table->uuid && first_look->uuid != table->lake_record.next_uuid)
    return FencedError(path);
  ARROW_RETURN_NOT_OK(table->Refresh());
  ARROW_ASSIGN_OR_RAISE(const CatchUpPlan pending_commit, PlanCatchUp(tables, *table, *first_look));
  if (table->lake_record.next_uuid.empty()) {
    ARROW_ASSIGN_OR_RAISE(const bool is_ahead, IsLakeAhead(tables, *table, *first_look));
    if (!is_ahead && pending_commit.table.info.modified_ms == table->info.modified_ms)
      return Status::OK();
    if (!table->lake) return GoneOwnWay(*table, "its tiering is turned off");
    Tables::DdlTransaction ddl(tables);
    ARROW_RETURN_NOT_OK(ddl.status() & deps.catalog.SkipIds());
    ARROW_RETURN_NOT_OK(BeginRecovery(tables, ddl, path));
    ARROW_ASSIGN_OR_RAISE(table, ddl.Current(path));
  }

  const LakeSource source{path, table->lake_record.next_uuid, pending_commit.table.info.descriptor,
                          table->info.id};
  ARROW_RETURN_NOT_OK(catalog->TakeOver(source, table->uuid));
  // The lake is read again, since another copy of the table could commit until the takeover.
  ARROW_ASSIGN_OR_RAISE(const LakeContents lake, LakeContents::Read(*catalog, path));
  NamedOffsets scanned;
  if (lake.committed &&
      OffsetOf(lake.committed->offsets, kRetiredBuckets) > table->lake_record.retired_offsets) {
    const auto opened = catalog->Open(source);
    ARROW_RETURN_NOT_OK(opened->Refresh());
    ARROW_ASSIGN_OR_RAISE(scanned, opened->ScanOffsets());
  }
  ARROW_RETURN_NOT_OK(SkipRowIdsOfLake(deps.catalog, pending_commit.table.info,
                                       *catalog->OpenReader(source), lake.snapshot_id));

  Tables::DdlTransaction ddl(tables);
  ARROW_ASSIGN_OR_RAISE(table, ddl.Current(path));
  if (table->lake_record.next_uuid != source.uuid)
    return Error(Code::kStale, "{} has changed meanwhile", path.ToString());
  ARROW_ASSIGN_OR_RAISE(CatchUpPlan plan, PlanCatchUp(tables, *table, lake));
  ARROW_ASSIGN_OR_RAISE(TieringRecord tiering, deps.catalog.GetTiering(table->info.id));
  if (lake.committed && lake.snapshot_id) {
    // The takeover has made a snapshot without committed offsets, which must not be taken for
    // another engine's.
    const auto head = tiering.confirmed ? std::optional(tiering.confirmed->id) : std::nullopt;
    if (first_look->snapshot_id != head && !std::exchange(tiering.changed_by_others, true) &&
        table->HasPrimaryKey())
      tiering.followed = tiering.confirmed.value_or(TieringRecord::Commit());
    tiering.confirmed = {*lake.snapshot_id, lake.committed->offsets, lake.committed->absent_rows};
    for (const auto& [id, offset] : lake.committed->offsets)
      tiering.sent[id] = std::max(tiering.sent[id], offset);
  }
  tiering.epochs.clear();  // No other copy can commit under the new UUID.
  const Status stored = StoreCatchUp(tables, *table, std::move(plan), scanned, tiering);
  ARROW_RETURN_NOT_OK(stored & ddl.Align(path));
  LogInfo("{} has caught up from its lake, and goes on at offset {}", path.ToString(),
          table->resume_offset);
  return Status::OK();
}

Result<int64_t> GoOnWithoutExpiredRows(Tables& tables, const TablePath& path,
                                       const LakeContents& lake) {
  Catalog& catalog = tables.deps().catalog;
  Tables::DdlTransaction ddl(tables);
  ARROW_ASSIGN_OR_RAISE(const TablePtr table, ddl.Current(path));
  ARROW_RETURN_NOT_OK(ddl.HoldLog(*table));
  ARROW_ASSIGN_OR_RAISE(const TieringRecord tiering, catalog.GetTiering(table->info.id));
  const auto stream = StreamOf(*table);
  const BucketOffsets tiered =
      stream->Folded(lake.committed                          ? lake.committed->offsets
                     : lake.snapshot_id && tiering.confirmed ? tiering.confirmed->offsets
                                                             : BucketOffsets());
  TableRecord record = *table;
  LakeRecord& counts = record.lake_record;
  const int64_t lacking =
      std::max<int64_t>(counts.retired_offsets - OffsetOf(tiered, kRetiredBuckets).value(), 0);
  counts.retired_offsets -= lacking;
  int64_t rows = std::min(lacking, counts.retired_rows - counts.purged_rows);
  counts.retired_rows -= rows;
  std::vector<PartitionRecord> changed;
  for (const auto& [id, partition] : table->partitions) {
    if (table->HasPrimaryKey() || partition.purged) continue;
    OffsetGap gap;
    for (const auto& log : partition.logs) {
      const Offset next = stream->buckets.at(log->key().id).NextInLog(tiered);
      const Offset start = std::max(next, log->local_start_offset());
      rows += partition.OffsetsBetween(log->key().id.bucket, next, start);
      gap.starts.push_back(next);
      gap.ends.push_back(start);
    }
    if (gap.starts != gap.ends) changed.emplace_back(partition).gaps.push_back(std::move(gap));
  }
  if (table->lake && lacking == 0 && changed.empty()) return 0;
  Status stored;
  for (const PartitionRecord& partition : changed)
    stored &= catalog.PutPartition(record.info.id, partition);
  record.info.descriptor.properties[std::string(table_option::kLakeEnabled.key)] = "true";
  if (stored.ok()) stored = catalog.PutTable(record);
  ARROW_RETURN_NOT_OK(stored & ddl.Align(path));
  return rows;
}

}  // namespace tarn
