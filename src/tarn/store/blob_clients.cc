#include "tarn/store/blob_clients.h"

#include <algorithm>

namespace tarn {

bool IsRemoteUri(std::string_view uri) {
  return uri.starts_with("s3://") || uri.starts_with("s3a://") || uri.starts_with("abfs://") ||
         uri.starts_with("abfss://");
}

std::optional<RemoteUri> RemoteUri::Parse(std::string_view uri) {
  if (!IsRemoteUri(uri)) return std::nullopt;
  const std::string_view rest = uri.substr(uri.find("://") + 3);
  const size_t slash = std::min(rest.find('/'), rest.size());
  return RemoteUri{uri.starts_with("s3"), std::string(rest.substr(0, slash)),
                   std::string(rest.substr(std::min(slash + 1, rest.size())))};
}

Status BlobClients::Do(const std::string& uri, const char* operation,
                       const std::function<Status(const BlobCall&)>& send) {
  const std::optional<RemoteUri> remote = RemoteUri::Parse(uri);
  if (!remote) return Error(Code::kInvalid, "{} is not in S3 or Azure", uri);
  const RemoteUri& parsed = *remote;
  const auto schedule = [&]() -> Status {
    ARROW_ASSIGN_OR_RAISE(StoreSettings settings, source_());
    const StoreRequest request{(parsed.is_s3 ? "s3://" : "abfs://") + parsed.authority, operation,
                               store_option::kTimeout.Duration(settings.values)};
    ARROW_ASSIGN_OR_RAISE(const auto client, ClientOf(parsed, std::move(settings)));
    return Schedule(request,
                    [&](Attempt& attempt) { return send({*client, attempt, parsed.key}); });
  };
  const Status status = schedule();
  // Without the object's own name, an outage is the same message each time.
  return WithContext(status, CodeOf(status) == Code::kNotFound
                                 ? uri
                                 : uri.substr(0, uri.size() - parsed.key.size()));
}

Result<BlobClient::Info> BlobClients::Head(const std::string& uri) {
  return Get<BlobClient::Info>(
      uri, "head", [](const BlobCall& call) { return call.client.Head(call.attempt, call.key); });
}

Result<std::string> BlobClients::Read(const std::string& uri,
                                      std::optional<BlobClient::Range> range) {
  return Get<std::string>(uri, "get", [&](const BlobCall& call) {
    auto bytes = call.client.Read(call.attempt, call.key, range);
    if (bytes.ok()) call.attempt.received_bytes = std::ssize(*bytes);
    return bytes;
  });
}

Status BlobClients::Put(const std::string& uri, std::string_view bytes, bool if_absent) {
  return Do(uri, "put", [&](const BlobCall& call) {
    call.attempt.sent_bytes = std::ssize(bytes);
    return call.client.Put(call.attempt, call.key, bytes, if_absent);
  });
}

Result<std::shared_ptr<BlobClient>> BlobClients::ClientOf(const RemoteUri& uri,
                                                          StoreSettings settings) {
  const MutexLock lock(mutex_);
  if (settings != settings_) clients_.clear();
  settings_ = std::move(settings);
  std::shared_ptr<BlobClient>& client = clients_[uri.authority];
  if (client == nullptr) {
    ARROW_ASSIGN_OR_RAISE(client, uri.is_s3 ? MakeS3Client(settings_, uri.authority)
                                            : MakeAzureClient(settings_, uri.authority));
  }
  return client;
}

}  // namespace tarn
