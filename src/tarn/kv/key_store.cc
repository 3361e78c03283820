#include "tarn/kv/key_store.h"

#include "tarn/base/logging.h"
#include "tarn/model/table_options.h"

namespace tarn {

Result<KeyTablePtr> KeyStore::OpenTable(const TableRecord& record) {
  const MutexLock lock(mutex_);
  std::shared_ptr<IdRange>& range = ids_[record.info.id];
  if (range == nullptr) range = std::make_shared<IdRange>();
  const int64_t count = table_option::kAutoIncrementCache.Number(record.info.descriptor.properties);
  return KeyTable::Make(
      record, [&catalog = catalog_, range, count, table = record.info.id]() -> Result<int64_t> {
        const MutexLock range_lock(range->mutex);
        if (range->next == range->end) {
          ARROW_ASSIGN_OR_RAISE(range->next, catalog.ReserveRowIds(table, count));
          range->end = range->next + count;
        }
        return ++range->next;
      });
}

std::shared_ptr<KeyBucket> KeyStore::OpenBucket(const std::shared_ptr<BucketLog>& log,
                                                Offset first_offset, const KeyTablePtr& table) {
  const MutexLock lock(mutex_);
  std::shared_ptr<KeyBucket>& bucket = buckets_[log->key()];
  if (bucket == nullptr) bucket = std::make_shared<KeyBucket>(context_, log, first_offset, table);
  return bucket;
}

std::shared_ptr<KeyGroup> KeyStore::GroupOf(const KeyGroup::Buckets& buckets,
                                            const TableDescriptor& table) {
  const int64_t owner = buckets[0]->log().key().owner();
  const MutexLock lock(groups_mutex_);
  if (const auto found = groups_.find(owner); found != groups_.end()) return found->second;
  auto group = std::make_shared<KeyGroup>(buckets, table, meta_, context_.peers);
  if (!buckets[0]->is_closed()) groups_[owner] = group;
  return group;
}

void KeyStore::Drop(TableId table, PartitionId partition) {
  const BucketKey first{table, {partition, BucketNumber(0)}};
  const MutexLock lock(mutex_);
  auto at = buckets_.lower_bound(first);
  for (; at != buckets_.end() && at->first.owner() == first.owner(); at = buckets_.erase(at))
    at->second->Close();
  RocksDatabase::Batch batch;
  batch.DeleteAll(OrderedId(first.owner()));
  if (const Status status = database_->Write(batch); !status.ok()) {
    LogWarning("the keys of a dropped table stay until the next start: {}", status.message());
  }
  MutexLock groups_lock(groups_mutex_);
  const auto group = groups_.extract(first.owner());
  groups_lock.unlock();
  // No id is used twice, so what a failure leaves behind does no harm.
  if (group) (void)group.mapped()->Forget();
}

void KeyStore::ForgetTable(TableId table) {
  const MutexLock lock(mutex_);
  ids_.erase(table);
}

Status KeyStore::Flush() {
  const MutexLock flush_lock(flush_mutex_);
  MutexLock lock(mutex_);
  const auto buckets = buckets_;
  lock.unlock();
  std::vector<std::pair<KeyBucket*, Offset>> changed;
  Status written;
  for (const auto& [key, bucket] : buckets) {
    if (!bucket->is_loaded()) continue;
    const Result<Offset> offset = bucket->PrepareFlush();
    written &= offset.status();
    if (offset.ok() && *offset > bucket->flushed_offset())
      changed.emplace_back(bucket.get(), *offset);
  }
  // A node of a cluster starts with an empty disk, so there is nothing to flush for.
  if (context_.peers != nullptr) return written;
  ARROW_RETURN_NOT_OK(database_->Flush());
  for (const auto& [bucket, offset] : changed) bucket->MarkFlushed(offset);
  return written;
}

void KeyStore::KeepFlushing(Executor& executor, Millis interval) {
  executor.PostAfter(interval, [this, &executor, interval] {
    if (const Status status = Flush(); !status.ok())
      LogWarning("changelogs cannot expire until the key store can be flushed: {}",
                 status.message());
    KeepFlushing(executor, interval);
  });
}

}  // namespace tarn
