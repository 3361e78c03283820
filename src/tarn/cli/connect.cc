#include "tarn/cli/connect.h"

#include <cstdlib>
#include "tarn/base/options.h"
#include "tarn/base/text.h"
#include "tarn/client/handle.h"
#include "tarn/client/open_table.h"

namespace tarn::cli {

Result<Client> Client::Connect(const ClientArgs& args) {
  ARROW_ASSIGN_OR_RAISE(const Millis timeout, TimeoutOf(args, std::chrono::seconds(30)));
  fluss::Configuration config;
  config.bootstrap_servers = args.server;
  config.connect_timeout_ms = config.request_timeout_ms = config.writer_retry_timeout_ms =
      timeout.count();
  config.security_tls = args.tls;
  config.security_tls_ca_file = args.tls_ca;
  if (args.user) {
    const char* password =
        std::getenv("TARN_PASSWORD");  // NOLINT(concurrency-mt-unsafe): nothing sets it.
    if (password == nullptr || *password == '\0')
      return Error(Code::kInvalid, "--user needs the password in TARN_PASSWORD");
    config.security_protocol = "sasl";
    config.security_sasl_username = *args.user;
    config.security_sasl_password = password;
  }
  Client opened{config};
  const Status status = client::FromPublic(fluss::Connection::Create(config, opened.connection));
  if (CodeOf(status) == Code::kNetwork) {
    return Error(Code::kNetwork, "{}. Is `tarn serve` running? Name another server with --server",
                 status.message());
  }
  if (CodeOf(status) == Code::kAuthentication)
    return WithContext(status, "check --user and TARN_PASSWORD");
  ARROW_RETURN_NOT_OK(WithContext(
      status, args.tls || !args.tls_ca.empty() ? "check --server and --tls-ca" : "--server"));
  ARROW_RETURN_NOT_OK(client::FromPublic(opened.connection.GetAdmin(opened.admin)));
  return opened;
}

Result<fluss::Table> Client::OpenTable(std::string_view name) {
  fluss::Table table;
  ARROW_RETURN_NOT_OK(client::FromPublic(connection.GetTable(PathOf(name), table)));
  return table;
}

Result<std::shared_ptr<stream::Table>> Client::OpenStream(std::string_view name) {
  ARROW_ASSIGN_OR_RAISE(fluss::Table table, OpenTable(name));
  return fluss::detail::Access::StateOf(table);
}

Result<Millis> TimeoutOf(const ClientArgs& args, Millis fallback) {
  if (!args.timeout) return fallback;
  auto timeout =
      ParseDuration(ParseNumber<int64_t>(*args.timeout) ? *args.timeout + "s" : *args.timeout);
  ARROW_RETURN_NOT_OK(WithContext(timeout.status(), "--timeout"));
  if (*timeout == Millis(0)) return Error(Code::kInvalid, "--timeout must be more than 0");
  return timeout;
}

fluss::TablePath PathOf(std::string_view name) {
  const size_t dot = name.find('.');
  if (dot == std::string_view::npos) return {std::string(kDefaultDatabase), std::string(name)};
  return {std::string(name.substr(0, dot)), std::string(name.substr(dot + 1))};
}

}  // namespace tarn::cli
