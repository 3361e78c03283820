#include "tarn/rocks/row_cache.h"

#include <algorithm>
#include <bit>
#include <deque>
#include <list>

#include <absl/container/flat_hash_set.h>

#include "tarn/base/memory_budget.h"
#include "tarn/base/mutex.h"

namespace tarn {

/// The header of a row in a chunk. Its key and its value follow.
struct CachedRow {
  static constexpr size_t kLongestKey = (1 << 14) - 1;
  static constexpr size_t kLongestValue = (1 << 16) - 1;

  static size_t SizeFor(size_t key_size, size_t value_size) {
    return (sizeof(CachedRow) + key_size + value_size + 1) / 2 * 2;
  }

  char* bytes() { return reinterpret_cast<char*>(this + 1); }
  std::string_view key() { return {bytes(), key_size}; }
  std::string_view value() { return {bytes() + key_size, value_size}; }
  size_t size() const { return SizeFor(key_size, value_size); }

  uint16_t key_size : 14;
  uint16_t is_live : 1;
  uint16_t was_read : 1;
  uint16_t value_size;
};

struct CachedKeyHash {
  using is_transparent = void;
  size_t operator()(std::string_view key) const { return absl::Hash<std::string_view>()(key); }
  size_t operator()(CachedRow* row) const { return (*this)(row->key()); }
};

struct CachedKeyEqual {
  using is_transparent = void;
  static std::string_view KeyOf(std::string_view key) { return key; }
  static std::string_view KeyOf(CachedRow* row) { return row->key(); }
  bool operator()(auto a, auto b) const { return KeyOf(a) == KeyOf(b); }
};

namespace {

/// A batch's probes start this many keys ahead, so that their cache misses overlap.
constexpr size_t kProbesAhead = 8;

bool AreHotRowsFull() {
  return MemoryReservedBy(MemoryUse::kHotRows) >
         MemoryShareOf(MemoryUse::kHotRows) / (IsMemoryShort() ? 4 : 1);
}

}  // namespace

/// Rows lie in chunks, in the order of their coming, so they cost no allocation each and leave no
/// holes among other memory.
class RowCache::Table : public std::enable_shared_from_this<Table> {
 public:
  /// Calls `visit(position, value)` for the keys that are here, until it returns false. Returns the
  /// number of changes so far, for Fill.
  template <typename Visit>
  uint64_t Probe(std::span<const std::string_view> keys, const Visit& visit) {
    const MutexLock lock(mutex_);
    for (size_t i = 0; i < keys.size() && !index_.empty(); ++i) {
      if (i + kProbesAhead < keys.size()) index_.prefetch(keys[i + kProbesAhead]);
      const auto found = index_.find(keys[i]);
      if (found == index_.end()) continue;
      (*found)->was_read = 1;
      if (!visit(i, (*found)->value())) break;
    }
    return changes_;
  }

  /// Takes what the database has given since Probe, unless something has changed meanwhile.
  void Fill(std::span<const std::string_view> keys, const FoundValues& values, uint64_t changes) {
    // A row that is read once would only push out another. Those that are read often still get in.
    // It is a prime, so that callers who take turns all get their share.
    constexpr uint32_t kReadsPerFill = 17;
    const bool is_full = IsNearlyFull();
    MutexLock lock(mutex_);
    if (changes != changes_ || (is_full && ++fills_ % kReadsPerFill != 0)) return;
    for (size_t i = 0; i < keys.size(); ++i) {
      if (const auto& value = values[i]) Set(keys[i], *value, true);
    }
    Settle();
    lock.unlock();
    MakeRoom();
  }

  void Update(std::span<const Change> changes) {
    // Keys that are only written, as by a load, must not push out those that are read.
    const bool adds = !IsNearlyFull();
    MutexLock lock(mutex_);
    ++changes_;
    for (size_t i = 0; i < changes.size(); ++i) {
      if (i + kProbesAhead < changes.size()) index_.prefetch(changes[i + kProbesAhead].first);
      Set(changes[i].first, changes[i].second, adds);
    }
    Settle();
    lock.unlock();
    MakeRoom();
  }

  void Clear() {
    const MutexLock lock(mutex_);
    ++changes_;
    index_ = Index();
    while (!chunks_.empty()) TakeOldestChunk();
    live_bytes_ = 0;
    Settle();
  }

 private:
  using Index = absl::flat_hash_set<CachedRow*, CachedKeyHash, CachedKeyEqual>;

  /// The owner of each chunk of all tables, the oldest first. No lock is taken under its own.
  struct Ages {
    Mutex mutex;
    std::list<std::weak_ptr<Table>> owners GUARDED_BY(mutex);
  };

  struct Chunk {
    std::unique_ptr<char[]> bytes;
    size_t capacity = 0;
    size_t size = 0;
    std::list<std::weak_ptr<Table>>::iterator age;
  };

  static Ages& AllAges() {
    static auto* const ages = new Ages();
    return *ages;
  }

  static bool IsNearlyFull() {
    const int64_t share = MemoryShareOf(MemoryUse::kHotRows) / (IsMemoryShort() ? 4 : 1);
    return MemoryReservedBy(MemoryUse::kHotRows) > share / 16 * 15;
  }

  static void MakeRoom() {
    Ages& ages = AllAges();
    while (AreHotRowsFull()) {
      MutexLock ages_lock(ages.mutex);
      if (ages.owners.empty()) return;
      const std::shared_ptr<Table> oldest = ages.owners.front().lock();
      ages_lock.unlock();
      const MutexLock lock(oldest->mutex_);
      if (!oldest->chunks_.empty()) oldest->Recycle(false);
      oldest->Settle();
    }
  }

  /// Without `adds`, only a key that is here gets the value.
  void Set(std::string_view key, std::optional<std::string_view> value, bool adds)
      REQUIRES(mutex_) {
    bool was_read = false;
    if (const auto found = index_.find(key); found != index_.end()) {
      CachedRow& row = **found;
      if (value && value->size() == row.value_size) {
        value->copy(row.bytes() + row.key_size, row.value_size);
        return;
      }
      was_read = row.was_read != 0;
      adds = true;
      Remove(found);
    }
    if (adds && value && key.size() <= CachedRow::kLongestKey &&
        value->size() <= CachedRow::kLongestValue)
      Add(key, *value).was_read = was_read ? 1 : 0;
  }

  void Remove(Index::iterator found) REQUIRES(mutex_) {
    (*found)->is_live = 0;
    live_bytes_ -= (*found)->size();
    index_.erase(found);
  }

  CachedRow& Add(std::string_view key, std::string_view value) REQUIRES(mutex_) {
    const size_t size = CachedRow::SizeFor(key.size(), value.size());
    if (chunks_.empty() || chunks_.back().size + size > chunks_.back().capacity) AddChunk(size);
    Chunk& chunk = chunks_.back();
    auto* const row = new (&chunk.bytes[chunk.size]) CachedRow{};
    row->key_size = key.size();
    row->is_live = 1;
    row->value_size = value.size();
    key.copy(row->bytes(), key.size());
    value.copy(row->bytes() + key.size(), value.size());
    chunk.size += size;
    live_bytes_ += size;
    index_.insert(row);
    return *row;
  }

  /// Chunks grow with their table, as a node may have thousands of small ones.
  void AddChunk(size_t row_size) REQUIRES(mutex_) {
    const size_t capacity =
        std::max(std::bit_floor(std::clamp<size_t>(live_bytes_ / 8, 1 << 10, 256 << 10)), row_size);
    chunk_bytes_ += capacity;
    Ages& ages = AllAges();
    const MutexLock lock(ages.mutex);
    chunks_.push_back({std::make_unique_for_overwrite<char[]>(capacity), capacity, 0,
                       ages.owners.insert(ages.owners.end(), weak_from_this())});
  }

  Chunk TakeOldestChunk() REQUIRES(mutex_) {
    Chunk chunk = std::move(chunks_.front());
    chunks_.pop_front();
    chunk_bytes_ -= chunk.capacity;
    Ages& ages = AllAges();
    const MutexLock lock(ages.mutex);
    ages.owners.erase(chunk.age);
    return chunk;
  }

  /// Frees the oldest chunk. Its rows that have been read, or all of them, become the newest.
  void Recycle(bool keeps_all) REQUIRES(mutex_) {
    const Chunk chunk = TakeOldestChunk();
    for (size_t at = 0; at < chunk.size;) {
      CachedRow& row = *std::launder(reinterpret_cast<CachedRow*>(&chunk.bytes[at]));
      at += row.size();
      if (row.is_live == 0) continue;
      Remove(index_.find(&row));
      if (keeps_all || row.was_read != 0)
        Add(row.key(), row.value()).was_read = keeps_all ? row.was_read : 0;
    }
  }

  /// Gives back what removed rows have left, and reports the rest to the budget.
  void Settle() REQUIRES(mutex_) {
    for (size_t turns = chunks_.size(); turns > 1 && chunk_bytes_ > 3 * live_bytes_; --turns)
      Recycle(true);
    if (index_.capacity() / 4 > index_.size()) index_.rehash(0);
    memory_.Resize(
        static_cast<int64_t>(chunk_bytes_ + index_.capacity() * (sizeof(CachedRow*) + 1)));
  }

  Mutex mutex_;
  Index index_ GUARDED_BY(mutex_);
  std::deque<Chunk> chunks_ GUARDED_BY(mutex_);  ///< The oldest first.
  size_t chunk_bytes_ GUARDED_BY(mutex_) = 0;
  size_t live_bytes_ GUARDED_BY(mutex_) = 0;
  uint64_t changes_ GUARDED_BY(mutex_) = 0;
  uint32_t fills_ GUARDED_BY(mutex_) = 0;
  MemoryReservation memory_ GUARDED_BY(mutex_) = MemoryReservation::Take(MemoryUse::kHotRows);
};

RowCache::RowCache(const RocksDatabase& database, std::string prefix)
    : database_(database), prefix_(std::move(prefix)), table_(std::make_shared<Table>()) {}

// With that, no chunk outlives its owner.
RowCache::~RowCache() { table_->Clear(); }

Result<FoundValues> RowCache::GetAll(std::span<const std::string_view> keys, size_t& capacity) {
  FoundValues values(keys.size());
  // A value that does not fit is left to the database, which has the error for it.
  const uint64_t changes = table_->Probe(keys, [&](size_t i, std::string_view value) {
    if (value.size() > capacity) return false;
    capacity -= values[i].emplace(value).size();
    return true;
  });
  std::vector<std::string_view> missing;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (!values[i]) missing.push_back(keys[i]);
  }
  if (missing.empty()) return values;
  ARROW_ASSIGN_OR_RAISE(FoundValues stored, database_.GetAll(prefix_, missing, capacity));
  table_->Fill(missing, stored, changes);
  for (auto next = stored.begin(); std::optional<std::string>& value : values) {
    if (!value) value = std::move(*next++);
  }
  return values;
}

void RowCache::Update(std::span<const Change> changes) { table_->Update(changes); }

void RowCache::Clear() { table_->Clear(); }

}  // namespace tarn
