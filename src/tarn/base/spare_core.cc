#include "tarn/base/spare_core.h"

#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <filesystem>
#include <thread>

#include "tarn/base/text.h"

namespace tarn {
namespace {

constexpr std::chrono::milliseconds kLongestWritePause(100);

std::chrono::nanoseconds SinceBoot() { return std::chrono::steady_clock::now().time_since_epoch(); }

std::atomic<std::chrono::nanoseconds> last_small_write;
std::atomic<int> wants_spare_core = 0;

/// The main thread's cores stand for the process's, as `taskset` may change them at any time.
void SetCoresOfBackgroundThreads(bool spares_one) {
  cpu_set_t cores;
  if (::sched_getaffinity(::getpid(), sizeof cores, &cores) != 0 || CPU_COUNT(&cores) < 2) return;
  int last = CPU_SETSIZE - 1;
  while (CPU_ISSET(last, &cores) == 0) --last;
  if (spares_one) CPU_CLR(last, &cores);
  const int usual_nice = ::getpriority(PRIO_PROCESS, ::getpid());
  std::error_code error;
  for (std::filesystem::directory_iterator task("/proc/self/task", error), end;
       !error && task != end; task.increment(error)) {
    const auto id = ParseNumber<pid_t>(task->path().filename().native());
    if (id && ::getpriority(PRIO_PROCESS, *id) > usual_nice)
      ::sched_setaffinity(*id, sizeof cores, &cores);
  }
}

}  // namespace

void StartSparingACore() {
  std::thread thread([] {
    while (true) {
      wants_spare_core.wait(0);
      SetCoresOfBackgroundThreads(true);
      while (SinceBoot() < last_small_write.load() + kLongestWritePause)
        std::this_thread::sleep_for(kLongestWritePause);
      wants_spare_core = 0;
      SetCoresOfBackgroundThreads(false);
    }
  });
  ::pthread_setname_np(thread.native_handle(), "spare core");
  thread.detach();
}

void NoteSmallWrite() {
  const auto now = SinceBoot();
  if (now < last_small_write.exchange(now) + kLongestWritePause &&
      wants_spare_core.exchange(1) == 0)
    wants_spare_core.notify_one();
}

}  // namespace tarn
