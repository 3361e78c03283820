#pragma once

#include <map>
#include <memory>
#include <set>

#include "tarn/base/mutex.h"
#include "tarn/kv/key_group.h"

namespace tarn {

/// The keys of all buckets of a node, in one RocksDB. Thread-safe. Calls block.
class KeyStore {
 public:
  KeyStore(std::unique_ptr<RocksDatabase> database, Catalog& catalog, MetaStore& meta,
           LogStore& log, Executor& workers, KeyPeers* peers = nullptr)
      : database_(std::move(database)),
        catalog_(catalog),
        meta_(meta),
        context_{*database_, log, workers, peers} {}

  /// See KeyBucket::Context. Call it before any bucket is opened.
  void OnWantsLake(std::function<void(TableId)> wants_lake) {
    context_.wants_lake = std::move(wants_lake);
  }

  /// Deletes the keys of all other tables and partitions. Call it once the log has recovered.
  Status KeepOnly(const std::set<int64_t>& live) { return KeepOnlyIds(*database_, live); }

  Result<KeyTablePtr> OpenTable(const TableRecord& record);
  /// The first call for a bucket recovers it.
  std::shared_ptr<KeyBucket> OpenBucket(const std::shared_ptr<BucketLog>& log, Offset first_offset,
                                        const KeyTablePtr& table);
  /// Of all buckets of a partition, or of a table that has none. It does not block.
  std::shared_ptr<KeyGroup> GroupOf(const KeyGroup::Buckets& buckets, const TableDescriptor& table);
  /// Deletes the keys of a table, or of one of its partitions.
  void Drop(TableId table, PartitionId partition);
  void ForgetTable(TableId table);

  /// Writes out what RocksDB holds in memory, which lets the changelog before it expire.
  Status Flush();
  /// Does that at each interval from now on.
  void KeepFlushing(Executor& executor, Millis interval);
  Status PurgeDeleted(Millis age) { return database_->PurgeDeleted(age); }
  Status Verify() const { return database_->Verify(); }
  Result<Offset> StoredOffset(const BucketKey& bucket) const {
    return KeyBucket::StoredOffset(*database_, bucket);
  }

 private:
  /// The values that are reserved for a table's auto-increment column.
  struct IdRange {
    Mutex mutex;
    int64_t next GUARDED_BY(mutex) = 0;
    int64_t end GUARDED_BY(mutex) = 0;
  };

  const std::unique_ptr<RocksDatabase> database_;
  Catalog& catalog_;
  MetaStore& meta_;
  KeyBucket::Context context_;

  Mutex flush_mutex_;  ///< Guards the buckets' flushed offsets, which one flush at a time sets.
  Mutex mutex_;
  std::map<BucketKey, std::shared_ptr<KeyBucket>> buckets_ GUARDED_BY(mutex_);
  std::map<TableId, std::shared_ptr<IdRange>> ids_ GUARDED_BY(mutex_);

  Mutex groups_mutex_;  ///< Network threads take it, and `mutex_` is held during recovery.
  /// By BucketKey::owner.
  std::map<int64_t, std::shared_ptr<KeyGroup>> groups_ GUARDED_BY(groups_mutex_);
};

}  // namespace tarn
