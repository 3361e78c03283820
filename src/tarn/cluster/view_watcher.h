#pragma once

#include <map>
#include <memory>
#include <set>

#include "tarn/cluster/host.h"
#include "tarn/cluster/node_session.h"
#include "tarn/cluster/planner.h"
#include "tarn/cluster/view_source.h"
#include "tarn/log/log_store.h"

namespace tarn {

/// Makes a node a member, and keeps it in step with etcd: its tables, its new buckets and its share
/// of tiering. On the leader it also plans. It never waits for the object store to move a bucket.
/// Unless the members have changed, a step looks only at what has. Thread-safe.
class ViewWatcher {
 public:
  /// The host's tables have all changes of the catalog up to the revision `loaded_version`.
  /// `on_view` runs after each new view is set.
  ViewWatcher(EtcdStore& etcd, NodeSession& session, Member self, ClusterHost& host,
              int64_t loaded_version, LogStore& log, CurrentView& view,
              std::function<void()> on_view);
  ~ViewWatcher() { Stop(); }

  /// Returns once the node has applied a view that has it as a member.
  Status Join();
  /// Asks the leader to give all that this node has to others.
  Status AnnounceLeaving();
  void Wake() { loop_.Wake(); }
  void Stop();
  Status error() const { return loop_.error(); }

 private:
  Status Step();
  /// Sets `tiers` for the unsettled tables, and returns the claims to make.
  std::vector<Placement> ChooseTiering(const ClusterView& view, std::map<TableId, bool>& tiers);
  /// Stores the claims, and releases what is ready for it.
  Status MoveTiering(const ClusterView& view, std::vector<Placement> changes);
  Status ServeNewBuckets(const ClusterView& view, const ClusterView& before);
  Status Lead(const ClusterView& view);
  Status ReportSeen(const ClusterView& view);

  NodeSession& session_;
  const Member self_;
  ClusterHost& host_;
  LogStore& log_;
  CurrentView& view_;
  const std::function<void()> on_view_;

  ViewSource source_;
  PlacementPlanner planner_;
  int64_t followed_version_;
  int64_t reported_version_ = -1;
  bool knows_catalog_keys_ = false;     ///< The last step has applied all that it had read.
  std::set<TableId> unsettled_;         ///< This node may have to change how it tiers these.
  std::map<TableId, int32_t> claimed_;  ///< By table, the epoch at which this node may tier it.
  Recurring loop_;
};

}  // namespace tarn
