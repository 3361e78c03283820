#include "tarn/offline/cluster_import.h"

#include "tarn/cluster/etcd_keys.h"
#include "tarn/node/cluster_node.h"
#include "tarn/node/host.h"

namespace tarn {
namespace {

/// A single node that has recovered, and whose threads have stopped.
struct ImportSource {
  Disk& disk;
  const DataDirectory& directory;
  MetaStore& meta;
  Tables& tables;
  RemoteSegments& remote;
};

Status CommitInPieces(MetaStore& store, const std::vector<MetaStore::Change>& changes) {
  MetaStore::Transaction piece;
  size_t bytes = 0;
  for (const MetaStore::Change& change : changes) {
    piece.changes.push_back(change);
    bytes += change.value ? change.value->size() : 0;
    if (piece.changes.size() < 100 && bytes < (256 << 10) && &change != &changes.back()) continue;
    ARROW_RETURN_NOT_OK(store.Commit(std::exchange(piece, {})));
    bytes = 0;
  }
  return Status::OK();
}

/// Marks etcd as taken by this import, and removes what an earlier attempt left.
Status BeginImport(MetaStore& etcd, const std::string& source) {
  ARROW_RETURN_NOT_OK(
      etcd.Commit({{{"format", 0}, {etcd_key::kImporting, 0}, {etcd_key::kSecret, 0}},
                   {{etcd_key::kImporting, source}}}));
  ARROW_ASSIGN_OR_RAISE(const auto mark, etcd.Get(etcd_key::kImporting));
  if (!mark || mark->value != source)
    return Error(Code::kInvalidConfig, "a node or another import has begun to use this cluster");
  ARROW_ASSIGN_OR_RAISE(const auto entries, etcd.List(""));
  std::vector<MetaStore::Change> removals;
  for (const MetaStore::Entry& entry : entries) {
    if (entry.key != etcd_key::kImporting) removals.push_back({entry.key});
  }
  return CommitInPieces(etcd, removals);
}

Status SaveKeyCheckpoints(const ImportSource& source) {
  KeyCheckpoints checkpoints(source.remote, source.tables.deps().random);
  for (const TablePtr& table : source.tables.All()) {
    for (const auto& [id, partition] : table->partitions) {
      for (const auto& keys : partition.keys) {
        ARROW_ASSIGN_OR_RAISE(KeyCursor cursor, keys->OpenOwnCursor());
        if (cursor.offset() > 0) ARROW_RETURN_NOT_OK(checkpoints.Save(*keys, std::move(cursor)));
      }
    }
  }
  return Status::OK();
}

Status CopyMetadata(MetaStore& from, MetaStore& to, const std::string& remote_root) {
  ARROW_ASSIGN_OR_RAISE(auto entries, from.List(""));
  std::vector<MetaStore::Change> copies;
  for (MetaStore::Entry& entry : entries) {
    // Key snapshots in the data directory stay behind. Clients ask for new ones.
    if (entry.key.starts_with("kv-snapshot/") && entry.value.find(remote_root) == std::string::npos)
      continue;
    copies.push_back({std::move(entry.key), std::move(entry.value)});
  }
  return CommitInPieces(to, copies);
}

/// Fails unless the node's data could go to the cluster. It changes nothing.
Status CheckImportable(const ServerConfig& config, Disk& disk, const DataDirectory& directory,
                       MetaStore& meta) {
  EtcdStore etcd(config.cluster.etcd);
  ARROW_ASSIGN_OR_RAISE(const auto entries, etcd.List(""));
  const auto mark = std::ranges::find(entries, etcd_key::kImporting, &MetaStore::Entry::key);
  const bool resumes = mark != entries.end() && mark->value == directory.root;
  if (!resumes && !entries.empty()) {
    return Error(Code::kInvalidConfig,
                 "etcd has keys under {} already. Import before any node starts, or choose another "
                 "'cluster.etcd.prefix'",
                 config.cluster.etcd.prefix);
  }
  if (!resumes && disk.Stat(directory.moved_mark()).ok())
    return Error(Code::kInvalidConfig, "{} has been imported already", directory.root);

  const SystemClock clock;
  ARROW_ASSIGN_OR_RAISE(const auto tables, Catalog(meta, clock).ListTables());
  for (const TableRecord& table : tables) {
    const TablePath& path = table.info.path;
    for (const auto& [key, value] : table.info.descriptor.properties) {
      if (!key.ends_with(".warehouse") || !value.starts_with("file://" + directory.root + "/"))
        continue;
      return Error(
          Code::kInvalidConfig,
          "the lake of {} is in the data directory, where other nodes cannot reach it, and "
          "lake files hold absolute paths. Copy its rows to a table whose lake is on a "
          "store, and drop it",
          path.ToString());
    }
    const std::string dead_letters = fmt::format("{}/{}/{}.{}", directory.dead_letters(),
                                                 path.database, path.table, table.info.id);
    if (const auto names = disk.List(dead_letters); names.ok() && !names->empty()) {
      return Error(Code::kInvalidConfig, "there are dead letters in {}; fix or delete them first",
                   dead_letters);
    }
  }
  return Status::OK();
}

Status CopyToCluster(const ServerConfig& config, const ImportSource& source) {
  EtcdStore etcd(config.cluster.etcd);
  ARROW_RETURN_NOT_OK(BeginImport(etcd, source.directory.root));
  ARROW_RETURN_NOT_OK(BindStore(etcd, source.remote, config.remote_log.root, config.cluster.etcd));
  ARROW_ASSIGN_OR_RAISE(const auto session, NodeSession::Begin(etcd, config.cluster.lease_time));

  // The single node keeps all that it has, in case the import fails.
  Offloader offloader(source.tables.deps().log,
                      [](const BucketKey&) { return Offloader::LocalLimits(); });
  ARROW_ASSIGN_OR_RAISE(RemoteCheckpoint checkpoint, offloader.TakeCheckpoint());
  checkpoint.journal_sequence = 0;
  SessionLogs logs(*session, session->id(), source.remote.store(), source.remote.root());
  ARROW_RETURN_NOT_OK(logs.Publish(checkpoint));
  ARROW_RETURN_NOT_OK(SaveKeyCheckpoints(source));

  std::vector<MetaStore::Change> placements;
  for (Placement& placement : SharedTables::PlacementsOf(source.tables)) {
    for (Slot& slot : placement.slots) slot.holder = slot.target = session->id();
    placements.push_back(placement.AsChange());
  }
  ARROW_RETURN_NOT_OK(CommitInPieces(etcd, placements));
  ARROW_RETURN_NOT_OK(CopyMetadata(source.meta, etcd, config.remote_log.root));
  session->End();
  ARROW_RETURN_NOT_OK(ReplaceFile(source.disk, source.directory.moved_mark(), ""));
  return etcd.Apply({etcd_key::kImporting});
}

}  // namespace

Status ImportIntoCluster(const ServerConfig& config) {
  if (!config.cluster.enabled())
    return Error(Code::kInvalidConfig, "name the cluster with 'cluster.etcd.endpoints'");
  Host host(config);
  ARROW_RETURN_NOT_OK(host.OpenStoppedNode());
  Storage& storage = host.storage();
  ARROW_RETURN_NOT_OK(CheckImportable(config, host.disk(), storage.directory(), storage.meta()));
  ARROW_RETURN_NOT_OK(storage.OpenTables({.takes_writes = true}));
  ARROW_RETURN_NOT_OK(storage.remote_log().Start(storage.log(), storage.tables()));
  host.Stop();
  ARROW_RETURN_NOT_OK(storage.WriteCheckpoint());
  return CopyToCluster(config, {host.disk(), storage.directory(), storage.meta(), storage.tables(),
                                *storage.remote_log().segments()});
}

}  // namespace tarn
