#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "tarn/cluster/garbage_collector.h"
#include "tarn/cluster/mover.h"
#include "tarn/cluster/settings.h"
#include "tarn/cluster/view_watcher.h"
#include "tarn/node/peer_forwarder.h"
#include "tarn/node/peer_server.h"
#include "tarn/node/shared_tables.h"
#include "tarn/service/cluster.h"

namespace tarn {

struct ServerConfig;

/// The parts that make a node a member of a cluster. A Node calls Connect, OpenJournal, Share and
/// Join as it starts, and Leave, StopMoving and Close as it stops.
class ClusterNode final : public Ownership {
 public:
  /// Takes a lease. No other node counts on this one yet.
  static Result<std::unique_ptr<ClusterNode>> Connect(const ServerConfig& config, NodeInfo self);
  ~ClusterNode() override { Close(); }

  /// Fails once the node can no longer be a member.
  Status Membership() const { return session_->end(); }
  MetaStore& meta() { return *session_; }
  KeyPeers& key_peers() { return *peers_; }
  service::Forwarder& forwarder() { return *forwarder_; }
  SharedTables& tables() { return *tables_; }

  /// Fails unless the store works, is the cluster's, and is no newer than etcd.
  Result<std::unique_ptr<Journal>> OpenJournal(RemoteSegments& remote, Executor& writer);
  void Share(LogStore& log) { log.Share(*peers_, timers_); }
  Status Join(Tables& tables, service::Backend& backend, Offloader& offloader,
              SharedTables::Reload reload);

  /// Hands all buckets and tiering to other nodes, if there are any. It gives up after a while.
  void Leave();
  /// Nothing moves after this, and calls that wait for other nodes fail.
  void StopMoving();
  /// Ends the lease.
  void Close();

  NodeInfo Self() const override { return self_; }
  std::vector<NodeInfo> Nodes() const override;
  Status CheckCurrent() const override { return tables_->CheckLease(); }
  std::optional<Owner> OwnerOf(const BucketKey& bucket) const override;

  /// For `tarn cluster status`. It blocks.
  service::ClusterStatus Describe(const Tables& tables, bool with_owners);

 private:
  ClusterNode(const ServerConfig& config, NodeInfo self);

  Status Listen(const Listener& first);
  Status Health(const pb::PeerHealthRequest& request, pb::PeerHealthResponse& response);
  Status ResignIfUnfit(const LogStore& log);
  bool IsCutOffFromStore();

  const ClusterSettings settings_;
  const std::string remote_root_;
  const Millis checkpoint_interval_, key_checkpoint_interval_;
  const size_t max_request_bytes_;  ///< Of a request from another node.
  Member self_;
  std::string secret_;
  int64_t loaded_version_ = 0;  ///< The version of the catalog from before the tables were opened.
  EtcdStore etcd_;
  std::unique_ptr<NodeSession> session_;
  CurrentView view_;
  ThreadPool timers_{"cluster-timers", 1};
  std::unique_ptr<TcpServer> listener_;  ///< Until the peer server takes it.
  std::optional<Peers> peers_;
  /// Callers' rows have connections of their own, so that they hold up none of the cluster's work.
  std::optional<Peers> forwarding_peers_;
  std::optional<PeerForwarder> forwarder_;
  std::optional<SharedTables> tables_;
  RemoteSegments* remote_ = nullptr;
  std::optional<SessionLogs> logs_;
  ObjectJournal* journal_ = nullptr;
  std::optional<KeyCheckpoints> key_checkpoints_;
  std::optional<KeyCheckpointer> keys_;
  std::optional<Mover> mover_;
  std::optional<ViewWatcher> view_watcher_;
  std::optional<GarbageCollector> garbage_collector_;
  std::optional<PeerServer> peer_server_;
  int unfit_checks_ = 0;  ///< How many health checks in a row have failed.
  std::optional<Recurring> watchdog_;
};

/// What `tarn cluster status` shows of a node that is in no cluster.
service::ClusterStatus DescribeSingleNode(const Tables& tables, const Address& address,
                                          bool with_owners);

/// On first use, marks the store as the cluster's. Later it fails for a store without that mark.
Status BindStore(MetaStore& meta, RemoteSegments& remote, const std::string& remote_root,
                 const EtcdSettings& etcd);

}  // namespace tarn
