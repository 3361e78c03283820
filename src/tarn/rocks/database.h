#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <atomic>
#include <functional>
#include <future>
#include <set>
#include <span>
#include "tarn/base/clock.h"
#include "tarn/base/status.h"
#include "tarn/store/disk.h"

namespace rocksdb {
class Cache;
class DB;
class Env;
class Snapshot;
class WriteBatch;
class WriteBufferManager;
}  // namespace rocksdb

namespace tarn {

/// What all of a node's RocksDB databases share: a disk, and one budget for caches and memtables.
/// It outlives them.
class RocksContext {
 public:
  RocksContext(Disk& disk, size_t memory_bytes);
  ~RocksContext();

  Disk& disk() const { return disk_; }

 private:
  friend class RocksDatabase;

  Disk& disk_;
  std::unique_ptr<rocksdb::Env> env_;
  std::shared_ptr<rocksdb::Cache> cache_;
  std::shared_ptr<rocksdb::WriteBufferManager> write_buffers_;
};

/// An ordered map of bytes on disk. Thread-safe. Failures are kStorage, or kCorrupt for damage.
class RocksDatabase {
 public:
  enum class Kind {
    kDurable,  ///< Each write is synced.
    /// A kDurable one as it is now, which another process may have open. It changes no file.
    kReadOnly,
    /// Writes are durable only after Flush. A crash loses the last ones, in order, and each whole.
    kReplayable,
    /// As kReplayable, in files that RocksDB 6.20 can open.
    kOldFormat,
  };

  /// Changes that are applied together.
  class Batch {
   public:
    Batch();
    ~Batch();

    void Put(std::string_view prefix, std::string_view key, std::string_view value);
    void Delete(std::string_view prefix, std::string_view key);
    /// The prefix has a byte that is not 0xff.
    void DeleteAll(std::string_view prefix);
    size_t bytes() const;

   private:
    friend class RocksDatabase;

    std::unique_ptr<rocksdb::WriteBatch> batch_;
    Status error_;
  };

  /// The database as of one moment, for as long as it is held. Null stands for the present.
  using Snapshot = std::shared_ptr<const rocksdb::Snapshot>;
  /// Gets a key without its prefix, and tells whether to go on.
  using Visit = std::function<bool(std::string_view key, std::string_view value)>;

  /// Creates the database if it is not there.
  static Result<std::unique_ptr<RocksDatabase>> Open(RocksContext& context, const std::string& path,
                                                     Kind kind = Kind::kDurable);
  ~RocksDatabase();

  Snapshot Now() const;
  Result<std::optional<std::string>> Get(std::string_view key, const Snapshot& snapshot = {}) const;
  /// Each key follows the prefix. The size of the values is subtracted from `capacity`. Fails with
  /// kTooLarge if they do not fit.
  Result<std::vector<std::optional<std::string>>> GetAll(std::string_view prefix,
                                                         std::span<const std::string_view> keys,
                                                         size_t& capacity) const;
  static Status TooManyValues();
  /// Visits the keys under the prefix in order, from `from` on.
  Status Scan(std::string_view prefix, std::string_view from, const Visit& visit,
              const Snapshot& snapshot = {}) const;

  /// Applies all changes or none, and empties the batch. After a failure the outcome of a durable
  /// write is unknown until the database is opened again.
  Status Write(Batch& batch);
  /// RocksDB makes writers sleep while its flushes or compactions are behind. So that this holds
  /// one thread and not all, work that will write holds a turn, of which there is then only one.
  /// Null if that is taken.
  std::shared_ptr<void> TakeWriteTurn();
  Status Flush();
  /// Reads every block of every file.
  Status Verify() const;
  /// Flushes, and starts to rewrite all files if one has held a deleted key for `age`. RocksDB
  /// alone may keep such a key for ever. It starts at most once in `age`. For one thread at a time.
  Status PurgeDeleted(Millis age);

 private:
  RocksDatabase();

  /// Set when a compaction meets damage. It outlives `db_`.
  std::atomic<bool> met_damage_ = false;
  std::atomic<int> write_turns_ = 0;
  std::unique_ptr<rocksdb::DB> db_;
  Kind kind_ = Kind::kDurable;
  mutable std::atomic<uint32_t> reads_ = 0;
  std::optional<std::chrono::steady_clock::time_point> purged_at_;
  std::future<void> purge_;
};

/// Eight bytes that sort as ids do, which are not negative.
std::string OrderedId(int64_t id);
/// Deletes the keys that start with the OrderedId of any other id.
Status KeepOnlyIds(RocksDatabase& database, const std::set<int64_t>& ids);

}  // namespace tarn
