#pragma once

#include <chrono>
#include <condition_variable>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>

#include "tarn/base/executor.h"
#include "tarn/base/memory_budget.h"
#include "tarn/base/mutex.h"
#include "tarn/store/object_store.h"

namespace tarn {

/// Ranged reads of objects that never change, through the most recently used blocks. Thread-safe.
///
/// Blocks are loaded on other threads than their readers', so a store that hangs keeps a reader for
/// `timeout` at most. While a load is overdue, other misses fail at once. From a load that
/// the store has failed until one succeeds, readers soon get that failure, while their loads go on.
class BlockCache {
 public:
  static constexpr uint64_t kBlockBytes = 1 << 20;
  /// Who reads this much at once is taken to go on, so up to kAheadBytes more are fetched.
  static constexpr uint64_t kBulkBytes = 256 << 10;
  static constexpr uint64_t kAheadBytes = 8 << 20;

  struct Object {
    std::string uri;
    uint64_t size = 0;
  };

  BlockCache(ObjectStore& store, Executor& loaders, uint64_t capacity_bytes,
             Millis timeout = std::chrono::seconds(5))
      : store_(store), loaders_(loaders), capacity_(capacity_bytes), timeout_(timeout) {}

  /// The range lies inside the object.
  Status Read(const Object& object, uint64_t position, std::span<char> out);
  /// Begins to fetch the start of an object that will be read soon, if the cache has room.
  void ReadAhead(const Object& object);
  /// Drops the blocks of an object that turned out to be damaged.
  void Forget(const std::string& uri);

 private:
  using Key = std::pair<std::string, uint64_t>;
  using Time = std::chrono::steady_clock::time_point;

  struct Block {
    std::optional<Result<std::string>> bytes;  ///< Nothing while it is being loaded.
    std::list<Key>::iterator use;              ///< Set once it is loaded.
    uint64_t unread_bytes = 0;  ///< Its size, from when it is read ahead until it is asked for.
  };

  Result<std::shared_ptr<Block>> Request(const Object& object, uint64_t number) REQUIRES(mutex_);
  void RequestAhead(const Object& object, uint64_t first, uint64_t count) REQUIRES(mutex_);
  void Evict(std::map<Key, std::shared_ptr<Block>>::iterator block) REQUIRES(mutex_);

  Result<std::string> Fetch(const Object& object, uint64_t number);
  bool IsCutShort(const Object& object, const Status& failure);

  ObjectStore& store_;
  Executor& loaders_;
  const uint64_t capacity_;
  const Millis timeout_;

  Mutex mutex_;
  std::condition_variable loaded_;
  std::map<Key, std::shared_ptr<Block>> blocks_ GUARDED_BY(mutex_);
  std::list<Key> uses_ GUARDED_BY(mutex_);  ///< Newest first.
  uint64_t bytes_ GUARDED_BY(mutex_) = 0;
  uint64_t unread_bytes_ GUARDED_BY(mutex_) = 0;
  size_t loading_ GUARDED_BY(mutex_) = 0;
  /// When a load last ended, or the first of those under way began.
  Time progress_ GUARDED_BY(mutex_);
  Status outage_ GUARDED_BY(mutex_);  ///< Why the last load has failed, unless the store answered.
  MemoryGauge gauge_{MemoryUse::kRemoteLogCache, [this] {
                       const MutexLock lock(mutex_);
                       return static_cast<int64_t>(bytes_);
                     }};
};

}  // namespace tarn
