#pragma once

#include <functional>

#include "tarn/base/mutex.h"
#include "tarn/cluster/ddl_lock.h"
#include "tarn/cluster/host.h"
#include "tarn/node/peer_relay.h"
#include "tarn/tables/tables.h"

namespace tarn {

/// Joins a node's tables to its cluster, in both directions. Thread-safe.
class SharedTables final : public ClusterHost, public TableSharing {
 public:
  /// Reads again what a node keeps of the metadata in memory, other than its tables.
  using Reload = std::function<Status()>;

  SharedTables(NodeSession& session, const CurrentView& view, Peers& peers, Executor& timers)
      : session_(session),
        view_(view),
        peers_(peers),
        lock_(session, 2 * peers.timeout()),
        relay_(peers, view, timers) {}

  /// Call it before the node joins.
  void Attach(Tables& tables, Reload reload);
  void Stop() { lock_.Stop(); }

  Status Reconcile(bool catalog_changed, const std::set<TableId>& tiered,
                   TableId held_table) override;
  bool IsTieringIdle(TableId table) override;
  std::vector<Placement> Wanted() const override { return PlacementsOf(*tables_); }
  std::optional<HostedBucket> Find(const BucketKey& bucket) const override;

  Status Lock() override { return lock_.Lock(); }
  void Unlock() override { lock_.Unlock(); }
  Status Announce() override { return lock_.Announce(); }
  Status HoldLog(TableId table) override { return lock_.HoldLog(table); }
  Status AwaitLastRound(const TablePath& path) override;
  bool Leads() const override { return view_.Get()->leader() == session_.id(); }
  TieringOwner TieringOwnerOf(TableId table) override;
  Status CheckLease() const override;

  /// All that needs a node, with empty slots.
  static std::vector<Placement> PlacementsOf(const Tables& tables);

 private:
  NodeSession& session_;
  const CurrentView& view_;
  Peers& peers_;
  DdlLock lock_;
  PeerRelay relay_;
  Tables* tables_ = nullptr;
  Reload reload_;
  /// The versions of the tables that this node has loaded.
  std::map<TablePath, std::string> versions_;

  Mutex mutex_;
  std::set<TableId> tiered_ GUARDED_BY(mutex_);
};

}  // namespace tarn
