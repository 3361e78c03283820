#include "tarn/node/node.h"

#include <unistd.h>

#include "tarn/base/logging.h"
#include "tarn/base/text.h"
#include "tarn/frontend/fluss/dispatch.h"
#include "tarn/frontend/http/api.h"
#include "tarn/net/tcp_server.h"
#include "tarn/node/cluster_node.h"
#include "tarn/node/host.h"
#include "tarn/node/memory_limit.h"
#include "tarn/service/backend.h"
#include "tarn/tables/ddl/partition_ddl.h"
#include "tarn/tables/key_checks.h"

namespace tarn {
namespace {

/// After the first contact clients dial this address, so it cannot be a wildcard.
Address AdvertisedAddress(const Listener& listener, Address bound) {
  if (listener.advertised) return *listener.advertised;
  char name[256] = {};
  if ((bound.host == "0.0.0.0" || bound.host == "::") &&
      ::gethostname(name, sizeof name - 1) == 0) {
    bound.host = name;
  }
  return bound;
}

}  // namespace

/// Each part outlives those below it.
struct Node::Parts {
  explicit Parts(ServerConfig given) : config(std::move(given)) {}

  /// Binds the ports, and reaches the metadata.
  Status Listen() {
    ARROW_RETURN_NOT_OK(host.LockDirectory());
    ARROW_ASSIGN_OR_RAISE(
        tcp, TcpServer::Listen(config.listeners, config.network_threads, config.max_request_bytes));
    ARROW_ASSIGN_OR_RAISE(http, HttpServer::Start(config.http.address, config.http.tls));
    NodeInfo self;
    for (size_t i = 0; const Listener& listener : config.listeners)
      self.addresses[listener.name] = AdvertisedAddress(listener, tcp->address(i++));
    Storage& storage = host.storage();
    if (!config.cluster.enabled()) {
      ownership = &sole_owner.emplace(std::move(self));
      ARROW_RETURN_NOT_OK(storage.directory().PrepareForSingleNode(host.disk()));
      return storage.OpenMetadata();
    }
    ARROW_RETURN_NOT_OK(storage.directory().ClearForCluster(host.disk()));
    ARROW_ASSIGN_OR_RAISE(cluster, ClusterNode::Connect(config, std::move(self)));
    ownership = cluster.get();
    storage.UseCluster(*cluster);
    return Status::OK();
  }

  Status Recover() {
    Storage& storage = host.storage();
    const auto reserve_space = [this] { return cluster ? Status::OK() : host.ReserveSpace(); };
    ARROW_RETURN_NOT_OK(
        storage.OpenTables({.takes_writes = true, .before_recovery = reserve_space}));
    ARROW_RETURN_NOT_OK(backend.emplace(ServiceDependencies()).access.Load());
    if (cluster) {
      Offloader& offloader = storage.remote_log().MakeOffloader(storage.log(), storage.tables());
      ARROW_RETURN_NOT_OK(cluster->Join(storage.tables(), *backend, offloader, [&storage] {
        return storage.dynamic_config().Reload() & storage.snapshots().Refresh();
      }));
    } else {
      ARROW_RETURN_NOT_OK(storage.remote_log().Start(storage.log(), storage.tables()));
    }
    return storage.recovery().Start();
  }

  service::Dependencies ServiceDependencies() {
    Storage& storage = host.storage();
    Host::Threads& threads = host.threads();
    const DataDirectory& directory = storage.directory();
    const auto describe_cluster = [this, &tables = storage.tables()](bool with_owners) {
      if (cluster) return cluster->Describe(tables, with_owners);
      const Address address = ownership->Self().addresses.at(config.listeners[0].name);
      return DescribeSingleNode(tables, address, with_owners);
    };
    return {
        .tables = storage.tables(),
        .meta = storage.meta(),
        .fetches = storage.fetches(),
        .recovery = storage.recovery(),
        .config = storage.dynamic_config(),
        .ownership = *ownership,
        .forwarder = cluster ? &cluster->forwarder() : nullptr,
        .describe_cluster = describe_cluster,
        .backup = {storage.tables(), storage.meta(), host.disk(), storage.remote(), directory.root,
                   directory.warehouse(), directory.dead_letters(), directory.spill()},
        .workers = threads.workers,
        .ddl = threads.ddl,
        .scans = threads.scans,
        .exports = threads.exports,
        .backups = threads.backups,
        .timers = threads.flushes,
        .access_config = config.access,
        .scan_idle_time = config.scan_idle_time};
  }

  void Serve() {
    Storage& storage = host.storage();
    storage.StartKeyMaintenance(host.threads().exports);
    KeepMaintainingPartitions(storage.tables(), host.threads().ddl);
    KeepExaminingKeys(storage.tables(), host.threads().ddl);
    backend->monitor.Start();
    tcp->Start(fluss_codec.emplace(std::bind_front(Dispatch, std::ref(*backend))));
    http->Serve(MakeHttpApi({*backend, config.http, config.listeners, storage.directory().root}),
                [this] { return ownership->CheckCurrent().ok(); });
    for (size_t i = 1; i < config.listeners.size(); ++i)
      LogInfo("listener {} is on {}", config.listeners[i].name, tcp->address(i).ToString());
    LogInfo("ready: clients on {}, HTTP on {}, data in {}", tcp->address(0).ToString(),
            http->address().ToString(), storage.directory().root);
  }

  /// Work that was accepted ends, and is answered, before the network goes.
  void StopThreads() {
    if (http) http->Drain();
    if (host.has_storage()) host.storage().InterruptUploads();
    if (cluster) cluster->StopMoving();
    if (backend) backend->monitor.Stop();
    host.Stop();
    if (tcp) tcp->Stop();
    if (cluster) cluster->Close();
  }

  const ServerConfig config;
  std::unique_ptr<TcpServer> tcp;
  std::unique_ptr<HttpServer> http;
  std::optional<SoleOwnership> sole_owner;
  std::unique_ptr<ClusterNode> cluster;
  const Ownership* ownership = nullptr;
  Host host{config};
  std::optional<service::Backend> backend;
  std::optional<FlussCodec> fluss_codec;
};

Node::Node() = default;

Node::~Node() { parts_->StopThreads(); }

Result<std::unique_ptr<Node>> Node::Start(const ServerConfig& config) {
  std::unique_ptr<Node> node(new Node());
  if (!config.ignored.empty())
    LogInfo("these settings of Fluss have no use here: {}", Join(config.ignored));
  for (const auto& warning : ExposureWarnings(config.listeners, config.http, config.access.enabled))
    LogWarning("{}", warning);
  ApplyMemoryLimit(config.memory);
  node->parts_ = std::make_unique<Parts>(config);
  ARROW_RETURN_NOT_OK(node->parts_->Listen());
  ARROW_RETURN_NOT_OK(node->parts_->Recover());
  node->parts_->Serve();
  return node;
}

Address Node::address() const { return parts_->tcp->address(0); }

Address Node::http_address() const { return parts_->http->address(); }

Status Node::Membership() const {
  return parts_->cluster ? parts_->cluster->Membership() : Status::OK();
}

Status Node::Stop() {
  if (parts_->cluster) parts_->cluster->Leave();
  parts_->StopThreads();
  return parts_->cluster ? Status::OK() : parts_->host.storage().WriteCheckpoint();
}

}  // namespace tarn
