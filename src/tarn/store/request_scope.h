#pragma once

#include <atomic>
#include <utility>

namespace tarn {

/// Why a request is sent to a store. When a store is busy, the earlier ones go first.
enum class Purpose {
  kJournal,  ///< A write waits for it to be acknowledged.
  kRead,     ///< Scans, replays and fetches.
  kOther,    ///< Such as DDL, backups and key snapshots.
  kRound,
  kMaintenance,  ///< Compaction, expiry, purges and the moving of segments.
};

inline constexpr const char* kPurposeNames[] = {"journal", "read", "other", "round", "maintenance"};

/// Says what this thread's requests to stores are for, as long as it lives. Work that the thread
/// hands on through concurrent_requests.h goes with it.
class RequestScope {
 public:
  struct Context {
    Purpose purpose = Purpose::kOther;
    /// Once it is set, a request that fails is not tried again. It outlives all work of the scope.
    const std::atomic<bool>* stop = nullptr;
  };

  explicit RequestScope(Context context) : outer_(std::exchange(Current(), context)) {}
  explicit RequestScope(Purpose purpose, const std::atomic<bool>* stop = nullptr)
      : RequestScope(Context{purpose, stop}) {}
  RequestScope(const RequestScope&) = delete;
  ~RequestScope() { Current() = outer_; }

  static Context& Current() {
    thread_local Context context;
    return context;
  }

 private:
  const Context outer_;
};

}  // namespace tarn
