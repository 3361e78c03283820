#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tarn/base/mutex.h"
#include "tarn/cluster/host.h"
#include "tarn/cluster/recurring.h"
#include "tarn/kv/key_checkpoints.h"

namespace tarn {

/// Restores the keys of the buckets that come to a node, and saves checkpoints of those that it
/// has, so that their changelogs can expire and the next restore is short. Thread-safe.
class KeyCheckpointer {
 public:
  /// A bucket that has changed gets a new checkpoint each `interval`, and sooner if it has changed
  /// much.
  KeyCheckpointer(const ClusterHost& host, KeyCheckpoints& checkpoints, Millis interval);
  ~KeyCheckpointer() { Stop(); }

  void Start() { saver_.Wake(); }
  /// Restores the keys in the background, and retries until it works or a bucket has left.
  void Restore(const std::vector<HostedBucket>& buckets);
  void Stop();
  Status error() const;

 private:
  /// Buckets of one table or partition, each with its KeyBucket::unloads.
  using Arrivals = std::map<BucketKey, uint64_t>;

  /// A bucket that may have changed since its last checkpoint.
  struct Unsaved {
    int64_t since_ms = 0;
    int64_t look_ms = 0;  ///< Unless it changes more, no checkpoint is due before this time.
  };

  /// One listing finds the checkpoints of all of them.
  void ListAndRestore(const Arrivals& arrivals);
  void TryRestore(const BucketKey& key, uint64_t unloads,
                  const Result<std::vector<std::string>>& names);
  Status SaveWhatIsDue();
  /// The number of the bucket's rows, if a checkpoint is due. It sets `look_ms` otherwise.
  std::optional<int64_t> RowsIfDue(KeyBucket& keys, Unsaved& unsaved) const;
  Status Save(KeyBucket& keys);

  const ClusterHost& host_;
  KeyCheckpoints& checkpoints_;
  const Millis interval_;
  std::atomic<bool> stop_ = false;
  const std::shared_ptr<ChangedTables> changed_;
  /// Only the thread that saves checkpoints uses it.
  std::map<BucketKey, Unsaved> unsaved_;

  mutable Mutex mutex_;
  std::map<BucketKey, Status> failures_ GUARDED_BY(mutex_);
  /// By BucketKey::owner and pause, those that are to be tried again together.
  std::map<std::pair<int64_t, Millis>, Arrivals> retries_ GUARDED_BY(mutex_);
  ThreadPool restorers_{"restore", 4, ThreadPool::Priority::kNormal, 124};
  Recurring saver_;
};

}  // namespace tarn
