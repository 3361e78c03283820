#pragma once

#include <memory>
#include <optional>

#include "tarn/base/random.h"
#include "tarn/node/storage.h"

namespace tarn {

/// A Storage on the real disk and clock, with the threads that run it and the service.
class Host {
 public:
  struct Threads {
    explicit Threads(const ServerConfig& config);

    ThreadPool workers;
    ThreadPool tiering;
    ThreadPool tiering_writers;
    ThreadPool compaction;
    ThreadPool scans{"scans", 4, ThreadPool::Priority::kNormal, 32};
    ThreadPool ddl{"ddl", 4, ThreadPool::Priority::kNormal, 32};
    ThreadPool recovery{"recovery", 2, ThreadPool::Priority::kNormal, 8};
    ThreadPool cold_reads{"cold reads", 4, ThreadPool::Priority::kNormal, 32};
    ThreadPool backups{"backups", 3};
    ThreadPool journal{"journal", 1};
    ThreadPool segment_writers{"segment writers", 3};
    ThreadPool flushes{"flush", 1};
    ThreadPool exports{"exports", 1};
  };

  /// The configuration must outlive it.
  explicit Host(const ServerConfig& config);
  ~Host() { Stop(); }

  /// Locks the data directory, which it creates if need be. `storage` exists after that.
  Status LockDirectory();
  /// For the offline tools: locks a single node's existing directory, and opens its metadata.
  Status OpenStoppedNode();
  /// Starts to keep a little of the disk free, for the writes that it takes to free more.
  Status ReserveSpace() { return storage_->directory().ReserveSpace(disk_); }

  /// Work that was accepted ends, and is answered, before this returns.
  void Stop();

  Disk& disk() { return disk_; }
  Threads& threads() { return threads_; }
  bool has_storage() const { return storage_.has_value(); }
  Storage& storage() { return *storage_; }

 private:
  const ServerConfig& config_;
  SystemClock clock_;
  SystemRandom random_;
  ReservingDisk disk_;
  const std::unique_ptr<ObjectStore> objects_;
  Threads threads_;
  std::optional<Storage> storage_;
};

}  // namespace tarn
