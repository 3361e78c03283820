#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "tarn/base/mutex.h"
#include "tarn/store/concurrent_requests.h"
#include "tarn/store/object_cache.h"
#include "tarn/store/object_store.h"

namespace tarn {

/// New objects, under names that are never used again, which go to a remote store side by side
/// while their writer goes on. Small ones stay in the cache of immutable_objects.h. Thread-safe.
///
/// None is durable until Wait has succeeded. After one has failed, every call fails.
class Uploads {
 public:
  explicit Uploads(ObjectStore& store) : store_(store) {}

  /// A file of metadata, as GetImmutable reads it.
  Status Put(const std::string& uri, std::string bytes);
  /// A data file, as OpenImmutable reads it. The stream must be closed before Wait, and must not
  /// outlive this.
  Result<std::shared_ptr<arrow::io::OutputStream>> Create(const std::string& uri);

  /// For all that were put or closed before this call.
  Status Wait();
  /// Deletes all that were begun, as far as the store allows. What stays is an orphan.
  void Discard();

 private:
  class Stream;

  Status Note(const std::string& uri);
  Status PutWhole(const std::string& uri, std::string bytes, ObjectCache& cache);
  /// `upload` holds `bytes` of memory until it ends. If they cannot be had, it is done here.
  Status Start(const std::string& uri, int64_t bytes, std::function<Status()> upload);

  ObjectStore& store_;
  Mutex mutex_;
  std::vector<std::string> uris_ GUARDED_BY(mutex_);
  Status failure_ GUARDED_BY(mutex_);
  /// Held by the one who waits, so that a second does not find the queue empty too early.
  Mutex wait_mutex_;
  std::deque<Background> under_way_ GUARDED_BY(mutex_);  ///< Last, as they use the others.
};

}  // namespace tarn
