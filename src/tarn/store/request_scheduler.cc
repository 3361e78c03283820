#include "tarn/store/request_scheduler.h"

#include <algorithm>
#include <array>
#include <condition_variable>
#include <map>
#include <thread>

#include "tarn/base/executor.h"
#include "tarn/base/mutex.h"
#include "tarn/base/random.h"
#include "tarn/base/text.h"
#include "tarn/store/request_metrics.h"

namespace tarn {
namespace {

constexpr size_t kPurposes = std::size(kPurposeNames);

/// The requests that are under way to one store. Thread-safe.
class StoreGate {
 public:
  static StoreGate& Of(const std::string& store) {
    static Mutex mutex;
    static auto& gates = *new std::map<std::string, StoreGate>();  // Threads may outlive main.
    const MutexLock lock(mutex);
    return gates[store];
  }

  void Enter(size_t purpose) {
    MutexLock lock(mutex_);
    while (!MayStart(purpose)) freed_[purpose].wait(lock);
    ++under_way_[purpose];
    ++total_;
  }

  void Leave(size_t purpose) {
    const MutexLock lock(mutex_);
    --under_way_[purpose];
    --total_;
    for (size_t i = 0; i < kPurposes; ++i) {
      if (MayStart(i)) freed_[i].notify_one();
    }
  }

 private:
  /// The less urgent a request, the fewer may be under way when it starts. A few of each purpose
  /// always may, so that none starves.
  bool MayStart(size_t purpose) const REQUIRES(mutex_) {
    constexpr std::array<int, kPurposes> kBelow{192, 160, 128, 128, 48};
    constexpr int kAlways = 8;
    return under_way_[purpose] < kAlways || total_ < kBelow[purpose];
  }

  Mutex mutex_;
  std::array<std::condition_variable, kPurposes> freed_;
  std::array<int, kPurposes> under_way_ GUARDED_BY(mutex_) = {};
  int total_ GUARDED_BY(mutex_) = 0;
};

/// Doubles from 50 ms to a second. Half of it is by chance, so that requests which failed together
/// do not come back together.
Millis BackOff(int failures) {
  const int64_t most = std::min<int64_t>(int64_t{25} << std::min(failures, 6), 1000);
  return Millis(most / 2 + SystemRandom().NextId() % (most / 2 + 1));
}

/// False if the work is stopped meanwhile.
bool Pause(Millis time, const std::atomic<bool>* stop) {
  constexpr Millis kStep(50);
  for (; stop == nullptr || !*stop; time -= kStep) {
    if (time <= Millis(0)) return true;
    std::this_thread::sleep_for(std::min(time, kStep));
  }
  return false;
}

}  // namespace

void Attempt::NoteResponse(long http_status, std::string_view retry_after_header) {
  if (http_status == 429 || http_status == 503) {
    failure = Failure::kThrottled;
  } else if (http_status == 408 || (http_status >= 500 && http_status != 501)) {
    failure = Failure::kBroken;
  }
  retry_after = std::chrono::seconds(
      std::clamp<int64_t>(ParseNumber<int64_t>(retry_after_header).value_or(0), 0, 3600));
}

Millis FirstTimeout(Millis timeout) {
  return std::min(timeout, std::max(timeout / 10, Millis(1000)));
}

Status Schedule(const StoreRequest& request, const std::function<Status(Attempt&)>& send) {
  using enum Attempt::Failure;
  using Steady = std::chrono::steady_clock;
  constexpr int kTriesUnreachable = 4, kTriesBroken = 10;
  const RequestScope::Context context = RequestScope::Current();
  const auto purpose = static_cast<size_t>(context.purpose);
  StoreGate& gate = StoreGate::Of(request.store);
  const Waiting waiting;
  // A request keeps its place while it pauses, so a store that throttles gets fewer of them.
  gate.Enter(purpose);
  const auto deadline = Steady::now() + request.timeout;
  Status status;
  for (int tries = 1, unreachable = 0, broken = 0;; ++tries) {
    Attempt attempt{.is_first = tries == 1};
    const auto start = Steady::now();
    status = Catching(Code::kStorage, request.store, [&] { return send(attempt); });
    RecordStoreRequest(request, context.purpose, attempt, status, Steady::now() - start);
    if (status.ok()) break;
    const Millis pause = attempt.retry_after + BackOff(tries);
    const bool goes_on = attempt.failure == kUnreachable ? ++unreachable < kTriesUnreachable
                         : attempt.failure == kBroken    ? ++broken < kTriesBroken
                                                         : attempt.failure == kThrottled;
    const bool has_time = (attempt.failure != kThrottled && attempt.retry_after == Millis(0)) ||
                          Steady::now() + pause < deadline;
    if (!goes_on || !has_time || !Pause(pause, context.stop)) break;
  }
  gate.Leave(purpose);
  return status;
}

}  // namespace tarn
