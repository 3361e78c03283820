#pragma once

#include <span>
#include <string>

#include "tarn/base/memory_budget.h"
#include "tarn/base/mutex.h"
#include "tarn/kv/changes.h"
#include "tarn/rocks/row_cache.h"

namespace tarn {

/// The rows of one bucket: in RocksDB, in a cache of its hot rows, and in a hash table of the
/// changes that RocksDB has yet to get. Those are handed over as one sorted run, in which a key
/// that has changed many times comes once.
///
/// Any thread may call GetAll at any time. The other calls are for one thread at a time.
class HotRows {
 public:
  HotRows(RocksDatabase& database, const std::string& prefix)
      : database_(database), prefix_(prefix), cache_(database, prefix) {}
  ~HotRows() { Resize(0); }

  /// As RocksDatabase::GetAll.
  Result<FoundValues> GetAll(std::span<const std::string_view> keys, size_t& capacity);

  void Change(KeyValues changes);
  /// Whether the changes should be written before there are more.
  bool IsFull() const;
  /// Adds the changes to `batch`, and writes that. After a failure they are still here.
  Status Write(RocksDatabase::Batch& batch);
  /// Drops the changes and the cache. Call it after the rows in RocksDB have been deleted.
  void Forget();

 private:
  void Resize(int64_t bytes);

  RocksDatabase& database_;
  const std::string prefix_;
  RowCache cache_;
  MemoryReservation memory_ = MemoryReservation::Take(MemoryUse::kHotRows);
  Mutex mutex_;
  KeyValues unwritten_ GUARDED_BY(mutex_);
};

}  // namespace tarn
