#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "tarn/base/mutex.h"
#include "tarn/kv/key_bucket.h"
#include "tarn/record/key_buckets.h"

namespace tarn {

/// The buckets of one partition of a primary-key table, or of a table without partitions. It gives
/// each key one bucket, although clients disagree on the bucket of some keys, which are called
/// disputed (see record/key_buckets.h).
///
/// The group keeps to one of the two hashes, which the metadata store records: that of the first
/// client to write a disputed key. A request of the other kind of client is served from the buckets
/// that the group's hash gives. Thread-safe; all but Put may block.
class KeyGroup : public std::enable_shared_from_this<KeyGroup> {
 public:
  using Buckets = std::vector<std::shared_ptr<KeyBucket>>;

  /// `peers` is null on a single node.
  KeyGroup(Buckets buckets, const TableDescriptor& table, MetaStore& meta, KeyPeers* peers);

  // These are KeyBucket's calls, for a request that a client sent to `bucket`.

  /// A batch that spans buckets is still applied whole, and once. In a cluster that needs all of
  /// them on one node: until they have moved there, it fails with kNotLeader.
  void Put(BucketNumber bucket, KeyTablePtr table, SharedBytes batch, PutMode mode,
           KeyBucket::PutDone done);
  Result<FoundValues> Get(BucketNumber bucket, const KeyTablePtr& table,
                          std::span<const std::string_view> keys, size_t& capacity);
  /// `prefix` is a bucket key.
  Result<std::vector<std::string>> GetByPrefix(BucketNumber bucket, const KeyTablePtr& table,
                                               std::string_view prefix, size_t max_bytes);

  /// Looks at the stored keys, if no hash is recorded. Format version 1 recorded none, and could
  /// hold disputed keys under both. The group takes the hash that most keys are under, and the
  /// others move there. Without disputed keys it takes `proposed`, if that is given. Requests for
  /// disputed keys do this first.
  Status Examine(const KeyTablePtr& table, std::optional<ClientHash> proposed = std::nullopt);

  /// Whether keys have moved since the last call of RewriteDisputedKeys.
  Result<bool> HasMovedKeys();
  /// Writes each disputed key again, as it is.
  Status RewriteDisputedKeys(const KeyTablePtr& table);

  /// Deletes what the metadata store has of a group whose buckets are dropped.
  Status Forget();

 private:
  /// The group's hash. Without one it takes `proposed`, if that is given.
  Result<std::optional<ClientHash>> Hash(const KeyTablePtr& table,
                                         std::optional<ClientHash> proposed);
  /// Where a key that a client looks for in `bucket` is.
  Result<BucketNumber> HomeOf(const std::optional<DisputedBuckets>& disputed, BucketNumber bucket,
                              const KeyTablePtr& table);
  Result<std::vector<KeyBucket*>> Route(BucketNumber bucket, const KeyTablePtr& table,
                                        const KvBatch& batch);
  /// Fails unless this node has all buckets, and then asks the cluster to bring them together.
  Status CheckAllHere();
  Status ReadHash();
  Status RecordHash(ClientHash hash);
  Status ExamineKeys(const KeyTablePtr& table, std::optional<ClientHash> proposed);

  const Buckets buckets_;
  const std::optional<KeyBuckets> disputes_;
  MetaStore& meta_;
  KeyPeers* const peers_;
  const std::string hash_key_, moved_key_;
  std::atomic<std::optional<ClientHash>> hash_;
  std::atomic<bool> is_examined_ = false;
  TimedMutex examine_mutex_;  ///< Guards the stored keys while they are examined and moved.
};

}  // namespace tarn
