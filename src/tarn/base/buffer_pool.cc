#include "tarn/base/buffer_pool.h"

#include <algorithm>
#include <bit>
#include <deque>

#include "tarn/base/memory_budget.h"
#include "tarn/base/mutex.h"

namespace tarn {
namespace {

class BufferPool {
 public:
  static BufferPool& Get() {
    static auto* const pool = new BufferPool();
    return *pool;
  }

  std::shared_ptr<char> Take(size_t size) {
    // Few sizes, so that one request's buffer fits the next. Untouched pages cost nothing.
    const size_t step = std::bit_floor(size) / 8;
    const size_t capacity = (size + step - 1) / step * step;
    std::unique_ptr<char[]> bytes;
    MutexLock lock(mutex_);
    if (const auto found = std::ranges::find(idle_, capacity, &Idle::capacity);
        found != idle_.end()) {
      bytes = std::move(found->bytes);
      idle_bytes_ -= capacity;
      idle_.erase(found);
    }
    lock.unlock();
    if (bytes == nullptr) bytes = std::make_unique_for_overwrite<char[]>(capacity);
    return {bytes.release(),
            [this, capacity](char* used) { Keep({std::unique_ptr<char[]>(used), capacity}); }};
  }

  void Clear() {
    const MutexLock lock(mutex_);
    Shrink(0);
  }

 private:
  struct Idle {
    std::unique_ptr<char[]> bytes;
    size_t capacity;
  };

  void Keep(Idle buffer) {
    constexpr size_t kMostIdleBytes = 16 << 20;
    const size_t most = IsMemoryShort() ? 0 : kMostIdleBytes;
    const MutexLock lock(mutex_);
    idle_bytes_ += buffer.capacity;
    idle_.push_front(std::move(buffer));
    Shrink(most);
  }

  void Shrink(size_t most) REQUIRES(mutex_) {
    for (; idle_bytes_ > most; idle_.pop_back()) idle_bytes_ -= idle_.back().capacity;
  }

  Mutex mutex_;
  std::deque<Idle> idle_ GUARDED_BY(mutex_);  ///< The last used first.
  size_t idle_bytes_ GUARDED_BY(mutex_) = 0;
};

}  // namespace

std::shared_ptr<char> TakeBuffer(size_t size) {
  constexpr size_t kLeastPooled = 256 << 10, kMostPooled = 4 << 20;
  if (size >= kLeastPooled && size <= kMostPooled) return BufferPool::Get().Take(size);
  const auto owner = std::make_shared_for_overwrite<char[]>(size);
  return {owner, owner.get()};
}

void FreeIdleBuffers() { BufferPool::Get().Clear(); }

}  // namespace tarn
