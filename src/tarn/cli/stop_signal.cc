#include "tarn/cli/stop_signal.h"

#include <semaphore.h>
#include <sys/resource.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>

#include <arrow/memory_pool.h>

#include "tarn/base/spare_core.h"

namespace tarn::cli {
namespace {

// A handler and a semaphore, not sigwait: libraries start threads before main can block signals.
sem_t asked_to_stop;

/// The usual soft limit of 1,024 is there for programs that use select().
void RaiseFileLimit() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

void PrepareToServe() {
  // With Arrow's default allocator, a tiering round takes more memory.
  ::setenv("ARROW_DEFAULT_MEMORY_POOL", "jemalloc", 0);
  // Otherwise a tiering round leaves a second's worth of freed memory with the allocator.
  (void)arrow::jemalloc_set_decay_ms(250);
  RaiseFileLimit();
  StartSparingACore();
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  ::sem_init(&asked_to_stop, 0, 0);
  for (const int signal : {SIGTERM, SIGINT}) {
    std::signal(signal, [](int caught) {
      std::signal(caught, SIG_DFL);  // A second signal ends the process at once, which is safe too.
      ::sem_post(&asked_to_stop);
    });
  }
}

bool AwaitStop(Millis wait) {
  const int64_t until = SystemClock().NowMs() + wait.count();
  const timespec deadline{until / 1000, until % 1000 * 1'000'000};
  while (::sem_timedwait(&asked_to_stop, &deadline) != 0) {
    if (errno != EINTR) return false;
  }
  ::sem_post(&asked_to_stop);
  return true;
}

}  // namespace tarn::cli
