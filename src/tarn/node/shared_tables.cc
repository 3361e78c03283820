#include "tarn/node/shared_tables.h"

namespace tarn {

void SharedTables::Attach(Tables& tables, Reload reload) {
  tables_ = &tables;
  reload_ = std::move(reload);
}

Status SharedTables::Reconcile(bool catalog_changed, const std::set<TableId>& tiered,
                               TableId held_table) {
  {
    const MutexLock lock(mutex_);
    tiered_ = tiered;
  }
  std::map<TablePath, std::string> versions = versions_;
  std::set<TablePath> stale;
  if (catalog_changed) {
    ARROW_RETURN_NOT_OK(reload_());
    ARROW_ASSIGN_OR_RAISE(versions, tables_->deps().catalog.ListVersions());
    for (const auto& [path, version] : versions) {
      if (const auto known = versions_.find(path);
          known == versions_.end() || known->second != version)
        stale.insert(path);
    }
  }
  for (const TablePtr& table : tables_->All()) {
    if ((catalog_changed && !versions.contains(table->info.path)) ||
        (table->lake && table->lake->tiering->is_here() != tiered.contains(table->info.id)))
      stale.insert(table->info.path);
  }
  if (!stale.empty()) {
    Tables::DdlTransaction ddl(*tables_, Tables::DdlTransaction::Scope::kThisNode);
    for (const TablePath& path : stale) ARROW_RETURN_NOT_OK(ddl.Align(path));
  }
  versions_ = std::move(versions);
  // This comes last, since a hold may be lifted only once the table has the lake that the hold was
  // made for.
  tables_->HoldForCluster(held_table);
  return Status::OK();
}

bool SharedTables::IsTieringIdle(TableId table) {
  const TablePtr found = tables_->Find(table).ValueOr(nullptr);
  return found == nullptr || tables_->AwaitStoppedRounds(found->info.path, Millis(0));
}

std::vector<Placement> SharedTables::PlacementsOf(const Tables& tables) {
  std::vector<Placement> wanted;
  for (const TablePtr& table : tables.All()) {
    for (const auto& [id, partition] : table->partitions) {
      wanted.push_back({Placement::Kind::kBuckets, table->info.id, id,
                        std::vector<Slot>(partition.logs.size())});
    }
    if (table->lake)
      wanted.push_back({Placement::Kind::kTiering, table->info.id, kNoPartition, {Slot()}});
  }
  return wanted;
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
