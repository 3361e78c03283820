#include "tarn/node/shared_tables.h"

#include <utility>

namespace tarn {
namespace {

void AddPlacementsOf(const Table& table, std::vector<Placement>& out) {
  for (const auto& [id, partition] : table.partitions) {
    out.push_back(
        {Placement::Kind::kBuckets, table.info.id, id, std::vector<Slot>(partition.logs.size())});
  }
  if (table.lake) out.push_back({Placement::Kind::kTiering, table.info.id, kNoPartition, {Slot()}});
}

}  // namespace

void SharedTables::Attach(Tables& tables, Reload reload) {
  tables_ = &tables;
  reload_ = std::move(reload);
  unchecked_ = tables.WatchDefinitions();
  unplanned_ = tables.WatchDefinitions();
}

Result<std::set<TablePath>> SharedTables::FindStale(const TableUpdate& update,
                                                    int64_t since) const {
  std::set<TablePath> stale;
  if (update.catalog_keys) {
    for (const std::string& key : *update.catalog_keys) {
      if (const auto path = Catalog::TableOfKey(key)) stale.insert(*path);
      // A table that is not here has been dropped, or comes with a key of its own.
      const TableId id = Catalog::TableOfPartitionKey(key).value_or(kNoTable);
      if (const auto table = tables_->Find(id); table.ok()) stale.insert((*table)->info.path);
    }
    return stale;
  }
  ARROW_ASSIGN_OR_RAISE(const auto revisions, tables_->deps().catalog.ListRevisions());
  for (const auto& [path, revision] : revisions) {
    if (revision > since) stale.insert(path);
  }
  for (const TablePtr& table : tables_->All()) {
    if (!revisions.contains(table->info.path)) stale.insert(table->info.path);
  }
  return stale;
}

Status SharedTables::Reconcile(const TableUpdate& update) {
  MutexLock lock(mutex_);
  for (const auto& [table, tiers] : update.tiers) {
    if (tiers != tiered_.contains(table)) unchecked_->Add(table);
    tiered_.erase(table);
    if (tiers) tiered_.insert(table);
  }
  lock.unlock();
  std::set<TablePath> stale;
  if (update.catalog_since) {
    ARROW_RETURN_NOT_OK(reload_());
    ARROW_ASSIGN_OR_RAISE(stale, FindStale(update, *update.catalog_since));
  }
  for (const TableId id : unchecked_->Take()) {
    const TablePtr table = tables_->Find(id).ValueOr(nullptr);
    if (table == nullptr || !table->lake ||
        table->lake->tiering->is_here() == TieringOwnerOf(id).is_here)
      continue;
    stale.insert(table->info.path);
    unchecked_->Add(id);  // In case this fails.
  }
  if (!stale.empty()) {
    Tables::DdlTransaction ddl(*tables_, Tables::DdlTransaction::Scope::kThisNode);
    for (const TablePath& path : stale) ARROW_RETURN_NOT_OK(ddl.Align(path));
  }
  // This comes last, since a hold may be lifted only once the table has the lake that the hold was
  // made for.
  tables_->HoldForCluster(update.held_table);
  return Status::OK();
}

bool SharedTables::IsTieringIdle(TableId table) {
  const TablePtr found = tables_->Find(table).ValueOr(nullptr);
  return found == nullptr || tables_->AwaitStoppedRounds(found->info.path, Millis(0));
}

std::vector<Placement> SharedTables::PlacementsOf(const Tables& tables) {
  std::vector<Placement> wanted;
  for (const TablePtr& table : tables.All()) AddPlacementsOf(*table, wanted);
  return wanted;
}

std::map<TableId, std::vector<Placement>> SharedTables::TakeWanted() {
  std::map<TableId, std::vector<Placement>> wanted;
  for (const TableId id : unplanned_->Take()) {
    std::vector<Placement>& placements = wanted[id];
    if (const TablePtr table = tables_->Find(id).ValueOr(nullptr))
      AddPlacementsOf(*table, placements);
  }
  return wanted;
}

std::vector<BucketKey> SharedTables::KeyBucketsOf(TableId table) const {
  std::vector<BucketKey> buckets;
  const TablePtr found = tables_->Find(table).ValueOr(nullptr);
  if (found == nullptr) return buckets;
  for (const auto& [id, partition] : found->partitions) {
    for (const auto& keys : partition.keys) buckets.push_back(keys->log().key());
  }
  return buckets;
}

std::set<TableId> SharedTables::TakeChangedElsewhere() {
  constexpr Millis kWaitTimeout = std::chrono::seconds(2);
  const std::set<int32_t> heard = std::exchange(heard_, {});
  const CurrentView::Ptr view = view_.Get();
  std::set<TableId> changed;
  for (const auto& [id, member] : view->members) {
    if (!member.stores || id == session_.id()) continue;
    pb::PeerHealthRequest request;
    request.set_changes_for(session_.id());
    request.set_missed_changes(!heard.contains(id));
    const auto response = peers_.Call(member, api::kPeerHealth, request, kWaitTimeout);
    if (!response.ok()) continue;
    heard_.insert(id);
    for (const int64_t table : response->changed_tables()) changed.emplace(table);
  }
  return changed;
}

void SharedTables::TellChanges(const pb::PeerHealthRequest& request,
                               pb::PeerHealthResponse& response) {
  const CurrentView::Ptr view = view_.Get();
  MutexLock lock(mutex_);
  std::erase_if(untold_, [&](const auto& entry) { return !view->members.contains(entry.first); });
  std::shared_ptr<ChangedTables> untold = untold_[request.changes_for()];
  lock.unlock();
  if (untold == nullptr || request.missed_changes()) untold = WatchTables();
  for (const TableId table : untold->Take()) response.add_changed_tables(table);
  lock.lock();
  untold_[request.changes_for()] = std::move(untold);
}

std::optional<HostedBucket> SharedTables::Find(const BucketKey& bucket) const {
  const TablePtr table = tables_->Find(bucket.table).ValueOr(nullptr);
  if (table == nullptr) return std::nullopt;
  const auto found = table->partitions.find(bucket.id.partition);
  const BucketNumber index = bucket.id.bucket;
  if (found == table->partitions.end() || index < 0 || index >= std::ssize(found->second.logs))
    return std::nullopt;
  const Partition& partition = found->second;
  return HostedBucket{partition.logs[index], partition.FirstOffset(index),
                      table->key_table ? partition.keys[index] : nullptr, table->key_table};
}

Status SharedTables::AwaitLastRound(const TablePath& path) {
  pb::PeerLastRoundRequest request;
  request.set_database(path.database);
  request.set_table(path.table);
  const CurrentView::Ptr view = view_.Get();
  for (const auto& [id, member] : view->members) {
    if (!member.tiers || id == session_.id()) continue;
    const Status idle = peers_.Call(member, api::kPeerLastRound, request).status();
    if (view_.Get()->members.contains(id)) ARROW_RETURN_NOT_OK(idle);
  }
  return Status::OK();
}

TieringOwner SharedTables::TieringOwnerOf(TableId table) {
  const MutexLock lock(mutex_);
  return {&relay_, tiered_.contains(table)};
}

Status SharedTables::CheckLease() const {
  return session_.HasLease() ? Status::OK()
                             : Error(Code::kStorage, "this node has lost touch with etcd");
}

}  // namespace tarn
