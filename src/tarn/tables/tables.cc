#include "tarn/tables/tables.h"

#include "tarn/base/logging.h"
#include "tarn/base/text.h"
#include "tarn/model/table_json.h"
#include "tarn/model/table_options.h"
#include "tarn/record/log_format.h"
#include "tarn/scan/replay.h"
#include "tarn/tables/lakes/lake_keys.h"
#include "tarn/tiering/epochs.h"

namespace tarn {

TablePath KeptPathOf(const TableInfo& table) {
  constexpr size_t kLongestStem = 160;
  return {table.path.database,
          fmt::format("{}_untiered_{}", table.path.table.substr(0, kLongestStem), table.id)};
}

void Tables::RecoverWith(RecoveryQueue& recovery) {
  recovery_ = &recovery;
  deps_.keys.OnWantsLake([&recovery](TableId table) { recovery.LoadKeys(table); });
}

Status Tables::Open(DurabilityListener& listener, ColdReader& cold,
                    const std::function<Status()>& repair) {
  DdlTransaction ddl(*this, DdlTransaction::Scope::kThisNode);
  ARROW_ASSIGN_OR_RAISE(const auto records, deps_.catalog.ListTables());
  ARROW_ASSIGN_OR_RAISE(const auto tombstones, deps_.catalog.ListTombstones());
  std::set<int64_t> live;
  std::set<int64_t> dropped = tombstones;
  std::map<BucketKey, Offset> first_offsets;
  for (const TableRecord& record : records) {
    live.insert(record.info.id);
    ARROW_ASSIGN_OR_RAISE(const auto partitions, deps_.catalog.PartitionsOf(record.info));
    for (const PartitionRecord& partition : partitions) {
      if (partition.id != kNoPartition) live.insert(partition.id);
      for (BucketNumber bucket{0}; bucket < std::ssize(partition.first_offsets); ++bucket) {
        first_offsets[{record.info.id, {partition.id, bucket}}] = partition.FirstOffset(bucket);
      }
    }
  }
  for (const int64_t id : tombstones) {
    ARROW_ASSIGN_OR_RAISE(const auto partitions, deps_.catalog.ListPartitions(TableId(id)));
    for (const PartitionRecord& partition : partitions) dropped.insert(partition.id);
  }
  ARROW_RETURN_NOT_OK(deps_.log.Recover(live, dropped, first_offsets));
  ARROW_RETURN_NOT_OK(deps_.snapshots.Load());
  if (repair) ARROW_RETURN_NOT_OK(repair());
  // This only frees space, so damage to some table's keys must not keep the others from opening.
  if (const Status swept = deps_.keys.KeepOnly(live); !swept.ok())
    LogWarning("cannot delete the keys of dropped tables: {}", swept.message());
  deps_.lakes.KeepOnlyIndexesOf(live);
  deps_.log.Start({.holds = this, .cold = &cold, .listener = &listener});
  std::vector<std::shared_ptr<Table>> opened;
  for (const TableRecord& record : records)
    ARROW_RETURN_NOT_OK(Load(record).Value(&opened.emplace_back()));
  // If that write fails, as on a full disk, each table sees to its own.
  const bool has_epochs = recovery_ != nullptr && BeginEpochs(opened).ok();
  for (const auto& table : opened) {
    ARROW_RETURN_NOT_OK(OpenLake(*table, nullptr, has_epochs));
    // A lake that is not being tiered must also learn if the log has been restored from a backup.
    if (!has_epochs && !table->lake && Lakes::HasLakeTable(table->info.descriptor)) {
      ARROW_RETURN_NOT_OK(TieringRounds(SourceOf(*table), {}).Load());
    }
    Replace(nullptr, table);
  }
  return Status::OK();
}

Status Tables::BeginEpochs(const std::vector<std::shared_ptr<Table>>& tables) const {
  if (deps_.sharing != nullptr) return Status::OK();  // A cluster has none.
  std::map<TableId, TieringRecord> records;
  for (const auto& table : tables) {
    if (!Lakes::HasLakeTable(table->info.descriptor)) continue;
    TieringRecord& record = records[table->info.id];
    ARROW_ASSIGN_OR_RAISE(record, deps_.catalog.GetTiering(table->info.id));
    const auto stream = StreamOf(*table);
    LowerSentOffsets(*stream, record);
    BeginEpoch(*stream, deps_.random.NextId(), record.epochs);
  }
  return deps_.catalog.PutTierings(records);
}

void Tables::StopTiering() {
  for (const TablePtr& table : All()) {
    if (table->lake) table->lake->tiering->Stop();
  }
}

Result<std::shared_ptr<Table>> Tables::Load(const TableRecord& record) {
  const TableDescriptor& descriptor = record.info.descriptor;
  auto table = std::make_shared<Table>(record, TableToJson(descriptor),
                                       ArrowLayout(*ToArrowSchema(descriptor.schema.columns)),
                                       LogRowFormatOf(descriptor));
  ARROW_ASSIGN_OR_RAISE(table->auto_partitioning, AutoPartitioning::Of(descriptor));
  if (table->HasPrimaryKey())
    ARROW_RETURN_NOT_OK(deps_.keys.OpenTable(record).Value(&table->key_table));
  ARROW_ASSIGN_OR_RAISE(const auto partitions, deps_.catalog.PartitionsOf(record.info));
  for (const PartitionRecord& stored : partitions) {
    Partition& partition = table->partitions[stored.id] = {stored};
    if (!stored.dropped) table->partition_ids[stored.name] = stored.id;
    for (BucketNumber bucket{0}; bucket < descriptor.bucket_count; ++bucket) {
      const Offset first = stored.FirstOffset(bucket), floor = stored.Floor(bucket);
      const auto& log = partition.logs.emplace_back(
          deps_.log.OpenBucket({record.info.id, {stored.id, bucket}}, first));
      log->SetFloor(floor);
      deps_.log.SkipTo(log, std::max(floor, stored.ResumeOffset(bucket)),
                       deps_.catalog.last_old_writer());
      deps_.log.SetSealed(*log, stored.dropped || record.closing);
      if (table->key_table)
        partition.keys.push_back(deps_.keys.OpenBucket(log, first, table->key_table));
    }
  }
  return table;
}

TieringSource Tables::SourceOf(const Table& table) const {
  const TableDescriptor& descriptor = table.info.descriptor;
  const auto catalog = deps_.lakes.CatalogOf(descriptor);
  const LakeSource lake{table.info.path, table.uuid, descriptor, table.info.id, deps_.writer_pool};
  TieringSource source{deps_.catalog,
                       deps_.clock,
                       deps_.random,
                       StreamOf(table),
                       catalog->Open(lake),
                       deps_.lakes.DeadLettersOf(table.info),
                       [&lakes = deps_.lakes, sharing = deps_.sharing, descriptor] {
                         if (sharing != nullptr) ARROW_RETURN_NOT_OK(sharing->CheckLease());
                         return lakes.CheckWritable(descriptor);
                       },
                       deps_.writer_pool};
  source.begins_epoch = recovery_ != nullptr;
  if (recovery_ == nullptr || !table_option::kLakeEnabled.Flag(descriptor.properties))
    return source;
  source.catch_up = [this, id = table.info.id] { return recovery_->CatchUp(id); };
  source.correct_keys = std::bind_front(CorrectKeysByLake, std::cref(deps_));
  return source;
}

Status Tables::OpenLake(Table& table, const Table* before, bool has_epoch) {
  const TableDescriptor& descriptor = table.info.descriptor;
  if (!table_option::kLakeEnabled.Flag(descriptor.properties)) return Status::OK();
  const auto catalog = deps_.lakes.CatalogOf(descriptor);
  TieringSource source = SourceOf(table);
  source.begins_epoch = source.begins_epoch && !has_epoch;
  Table::Lake lake{
      catalog->LocationOf(table.info.path), source.dead_letters.directory(), {}, source.stream};
  ARROW_ASSIGN_OR_RAISE(lake.layout, catalog->Plan(descriptor));
  lake.layout.mirrored = lake.layout.mirrored && !table.lake_record.reshaped;
  lake.reader = catalog->OpenReader({table.info.path, table.uuid, descriptor, table.info.id});
  lake.replays = IsReplayable(descriptor);
  const TieringOwner owner =
      deps_.sharing ? deps_.sharing->TieringOwnerOf(table.info.id) : TieringOwner();
  if (before != nullptr && before->lake && before->uuid == table.uuid &&
      before->lake->tiering->is_here() == owner.is_here) {
    lake.tiering = before->lake->tiering;
    lake.tiering->UpdateTable(lake.stream);
  } else {
    ARROW_ASSIGN_OR_RAISE(lake.tiering, TableTiering::Start(std::move(source), deps_.tiering,
                                                            deps_.compaction_context, owner));
  }
  table.lake = std::move(lake);
  return Status::OK();
}

void Tables::Replace(const TablePtr& before, const TablePtr& after) {
  {
    const MutexLock lock(mutex_);
    if (before != nullptr) {
      by_path_.erase(before->info.path);
      by_id_.erase(before->info.id);
      for (const auto& [name, id] : before->partition_ids) table_of_partition_.erase(id);
    }
    if (after != nullptr) by_path_[after->info.path] = by_id_[after->info.id] = after;
    if (after != nullptr && after->IsPartitioned()) {
      for (const auto& [name, id] : after->partition_ids) table_of_partition_[id] = after->info.id;
    }
  }
  if (before != nullptr) feed_.Publish(before->info.id);
  if (after != nullptr) feed_.Publish(after->info.id);
  if (after != nullptr && recovery_ != nullptr && !BucketsAwaitingLake(*after).empty())
    recovery_->LoadKeys(after->info.id);
  if (before == nullptr) return;
  const bool same = after != nullptr && after->info.id == before->info.id;
  if (before->lake && !(same && after->lake && after->lake->tiering == before->lake->tiering)) {
    before->lake->tiering->Stop();
    const MutexLock lock(mutex_);
    std::erase_if(stopped_, [](const auto& entry) { return entry.second.expired(); });
    stopped_.emplace(before->info.path, before->lake->tiering);
  }
  for (const auto& [id, partition] : before->partitions) {
    if (same && after->partitions.contains(id)) continue;
    deps_.log.Drop(before->info.id, id);
    if (before->key_table) deps_.keys.Drop(before->info.id, id);
  }
  if (!same) deps_.keys.ForgetTable(before->info.id);
  if (before->key_table && !(same && Lakes::HasLakeTable(after->info.descriptor)) &&
      Lakes::HasLakeTable(before->info.descriptor))
    deps_.lakes.DropIndexOf(before->info.id);
}

void Tables::HoldForCluster(TableId table) {
  if (held_for_cluster_.exchange(table) != table && table >= 0) deps_.log.AwaitRetention();
}

bool Tables::AwaitStoppedRounds(const TablePath& path, Millis timeout) {
  ReaderLock lock(mutex_);
  const auto [first, last] = stopped_.equal_range(path);
  const decltype(stopped_) stopped(first, last);
  lock.unlock();
  return std::ranges::all_of(stopped, [&](const auto& entry) {
    const auto tiering = entry.second.lock();
    return tiering == nullptr || tiering->AwaitIdle(timeout);
  });
}

Result<TablePtr> Tables::Find(const TablePath& path) const {
  const ReaderLock lock(mutex_);
  if (const auto found = by_path_.find(path); found != by_path_.end()) return found->second;
  return Error(Code::kTableNotExist, "table {} does not exist", Excerpt(path.ToString()));
}

Result<TablePtr> Tables::Find(TableId id) const {
  const ReaderLock lock(mutex_);
  if (const auto found = by_id_.find(id); found != by_id_.end()) return found->second;
  return Error(Code::kUnknownTableOrBucket, "there is no table with id {}", id);
}

Result<TablePtr> Tables::FindByPartition(PartitionId partition_id) const {
  const ReaderLock lock(mutex_);
  const auto found = table_of_partition_.find(partition_id);
  if (found != table_of_partition_.end()) return by_id_.at(found->second);
  return Error(Code::kPartitionNotExist, "there is no partition with id {}", partition_id);
}

std::vector<TablePtr> Tables::All() const {
  const ReaderLock lock(mutex_);
  std::vector<TablePtr> all;
  all.reserve(by_path_.size());
  for (const auto& [path, table] : by_path_) all.push_back(table);
  return all;
}

std::shared_ptr<ChangedTables> Tables::WatchDefinitions() const {
  auto changed = std::make_shared<ChangedTables>();
  feed_.Subscribe(changed);
  for (const TablePtr& table : All()) changed->Add(table->info.id);
  return changed;
}

std::shared_ptr<ChangedTables> Tables::WatchDefinitionsAndLogs() const {
  auto changed = WatchDefinitions();
  deps_.log.feed().Subscribe(changed);
  return changed;
}

RetentionHolds::Limits Tables::LimitsOf(const BucketKey& bucket) const {
  if (held_.load() == bucket.table || held_for_cluster_.load() == bucket.table) return {};
  const TablePtr table = Find(bucket.table).ValueOr(nullptr);
  if (table == nullptr || !table->partitions.contains(bucket.id.partition)) return {};
  const int64_t now = deps_.clock.NowMs();
  Offset released = table->lake ? table->lake->tiering->ReleasedOffset(bucket.id) : Offset::Max();
  if (table->key_table) {
    // In this order: a snapshot that is begun in between stands at or after the flushed offset.
    released = std::min(
        released,
        table->partitions.at(bucket.id.partition).keys[bucket.id.bucket]->flushed_offset());
    released = std::min(released, deps_.snapshots.HeldOffset(bucket));
  }
  const std::string& partition = table->partitions.at(bucket.id.partition).name;
  // Such a partition may have to stay listed for the lake's sake, but its log need not stay.
  // While tiering is turned off it cannot be told what the lake lacks, so only the log's time
  // counts.
  const bool is_paused = !table->lake && Lakes::HasLakeTable(table->info.descriptor);
  if (table->auto_partitioning && table->auto_partitioning->IsExpired(partition, now) && !is_paused)
    return {INT64_MAX, released};
  const Millis ttl = table_option::kLogTtl.Duration(table->info.descriptor.properties);
  return ttl == Millis(0) ? Limits{} : Limits{now - ttl.count(), released};
}

bool Tables::MayExpireNow(const BucketKey& bucket) const {
  const TablePtr table = Find(bucket.table).ValueOr(nullptr);
  return table != nullptr && (!table->lake || table->lake->tiering->MayRelease());
}

std::string_view Tables::WhoNeeds(const BucketKey& bucket, Offset start) const {
  const TablePtr table = Find(bucket.table).ValueOr(nullptr);
  if (table == nullptr) return {};
  if (table_option::kLakeEnabled.Flag(table->info.descriptor.properties) &&
      (!table->lake || table->lake->tiering->ReleasedOffset(bucket.id) < start))
    return "its lake or a scan";
  const auto partition = table->partitions.find(bucket.id.partition);
  if (!table->HasPrimaryKey() || partition == table->partitions.end()) return {};
  if (partition->second.keys[bucket.id.bucket]->flushed_offset() < start) return "its key store";
  return deps_.snapshots.HeldOffset(bucket) < start ? "a key snapshot" : "";
}

}  // namespace tarn
