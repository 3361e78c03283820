#pragma once

#include <atomic>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "tarn/base/mutex.h"
#include "tarn/base/random.h"
#include "tarn/kv/key_bucket.h"
#include "tarn/meta/meta_store.h"
#include "tarn/store/object_store.h"

namespace tarn {

struct KeySnapshot {
  int64_t id = 0;
  BucketKey bucket;
  Offset offset;  ///< Where the changelog goes on from it.
  std::string uri;
  std::vector<std::string> files;  ///< None until it is whole.
  int64_t made_ms = 0;
  int64_t used_ms = 0;   ///< Stored now and then. On a single node, a start counts as a use.
  int64_t revision = 0;  ///< The revision of its record in the metadata store.
  uint32_t crc = 0;      ///< The CRC of its files, one after another, as they were made.
};

/// Copies of buckets' keys that Fluss's Java client reads by itself, and the leases on them. One is
/// made when a client asks, and kept with the changelog after it while it is leased or in use.
/// Thread-safe. All block but those that give an offset.
class KeySnapshots {
 public:
  struct Options {
    std::string root;     ///< A URI.
    std::string scratch;  ///< A local directory.
    Millis reuse_time = std::chrono::minutes(10);
    Millis idle_time = std::chrono::hours(1);
    bool shared = false;  ///< Other nodes make, use and lease snapshots too.
  };

  struct Dependencies {
    MetaStore& meta;
    RocksContext& rocks;
    Disk& disk;
    ObjectStore& store;
    const Clock& clock;
    Random& random;
  };

  /// By bucket, a snapshot's id.
  using Ids = std::map<BucketKey, int64_t>;

  KeySnapshots(Dependencies dependencies, Options options)
      : deps_(dependencies), options_(std::move(options)) {}

  /// Call it once, before any changelog can expire.
  Status Load();
  /// Learns what other nodes have stored, if there are any.
  Status Refresh() { return options_.shared ? Read() : Status::OK(); }
  /// A running export ends soon.
  void Stop() { stop_ = true; }

  /// A recent snapshot, made now if there is none. Nothing if the bucket was never written. One
  /// thread at a time.
  Result<std::optional<KeySnapshot>> Latest(const TablePath& table, const BucketLog& log,
                                            KeyBucket& keys);
  /// kKvSnapshotNotExist if it has gone.
  Result<KeySnapshot> Find(const BucketKey& bucket, int64_t id);

  /// Makes or renews a lease, adds the snapshots to it, and returns those that have gone.
  Result<Ids> Acquire(const std::string& lease, Millis duration, const Ids& snapshots);
  Status Release(const std::string& lease, const std::vector<BucketKey>& buckets);
  Status DropLease(const std::string& lease);
  /// The ids of the tables whose snapshots a lease holds.
  std::set<TableId> TablesOf(const std::string& lease);

  /// Checks the files of a table's snapshots, and returns how many snapshots it has.
  Result<size_t> VerifyAll(TableId table) const;

  /// The changelog must be kept from here on.
  Offset HeldOffset(const BucketKey& bucket) const;
  /// The changelog has once reached this far.
  Offset FurthestOffset(const BucketKey& bucket) const;
  /// Ends the leases that have run out, and deletes the snapshots that nothing needs, or whose
  /// bucket no longer `exists`. On the thread that calls Latest.
  Status Expire(const std::function<bool(const BucketKey&)>& exists);

 private:
  struct Lease {
    int64_t ends_ms = 0;
    Ids snapshots;
  };
  using Name = std::pair<BucketKey, int64_t>;

  Status Read();
  /// kStale if another node has changed the record.
  Status Store(KeySnapshot& snapshot);
  Result<KeySnapshot> Use(const Name& name);
  /// A lease with no snapshots is deleted.
  Status StoreLease(const std::string& name, Lease lease) REQUIRES(lease_mutex_);
  Status Delete(KeySnapshot& snapshot);
  Status Verify(const KeySnapshot& snapshot) const;

  const Dependencies deps_;
  const Options options_;
  const int64_t started_ms_ = deps_.clock.NowMs();
  std::atomic<bool> stop_ = false;

  Mutex lease_mutex_;
  std::map<std::string, Lease> leases_ GUARDED_BY(lease_mutex_);
  mutable Mutex mutex_;
  std::map<Name, KeySnapshot> snapshots_ GUARDED_BY(mutex_);
};

}  // namespace tarn
