#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "tarn/base/clock.h"
#include "tarn/base/mutex.h"

namespace tarn {

using Task = std::function<void()>;

/// Runs tasks, never inside the call that posts them. Thread-safe.
///
/// Tasks hold plain pointers to the components that post them, so the owner of both stops the
/// executor before it destroys the components.
class Executor {
 public:
  /// Names a delayed task. The default value names none.
  using Timer = std::pair<int64_t, uint64_t>;

  virtual ~Executor() = default;
  virtual void Post(Task task) = 0;
  virtual Timer PostAfter(Millis delay, Task task) = 0;
  /// Drops a delayed task, unless it is already due.
  virtual void Cancel(Timer timer) = 0;
};

/// Runs up to `threads` tasks at a time. With one, tasks start in the order they were posted.
///
/// With `most_waiting`, that many more tasks may be under way, as long as they are Waiting.
class ThreadPool final : public Executor {
 public:
  enum class Priority { kNormal, kLow };

  ThreadPool(const std::string& name, int threads, Priority priority = Priority::kNormal,
             int most_waiting = 0);
  ~ThreadPool() override { Stop(); }

  void Post(Task task) override;
  Timer PostAfter(Millis delay, Task task) override;
  void Cancel(Timer timer) override;

  /// Runs the ready tasks and those that they post, and drops the delayed ones. Later posts are
  /// dropped too.
  void Stop();

 private:
  friend class Waiting;

  void StartThread(Priority priority) REQUIRES(mutex_);
  /// Sees to it that a thread is idle if another task could start. Only the pool's own threads call
  /// this, so that a new one inherits their priority.
  void KeepOneIdle() REQUIRES(mutex_);
  void Work();

  const std::string name_;
  const int places_;
  const size_t most_threads_;

  Mutex mutex_;
  std::condition_variable wake_;
  std::deque<Task> ready_ GUARDED_BY(mutex_);
  std::map<Timer, Task> delayed_ GUARDED_BY(mutex_);
  uint64_t timers_made_ GUARDED_BY(mutex_) = 0;
  /// When idle threads wake. It outlasts a cancelled timer, so that the next need not wake them.
  int64_t alarm_ GUARDED_BY(mutex_) = INT64_MAX;
  bool stopping_ GUARDED_BY(mutex_) = false;
  bool stopped_ GUARDED_BY(mutex_) = false;
  int running_ GUARDED_BY(mutex_) = 0;  ///< Tasks that are not Waiting.
  int idle_ GUARDED_BY(mutex_) = 0;     ///< Threads with no task.
  std::vector<std::thread> threads_ GUARDED_BY(mutex_);
  std::thread retired_ GUARDED_BY(mutex_);  ///< The last that ended as one too many.
};

/// While it lives, this thread waits for something other than a CPU, such as an object store. If it
/// is of a pool that allows for that, another task may take its place.
class Waiting {
 public:
  Waiting();
  Waiting(const Waiting&) = delete;
  ~Waiting();

 private:
  ThreadPool* const pool_;
};

}  // namespace tarn
