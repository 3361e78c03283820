#pragma once

// A node's log, keys, tiering and maintenance, on disks and threads that a seed controls.

#include <atomic>
#include <optional>

#include "faulty_store.h"
#include "tarn/node/storage.h"
#include "tarn/store/local_object_store.h"
#include "tarn/store/memory_disk.h"

namespace tarn {

/// What outlives a process.
struct Machine {
  explicit Machine(uint64_t seed)
      : faults(seed + 1),
        ids(seed + 2),
        store(*local, time, seed + 3),
        tasks(1 + seed % 3),
        large_batch_bytes(350 + ids.Below(200)),
        segment_bytes(ids.Below(2) == 0 ? 2 << 10 : 14 << 10) {
    disk.FailWhen(
        [this](std::string_view action, const std::string&) { return GoesWrong(action); });
  }

  bool GoesWrong(std::string_view action) {
    if (changes_until_death == 1) dead = true;
    if (changes_until_death > 0) --changes_until_death;
    const bool takes_space = action == "write" || action == "create";
    return dead || (full && takes_space) || std::cmp_less(faults.Below(1000), disk_permille);
  }

  void Heal() { full = false, disk_permille = store.percent = changes_until_death = 0; }

  ManualExecutor time;      ///< The clock, and all threads but the next two.
  ManualExecutor journal;   ///< Its tasks wait for a step of their own, so a crash can come first.
  ManualExecutor rewrites;  ///< Likewise, so that rounds come between a plan and its commit.
  SeededRandom faults, ids;
  MemoryDisk disk;
  std::unique_ptr<MemoryDisk> rocks_disk = std::make_unique<MemoryDisk>();
  const std::unique_ptr<ObjectStore> local = MakeLocalObjectStore(disk, ids);
  FaultyStore store;
  const size_t tasks;  ///< The number of writer tasks in a tiering round.
  /// Within the range of the workload's batches, so that all, some or none of them are large.
  const uint64_t large_batch_bytes;
  /// A large batch takes a block at least, so only the larger segments hold several.
  const uint64_t segment_bytes;

  std::atomic<bool> dead = false;  ///< Nothing reaches a disk any more.
  int changes_until_death = 0;
  bool full = false;
  int disk_permille = 0;  ///< Of the writes and syncs that fail.
};

/// Small files and short intervals, so that a few steps reach every part of the storage.
inline ServerConfig SimulatedConfig(const Machine& machine) {
  ServerConfig config{.round_threads = static_cast<int>(machine.tasks),
                      .key_memory_bytes = 16 << 20,
                      .replay_cache_bytes = 1 << 20};
  config.log = {.segment_bytes = machine.segment_bytes,
                .writer_expiry = std::chrono::days(10'000),
                .checkpoint_interval = Millis(1500),
                .flush_bytes = 2 << 10,
                .large_batch_bytes = machine.large_batch_bytes};
  config.journal_file_bytes = 4 << 10;
  config.rows_per_tiering_thread = 1;
  return config;
}

/// One run of the process: the server's own Storage, on the simulated machine.
class SimulatedNode {
 public:
  explicit SimulatedNode(Machine& machine) : m_(machine) {
    // Only the metadata's log is written on the caller's thread. RocksDB's own threads draw no
    // random numbers, as a seed could not replay them.
    rocks_disk_->FailWhen([this](std::string_view action, const std::string& path) {
      if (m_.dead || is_closing_) return !is_closing_;
      return path.starts_with("/metadata") && path.ends_with(".log") && action != "remove" &&
             m_.GoesWrong(action);
    });
  }

  /// As a kill. What RocksDB writes as it closes goes to a disk that is thrown away.
  ~SimulatedNode() {
    m_.dead = true;
    m_.rocks_disk = rocks_disk_->Copy();
    is_closing_ = true;
    for (ManualExecutor* executor : {&m_.time, &m_.journal, &m_.rewrites}) executor->Clear();
  }

  Status Start() {
    ARROW_RETURN_NOT_OK(storage_.OpenMetadata());
    return storage_.OpenTables({});
  }

  Tables& tables() { return storage_.tables(); }
  LogStore& log() { return storage_.log(); }
  KeyStore& keys() { return storage_.keys(); }

 private:
  Machine& m_;
  std::atomic<bool> is_closing_ = false;
  const std::unique_ptr<MemoryDisk> rocks_disk_ = std::move(m_.rocks_disk);
  const ServerConfig config_ = SimulatedConfig(m_);
  Storage storage_{config_,
                   DataDirectory(),
                   {.disk = m_.disk,
                    .rocks_disk = *rocks_disk_,
                    .objects = m_.store,
                    .clock = m_.time,
                    .random = m_.ids,
                    .workers = m_.time,
                    .journal = m_.journal,
                    .flushes = m_.time,
                    .cold_reads = m_.time,
                    .recovery = m_.time,
                    .tiering = m_.time,
                    .compaction = m_.rewrites}};
};

}  // namespace tarn
