#pragma once

#include <atomic>
#include <condition_variable>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tarn/base/mutex.h"
#include "tarn/base/random.h"
#include "tarn/kv/key_bucket.h"
#include "tarn/log/remote_segments.h"

namespace tarn {

/// Key checkpoints: whole copies of buckets' keys in remote storage, which a cluster restores them
/// from. Thread-safe. Calls block.
///
/// A checkpoint holds only what was acknowledged, so it is right whichever node wrote it, and none
/// needs fencing. The newest that is whole counts. One that is ahead of its changelog is an error.
class KeyCheckpoints {
 public:
  KeyCheckpoints(RemoteSegments& remote, Random& random) : remote_(remote), random_(random) {}

  const std::string& root() const { return remote_.root(); }

  /// Stores the rows of a cursor of `keys`, and deletes the bucket's older checkpoints.
  Status Save(KeyBucket& keys, KeyCursor cursor);
  /// The names of the checkpoints of a table or partition (a BucketKey::owner), by bucket.
  Result<std::map<int32_t, std::vector<std::string>>> List(int64_t owner);
  /// Loads a bucket from its newest checkpoint and its changelog, and returns the checkpoint's
  /// size. `names` were listed after the bucket came to this node. Any number of calls may run at
  /// once: they take turns as their memory requires.
  Result<int64_t> Restore(KeyBucket& keys, const KeyTablePtr& table, uint64_t unloads,
                          std::vector<std::string> names);
  /// The rows of one checkpoint. Damage is kCorrupt, here or from the cursor.
  Result<KeyCursor> Open(const std::string& uri, int64_t size);
  /// Running calls end soon.
  void Stop() { stop_ = true; }

 private:
  std::string DirectoryOf(const BucketKey& bucket) const;
  Result<int64_t> SizeOf(const std::string& uri);
  /// Waits until a checkpoint of this size may be read, which it may until the result is destroyed.
  std::shared_ptr<void> AwaitTurn(int64_t size);

  RemoteSegments& remote_;
  Random& random_;
  std::atomic<bool> stop_ = false;

  Mutex mutex_;
  std::condition_variable turn_ended_;
  int64_t reading_bytes_ GUARDED_BY(mutex_) = 0;
};

}  // namespace tarn
