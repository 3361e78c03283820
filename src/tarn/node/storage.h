#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "tarn/node/config.h"
#include "tarn/node/data_directory.h"
#include "tarn/service/dynamic_config.h"
#include "tarn/tables/fetches.h"
#include "tarn/tables/lakes/recovery.h"

namespace tarn {

class ClusterNode;

/// What a node's storage runs on: the real machine, or one that a seed controls.
struct Environment {
  Disk& disk;
  Disk& rocks_disk;      ///< For RocksDB's files.
  ObjectStore& objects;  ///< For local lakes and other local objects.
  const Clock& clock;
  Random& random;

  Executor& workers;
  Executor& journal;  ///< One thread.
  Executor& flushes;  ///< One thread, which writes segments and checkpoints.
  Executor& cold_reads;
  Executor& recovery;
  Executor& tiering;
  Executor& compaction;
  Executor* tiering_writers = nullptr;  ///< They share the work of large tiering rounds.
  Executor* segment_writers = nullptr;  ///< They write large batches beside the journal's thread.
};

/// The steps at which `tarn repair` acts while a storage opens.
class Repairer {
 public:
  virtual ~Repairer() = default;
  /// The journal has gone, so the opening fails unless this succeeds. `loss` describes it.
  virtual Status OnJournalLost(const std::string& loss) = 0;
  virtual Status BeforeKeysOpen() = 0;
  /// Nothing has read the log yet.
  virtual Status AfterLogRecovers() = 0;
};

/// The wiring of all that a node stores: its metadata, log, keys, lakes and tables. The server, the
/// offline tools and the simulation all open their data through it.
///
/// Its executors must have stopped before it is destroyed.
class Storage {
 public:
  struct OpenOptions {
    /// Tables then also catch up from their lakes. A check of the data wants them as they are.
    bool takes_writes = false;
    bool verifies_key_index = false;
    Repairer* repairer = nullptr;
    /// Runs once the files are open, before the log is replayed and anything begins to grow.
    std::function<Status()> before_recovery;
  };

  /// The configuration must outlive it.
  Storage(const ServerConfig& config, DataDirectory directory, const Environment& environment);

  /// One of these two comes first.
  Status OpenMetadata();
  void UseCluster(ClusterNode& cluster);

  /// Recovers the log and the keys, and opens every table.
  Status OpenTables(const OpenOptions& options);

  /// Starts the periodic work on keys. `exports` is the thread that makes key snapshots.
  void StartKeyMaintenance(Executor& exports);

  // Each of these ends some of the work under way, so that its executor can stop. They can be
  // called however far the opening got.
  void InterruptUploads();
  void StopWrites();
  void StopTiering();
  void StopExports();
  void StopRemoteLog();

  /// Leaves nothing for the next start of a single node to replay.
  Status WriteCheckpoint();

  const DataDirectory& directory() const { return directory_; }
  RocksContext& rocks() { return rocks_; }
  MetaStore& meta() { return *meta_; }
  Catalog& catalog() { return *catalog_; }
  ObjectStore& remote() { return *remote_; }
  RemoteLog& remote_log() { return *remote_log_; }
  LogStore& log() { return *log_; }
  KeyStore& keys() { return *keys_; }
  KeySnapshots& snapshots() { return *snapshots_; }
  DynamicConfig& dynamic_config() { return *dynamic_config_; }
  Tables& tables() { return *tables_; }
  /// Only with OpenOptions::takes_writes.
  Recovery& recovery() { return *recovery_; }
  PartCache& replay_cache() { return *replay_cache_; }
  Fetches& fetches() { return *fetches_; }

 private:
  Status CheckJournalIsThere(Repairer* repairer);
  Status OpenLog(Repairer* repairer);
  Status OpenKeys(const OpenOptions& options);
  Status OpenLakes();
  Status ExpireSnapshots();

  const ServerConfig& config_;
  const DataDirectory directory_;
  const Environment env_;
  ClusterNode* cluster_ = nullptr;

  // Each outlives those below it.
  RocksContext rocks_;
  std::unique_ptr<ObjectStore> remote_;
  std::unique_ptr<MetaStore> embedded_;
  MetaStore* meta_ = nullptr;
  std::optional<Catalog> catalog_;
  std::unique_ptr<RemoteLog> remote_log_;
  std::unique_ptr<Journal> journal_;
  std::optional<LogStore> log_;
  std::optional<KeyStore> keys_;
  std::optional<KeySnapshots> snapshots_;
  std::unique_ptr<RocksDatabase> key_index_;
  std::optional<Lakes> lakes_;
  std::optional<DynamicConfig> dynamic_config_;
  std::optional<Tables> tables_;
  std::optional<Recovery> recovery_;
  std::optional<PartCache> replay_cache_;
  std::optional<ColdTier> cold_tier_;
  std::optional<Fetches> fetches_;
};

}  // namespace tarn
