#pragma once

#include <deque>
#include <map>
#include <utility>

#include "tarn/base/memory_budget.h"
#include "tarn/base/mutex.h"
#include "tarn/base/shared_bytes.h"
#include "tarn/model/table.h"

namespace tarn {

/// The newest large batches, in the buffers that they arrived in. They have been written past the
/// page cache, so consumers and tiering would otherwise wait for the disk. Thread-safe.
class BatchCache {
 public:
  /// Whether batches keep more of their requests in memory than all who hold them may together.
  static bool AreRequestsPastShares();

  /// The batch is stamped and durable. The oldest make room for it.
  void Add(const BucketKey& bucket, SharedBytes batch);
  /// Batches that follow one another from the one that holds `offset`: as many as fit `max_bytes`,
  /// and at least one. None if that one is not here.
  ByteParts Find(const BucketKey& bucket, Offset offset, size_t max_bytes) const;
  /// Lets go of the batches that were stamped before this time.
  void Expire(int64_t time_ms);
  void Forget(const BucketKey& bucket);

 private:
  /// With the offset after the batch.
  using Key = std::pair<BucketKey, Offset>;

  void RemoveOldest() REQUIRES(mutex_);

  mutable Mutex mutex_;
  std::map<Key, SharedBytes> batches_ GUARDED_BY(mutex_);
  std::deque<Key> oldest_first_ GUARDED_BY(mutex_);
  MemoryReservation memory_ GUARDED_BY(mutex_) = MemoryReservation::Take(MemoryUse::kLogCache);
};

}  // namespace tarn
