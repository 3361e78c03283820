#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>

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

  Status Reconcile(const TableUpdate& update) override;
  bool IsTieringIdle(TableId table) override;
  std::map<TableId, std::vector<Placement>> TakeWanted() override;
  std::shared_ptr<ChangedTables> WatchTables() const override {
    return tables_->WatchDefinitionsAndLogs();
  }
  std::vector<BucketKey> KeyBucketsOf(TableId table) const override;
  std::optional<HostedBucket> Find(const BucketKey& bucket) const override;

  Status Lock() override { return lock_.Lock(); }
  void Unlock() override { lock_.Unlock(); }
  Status Announce() override { return lock_.Announce(); }
  Status HoldLog(TableId table) override { return lock_.HoldLog(table); }
  Status AwaitLastRound(const TablePath& path) override;
  std::set<TableId> TakeChangedElsewhere() override;
  bool Leads() const override { return view_.Get()->leader() == session_.id(); }
  TieringOwner TieringOwnerOf(TableId table) override;
  Status CheckLease() const override;

  /// Answers another node's TakeChangedElsewhere.
  void TellChanges(const pb::PeerHealthRequest& request, pb::PeerHealthResponse& response);

  /// All that needs a node, with empty slots.
  static std::vector<Placement> PlacementsOf(const Tables& tables);

 private:
  /// The tables that differ from the catalog.
  Result<std::set<TablePath>> FindStale(const TableUpdate& update, int64_t since) const;

  NodeSession& session_;
  const CurrentView& view_;
  Peers& peers_;
  DdlLock lock_;
  PeerRelay relay_;
  Tables* tables_ = nullptr;
  Reload reload_;
  /// Those whose tiering Reconcile has yet to check, and those that TakeWanted has yet to give.
  std::shared_ptr<ChangedTables> unchecked_, unplanned_;
  std::set<int32_t> heard_;  ///< The nodes that have answered the last TakeChangedElsewhere.

  Mutex mutex_;
  std::set<TableId> tiered_ GUARDED_BY(mutex_);
  /// By node, what TellChanges has yet to tell it.
  std::map<int32_t, std::shared_ptr<ChangedTables>> untold_ GUARDED_BY(mutex_);
};

}  // namespace tarn
