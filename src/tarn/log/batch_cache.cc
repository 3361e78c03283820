#include "tarn/log/batch_cache.h"

#include "tarn/base/buffer_pool.h"
#include "tarn/record/batch.h"

namespace tarn {

bool BatchCache::AreRequestsPastShares() {
  return SharedBytes::ReceivedBytes() > MemoryShareOf(MemoryUse::kRequests) +
                                            MemoryShareOf(MemoryUse::kLog) +
                                            MemoryShareOf(MemoryUse::kLogCache);
}

void BatchCache::Add(const BucketKey& bucket, SharedBytes batch) {
  const int64_t capacity = MemoryShareOf(MemoryUse::kLogCache) / (IsMemoryShort() ? 4 : 1);
  const Key key(bucket, BatchView(batch).next_offset());
  const auto size = static_cast<int64_t>(batch.size());
  const MutexLock lock(mutex_);
  if (batches_.contains(key)) return;
  batches_[key] = std::move(batch);
  oldest_first_.push_back(key);
  memory_.Resize(memory_.bytes() + size);
  while (!batches_.empty() && (memory_.bytes() > capacity || AreRequestsPastShares()))
    RemoveOldest();
}

ByteParts BatchCache::Find(const BucketKey& bucket, Offset offset, size_t max_bytes) const {
  ByteParts found;
  size_t size = 0;
  const MutexLock lock(mutex_);
  for (auto at = batches_.upper_bound({bucket, offset});
       at != batches_.end() && at->first.first == bucket; ++at) {
    const SharedBytes& batch = at->second;
    if (BatchView(batch).base_offset() > offset || (size > 0 && size + batch.size() > max_bytes))
      break;
    size += found.emplace_back(batch).size();
    offset = at->first.second;
  }
  return found;
}

void BatchCache::Expire(int64_t time_ms) {
  const MutexLock lock(mutex_);
  while (!batches_.empty() && BatchView(batches_.at(oldest_first_.front())).timestamp() < time_ms)
    RemoveOldest();
  FreeIdleBuffers();
}

void BatchCache::Forget(const BucketKey& bucket) {
  const MutexLock lock(mutex_);
  auto at = batches_.upper_bound({bucket, Offset()});
  if (at == batches_.end() || at->first.first != bucket) return;
  for (; at != batches_.end() && at->first.first == bucket; at = batches_.erase(at))
    memory_.Resize(memory_.bytes() - static_cast<int64_t>(at->second.size()));
  std::erase_if(oldest_first_, [&](const Key& key) { return key.first == bucket; });
}

void BatchCache::RemoveOldest() {
  const auto oldest = batches_.extract(oldest_first_.front());
  oldest_first_.pop_front();
  memory_.Resize(memory_.bytes() - static_cast<int64_t>(oldest.mapped().size()));
}

}  // namespace tarn
