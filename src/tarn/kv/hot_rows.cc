#include "tarn/kv/hot_rows.h"

#include <atomic>

#include "tarn/base/key_order.h"

namespace tarn {
namespace {

/// Of all buckets.
std::atomic<int64_t> all_unwritten_bytes = 0;

}  // namespace

Result<FoundValues> HotRows::GetAll(std::span<const std::string_view> keys, size_t& capacity) {
  MutexLock lock(mutex_);
  if (unwritten_.empty()) {
    lock.unlock();
    return cache_.GetAll(keys, capacity);
  }
  FoundValues values(keys.size());
  std::vector<std::string_view> others;
  std::vector<size_t> positions;
  others.reserve(keys.size());
  positions.reserve(keys.size());
  for (const std::string_view key : keys) unwritten_.prefetch(key);
  for (size_t i = 0; i < keys.size(); ++i) {
    const auto found = unwritten_.find(keys[i]);
    if (found == unwritten_.end()) {
      others.push_back(keys[i]);
      positions.push_back(i);
    } else if (const auto& value = found->second) {
      if (value->size() > capacity) return RocksDatabase::TooManyValues();
      capacity -= values[i].emplace(*value).size();
    }
  }
  lock.unlock();
  ARROW_ASSIGN_OR_RAISE(FoundValues stored, cache_.GetAll(others, capacity));
  for (size_t i = 0; i < positions.size(); ++i) values[positions[i]] = std::move(stored[i]);
  return values;
}

void HotRows::Change(KeyValues changes) {
  // A slot of the table, which is two thirds full on average.
  constexpr int64_t kBytesBesideKey = (sizeof(KeyValues::value_type) + 1) * 3 / 2;
  const auto size_of = [](const std::optional<std::string>& value) {
    return value ? std::ssize(*value) : 0;
  };
  int64_t bytes = memory_.bytes();
  MutexLock lock(mutex_);
  for (auto& [key, value] : changes) {
    const auto [entry, is_new] = unwritten_.try_emplace(key);
    bytes +=
        size_of(value) + (is_new ? kBytesBesideKey + std::ssize(key) : -size_of(entry->second));
    entry->second = std::move(value);
  }
  lock.unlock();
  Resize(bytes);
}

bool HotRows::IsFull() const {
  // The bucket's writes wait while its run is written.
  constexpr int64_t kLongestRunBytes = 8 << 20;
  return memory_.bytes() >= kLongestRunBytes ||
         all_unwritten_bytes > MemoryShareOf(MemoryUse::kHotRows) / (IsMemoryShort() ? 16 : 4);
}

Status HotRows::Write(RocksDatabase::Batch& batch) {
  std::vector<std::string_view> keys;
  std::vector<const std::optional<std::string>*> values;
  // Readers do not change the table, so its entries can be read without the lock.
  MutexLock lock(mutex_);
  keys.reserve(unwritten_.size());
  values.reserve(unwritten_.size());
  for (const auto& [key, value] : unwritten_) {
    keys.emplace_back(key);
    values.push_back(&value);
  }
  lock.unlock();
  // In key order, each insertion into the memtable starts beside the one before.
  std::vector<RowCache::Change> run;
  run.reserve(keys.size());
  for (const uint32_t i : SortedPositions(keys)) {
    const auto& [key, value] = run.emplace_back(keys[i], *values[i]);
    value ? batch.Put(prefix_, key, *value) : batch.Delete(prefix_, key);
  }
  ARROW_RETURN_NOT_OK(database_.Write(batch));
  cache_.Update(run);
  lock.lock();
  const KeyValues written = std::exchange(unwritten_, {});
  lock.unlock();
  Resize(0);
  return Status::OK();
}

void HotRows::Forget() {
  cache_.Clear();
  Resize(0);
  const MutexLock lock(mutex_);
  unwritten_ = KeyValues();
}

void HotRows::Resize(int64_t bytes) {
  all_unwritten_bytes += bytes - memory_.bytes();
  memory_.Resize(bytes);
}

}  // namespace tarn
