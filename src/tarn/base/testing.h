#pragma once

// Matchers and fakes for unit tests.

#include <cstdlib>
#include <deque>
#include <map>
#include <random>

#include <gmock/gmock.h>

#include "tarn/base/clock.h"
#include "tarn/base/executor.h"
#include "tarn/base/random.h"
#include "tarn/base/status.h"

namespace tarn {

inline Status StatusOf(const Status& status) { return status; }

template <typename T>
Status StatusOf(const Result<T>& result) {
  return result.status();
}

/// Throws, and so fails the test, if there was an error.
inline void Must(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

template <typename T>
T Must(Result<T> result) {
  Must(result.status());
  return std::move(result).ValueUnsafe();
}

/// Whether a Status or a Result is a failure of this kind, with these words in its message.
template <typename T>
testing::AssertionResult Fails(const T& outcome, Code code, std::string_view words) {
  const Status status = StatusOf(outcome);
  if (CodeOf(status) == code && status.message().find(words) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "the outcome is " << status.ToString();
}

/// Time that moves, and tasks that run, only when the test says so.
class ManualExecutor final : public Executor, public Clock {
 public:
  int64_t NowMs() const override { return now_ms_ - set_back_ms_; }
  void Post(Task task) override { ready_.push_back(std::move(task)); }
  void Cancel(Timer timer) override { delayed_.erase(timer); }

  Timer PostAfter(Millis delay, Task task) override {
    const Timer timer{now_ms_ + delay.count(), ++timers_made_};
    delayed_.emplace(timer, std::move(task));
    return timer;
  }

  void RunReady() {
    while (!ready_.empty()) {
      const Task task = std::move(ready_.front());
      ready_.pop_front();
      task();
    }
  }

  void Advance(Millis span) {
    const int64_t until = now_ms_ + span.count();
    for (RunReady(); !delayed_.empty() && delayed_.begin()->first.first <= until; RunReady()) {
      now_ms_ = std::max(now_ms_, delayed_.begin()->first.first);
      Post(std::move(delayed_.extract(delayed_.begin()).mapped()));
    }
    now_ms_ = until;
  }

  /// Moves the clock, and runs nothing. Forwards it is a pause of the process, and timers fall due.
  /// Back, it delays no timer, since a ThreadPool's go by a steady clock.
  void Jump(Millis span) { (span > Millis(0) ? now_ms_ : set_back_ms_) += std::abs(span.count()); }

  /// Forgets all tasks, as a crash does.
  void Clear() {
    ready_.clear();
    delayed_.clear();
  }

 private:
  int64_t now_ms_ = 1'700'000'000'000;  ///< For timers.
  int64_t set_back_ms_ = 0;
  uint64_t timers_made_ = 0;
  std::deque<Task> ready_;
  std::map<Timer, Task> delayed_;
};

class SeededRandom final : public Random {
 public:
  explicit SeededRandom(uint64_t seed) : engine_(seed) {}
  uint64_t Next() override { return engine_(); }
  size_t Below(size_t bound) { return Next() % bound; }

 private:
  std::mt19937_64 engine_;
};

}  // namespace tarn
