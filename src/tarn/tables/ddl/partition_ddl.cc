#include "tarn/tables/ddl/partition_ddl.h"

#include <algorithm>

#include "tarn/base/logging.h"
#include "tarn/model/partition_name.h"
#include "tarn/model/partition_spelling.h"
#include "tarn/model/table_options.h"
#include "tarn/tables/lakes/lake_keys.h"

namespace tarn {
namespace {

/// Whether the lake has rows of the partition, or is yet to get some.
bool HasLakeRows(const Table& table, const Partition& partition) {
  return std::ranges::any_of(partition.logs, [&](const auto& log) {
    return log->end_offset() > table.LakeOriginOf(partition, log->key().id.bucket);
  });
}

/// Where a bucket ends in the lake. See TieredStream::Bucket::End.
Offset EndInLake(const Partition& partition, BucketNumber bucket) {
  return partition.logs[bucket]->end_offset() + (partition.purged ? 1 : 0);
}

/// A lake that is not being tiered still counts as lacking rows, as its tiering can be turned on
/// again.
Result<bool> OwesLakeRows(const Tables& tables, const Table& table, const Partition& partition) {
  if (!Lakes::HasLakeTable(table.info.descriptor)) return false;
  TieringRecord paused;
  if (!table.lake)
    ARROW_RETURN_NOT_OK(tables.deps().catalog.GetTiering(table.info.id).Value(&paused));
  // The lake of an idle table may have lost rows since it was last seen.
  if (table.lake && HasLakeRows(table, partition) && !table.lake->tiering->MayRelease())
    return true;
  return std::ranges::any_of(partition.logs, [&](const auto& log) {
    const BucketId id = log->key().id;
    const Offset tiered = table.lake         ? table.lake->tiering->ReleasedOffset(id)
                          : paused.confirmed ? OffsetOf(paused.confirmed->offsets, id)
                                             : Offset();
    return EndInLake(partition, id.bucket) >
           std::max(table.LakeOriginOf(partition, id.bucket), tiered);
  });
}

/// Connectors are given no snapshot of an independent lake, so they find rows by partition alone.
/// That also holds while tiering is turned off, as it can be turned on again.
///
/// A table that has all the partitions that it may must let some go. From then on connectors are
/// refused, so none needs to stay.
bool KeepsPartitionsListed(const Tables& tables, const Table& table) {
  const TableDescriptor& descriptor = table.info.descriptor;
  const int64_t count = std::ssize(table.partition_ids);
  const bool is_full = count >= tables.options().max_partitions ||
                       (count + 1) * descriptor.bucket_count > tables.options().max_buckets;
  if (!Lakes::HasLakeTable(descriptor)) return false;
  if (table.lake) return !table.lake->layout.mirrored && !is_full && !HasUnlistedRows(table);
  const auto layout = tables.deps().lakes.CatalogOf(descriptor)->Plan(descriptor);
  return !layout.ok() || !layout->mirrored || table.lake_record.reshaped;
}

bool HasExpired(const Tables& tables, const Table& table, std::string_view name) {
  return table.auto_partitioning &&
         table.auto_partitioning->IsExpired(name, tables.deps().clock.NowMs());
}

/// Those that automatic retention is to drop, once the lake has their rows.
std::vector<const Partition*> ExpiredPartitions(const Tables& tables, const Table& table) {
  std::vector<const Partition*> expired;
  for (const auto& [name, id] : table.partition_ids) {
    if (HasExpired(tables, table, name)) expired.push_back(&table.partitions.at(id));
  }
  if (!expired.empty() && KeepsPartitionsListed(tables, table))
    std::erase_if(expired,
                  [&](const Partition* partition) { return HasLakeRows(table, *partition); });
  return expired;
}

/// Whether MaintainPartitions may have anything to do. It asks no other node.
bool NeedsMaintenance(const Tables& tables, const Table& table) {
  const auto is_dropped = [](const auto& entry) { return entry.second.dropped; };
  if (table.closing || std::ranges::any_of(table.partitions, is_dropped)) return true;
  if (!table.auto_partitioning) return false;
  const auto is_there = [&](const std::string& name) { return table.partition_ids.contains(name); };
  return !std::ranges::all_of(table.auto_partitioning->Upcoming(tables.deps().clock.NowMs()),
                              is_there) ||
         !ExpiredPartitions(tables, table).empty();
}

/// What every spelling of a partition's name starts with, given the usual one.
std::string StemOfSpellings(const TableDescriptor& table, const std::string& name) {
  const std::vector<std::string> values = PartitionValuesOf(name);
  const PartitionNamer namer(table);
  std::string stem;
  for (size_t i = 0; i < std::min(values.size(), namer.columns().size()); ++i) {
    const TypeKind kind = table.schema.columns[namer.columns()[i]].type.kind;
    if (kind == TypeKind::kFloat || kind == TypeKind::kDouble) break;
    stem += (i == 0 ? "" : "$") + values[i];
    // Zeros may follow the fraction of a second.
    if (kind == TypeKind::kTimestamp || kind == TypeKind::kTimestampLtz) break;
  }
  return stem;
}

/// After the offsets of all earlier partitions of this name, or none if those are all 0.
Result<std::vector<Offset>> OffsetsAfter(Catalog& catalog, const Table& table,
                                         const std::string& name) {
  if (!Lakes::HasLakeTable(table.info.descriptor)) return std::vector<Offset>();
  ARROW_ASSIGN_OR_RAISE(RetiredPartition retired, catalog.GetRetired(table.info.id, name));
  std::vector<Offset> ends = std::move(retired.ends);
  const TableDescriptor& descriptor = table.info.descriptor;
  ends.resize(descriptor.bucket_count);
  if (HasSeveralSpellings(descriptor)) {
    // Data format 1 kept a deleted partition's ends under the name as its client had spelled it.
    ARROW_ASSIGN_OR_RAISE(const auto all,
                          catalog.ListRetired(table.info.id, StemOfSpellings(descriptor, name)));
    for (const RetiredPartition& other : all) {
      if (UsualPartitionName(descriptor, other.name) != name) continue;
      for (size_t i = 0; i < std::min(ends.size(), other.ends.size()); ++i)
        ends[i] = std::max(ends[i], other.ends[i]);
    }
  }
  for (const auto& [id, partition] : table.partitions) {
    if (!partition.dropped || table.NameInLake(partition) != name) continue;
    for (BucketNumber i{0}; i < std::ssize(ends); ++i)
      ends[i] = std::max(ends[i], EndInLake(partition, i));
  }
  if (std::ranges::max(ends) == 0) ends.clear();
  return ends;
}

/// `made` were added since `table` was loaded.
Status AddPartition(const Tables& tables, const Table& table, const std::string& name,
                    int64_t made = 0) {
  const Tables::Options& options = tables.options();
  const int64_t count =
      made + 1 + std::ranges::count_if(table.partition_ids, [&](const auto& entry) {
        return !HasExpired(tables, table, entry.first);
      });
  if (count > options.max_partitions) {
    return Error(Code::kTooManyPartitions,
                 "{} has {} partitions, all that max.partition.num allows",
                 table.info.path.ToString(), count - 1);
  }
  if (const int64_t buckets = count * table.info.descriptor.bucket_count;
      buckets > options.max_buckets) {
    return Error(Code::kTooManyBuckets,
                 "another partition would give {} {} buckets, and max.bucket.num is {}",
                 table.info.path.ToString(), buckets, options.max_buckets);
  }
  Catalog& catalog = tables.deps().catalog;
  const Partition* namesake = nullptr;
  for (const auto& [id, partition] : table.partitions) {
    if (partition.name == name || table.NameInLake(partition) == name) namesake = &partition;
  }
  if (namesake != nullptr && namesake->purged) {
    return Error(Code::kTimeout,
                 "the rows of partition '{}' of {} are being deleted from its lake; try again",
                 name, table.info.path.ToString());
  }
  // A dropped partition that is still here has the keys that the lake has or is yet to get.
  if (namesake != nullptr && table.HasPrimaryKey() && Lakes::HasLakeTable(table.info.descriptor)) {
    PartitionRecord revived = *namesake;
    revived.dropped = false;
    return catalog.PutPartition(table.info.id, revived);
  }
  PartitionRecord partition{.name = name};
  ARROW_ASSIGN_OR_RAISE(partition.first_offsets, OffsetsAfter(catalog, table, name));
  if (table.HasPrimaryKey()) partition.floors = partition.first_offsets;
  if (!partition.floors.empty() && !table.lake) {
    return Error(Code::kInvalidPartition,
                 "the keys of partition '{0}' are in the lake of {1}, whose tiering is turned off; "
                 "turn it on with `ALTER TABLE {1} SET ('{2}' = 'true')`",
                 name, table.info.path.ToString(), table_option::kLakeEnabled.key);
  }
  return catalog.CreatePartition(table.info.id, std::move(partition));
}

Status MarkDropped(const Tables& tables, const Table& table, PartitionRecord partition,
                   bool purge = false) {
  partition.dropped = true;
  partition.purged = purge;
  ARROW_RETURN_NOT_OK(tables.deps().catalog.PutPartition(table.info.id, partition));
  LogInfo("dropped partition {} of {}{}", partition.name, table.info.path.ToString(),
          purge ? ", whose rows are deleted from the lake" : "");
  return Status::OK();
}

// These two set `changed` before each change to the catalog.

Status ApplyAutoPartitioning(const Tables& tables, const Table& table, bool& changed) {
  if (!table.auto_partitioning) return Status::OK();
  for (const Partition* partition : ExpiredPartitions(tables, table)) {
    // Until the lake has its rows, the log is where readers find them.
    ARROW_ASSIGN_OR_RAISE(const bool owes_rows, OwesLakeRows(tables, table, *partition));
    if (owes_rows) continue;
    changed = true;
    ARROW_RETURN_NOT_OK(MarkDropped(tables, table, *partition));
  }
  std::set<std::string> made;
  for (const std::string& name : table.auto_partitioning->Upcoming(tables.deps().clock.NowMs())) {
    // An hour comes twice when the clocks go back.
    if (table.partition_ids.contains(name) || !made.insert(name).second) continue;
    changed = true;
    ARROW_RETURN_NOT_OK(AddPartition(tables, table, name, std::ssize(made) - 1));
  }
  return Status::OK();
}

Status RemoveDropped(const Tables& tables, const Table& table, bool& changed) {
  Catalog& catalog = tables.deps().catalog;
  TableRecord record = table;
  for (const auto& [id, partition] : table.partitions) {
    if (!partition.dropped) continue;
    ARROW_ASSIGN_OR_RAISE(const bool owes_rows, OwesLakeRows(tables, table, partition));
    if (owes_rows) continue;
    for (const auto& log : partition.logs) {
      const BucketId bucket = log->key().id;
      const Offset end = EndInLake(partition, bucket.bucket);
      if (const int64_t rows = end - table.LakeOriginOf(partition, bucket.bucket); rows > 0) {
        record.lake_record.retired_offsets += end.value();
        record.lake_record.retired_rows += rows;
        if (partition.purged) record.lake_record.purged_rows += rows;
      }
      record.lake_record.origin.erase(bucket);
    }
    const std::string name = table.NameInLake(partition);
    ARROW_ASSIGN_OR_RAISE(auto ends, OffsetsAfter(catalog, table, name));
    changed = true;
    ARROW_RETURN_NOT_OK(catalog.RemovePartition(
        record, id, {name, std::move(ends), partition.purged ? kNoPartition : id}));
  }
  return Status::OK();
}

Status CreateInTransaction(Tables& tables, const TablePath& path, const Properties& spec,
                           std::string& name) {
  Tables::DdlTransaction ddl(tables);
  ARROW_ASSIGN_OR_RAISE(TablePtr table, ddl.Current(path));
  ARROW_RETURN_NOT_OK(table->CheckPartitioned());
  ARROW_ASSIGN_OR_RAISE(name, PartitionNamer(table->info.descriptor).OfSpec(spec));
  if (table->partition_ids.contains(name)) {
    return Error(Code::kPartitionExists, "partition '{}' of {} already exists", name,
                 path.ToString());
  }
  if (table->auto_partitioning) {
    ARROW_RETURN_NOT_OK(table->auto_partitioning->CheckNew(name, tables.deps().clock.NowMs()));
  }
  // A dropped partition of this name whose rows are all tiered is deleted first, so that the keys
  // are taken from the lake, where another engine may have changed them since the drop.
  bool changed = false;
  const Status removed = RemoveDropped(tables, *table, changed);
  if (changed) ARROW_RETURN_NOT_OK(ddl.Align(path) & ddl.Current(path).Value(&table));
  ARROW_RETURN_NOT_OK(removed);
  const Status added = AddPartition(tables, *table, name);
  return added & ddl.Align(path);
}

/// Marks every partition of the name as purged, and makes one to carry that flag if all have been
/// deleted.
Status MarkPurged(const Tables& tables, const Table& table, const std::string& name) {
  bool has_any = false;
  for (const auto& [id, partition] : table.partitions) {
    if (partition.name != name && table.NameInLake(partition) != name) continue;
    has_any = true;
    ARROW_RETURN_NOT_OK(MarkDropped(tables, table, partition, table.lake.has_value()));
  }
  if (has_any) return Status::OK();
  Catalog& catalog = tables.deps().catalog;
  ARROW_ASSIGN_OR_RAISE(auto first_offsets, OffsetsAfter(catalog, table, name));
  if (first_offsets.empty()) return table.FindPartition(name).status();
  return catalog.CreatePartition(
      table.info.id,
      {.name = name, .first_offsets = std::move(first_offsets), .dropped = true, .purged = true});
}

}  // namespace

Status CreatePartition(Tables& tables, const TablePath& path, const Properties& spec) {
  constexpr Millis kWaitTimeout = std::chrono::seconds(5);
  std::string name;
  ARROW_RETURN_NOT_OK(CreateInTransaction(tables, path, spec, name));
  // This only spares the next writer its retries, so a failure does not matter.
  if (const TablePtr table = tables.Find(path).ValueOr(nullptr)) {
    if (const auto made = table->FindPartition(name); made.ok())
      (void)AwaitKeys(**made, kWaitTimeout);
  }
  return Status::OK();
}

Status PurgePartition(Tables& tables, const TablePath& path, const Properties& spec) {
  constexpr Millis kWaitTimeout = std::chrono::minutes(10);
  {
    Tables::DdlTransaction ddl(tables);
    ARROW_ASSIGN_OR_RAISE(const TablePtr table, ddl.Current(path));
    ARROW_RETURN_NOT_OK(table->CheckPartitioned());
    if (Lakes::HasLakeTable(table->info.descriptor)) ARROW_RETURN_NOT_OK(table->CheckHasLake());
    ARROW_ASSIGN_OR_RAISE(const std::string name,
                          PartitionNamer(table->info.descriptor).OfSpec(spec));
    const Status marked = MarkPurged(tables, *table, name);
    ARROW_RETURN_NOT_OK(marked & ddl.Align(path));
  }
  ARROW_ASSIGN_OR_RAISE(const TablePtr table, tables.Find(path));
  if (table->lake) {
    ARROW_RETURN_NOT_OK(Recode(table->lake->tiering->AwaitSync(kWaitTimeout), Code::kInvalidTable,
                               "the partition is dropped, and its rows will be deleted from the "
                               "lake once tiering works again"));
  }
  Tables::DdlTransaction ddl(tables);
  MaintainPartitions(tables, ddl, path);
  return Status::OK();
}

Status DropPartition(Tables& tables, const TablePath& path, const Properties& spec) {
  Tables::DdlTransaction ddl(tables);
  ARROW_ASSIGN_OR_RAISE(const TablePtr table, ddl.Current(path));
  ARROW_RETURN_NOT_OK(table->CheckPartitioned());
  ARROW_ASSIGN_OR_RAISE(const std::string name,
                        PartitionNamer(table->info.descriptor).OfSpec(spec));
  ARROW_ASSIGN_OR_RAISE(const Partition* partition, table->FindPartition(name));
  if (HasLakeRows(*table, *partition) && KeepsPartitionsListed(tables, *table)) {
    return Error(
        Code::kInvalidPartition,
        "partition '{}' of {} has rows in a lake that is laid out independently, and Fluss "
        "connectors would miss them without a word if it were not listed. Its log expires by "
        "'table.log.ttl', and DROP PARTITION ... PURGE deletes it with all of its rows{}",
        name, path.ToString(), table->lake ? "" : " once tiering is turned on");
  }
  const Status marked = MarkDropped(tables, *table, *partition);
  ARROW_RETURN_NOT_OK(marked & ddl.Align(path));
  MaintainPartitions(tables, ddl, path);
  return Status::OK();
}

void MaintainPartitions(Tables& tables, Tables::DdlTransaction& ddl, const TablePath& path) {
  for (const auto step : {ApplyAutoPartitioning, RemoveDropped}) {
    // Current may have to ask other nodes.
    if (const auto known = tables.Find(path); known.ok() && !(*known)->IsPartitioned()) return;
    const TablePtr table = ddl.Current(path).ValueOr(nullptr);
    if (table == nullptr || !table->IsPartitioned() || !table->CheckCaughtUp().ok()) return;
    bool changed = false;
    Status status = step(tables, *table, changed);
    if (changed) status &= ddl.Align(path);
    if (changed && status.ok()) status = ddl.ClearTombstones();
    if (!status.ok())
      LogWarning("cannot tend the partitions of {}: {}", path.ToString(), status.message());
  }
}

void KeepMaintainingPartitions(Tables& tables, Executor& executor) {
  const TableSharing* sharing = tables.deps().sharing;
  for (const TablePtr& table : tables.All()) {
    if (!NeedsMaintenance(tables, *table) || (sharing != nullptr && !sharing->Leads())) continue;
    Tables::DdlTransaction ddl(tables);
    // DROP TABLE holds the DDL transaction while it closes a table, so a table that is closing now
    // is from a drop that was cut short.
    if (table->closing) (void)ddl.SetClosing(table->info.path, false);
    MaintainPartitions(tables, ddl, table->info.path);
  }
  executor.PostAfter(tables.options().partition_check,
                     [&tables, &executor] { KeepMaintainingPartitions(tables, executor); });
}

}  // namespace tarn
