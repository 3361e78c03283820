#include "tarn/base/memory_budget.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <cstring>
#include <list>
#include <memory>
#include <set>

#include "tarn/base/executor.h"
#include "tarn/base/mutex.h"

namespace tarn {
namespace {

struct ShareRule {
  std::string_view name;
  /// Of what the limit leaves after kProgramBytes. They add up to less than 100: the rest is for
  /// what allocators keep, for small things that nobody counts, and for work larger than its share.
  int64_t percent;
  int64_t ceiling_mib;
  /// Of what the limit has above kAmpleBytes. It is taken before the rest is divided.
  int64_t percent_of_excess = 0;
};

/// The program's code and libraries, and the stacks of its threads.
constexpr int64_t kProgramBytes = 96 << 20;

/// Past this, more memory does more for the caches than for any work.
constexpr int64_t kAmpleBytes = int64_t{1} << 30;

constexpr std::array<ShareRule, kMemoryUses> kShareRules{{{"requests", 5, 256},
                                                          {"responses", 5, 4096},
                                                          {"uploads", 9, 2048},
                                                          {"scans", 10, 4096},
                                                          {"log", 9, 384},
                                                          {"log_cache", 1, 512, 10},
                                                          {"remote_log_cache", 2, 128},
                                                          {"keys", 8, 384},
                                                          {"hot_rows", 2, 65'536, 25},
                                                          {"upserts", 3, 1024},
                                                          {"writers", 3, 256},
                                                          {"rounds", 12, 8192},
                                                          {"compaction", 8, 8192},
                                                          {"object_cache", 2, 64},
                                                          {"read_ahead", 3, 256},
                                                          {"write_behind", 2, 64}}};

std::atomic<int64_t> memory_limit_bytes = 0;
std::atomic<void (*)()> release_free_pages = nullptr;

struct MemoryGauges {
  Mutex mutex;
  std::set<const MemoryGauge*> all GUARDED_BY(mutex);
};

MemoryGauges& AllGauges() {
  static auto* const gauges = new MemoryGauges();
  return *gauges;
}

}  // namespace

/// One use's share, and those who wait for it.
class MemoryAccount {
 public:
  using Then = std::function<void(MemoryReservation)>;

  /// The accounts are never destroyed, as static caches hold reservations.
  static MemoryAccount& Of(MemoryUse use) {
    static auto* const accounts = [] {
      auto* made = new std::array<MemoryAccount, kMemoryUses>();
      for (size_t i = 0; i < kMemoryUses; ++i) {
        (*made)[i].use_ = static_cast<MemoryUse>(i);
        (*made)[i].share = kShareRules[i].ceiling_mib << 20;
      }
      return made;
    }();
    return (*accounts)[static_cast<size_t>(use)];
  }

  bool TryAdd(int64_t bytes, int64_t leaving) {
    return waiting == 0 && AddWithin(Capacity() - leaving, bytes);
  }

  void Release(int64_t bytes, bool ends_awaited) {
    held -= bytes;
    if (ends_awaited) --awaited_;
    if (waiting > 0) Serve();
  }

  std::optional<MemoryReservation> TryAsWaiter(int64_t bytes) {
    if (waiting > 0) return std::nullopt;
    // It counts first, so that no waiter is served as if it were alone.
    ++awaited_;
    MemoryReservation memory(use_, 0, true);
    if (!memory.TryGrow(bytes)) return std::nullopt;
    return memory;
  }

  void Enqueue(const void* id, int64_t bytes, Then then) {
    {
      const MutexLock lock(mutex_);
      waiters_.push_back({id, bytes, std::move(then)});
      ++waiting;
    }
    Serve();
  }

  void Withdraw(const void* id) {
    {
      const MutexLock lock(mutex_);
      waiting -= static_cast<int64_t>(
          waiters_.remove_if([id](const Waiter& waiter) { return waiter.id == id; }));
    }
    Serve();
  }

  std::atomic<int64_t> share = 0;
  std::atomic<int64_t> held = 0;
  std::atomic<int64_t> waiting = 0;

 private:
  struct Waiter {
    const void* id;
    int64_t bytes;
    Then then;
  };

  int64_t Capacity() const { return IsMemoryShort() ? share / 4 : share.load(); }

  bool AddWithin(int64_t capacity, int64_t bytes) {
    for (int64_t before = held; before + bytes <= capacity;) {
      if (held.compare_exchange_weak(before, before + bytes)) return true;
    }
    return false;
  }

  /// One thread serves at a time, so a waiter that drops what it gets causes no recursion. That
  /// thread looks again after each waiter, and so sees what others have freed meanwhile.
  void Serve() {
    const int64_t capacity = Capacity();
    MutexLock lock(mutex_);
    if (std::exchange(is_serving_, true)) return;
    while (!waiters_.empty()) {
      const int64_t bytes = waiters_.front().bytes;
      if (!AddWithin(capacity, bytes)) {
        if (awaited_ > 0) break;
        held += bytes;
      }
      ++awaited_;
      --waiting;
      Then then = std::move(waiters_.front().then);
      waiters_.pop_front();
      lock.unlock();
      then(MemoryReservation(use_, bytes, true));
      then = nullptr;
      lock.lock();
    }
    is_serving_ = false;
  }

  MemoryUse use_{};
  std::atomic<int64_t> awaited_ = 0;  ///< Live reservations that came from Wait or WhenFree.
  Mutex mutex_;
  std::list<Waiter> waiters_ GUARDED_BY(mutex_);
  bool is_serving_ GUARDED_BY(mutex_) = false;
};

std::string_view NameOf(MemoryUse use) { return kShareRules[static_cast<size_t>(use)].name; }

std::array<int64_t, kMemoryUses> DivideMemory(const MemoryLimit& limit) {
  std::array<int64_t, kMemoryUses> shares{};
  std::array<size_t, kMemoryUses> order{};
  int64_t percent = 0;
  for (size_t i = 0; i < kMemoryUses; ++i) {
    const auto given = limit.ceilings.find(static_cast<MemoryUse>(i));
    shares[i] = given != limit.ceilings.end() ? given->second : kShareRules[i].ceiling_mib << 20;
    order[i] = i;
    percent += kShareRules[i].percent;
  }
  if (limit.bytes == 0) return shares;
  int64_t left = (std::max(limit.bytes, kLeastMemoryLimit) - kProgramBytes) / 100 * percent;
  std::array<int64_t, kMemoryUses> of_excess{};
  for (size_t i = 0; i < kMemoryUses; ++i) {
    const int64_t excess = std::max<int64_t>(limit.bytes - kAmpleBytes, 0);
    of_excess[i] = std::min(shares[i], excess / 100 * kShareRules[i].percent_of_excess);
    shares[i] -= of_excess[i];
    left -= of_excess[i];
  }
  // Those who reach their ceilings first come first, and leave the rest to the others.
  std::ranges::sort(order, {}, [&](size_t i) { return shares[i] / kShareRules[i].percent; });
  for (const size_t i : order) {
    const int64_t share = std::min(shares[i], left / percent * kShareRules[i].percent);
    shares[i] = of_excess[i] + share;
    left -= share;
    percent -= kShareRules[i].percent;
  }
  return shares;
}

void SetMemoryLimit(const MemoryLimit& limit) {
  memory_limit_bytes = limit.bytes;
  for (int use = 0; const int64_t share : DivideMemory(limit))
    MemoryAccount::Of(static_cast<MemoryUse>(use++)).share = share;
}

int64_t MemoryLimitBytes() { return memory_limit_bytes; }

void OnMemoryShortage(void (*release)()) { release_free_pages = release; }

int64_t ResidentBytes() {
  const int file = ::open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
  if (file < 0) return 0;
  char text[128] = {};
  const ssize_t size = ::read(file, text, sizeof text - 1);
  ::close(file);
  const char* pages = size > 0 ? std::strchr(text, ' ') : nullptr;
  return pages == nullptr ? 0 : std::strtoll(pages, nullptr, 10) * ::sysconf(_SC_PAGESIZE);
}

bool IsMemoryShort() {
  using std::chrono::steady_clock;
  static std::atomic<steady_clock::time_point> next_look;
  static std::atomic<bool> is_short = false;
  const int64_t limit = memory_limit_bytes;
  if (limit == 0) return false;
  const auto now = steady_clock::now();
  auto due = next_look.load();
  if (now < due || !next_look.compare_exchange_strong(due, now + std::chrono::milliseconds(20)))
    return is_short;
  int64_t resident = ResidentBytes();
  if (const auto release = release_free_pages.load(); release && resident > limit / 10 * 7) {
    release();
    resident = ResidentBytes();
  }
  return is_short = resident > limit / 10 * 8;
}

int64_t MemoryShareOf(MemoryUse use) { return MemoryAccount::Of(use).share; }

int64_t MemoryReservedBy(MemoryUse use) { return MemoryAccount::Of(use).held; }

int64_t MemoryHeldBy(MemoryUse use) {
  int64_t held = MemoryReservedBy(use);
  MemoryGauges& gauges = AllGauges();
  const MutexLock lock(gauges.mutex);
  for (const MemoryGauge* gauge : gauges.all) held += gauge->use_ == use ? gauge->read_() : 0;
  return held;
}

int64_t MemoryWaitersOf(MemoryUse use) { return MemoryAccount::Of(use).waiting; }

std::optional<MemoryReservation> MemoryReservation::Try(MemoryUse use, int64_t bytes,
                                                        int64_t leaving) {
  if (!MemoryAccount::Of(use).TryAdd(bytes, leaving)) return std::nullopt;
  return MemoryReservation(use, bytes, false);
}

MemoryReservation MemoryReservation::Take(MemoryUse use, int64_t bytes) {
  MemoryAccount::Of(use).held += bytes;
  return {use, bytes, false};
}

std::optional<MemoryReservation> MemoryReservation::Wait(MemoryUse use, int64_t bytes,
                                                         const std::function<bool()>& gives_up) {
  MemoryAccount& account = MemoryAccount::Of(use);
  if (auto at_once = account.TryAsWaiter(bytes)) return at_once;
  struct Slot {
    Mutex mutex;
    std::condition_variable filled;
    std::optional<MemoryReservation> memory GUARDED_BY(mutex);
  };
  const auto slot = std::make_shared<Slot>();
  account.Enqueue(slot.get(), bytes, [slot](MemoryReservation memory) {
    const MutexLock lock(slot->mutex);
    slot->memory = std::move(memory);
    slot->filled.notify_one();
  });
  const Waiting waiting;
  do {
    MutexLock lock(slot->mutex);
    if (!slot->memory) slot->filled.wait_for(lock, std::chrono::milliseconds(100));
    if (slot->memory) return std::exchange(slot->memory, std::nullopt);
  } while (!gives_up || !gives_up());
  account.Withdraw(slot.get());
  return std::nullopt;
}

void MemoryReservation::WhenFree(MemoryUse use, int64_t bytes,
                                 std::function<void(MemoryReservation)> then) {
  MemoryAccount& account = MemoryAccount::Of(use);
  if (auto at_once = account.TryAsWaiter(bytes)) return then(*std::move(at_once));
  account.Enqueue(nullptr, bytes, std::move(then));
}

MemoryReservation::~MemoryReservation() {
  if (bytes_ != 0 || was_awaited_) MemoryAccount::Of(use_).Release(bytes_, was_awaited_);
}

void MemoryReservation::Resize(int64_t bytes) {
  const int64_t more = bytes - std::exchange(bytes_, bytes);
  if (more > 0) MemoryAccount::Of(use_).held += more;
  if (more < 0) MemoryAccount::Of(use_).Release(-more, false);
}

bool MemoryReservation::TryGrow(int64_t more) {
  if (!MemoryAccount::Of(use_).TryAdd(more, 0)) return false;
  bytes_ += more;
  return true;
}

MemoryGauge::MemoryGauge(MemoryUse use, std::function<int64_t()> read)
    : use_(use), read_(std::move(read)) {
  MemoryGauges& gauges = AllGauges();
  const MutexLock lock(gauges.mutex);
  gauges.all.insert(this);
}

MemoryGauge::~MemoryGauge() {
  MemoryGauges& gauges = AllGauges();
  const MutexLock lock(gauges.mutex);
  gauges.all.erase(this);
}

}  // namespace tarn
