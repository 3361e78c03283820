#include "tarn/store/concurrent_requests.h"

#include <array>
#include <mutex>

#include "tarn/base/parallel.h"
#include "tarn/store/object_store.h"
#include "tarn/store/request_scope.h"

namespace tarn {
namespace {

/// Each purpose has threads of its own, so that slow maintenance leaves some to the readers. They
/// start when they are needed, and end with the process.
Executor& RequestThreads(Purpose purpose) {
  constexpr int kMostWaiting = 128;
  static std::array<std::once_flag, std::size(kPurposeNames)> started;
  static std::array<ThreadPool*, std::size(kPurposeNames)> pools;
  const auto index = static_cast<size_t>(purpose);
  std::call_once(started[index], [&] {
    const int cores = static_cast<int>(std::thread::hardware_concurrency());
    pools[index] =
        new ThreadPool(fmt::format("store {}", kPurposeNames[index]), std::clamp(cores, 2, 8),
                       ThreadPool::Priority::kNormal, kMostWaiting);
  });
  return *pools[index];
}

}  // namespace

Status ForEachAtOnce(std::string_view location, size_t count,
                     const std::function<Status(size_t)>& body, size_t width) {
  if (count < 2 || !IsRemoteUri(location)) {
    for (size_t i = 0; i < count; ++i) ARROW_RETURN_NOT_OK(body(i));
    return Status::OK();
  }
  const RequestScope::Context context = RequestScope::Current();
  return InParallel(&RequestThreads(context.purpose), width, count, [&](size_t i) {
    const RequestScope scope(context);
    // What throws here is a parser of what the store gave.
    return Catching(Code::kCorrupt, location, [&] { return body(i); });
  });
}

Status AllAtOnce(std::string_view location, const std::vector<std::function<Status()>>& steps) {
  return ForEachAtOnce(location, steps.size(), [&](size_t i) { return steps[i](); });
}

struct Background::State {
  /// Null if another thread has taken it.
  std::function<Status()> Take() {
    const MutexLock lock(mutex);
    is_running = is_running || work != nullptr;
    return std::exchange(work, nullptr);
  }

  /// With `runs`, does the work unless it has begun. Otherwise it drops it.
  void Finish(bool runs) {
    std::function<Status()> taken = Take();
    if (taken == nullptr) return;
    Status outcome;
    if (runs) outcome = Catching(Code::kCorrupt, "a request failed", taken);
    taken = nullptr;
    const MutexLock lock(mutex);
    status = std::move(outcome);
    is_running = false;
    ended.notify_all();
  }

  Status AwaitEnd() {
    MutexLock lock(mutex);
    if (is_running) {
      const Waiting waiting;
      while (is_running) ended.wait(lock);
    }
    return status;
  }

  Mutex mutex;
  std::condition_variable ended;
  std::function<Status()> work GUARDED_BY(mutex);
  bool is_running GUARDED_BY(mutex) = false;
  Status status GUARDED_BY(mutex);
};

Background::Background(bool has_thread, std::function<Status()> work)
    : state_(std::make_shared<State>()) {
  state_->mutex.AssumeHeld();  // No other thread has the state yet.
  state_->work = std::move(work);
  if (!has_thread) return;
  const RequestScope::Context context = RequestScope::Current();
  RequestThreads(context.purpose).Post([state = state_, context] {
    const RequestScope scope(context);
    state->Finish(true);
  });
}

Background::~Background() {
  if (state_ == nullptr) return;
  state_->Finish(false);
  (void)state_->AwaitEnd();
}

Status Background::Await() {
  state_->Finish(true);
  return state_->AwaitEnd();
}

}  // namespace tarn
