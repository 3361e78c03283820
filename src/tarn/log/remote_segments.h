#pragma once

#include <atomic>
#include <map>
#include <set>
#include <string>

#include "tarn/log/block_cache.h"
#include "tarn/log/segment.h"

namespace tarn {

/// Closed segments in an object store, one object each. Thread-safe. Calls block.
///
/// An object's name gives its bucket, base offset and size, and those decide its batches. So
/// whoever uploads a name, however late or often, stores the same rows.
class RemoteSegments {
 public:
  /// Of a bucket's objects that start before `offset`, none but `kept` will ever be read again.
  struct Settled {
    Offset offset;
    std::set<std::string> kept;
  };

  /// `root` is a URI that is this log's alone.
  RemoteSegments(ObjectStore& store, std::string root, Executor& loaders, uint64_t cache_bytes)
      : store_(store), root_(std::move(root)), cache_(store, loaders, cache_bytes) {}

  ObjectStore& store() const { return store_; }
  const std::string& root() const { return root_; }
  /// The directory of a table or partition (a BucketKey::owner). All that lies there goes when that
  /// is dropped.
  std::string DirectoryOf(int64_t owner) const { return fmt::format("{}/{}", root_, owner); }

  Status Upload(const Segment& segment, Offset end_offset, const std::atomic<bool>& stop);
  /// As Segment::Read. An outage is kStorage.
  Result<ByteParts> Read(const Segment& segment, Segment::Target target, size_t max_bytes);
  /// Says that the segment will soon be read from its start. It does not block.
  void ReadAhead(const Segment& segment) { cache_.ReadAhead(ObjectOf(segment)); }
  /// The whole object, unchecked.
  Result<std::string> Download(const Segment& segment) { return store_.Get(ObjectOf(segment).uri); }

  /// `stored` is durable: no start, here or on another node, will find an earlier state.
  static Settled SettledBy(const BucketKey& bucket, const StoredBucket& stored);
  /// Deletes what has expired, and what was uploaded but never recorded. The keys are buckets.
  Status Sweep(int64_t owner, const std::map<int32_t, Settled>& buckets);

 private:
  BlockCache::Object ObjectOf(const Segment& segment) const;

  ObjectStore& store_;
  const std::string root_;
  BlockCache cache_;
};

}  // namespace tarn
