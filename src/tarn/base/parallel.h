#pragma once

#include <algorithm>
#include <condition_variable>
#include <memory>

#include "tarn/base/executor.h"
#include "tarn/base/mutex.h"
#include "tarn/base/status.h"

namespace tarn {

/// Runs `body(0)` to `body(count - 1)` on this thread and on up to `width - 1` of `helpers`, and
/// returns when all that began have ended. None begins after a failure. It needs no helper to run.
inline Status InParallel(Executor* helpers, size_t width, size_t count,
                         const std::function<Status(size_t)>& body) {
  struct Shared {
    Mutex mutex;
    std::condition_variable ended;
    size_t next GUARDED_BY(mutex) = 0;
    size_t running GUARDED_BY(mutex) = 0;
    Status status GUARDED_BY(mutex);
  };
  const auto shared = std::make_shared<Shared>();
  const auto work = [shared, count, &body] {
    MutexLock lock(shared->mutex);
    while (shared->next < count && shared->status.ok()) {
      const size_t index = shared->next++;
      ++shared->running;
      lock.unlock();
      const Status status = Catching(Code::kUnknown, "a task failed", [&] { return body(index); });
      lock.lock();
      --shared->running;
      shared->status &= status;
    }
    shared->ended.notify_all();
  };
  for (size_t i = 1; helpers != nullptr && i < std::min(width, count); ++i) helpers->Post(work);
  work();
  MutexLock lock(shared->mutex);
  if (shared->running > 0) {
    const Waiting waiting;
    while (shared->running > 0) shared->ended.wait(lock);
  }
  return shared->status;
}

}  // namespace tarn
