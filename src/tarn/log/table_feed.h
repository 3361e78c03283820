#pragma once

// Lets periodic work visit the tables that have changed, and not all of them.

#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "tarn/base/mutex.h"
#include "tarn/model/ids.h"

namespace tarn {

/// The tables that one reader has yet to visit. Thread-safe.
class ChangedTables {
 public:
  void Add(TableId table) {
    const MutexLock lock(mutex_);
    tables_.insert(table);
  }

  std::set<TableId> Take() {
    const MutexLock lock(mutex_);
    return std::exchange(tables_, {});
  }

 private:
  Mutex mutex_;
  std::set<TableId> tables_ GUARDED_BY(mutex_);
};

/// Tells each reader of each change, for as long as the reader lives. Thread-safe.
class TableFeed {
 public:
  void Subscribe(const std::shared_ptr<ChangedTables>& reader) {
    const MutexLock lock(mutex_);
    std::erase_if(readers_, [](const auto& earlier) { return earlier.expired(); });
    readers_.emplace_back(reader);
  }

  /// Call it once the change can be seen.
  void Publish(TableId table) {
    const MutexLock lock(mutex_);
    for (const auto& reader : readers_) {
      if (const auto alive = reader.lock()) alive->Add(table);
    }
  }

 private:
  Mutex mutex_;
  std::vector<std::weak_ptr<ChangedTables>> readers_ GUARDED_BY(mutex_);
};

}  // namespace tarn
