#include "tarn/node/cluster_node.h"

#include <algorithm>

#include "tarn/base/text.h"
#include "tarn/cluster/etcd_keys.h"
#include "tarn/cluster/planner.h"
#include "tarn/node/config.h"

namespace tarn {
namespace {

Result<std::string> SecretOf(MetaStore& meta) {
  SystemRandom random;
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const auto entry, meta.Get(etcd_key::kSecret));
    if (entry) return entry->value;
    ARROW_RETURN_NOT_OK(meta.Commit(
        {{{etcd_key::kSecret, 0}}, {{etcd_key::kSecret, random.NextUuid() + random.NextUuid()}}}));
  }
}

bool HoldsWhatOthersCanTake(const ClusterView& view, int32_t node) {
  for (const Placement::Kind kind : {Placement::Kind::kBuckets, Placement::Kind::kTiering}) {
    if (CandidatesFor(view, kind).empty()) continue;
    for (const Placement& placement : view.Of(kind).All()) {
      if (std::ranges::count(placement.slots, node, &Slot::holder) > 0) return true;
    }
  }
  return false;
}

constexpr char kRootKey[] = "cluster-root";

/// An etcd that is empty by mistake would start a new cluster, in which all tables seem to be gone.
Status CheckNoClusterIsForgotten(MetaStore& meta, RemoteSegments& remote,
                                 const std::string& remote_root, const ClusterSettings& settings) {
  ARROW_ASSIGN_OR_RAISE(const auto bound, meta.Get(kRootKey));
  if (bound) return Status::OK();
  const std::string logs = ParentOf(remote.root());
  ARROW_ASSIGN_OR_RAISE(const auto ids, remote.store().List(logs, ""));
  std::vector<std::string> others = settings.start_beside, described;
  for (const std::string& id : ids) {
    const std::string folder = fmt::format("{}/{}", logs, id);
    if (folder == remote.root() || std::ranges::count(others, id) > 0) continue;
    const auto mark = remote.store().Get(folder + "/cluster");
    if (CodeOf(mark.status()) == Code::kNotFound) continue;  // That folder is a single node's.
    ARROW_RETURN_NOT_OK(mark);
    others.push_back(id);
    described.push_back(mark->empty() ? id : fmt::format("{} (begun with {})", id, *mark));
  }
  if (described.empty()) return Status::OK();
  return Error(
      Code::kInvalidConfig,
      "etcd knows no cluster under {}, but {} holds the objects of the cluster {}. To run "
      "that cluster, check 'cluster.etcd.endpoints' and 'cluster.etcd.prefix'. To start an "
      "empty one that leaves those objects alone, set 'cluster.start-beside' to {}; if the "
      "old etcd is lost, `tarn lake attach --all` then makes its tables again from their lakes",
      settings.etcd.prefix, remote_root, Join(described), Join(others, ","));
}

}  // namespace

Status BindStore(MetaStore& meta, RemoteSegments& remote, const std::string& remote_root,
                 const EtcdSettings& etcd) {
  const std::string mark = remote.root() + "/cluster";
  ARROW_ASSIGN_OR_RAISE(const auto bound, meta.Get(kRootKey));
  if (!bound) {
    ARROW_RETURN_NOT_OK(remote.store().Put(
        mark, fmt::format("the prefix {} of etcd at {}", etcd.prefix, Join(etcd.endpoints))));
    ARROW_RETURN_NOT_OK(meta.Commit({{{kRootKey, 0}}, {{kRootKey, remote_root}}}));
    return BindStore(meta, remote, remote_root, etcd);
  }
  const Status found = remote.store().Get(mark).status();
  ARROW_RETURN_NOT_OK(IgnoreMissing(found));
  if (!found.ok()) {
    return Error(Code::kInvalidConfig,
                 "{} does not hold the rows of the cluster that etcd describes, whose "
                 "'remote.data.dir' is {}; give all nodes the same store",
                 remote_root, bound->value);
  }
  if (bound->value == remote_root) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const auto members, meta.List(etcd_key::kNodes));
  if (members.empty()) return meta.Apply({kRootKey, remote_root});
  return Error(Code::kInvalidConfig,
               "the other nodes have {} as 'remote.data.dir'; to change it, stop them all first",
               bound->value);
}

ClusterNode::ClusterNode(const ServerConfig& config, NodeInfo self)
    : settings_(config.cluster),
      remote_root_(config.remote_log.root),
      checkpoint_interval_(config.log.checkpoint_interval),
      key_checkpoint_interval_(config.snapshots.reuse_time),
      max_request_bytes_(std::max<size_t>(config.max_request_bytes, 16 << 20)),
      self_{std::move(self), {}, settings_.stores, settings_.tiers},
      etcd_(settings_.etcd) {}

Result<std::unique_ptr<ClusterNode>> ClusterNode::Connect(const ServerConfig& config,
                                                          NodeInfo self) {
  std::unique_ptr<ClusterNode> node(new ClusterNode(config, std::move(self)));
  const Listener& first = config.listeners[0];
  node->self_.peer_address = node->self_.addresses.at(first.name);
  ARROW_RETURN_NOT_OK(WithContext(node->Listen(first), "'cluster.listener'"));
  ARROW_ASSIGN_OR_RAISE(const auto importing, node->etcd_.Get(etcd_key::kImporting));
  if (importing) {
    return Error(Code::kInvalidConfig,
                 "`tarn cluster import` has not finished with this cluster; wait for it, or run it "
                 "again");
  }
  ARROW_ASSIGN_OR_RAISE(node->secret_, SecretOf(node->etcd_));
  ARROW_ASSIGN_OR_RAISE(const auto version, node->etcd_.Get(etcd_key::kVersion));
  if (version) node->loaded_version_ = version->revision;
  const Millis lease_time = config.cluster.lease_time;
  ARROW_ASSIGN_OR_RAISE(node->session_, NodeSession::Begin(node->etcd_, lease_time));
  node->self_.id = node->session_->id();
  constexpr Millis kConnectTimeout = std::chrono::seconds(5);
  for (std::optional<Peers>* peers : {&node->peers_, &node->forwarding_peers_}) {
    ARROW_ASSIGN_OR_RAISE(auto network,
                          first.tls ? client::Network::MakeWithTls(kConnectTimeout, node->secret_,
                                                                   first.tls->authority)
                                    : client::Network::Make(kConnectTimeout, node->secret_));
    peers->emplace(*node->session_, node->view_, std::move(network),
                   lease_time + std::chrono::seconds(15));
  }
  node->forwarder_.emplace(*node->forwarding_peers_, node->view_, node->max_request_bytes_);
  node->tables_.emplace(*node->session_, node->view_, *node->peers_, node->timers_);
  return node;
}

Status ClusterNode::Listen(const Listener& first) {
  const Address bind = settings_.listener.value_or(Address{first.bind.host, 0});
  ARROW_ASSIGN_OR_RAISE(
      listener_, TcpServer::Listen({{.bind = bind, .tls = first.tls}}, 1, max_request_bytes_));
  self_.peer_address.port = listener_->address(0).port;
  // A certificate names the host that clients are given.
  if (!first.tls && bind.host != "0.0.0.0" && bind.host != "::")
    self_.peer_address.host = bind.host;
  return Status::OK();
}

Result<std::unique_ptr<Journal>> ClusterNode::OpenJournal(RemoteSegments& remote,
                                                          Executor& writer) {
  remote_ = &remote;
  ARROW_RETURN_NOT_OK(CheckNoClusterIsForgotten(etcd_, remote, remote_root_, settings_));
  ARROW_RETURN_NOT_OK(BindStore(etcd_, remote, remote_root_, settings_.etcd));
  logs_.emplace(*session_, self_.id, remote.store(), remote.root());
  const Status current = logs_->CheckEtcdIsCurrent();
  if (CodeOf(current) == Code::kCorrupt) {
    return Error(
        Code::kCorrupt,
        "{}, so etcd is older than the store. Nothing there was changed. Start on the etcd "
        "that the cluster last used, or restore both from the same backup. If that etcd is "
        "lost, start on an empty one, which tells how to go on from the lakes",
        current.message());
  }
  ARROW_RETURN_NOT_OK(current);
  ARROW_RETURN_NOT_OK(logs_->Probe());
  auto journal = std::make_unique<ObjectJournal>(*session_, *logs_, writer, timers_);
  journal_ = journal.get();
  return journal;
}

Status ClusterNode::Join(Tables& tables, service::Backend& backend, Offloader& offloader,
                         SharedTables::Reload reload) {
  LogStore& log = tables.deps().log;
  tables_->Attach(tables, std::move(reload));
  key_checkpoints_.emplace(*remote_, tables.deps().random);
  keys_.emplace(*tables_, *key_checkpoints_, key_checkpoint_interval_);
  mover_.emplace(
      Mover::Dependencies{*session_, view_, *tables_, log, offloader, *journal_, *logs_, *keys_},
      checkpoint_interval_);
  view_watcher_.emplace(etcd_, *session_, self_, *tables_, loaded_version_, log, view_,
                        [this] { mover_->Wake(); });
  garbage_collector_.emplace(
      etcd_, *session_, view_, *logs_, offloader,
      GarbageCollector::Intervals{checkpoint_interval_, settings_.compaction_interval});
  peer_server_.emplace(std::move(listener_), secret_,
                       PeerServer::Dependencies{tables, *tables_, backend,
                                                std::bind_front(&ClusterNode::Health, this)});
  // The node calls itself before it becomes a member, since a node that others cannot call would
  // still be given buckets.
  const auto called = std::make_shared<std::promise<Status>>();
  std::future<Status> outcome = called->get_future();
  peers_->Send(self_, api::kPeerExtents, {}, Peers::kTimeout,
               [called](const auto& answer) { called->set_value(answer.status()); });
  ARROW_RETURN_NOT_OK(WithContext(outcome.get(),
                                  "this node cannot call itself as others would; check "
                                  "'cluster.listener', and with TLS 'security.tls.ca-file'"));
  ARROW_RETURN_NOT_OK(view_watcher_->Join());
  keys_->Start();
  garbage_collector_->Start();
  watchdog_
      .emplace("watchdog", "check this node", settings_.lease_time / 2,
               [this, &log] { return ResignIfUnfit(log); })
      .Wake();
  LogInfo("joined the cluster as node {}; other nodes reach it on {}", self_.id,
          self_.peer_address.ToString());
  return Status::OK();
}

// A node that cannot do its work would keep its lease, and with it buckets that take no writes. If
// no other node could do better it stays, since it can still serve what it holds.
Status ClusterNode::ResignIfUnfit(const LogStore& log) {
  constexpr int kChecks = 2;
  const Status following = view_watcher_->error();
  Status cause = log.disk_error();
  if (CodeOf(following) != Code::kStorage) cause &= following;
  if (CandidatesFor(*view_.Get(), Placement::Kind::kBuckets).size() < 2) cause = Status::OK();
  if (cause.ok() && IsCutOffFromStore())
    cause = Error(Code::kStorage, "this node cannot reach the object store, and others can");
  unfit_checks_ = cause.ok() || !session_->HasLease() ? 0 : unfit_checks_ + 1;
  if (unfit_checks_ < kChecks) return Status::OK();
  session_->Abandon(cause);
  session_->End();
  return Status::OK();
}

bool ClusterNode::IsCutOffFromStore() {
  const Code moving = CodeOf(mover_->error());
  const bool is_suspect = journal_->StoreWait() > settings_.lease_time / 2 ||
                          moving == Code::kStorage || moving == Code::kAuthentication;
  const CurrentView::Ptr view = view_.Get();
  pb::PeerHealthRequest request;
  request.set_try_store(true);
  const auto reaches_store = [&](const Member& node) {
    return peers_->Call(node, api::kPeerHealth, request, settings_.lease_time).ok();
  };
  const auto could_take_over = [&](const auto& entry) {
    return entry.first != self_.id && entry.second.stores && reaches_store(entry.second);
  };
  return is_suspect && session_->HasLease() && !reaches_store(self_) &&
         std::ranges::any_of(view->members, could_take_over);
}

Status ClusterNode::Health(const pb::PeerHealthRequest& request, pb::PeerHealthResponse& response) {
  if (request.try_store()) return logs_->Probe();
  if (request.has_changes_for()) {
    tables_->TellChanges(request, response);
    return Status::OK();
  }
  int64_t served = 0;
  const CurrentView::Ptr view = view_.Get();
  for (const Placement& placement : view->buckets.All()) {
    for (size_t i = 0; i < placement.slots.size(); ++i) {
      if (placement.slots[i].holder != self_.id) continue;
      const auto bucket = tables_->Find(placement.BucketAt(i));
      if (bucket && bucket->log->CheckServed().ok() && (!bucket->keys || bucket->keys->is_loaded()))
        ++served;
    }
  }
  response.set_served_buckets(served);
  const Status error = tables_->CheckLease() & journal_->error() & view_watcher_->error() &
                       mover_->error() & keys_->error() & garbage_collector_->error();
  if (!error.ok()) response.set_error(error.message());
  return Status::OK();
}

void ClusterNode::Leave() {
  constexpr Millis kWaitTimeout = std::chrono::seconds(20);
  if (!session_->HasLease() || !view_watcher_->AnnounceLeaving().ok()) return;
  const bool is_done = view_.Await(kWaitTimeout, [this](const ClusterView& view) {
    return !HoldsWhatOthersCanTake(view, self_.id);
  });
  if (!is_done) LogWarning("the handover is not finished; the other nodes take over the rest");
}

void ClusterNode::StopMoving() {
  if (peers_) peers_->Stop();
  if (tables_) tables_->Stop();
  if (watchdog_) watchdog_->Stop();
  if (view_watcher_) view_watcher_->Stop();
  if (mover_) mover_->Stop();
  if (keys_) keys_->Stop();
  if (garbage_collector_) garbage_collector_->Stop();
}

void ClusterNode::Close() {
  StopMoving();
  if (session_) session_->End();
  peer_server_.reset();
  timers_.Stop();
  if (peers_) peers_->Close();
  if (forwarding_peers_) forwarding_peers_->Close();
}

std::vector<NodeInfo> ClusterNode::Nodes() const {
  std::vector<NodeInfo> nodes;
  const CurrentView::Ptr view = view_.Get();
  for (const auto& [id, member] : view->members) {
    if (member.stores) nodes.push_back(member);
  }
  // Java's client takes an empty list for a stale answer.
  if (nodes.empty()) nodes.push_back(self_);
  return nodes;
}

std::optional<Ownership::Owner> ClusterNode::OwnerOf(const BucketKey& bucket) const {
  const CurrentView::Ptr view = view_.Get();
  const Slot* slot = view->SlotOf(bucket);
  const Member* node = view->NodeOf(slot);
  if (node == nullptr) return std::nullopt;
  return Owner{node->id, slot->epoch};
}

}  // namespace tarn
