#include "tarn/client/session.h"

#include <algorithm>
#include <map>

#include "tarn/base/text.h"
#include "tarn/model/table_json.h"

namespace tarn::client {
namespace {

Result<std::optional<std::string>> SaslTokenOf(const fluss::Configuration& config) {
  if (EqualsIgnoreCase(config.security_protocol, "PLAINTEXT")) return std::nullopt;
  if (!EqualsIgnoreCase(config.security_protocol, "SASL") ||
      !EqualsIgnoreCase(config.security_sasl_mechanism, "PLAIN")) {
    return Error(Code::kClient,
                 "security_protocol must be PLAINTEXT, or sasl with the mechanism PLAIN");
  }
  if (config.security_sasl_username.empty() || config.security_sasl_password.empty()) {
    return Error(Code::kClient, "SASL needs security_sasl_username and security_sasl_password");
  }
  return '\0' + config.security_sasl_username + '\0' + config.security_sasl_password;
}

}  // namespace

Address AddressOf(const pb::PbServerNode& node) { return {node.host(), node.port()}; }

bool IsRetriable(const Status& status) {
  return IsFlussError(status) && fluss::ErrorCode::IsRetriable(FlussCodeOf(status));
}

Session::Session(const fluss::Configuration& config, std::vector<Address> bootstrap,
                 std::unique_ptr<Network> network)
    : config_(config),
      bootstrap_(std::move(bootstrap)),
      servers_(bootstrap_),
      network_(std::move(network)) {}

Result<std::unique_ptr<Network>> Session::NetworkOf(const fluss::Configuration& config) {
  ARROW_ASSIGN_OR_RAISE(auto sasl_token, SaslTokenOf(config));
  const Millis timeout = Bounded(config.connect_timeout_ms);
  if (config.security_tls || !config.security_tls_ca_file.empty())
    return Network::MakeWithTls(timeout, std::move(sasl_token), config.security_tls_ca_file);
  return Network::Make(timeout, std::move(sasl_token));
}

Result<std::shared_ptr<Session>> Session::Open(const fluss::Configuration& config,
                                               std::unique_ptr<Network> network) {
  std::vector<Address> bootstrap;
  for (const std::string& text : SplitList(config.bootstrap_servers)) {
    ARROW_ASSIGN_OR_RAISE(bootstrap.emplace_back(), Address::Parse(text));
  }
  if (bootstrap.empty()) return Error(Code::kInvalidConfig, "no server is named");
  if (network == nullptr) ARROW_RETURN_NOT_OK(NetworkOf(config).Value(&network));
  std::shared_ptr<Session> session(new Session(config, std::move(bootstrap), std::move(network)));
  ARROW_RETURN_NOT_OK(session->Metadata({}));
  return session;
}

Address Session::coordinator() const {
  const MutexLock lock(mutex_);
  return coordinator_;
}

void Session::NoteCoordinator(const Status& answer) {
  if (IsRetriable(answer)) lost_coordinator_ = true;
}

Result<pb::MetadataResponse> Session::Metadata(const pb::MetadataRequest& request) {
  MutexLock servers_lock(mutex_);
  const std::vector<Address> servers = servers_;
  servers_lock.unlock();
  std::vector<std::string> failures;
  for (const Address& address : servers) {
    auto response = Call(api::kGetMetadata, request, address);
    if (response.ok()) {
      const MutexLock lock(mutex_);
      coordinator_ =
          response->has_coordinator_server() ? AddressOf(response->coordinator_server()) : address;
      lost_coordinator_ = false;
      servers_ = {address};
      const auto add = [this](const Address& other) {
        mutex_.AssumeHeld();
        if (std::ranges::count(servers_, other) == 0) servers_.push_back(other);
      };
      std::ranges::for_each(bootstrap_, add);
      for (const pb::PbServerNode& node : response->tablet_servers()) add(AddressOf(node));
    }
    if (!IsRetriable(response.status())) return response;
    failures.push_back(response.status().message());
  }
  return MakeError(Code::kNetwork, Join(failures, "; "));
}

Result<TableInfo> Session::Describe(const TablePath& path) {
  pb::MetadataRequest request;
  ToMessage(path, request.add_table_path());
  ARROW_ASSIGN_OR_RAISE(const auto response, Metadata(request));
  if (response.table_metadata().empty()) {
    return Error(Code::kTableNotExist, "table {} does not exist", path.ToString());
  }
  const pb::PbTableMetadata& table = response.table_metadata(0);
  ARROW_ASSIGN_OR_RAISE(TableDescriptor descriptor, TableFromJson(table.table_json()));
  ARROW_RETURN_NOT_OK(ValidateFields(descriptor.schema.columns));
  if (descriptor.bucket_count < 1)
    return Error(Code::kInvalidTable, "the server gave no bucket count");
  return TableInfo{path,
                   TableId(table.table_id()),
                   SchemaId(table.schema_id()),
                   std::move(descriptor),
                   table.created_time(),
                   table.modified_time()};
}

}  // namespace tarn::client
