#pragma once

#include <map>
#include <memory>
#include <set>

#include "tarn/cluster/host.h"
#include "tarn/cluster/node_session.h"
#include "tarn/log/log_store.h"

namespace tarn {

/// Makes a node a member, and keeps it in step with etcd: its tables, its new buckets and its share
/// of tiering. On the leader it also plans. It never waits for the object store to move a bucket.
/// Thread-safe.
class ViewWatcher {
 public:
  /// `on_view` runs after each new view is set.
  ViewWatcher(NodeSession& session, Member self, ClusterHost& host, LogStore& log,
              CurrentView& view, std::function<void()> on_view);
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
  /// Sets `tiered_`, and returns the claims to make.
  std::vector<Placement> ChooseTiering(const ClusterView& view);
  Status ServeNewBuckets(const ClusterView& view);
  Status ReportSeen(const ClusterView& view, const std::vector<Placement>& wanted);

  NodeSession& session_;
  const Member self_;
  ClusterHost& host_;
  LogStore& log_;
  CurrentView& view_;
  const std::function<void()> on_view_;

  int64_t followed_version_ = -1;
  int64_t reported_version_ = -1;
  std::set<TableId> tiered_;
  std::map<TableId, int32_t> claimed_;  ///< By table, the epoch at which this node may tier it.
  std::set<int64_t> opened_;            ///< Placements whose new buckets have been served.
  Recurring loop_;
  std::shared_ptr<void> watch_;
};

}  // namespace tarn
