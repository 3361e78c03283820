#include "tarn/base/memory_step.h"

#include <algorithm>
#include <array>
#include <utility>

#include "tarn/base/mutex.h"

namespace tarn {

struct MemoryStep::Running {
  static Running& Of(MemoryUse use) {
    static auto* const all = new std::array<Running, kMemoryUses>();  // Threads may outlive main.
    return (*all)[static_cast<size_t>(use)];
  }

  Mutex mutex;
  Starts starts GUARDED_BY(mutex);
};

std::unique_ptr<MemoryStep> MemoryStep::Begin(MemoryUse use, int64_t bytes,
                                              const std::function<bool()>& gives_up) {
  std::unique_ptr<MemoryStep> step(new MemoryStep(use));
  if (!step->Start(true)) {
    auto memory = MemoryReservation::Wait(
        use, bytes, [&] { return (gives_up && gives_up()) || step->Start(true); });
    if (memory) {
      step->memory_ = *std::move(memory);
      step->Start(false);
      return step;
    }
  }
  if (!step->has_started_) return nullptr;
  step->memory_ = MemoryReservation::Take(use, bytes);
  return step;
}

bool MemoryStep::Start(bool only_if_others_stall) {
  Running& running = Running::Of(use_);
  const MutexLock lock(running.mutex);
  const auto now = std::chrono::steady_clock::now();
  if (only_if_others_stall &&
      (running.starts.empty() || now - *running.starts.rbegin() < std::chrono::seconds(1) ||
       ResidentBytes() > MemoryLimitBytes() / 10 * 6))
    return false;
  start_ = running.starts.insert(now);
  return has_started_ = true;
}

MemoryStep::~MemoryStep() {
  if (!has_started_) return;
  Running& running = Running::Of(use_);
  const MutexLock lock(running.mutex);
  running.starts.erase(start_);
}

void MemoryStep::GrowTo(int64_t bytes) { memory_.Resize(std::max(memory_.bytes(), bytes)); }

}  // namespace tarn
