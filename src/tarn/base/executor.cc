#include "tarn/base/executor.h"

#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>
#include <utility>

namespace tarn {
namespace {

int64_t SteadyMicros() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::microseconds>(now).count();
}

/// For the calling thread alone. A nice value only shrinks its share. Since Linux 6.12, a long time
/// slice also lets a thread with the usual one take the core as soon as it wakes.
void GiveWayToOthers() {
  ::setpriority(PRIO_PROCESS, 0, ::getpriority(PRIO_PROCESS, 0) + 5);
  if (::sched_getscheduler(0) != SCHED_OTHER) return;
  // The kernel's struct sched_attr, which older C libraries lack.
  struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t slice_ns, deadline, period;
  } attributes{.size = sizeof attributes,
               .policy = SCHED_OTHER,
               .nice = ::getpriority(PRIO_PROCESS, 0),
               .slice_ns = 20'000'000};
  ::syscall(SYS_sched_setattr, 0, &attributes, 0);
}

/// The pool in which this thread holds a place that it can give up.
thread_local ThreadPool* place_holder = nullptr;

}  // namespace

ThreadPool::ThreadPool(const std::string& name, int threads, Priority priority, int most_waiting)
    : name_(name.substr(0, 15)), places_(threads), most_threads_(threads + most_waiting) {
  const MutexLock lock(mutex_);
  for (int i = 0; i < threads; ++i) StartThread(priority);
}

void ThreadPool::StartThread(Priority priority) {
  threads_.emplace_back([this, priority] {
    if (priority == Priority::kLow) GiveWayToOthers();
    if (std::cmp_greater(most_threads_, places_)) place_holder = this;
    Work();
  });
  pthread_setname_np(threads_.back().native_handle(), name_.c_str());
  ++idle_;
}

void ThreadPool::KeepOneIdle() {
  if (idle_ > 0 || running_ >= places_ || threads_.size() >= most_threads_ || stopping_) return;
  try {
    StartThread(Priority::kNormal);
  } catch (const std::system_error&) {
    return;  // The system has no more threads to give, so tasks wait for those that there are.
  }
}

void ThreadPool::Post(Task task) {
  {
    const MutexLock lock(mutex_);
    if (stopped_) return;
    ready_.push_back(std::move(task));
  }
  wake_.notify_one();
}

Executor::Timer ThreadPool::PostAfter(Millis delay, Task task) {
  constexpr Millis kLongest = std::chrono::years(100);
  const MutexLock lock(mutex_);
  if (stopping_) return {};
  const Timer timer{SteadyMicros() + std::min(delay, kLongest).count() * 1000, ++timers_made_};
  delayed_.emplace(timer, std::move(task));
  if (timer.first < alarm_) {
    alarm_ = timer.first;
    wake_.notify_all();  // If only one thread were woken, it might then be given a long task.
  }
  return timer;
}

void ThreadPool::Cancel(Timer timer) {
  decltype(delayed_)::node_type dropped;  // Destroyed after the lock is released.
  const MutexLock lock(mutex_);
  dropped = delayed_.extract(timer);
}

void ThreadPool::Stop() {
  decltype(delayed_) delayed;
  decltype(ready_) late;
  MutexLock lock(mutex_);
  stopping_ = true;
  delayed.swap(delayed_);
  std::vector<std::thread> threads = std::exchange(threads_, {});
  if (retired_.joinable()) threads.push_back(std::move(retired_));
  lock.unlock();
  wake_.notify_all();
  for (std::thread& thread : threads) thread.join();
  lock.lock();
  stopped_ = true;
  late.swap(ready_);
}

void ThreadPool::Work() {
  MutexLock lock(mutex_);
  while (true) {
    const int64_t now = SteadyMicros();
    while (!delayed_.empty() && delayed_.begin()->first.first <= now) {
      ready_.push_back(std::move(delayed_.extract(delayed_.begin()).mapped()));
    }
    if (!ready_.empty() && running_ < places_) {
      Task task = std::move(ready_.front());
      ready_.pop_front();
      --idle_;
      ++running_;
      KeepOneIdle();
      if (place_holder != nullptr && !ready_.empty()) wake_.notify_one();
      lock.unlock();
      task();
      task = nullptr;
      lock.lock();
      --running_;
      ++idle_;
    } else if (stopping_ && ready_.empty()) {
      wake_.notify_all();
      return;
    } else if (idle_ > places_ && !stopping_) {
      --idle_;
      const auto self =
          std::ranges::find(threads_, std::this_thread::get_id(), &std::thread::get_id);
      std::thread earlier = std::exchange(retired_, std::move(*self));
      threads_.erase(self);
      lock.unlock();
      if (earlier.joinable()) earlier.join();
      return;
    } else {
      if (alarm_ <= now) alarm_ = delayed_.empty() ? INT64_MAX : delayed_.begin()->first.first;
      if (alarm_ == INT64_MAX) {
        wake_.wait(lock);
      } else {
        wake_.wait_for(lock, std::chrono::microseconds(alarm_ - now));
      }
    }
  }
}

Waiting::Waiting() : pool_(std::exchange(place_holder, nullptr)) {
  if (pool_ == nullptr) return;
  const MutexLock lock(pool_->mutex_);
  --pool_->running_;
  pool_->KeepOneIdle();
  if (!pool_->ready_.empty()) pool_->wake_.notify_one();
}

// It does not wait for a place, as the tasks that have them may need a lock that it holds.
Waiting::~Waiting() {
  if (pool_ == nullptr) return;
  place_holder = pool_;
  const MutexLock lock(pool_->mutex_);
  ++pool_->running_;
}

}  // namespace tarn
