#include <semaphore.h>
#include <sys/resource.h>

#include <csignal>

#include "tarn/base/logging.h"
#include "tarn/base/text.h"
#include "tarn/cli/commands.h"
#include "tarn/cli/settings.h"
#include "tarn/cli/terminal.h"
#include "tarn/server/node.h"

namespace tarn::cli {
namespace {

/// The usual soft limit of 1,024 is there for programs that use select().
void RaiseFileLimit() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

Status Serve(const ServeArgs& args) {
  if (args.list_settings) return PrintResult(SettingsAsMarkdown());
  ARROW_ASSIGN_OR_RAISE(const ServerConfig config, ConfigOf(args));
  RaiseFileLimit();
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // A handler and a semaphore, not sigwait: libraries start threads before main can block signals.
  static sem_t asked_to_stop;
  ::sem_init(&asked_to_stop, 0, 0);
  for (const int signal : {SIGTERM, SIGINT}) {
    std::signal(signal, [](int caught) {
      std::signal(caught, SIG_DFL);  // A second one ends the process at once, which is safe too.
      ::sem_post(&asked_to_stop);
    });
  }

  ARROW_ASSIGN_OR_RAISE(const auto node, Node::Start(config));
  while (::sem_wait(&asked_to_stop) != 0) {
  }
  LogInfo("stopping");
  ARROW_RETURN_NOT_OK(
      WithContext(node->Stop(), "the journal holds all writes, but the last checkpoint failed"));
  LogInfo("stopped");
  return Status::OK();
}

}  // namespace tarn::cli
