#include "tarn/server/node.h"

#include <unistd.h>

#include "tarn/base/logging.h"
#include "tarn/base/text.h"
#include "tarn/log/local_journal.h"
#include "tarn/meta/embedded_store.h"
#include "tarn/server/data_directory.h"
#include "tarn/server/dispatch.h"
#include "tarn/server/handlers.h"
#include "tarn/server/http_api.h"
#include "tarn/server/monitor.h"
#include "tarn/server/rpc_server.h"
#include "tarn/store/local_object_store.h"
#include "tarn/store/routed_store.h"
#include "tarn/tables/cold_tier.h"
#include "tarn/tables/partition_ddl.h"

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

/// The index can be built again from the lakes, so a damaged one is not worth refusing to start.
Result<std::unique_ptr<RocksDatabase>> OpenKeyIndex(RocksContext& rocks, Disk& disk,
                                                    const std::string& path) {
  auto index = RocksDatabase::Open(rocks, path, RocksDatabase::Kind::kReplayable);
  if (CodeOf(index.status()) != Code::kCorrupt) return index;
  LogWarning("building the lakes' key index again: {}", index.status().message());
  ARROW_RETURN_NOT_OK(RemoveTree(disk, path));
  return RocksDatabase::Open(rocks, path, RocksDatabase::Kind::kReplayable);
}

}  // namespace

/// Each part outlives those below it.
struct Node::Parts {
  explicit Parts(const ServerConfig& config)
      : workers("worker", config.worker_threads),
        tiering("tiering", config.tiering_threads),
        compaction("compaction", config.tiering_threads, ThreadPool::Priority::kLow),
        rocks(*disk, config.key_memory_bytes) {}

  Status Listen(const ServerConfig& config) {
    ARROW_ASSIGN_OR_RAISE(directory, DataDirectory::Open(*disk, config.data_dir));
    listeners = config.listeners;
    ARROW_ASSIGN_OR_RAISE(
        rpc, RpcServer::Listen(listeners, config.network_threads, config.max_request_bytes));
    ARROW_ASSIGN_OR_RAISE(http, HttpServer::Start(config.http.address, config.http.tls));
    NodeInfo self;
    for (size_t i = 0; i < listeners.size(); ++i)
      self.addresses[listeners[i].name] = AdvertisedAddress(listeners[i], rpc->address(i));
    ownership.emplace(std::move(self));
    return Status::OK();
  }

  Status Recover(const ServerConfig& config) {
    ARROW_ASSIGN_OR_RAISE(meta, OpenEmbeddedStore(rocks, directory.metadata(), upkeep));
    catalog.emplace(*meta, clock);
    ARROW_RETURN_NOT_OK(catalog->Initialize());
    writer_ids.emplace(*meta);
    ARROW_RETURN_NOT_OK(access.emplace(config.access, *meta).Load());

    remote = MakeRoutedStore(*objects, [settings = config.remote] { return settings; });
    ARROW_ASSIGN_OR_RAISE(remote_log, RemoteLog::Open(config.remote_log, *meta, *remote, random));
    journal = MakeLocalJournal(*disk, directory.journal(), journal_thread);
    LogOptions log_options = config.log;
    log_options.directory = directory.log();
    log.emplace(std::move(log_options), *disk, *journal, upkeep, clock, remote_log->segments());
    ARROW_RETURN_NOT_OK(OpenKeys(config));
    lakes.emplace(iceberg::Dependencies{*objects, clock, random, key_index.get()}, *disk,
                  directory.warehouse(), directory.set_aside(), directory.spill() + "/merges");
    cluster_config.emplace(config.given, *meta, *catalog, *lakes);
    ARROW_RETURN_NOT_OK(cluster_config->Load());
    ARROW_RETURN_NOT_OK(RemoveTree(*disk, directory.spill()));
    tables.emplace(Tables::Dependencies{*catalog,
                                        *log,
                                        *keys,
                                        *snapshots,
                                        *lakes,
                                        tiering,
                                        {compaction, *objects, directory.spill()},
                                        clock,
                                        random},
                   config.tables);
    fetches.emplace(*tables, workers, far_readers);
    replay_cache.emplace(*disk, directory.spill() + "/replay", config.replay_cache_bytes);
    cold_tier.emplace(*tables, *replay_cache, far_readers);
    table_scans.emplace(clock, random, scanners, config.scan_idle_time);
    ARROW_RETURN_NOT_OK(tables->Open(*fetches, *cold_tier));
    return remote_log->Start(*log, *tables);
  }

  Status OpenKeys(const ServerConfig& config) {
    ARROW_ASSIGN_OR_RAISE(auto database, RocksDatabase::Open(rocks, directory.keys(),
                                                             RocksDatabase::Kind::kReplayable));
    keys.emplace(std::move(database), *catalog, *log, workers);
    scans.emplace(random, upkeep);
    producers.emplace(*meta, clock);
    KeySnapshots::Options options = config.snapshots;
    if (options.root.empty()) options.root = "file://" + directory.remote();
    options.scratch = directory.scratch();
    snapshots.emplace(KeySnapshots::Dependencies{*meta, rocks, *disk, *remote, clock, random},
                      std::move(options));
    return OpenKeyIndex(rocks, *disk, directory.key_index()).Value(&key_index);
  }

  void KeepExpiringSnapshots(Millis interval) {
    const Status status = snapshots->Expire([this](const BucketKey& bucket) {
      const auto table = tables->Find(bucket.table);
      return table.ok() && (*table)->LogOf(bucket.id).ok();
    });
    if (!status.ok()) LogWarning("cannot delete a key snapshot: {}", status.message());
    exports.PostAfter(interval, [this, interval] { KeepExpiringSnapshots(interval); });
  }

  void Serve(const ServerConfig& config) {
    const Millis upkeep_interval = config.log.checkpoint_interval;
    services.emplace(*catalog, *tables, *cluster_config, *log, *fetches, *writer_ids, *scans,
                     *snapshots, *producers, *ownership, listeners, clock, workers, exports,
                     *table_scans, scanners, *access, meters);
    keys->KeepFlushing(workers, upkeep_interval);
    exports.Post([this, upkeep_interval] { KeepExpiringSnapshots(upkeep_interval); });
    KeepTendingPartitions(*tables, workers);
    rpc->Start([this](const RequestFrame& request, const Call& call) {
      Dispatch(*services, request, call);
    });
    monitor.emplace(*tables, clock, directory.root);
    http->Serve(MakeHttpApi(*services, *monitor, config.http, directory.root));
    for (size_t i = 1; i < listeners.size(); ++i)
      LogInfo("listener {} is on {}", listeners[i].name, rpc->address(i).ToString());
    LogInfo("ready: clients on {}, HTTP on {}, data in {}", rpc->address(0).ToString(),
            http->address().ToString(), directory.root);
  }

  /// Work that was accepted ends, and is answered, before the network goes.
  void StopThreads() {
    if (http) http->Drain();
    if (monitor) monitor->Stop();
    if (log) log->StopAppends();
    journal_thread.Stop();
    workers.Stop();
    scanners.Stop();
    far_readers.Stop();
    if (snapshots) snapshots->Stop();
    exports.Stop();
    if (tables) tables->StopTiering();
    compaction.Stop();
    tiering.Stop();
    if (remote_log) remote_log->Stop();
    upkeep.Stop();
    if (rpc) rpc->Stop();
  }

  CallMeters meters;
  SystemClock clock;
  SystemRandom random;
  std::unique_ptr<Disk> disk = MakePosixDisk();
  std::unique_ptr<ObjectStore> objects = MakeLocalObjectStore(*disk, random);
  std::unique_ptr<ObjectStore> remote;
  DataDirectory directory;
  std::vector<Listener> listeners;
  std::unique_ptr<RpcServer> rpc;
  std::unique_ptr<HttpServer> http;
  std::optional<SoleOwnership> ownership;

  ThreadPool workers;
  ThreadPool tiering;
  ThreadPool compaction;
  ThreadPool scanners{"scans", 4};
  ThreadPool far_readers{"far reads", 4};
  ThreadPool journal_thread{"journal", 1};
  ThreadPool upkeep{"upkeep", 1};

  ThreadPool exports{"exports", 1};
  RocksContext rocks;
  std::unique_ptr<MetaStore> meta;
  std::optional<Catalog> catalog;
  std::optional<Access> access;
  std::optional<WriterIds> writer_ids;
  std::unique_ptr<RemoteLog> remote_log;
  std::unique_ptr<Journal> journal;
  std::optional<LogStore> log;
  std::optional<KeyStore> keys;
  std::optional<KeyScans> scans;
  std::optional<KeySnapshots> snapshots;
  std::optional<ProducerOffsets> producers;
  std::unique_ptr<RocksDatabase> key_index;
  std::optional<Lakes> lakes;
  std::optional<ClusterConfig> cluster_config;
  std::optional<Tables> tables;
  std::optional<Fetches> fetches;
  std::optional<PartCache> replay_cache;
  std::optional<ColdTier> cold_tier;
  std::optional<OpenScans> table_scans;
  std::optional<Services> services;
  std::optional<Monitor> monitor;
};

Node::Node() = default;

Node::~Node() { parts_->StopThreads(); }

Result<std::unique_ptr<Node>> Node::Start(const ServerConfig& config) {
  std::unique_ptr<Node> node(new Node());
  if (!config.ignored.empty())
    LogInfo("these settings of Fluss have no use here: {}", Join(config.ignored));
  for (const auto& warning : ExposureWarnings(config.listeners, config.http, config.access.enabled))
    LogWarning("{}", warning);
  node->parts_ = std::make_unique<Parts>(config);
  ARROW_RETURN_NOT_OK(node->parts_->Listen(config));
  ARROW_RETURN_NOT_OK(node->parts_->Recover(config));
  node->parts_->Serve(config);
  return node;
}

Address Node::address() const { return parts_->rpc->address(0); }

Address Node::http_address() const { return parts_->http->address(); }

Status Node::Stop() {
  parts_->StopThreads();
  const Status flushed = parts_->keys->Flush();
  return parts_->log->WriteCheckpointNow() & flushed;
}

}  // namespace tarn
