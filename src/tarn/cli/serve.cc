#include "tarn/base/log_fields.h"
#include "tarn/cli/commands.h"
#include "tarn/cli/settings.h"
#include "tarn/cli/stop_signal.h"
#include "tarn/cli/terminal.h"
#include "tarn/server/node.h"

namespace tarn::cli {

Status Serve(const ServeArgs& args) {
  if (args.list_settings) return PrintResult(SettingsAsMarkdown());
  ARROW_ASSIGN_OR_RAISE(const ServerConfig config, ConfigOf(args));
  if (config.logs_json) LogAsJson();
  PrepareToServe();
  ARROW_ASSIGN_OR_RAISE(const auto node, Node::Start(config));
  while (!AwaitStop(std::chrono::hours(1))) {
  }
  LogInfo("stopping");
  ARROW_RETURN_NOT_OK(
      WithContext(node->Stop(), "the journal holds all writes, but the last checkpoint failed"));
  LogInfo("stopped");
  return Status::OK();
}

}  // namespace tarn::cli
