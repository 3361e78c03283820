#pragma once

// The memory of this process, divided among those who hold much of it.
//
// Each use has a share of its own, so no use waits for another's memory. Caches and queues size
// themselves by their shares. Work reserves what it will hold, and waits, spills or goes without
// when its share is taken. All of this is thread-safe, and takes no lock unless somebody waits.

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string_view>
#include <utility>

namespace tarn {

enum class MemoryUse {
  kRequests,        ///< Arriving from clients, or not yet answered.
  kResponses,       ///< Made, and not yet read by their clients.
  kUploads,         ///< Bodies of HTTP requests that are being turned into batches.
  kScans,           ///< Scans and replays: their keys, sorts and decoded rows.
  kLog,             ///< The journal's queue, and the tails that are not yet in segments.
  kLogCache,        ///< Large batches that have just been written.
  kRemoteLogCache,  ///< Blocks of remote segments.
  kKeys,            ///< RocksDB's caches and write buffers.
  kHotRows,         ///< Hash tables of rows that are in RocksDB, or on their way there.
  kUpserts,         ///< Changes of keys, from their decoding until they are durable.
  kWriters,         ///< The sequence numbers of idempotent writers.
  kRounds,          ///< Tiering's rows and encoders.
  kCompaction,      ///< Rewrites of lakes' files, and their sorts.
  kObjectCache,     ///< Manifests, footers and small files of object stores.
  kReadAhead,       ///< Fetched from a store before it is needed.
  kWriteBehind,     ///< On its way to a store, while its writer goes on.
};

inline constexpr size_t kMemoryUses = static_cast<size_t>(MemoryUse::kWriteBehind) + 1;

/// The least limit whose shares are large enough to work with.
inline constexpr int64_t kLeastMemoryLimit = 256 << 20;

/// As metrics label it.
std::string_view NameOf(MemoryUse use);

struct MemoryLimit {
  int64_t bytes = 0;  ///< Of resident memory. With 0 there is none, and each share is its ceiling.
  /// They replace the built-in ones. What a ceiling keeps a use from taking goes to the others.
  std::map<MemoryUse, int64_t> ceilings;
};

/// The share of each use, in the order of MemoryUse.
std::array<int64_t, kMemoryUses> DivideMemory(const MemoryLimit& limit);

/// For the whole process, before anything has sized itself by its share.
void SetMemoryLimit(const MemoryLimit& limit);
int64_t MemoryLimitBytes();

/// `release` makes the allocators give their free pages back. It is called when resident memory
/// nears the limit.
void OnMemoryShortage(void (*release)());
/// Whether resident memory is near the limit, whatever has been reserved. Reservations then get
/// only a quarter of each share. It asks the system at most every few milliseconds.
bool IsMemoryShort();
int64_t ResidentBytes();

/// How many bytes this use may hold.
int64_t MemoryShareOf(MemoryUse use);
/// What its reservations hold. It takes no lock.
int64_t MemoryReservedBy(MemoryUse use);
/// What its reservations and its gauges hold.
int64_t MemoryHeldBy(MemoryUse use);
/// How many wait for its share.
int64_t MemoryWaitersOf(MemoryUse use);

/// Bytes of a use's share, which go back when this is destroyed. One thread at a time may use it.
///
/// Waiters are served in order, each when its bytes fit. One whose bytes do not fit is served once
/// no other reservation that was waited for is left in its use, so even the largest gets its turn.
/// Therefore waiting cannot deadlock, as long as the holder of such a reservation
///  - waits for no second one of that use, nor for one that comes earlier in MemoryUse, and
///  - needs no lock or thread that a waiter holds, in order to finish.
class MemoryReservation {
 public:
  /// Holds nothing, and cannot be resized.
  MemoryReservation() = default;

  /// Never waits. Nothing if fewer than `leaving` bytes of the share would then be free, or if
  /// others wait. One who passes what it holds already leaves something for those who come later.
  static std::optional<MemoryReservation> Try(MemoryUse use, int64_t bytes, int64_t leaving = 0);
  /// Never waits or fails: it counts memory that is held already, or that something else bounds.
  static MemoryReservation Take(MemoryUse use, int64_t bytes = 0);
  /// Blocks, as a thread that is Waiting. Nothing if `gives_up`, which it asks now and then, says
  /// so.
  static std::optional<MemoryReservation> Wait(MemoryUse use, int64_t bytes,
                                               const std::function<bool()>& gives_up = nullptr);
  /// Waits without a thread. `then` runs in this call, or later on a thread that frees memory and
  /// may hold any lock. So it should only post a task, and own all that it refers to.
  static void WhenFree(MemoryUse use, int64_t bytes, std::function<void(MemoryReservation)> then);

  MemoryReservation(MemoryReservation&& other) noexcept { Swap(other); }
  MemoryReservation& operator=(MemoryReservation&& other) noexcept {
    MemoryReservation(std::move(other)).Swap(*this);
    return *this;
  }
  ~MemoryReservation();

  int64_t bytes() const { return bytes_; }
  /// Never waits or fails, as Take.
  void Resize(int64_t bytes);
  /// Adds `more` if Try would give it. Otherwise its holder should spill.
  bool TryGrow(int64_t more);

 private:
  friend class MemoryAccount;

  MemoryReservation(MemoryUse use, int64_t bytes, bool was_awaited)
      : use_(use), bytes_(bytes), was_awaited_(was_awaited) {}
  void Swap(MemoryReservation& other) noexcept {
    std::swap(use_, other.use_);
    std::swap(bytes_, other.bytes_);
    std::swap(was_awaited_, other.was_awaited_);
  }

  MemoryUse use_{};
  int64_t bytes_ = 0;
  bool was_awaited_ = false;
};

/// Shows in the metrics what a holder has that keeps within its share by a count of its own.
/// `read` is called on any thread while this lives, so declare it after all that it reads.
class MemoryGauge {
 public:
  MemoryGauge(MemoryUse use, std::function<int64_t()> read);
  MemoryGauge(const MemoryGauge&) = delete;
  ~MemoryGauge();

 private:
  friend int64_t MemoryHeldBy(MemoryUse use);

  const MemoryUse use_;
  const std::function<int64_t()> read_;
};

}  // namespace tarn
