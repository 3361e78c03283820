#pragma once

#include <optional>
#include <string>

#include "tarn/base/address.h"
#include "tarn/base/memory_budget.h"
#include "tarn/base/options.h"
#include "tarn/cluster/settings.h"
#include "tarn/frontend/http/config.h"
#include "tarn/log/local_journal.h"
#include "tarn/log/log_store.h"
#include "tarn/node/remote_log.h"
#include "tarn/service/access.h"
#include "tarn/tables/tables.h"

namespace tarn {

/// A node's settings. docs/configuration.md lists the keys.
struct ServerConfig {
  std::string data_dir;
  std::vector<Listener> listeners;
  HttpConfig http;
  AccessConfig access;
  bool logs_json = false;
  int network_threads = 1;
  int worker_threads = 4;
  int tiering_threads = 2;
  int round_threads = 1;
  MemoryLimit memory;  ///< The other sizes here have been shrunk to fit it.
  size_t max_request_bytes = 0;
  size_t key_memory_bytes = 0;
  uint64_t replay_cache_bytes = 0;
  Millis scan_idle_time{0};
  Millis purge_interval{0};
  KeySnapshots::Options snapshots;  ///< Its root is empty for the data directory's own.
  LogOptions log;
  uint64_t journal_file_bytes = kJournalFileBytes;
  int64_t rows_per_tiering_thread = WriterPool().task_rows;
  RemoteLogConfig remote_log;
  ClusterSettings cluster;
  Tables::Options tables;
  StoreSettings remote;  ///< For `remote.data.dir`.
  Properties
      given;  ///< The keys as they were written, the lake's among them, but for those ignored.
  std::vector<std::string> ignored;  ///< Keys of Fluss that mean nothing here.

  /// Fails with kInvalidConfig, naming the key.
  static Result<ServerConfig> From(const Properties& values);
};

/// Reads YAML, flat or nested, into keys with dots, and fills in each ${VARIABLE}. `name` goes into
/// messages.
Result<Properties> ParseConfigYaml(const std::string& text, const std::string& name);

/// The table of docs/configuration.md.
std::string SettingsAsMarkdown();

}  // namespace tarn
