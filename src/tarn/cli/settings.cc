#include "tarn/cli/settings.h"

#include "tarn/base/text.h"
#include "tarn/cli/terminal.h"

namespace tarn::cli {

Result<ServerConfig> ConfigOf(const ServeArgs& args) {
  Properties values;
  if (args.config_file) {
    ARROW_ASSIGN_OR_RAISE(Input input, Input::Open(*args.config_file));
    ARROW_ASSIGN_OR_RAISE(const std::string text, input.ReadAll());
    ARROW_ASSIGN_OR_RAISE(values, ParseConfigYaml(text, *args.config_file));
  }
  for (const std::string& setting : args.settings) {
    const size_t equals = setting.find('=');
    if (equals == std::string::npos)
      return Error(Code::kInvalidConfig, "-D takes key=value, not {}", Excerpt(setting));
    values[setting.substr(0, equals)] = setting.substr(equals + 1);
  }
  if (args.data_dir) values["data.dir"] = *args.data_dir;
  if (args.roles) values["cluster.roles"] = *args.roles;
  ARROW_ASSIGN_OR_RAISE(ServerConfig config, ServerConfig::From(values));
  config.listeners[0].bind.port = args.port.value_or(config.listeners[0].bind.port);
  config.http.address.port = args.http_port.value_or(config.http.address.port);
  return config;
}

}  // namespace tarn::cli
