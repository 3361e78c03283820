#pragma once

#include <list>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include <arrow/type_fwd.h>

#include "tarn/base/memory_budget.h"
#include "tarn/base/mutex.h"

namespace tarn {

using BufferPtr = std::shared_ptr<arrow::Buffer>;

/// Data files up to this size are sent and fetched in one request, and cached whole.
inline constexpr int64_t kSmallObjectBytes = 1 << 20;

/// The bytes of remote objects that never change, or of their footers, that were used last.
/// Thread-safe.
class ObjectCache {
 public:
  /// There are two, so that a scan of many files does not push out what all plans need.
  static ObjectCache& OfMetadata();
  static ObjectCache& OfData();

  /// Null if it is not there, or is of an object with another size. Somebody may have replaced a
  /// file of their own, and added it to a lake again.
  BufferPtr Find(const std::string& key, std::optional<int64_t> object_size = std::nullopt);
  /// Without a size, the bytes are the whole object. Otherwise they are its end.
  void Add(const std::string& key, BufferPtr bytes,
           std::optional<int64_t> object_size = std::nullopt);
  void Forget(const std::string& key);

 private:
  struct Entry {
    std::string key;
    BufferPtr bytes;
    int64_t object_size;
    MemoryReservation memory;
  };

  void Remove(std::list<Entry>::iterator entry) REQUIRES(mutex_);

  Mutex mutex_;
  std::list<Entry> recent_ GUARDED_BY(mutex_);  ///< Newest first.
  std::unordered_map<std::string_view, std::list<Entry>::iterator> by_key_ GUARDED_BY(mutex_);
  int64_t bytes_ GUARDED_BY(mutex_) = 0;
};

}  // namespace tarn
