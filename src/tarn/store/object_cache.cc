#include "tarn/store/object_cache.h"

#include <arrow/buffer.h>

namespace tarn {

// Threads may outlive main, so neither is ever destroyed.

ObjectCache& ObjectCache::OfMetadata() {
  static auto& cache = *new ObjectCache();
  return cache;
}

ObjectCache& ObjectCache::OfData() {
  static auto& cache = *new ObjectCache();
  return cache;
}

BufferPtr ObjectCache::Find(const std::string& key, std::optional<int64_t> object_size) {
  const MutexLock lock(mutex_);
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) return nullptr;
  const Entry& entry = *found->second;
  if (entry.object_size != object_size.value_or(entry.bytes->size())) return nullptr;
  recent_.splice(recent_.begin(), recent_, found->second);
  return found->second->bytes;
}

void ObjectCache::Add(const std::string& key, BufferPtr bytes, std::optional<int64_t> object_size) {
  constexpr int64_t kOverhead = 256;
  const int64_t weight = bytes->size() + std::ssize(key) + kOverhead;
  const int64_t capacity = MemoryShareOf(MemoryUse::kObjectCache) / 2;
  const MutexLock lock(mutex_);
  if (const auto found = by_key_.find(key); found != by_key_.end()) Remove(found->second);
  if (weight > capacity / 8) return;
  while (bytes_ + weight > capacity) Remove(std::prev(recent_.end()));
  auto memory = MemoryReservation::Try(MemoryUse::kObjectCache, weight);
  if (!memory) return;
  const int64_t size = object_size.value_or(bytes->size());
  recent_.push_front({key, std::move(bytes), size, *std::move(memory)});
  by_key_.emplace(recent_.front().key, recent_.begin());
  bytes_ += weight;
}

void ObjectCache::Forget(const std::string& key) {
  const MutexLock lock(mutex_);
  if (const auto found = by_key_.find(key); found != by_key_.end()) Remove(found->second);
}

void ObjectCache::Remove(std::list<Entry>::iterator entry) {
  bytes_ -= entry->memory.bytes();
  by_key_.erase(entry->key);
  recent_.erase(entry);
}

}  // namespace tarn
