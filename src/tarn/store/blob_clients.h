#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "tarn/base/mutex.h"
#include "tarn/store/blob_client.h"
#include "tarn/store/routed_store.h"

namespace tarn {

struct RemoteUri {
  /// Nothing for a URI that is not remote.
  static std::optional<RemoteUri> Parse(std::string_view uri);

  bool is_s3;
  std::string authority;
  std::string key;
};

/// What one attempt at a request has to work with.
struct BlobCall {
  BlobClient& client;
  Attempt& attempt;
  const std::string& key;
};

/// A client for each bucket, made again when the settings change. Thread-safe.
class BlobClients {
 public:
  explicit BlobClients(SettingsSource source) : source_(std::move(source)) {}

  Result<StoreSettings> Settings() const { return source_(); }

  /// Has the scheduler run `send`, and names the URI in its failure.
  Status Do(const std::string& uri, const char* operation,
            const std::function<Status(const BlobCall&)>& send);

  template <typename T>
  Result<T> Get(const std::string& uri, const char* operation,
                const std::function<Result<T>(const BlobCall&)>& send) {
    T value;
    ARROW_RETURN_NOT_OK(
        Do(uri, operation, [&](const BlobCall& call) { return send(call).Value(&value); }));
    return value;
  }

  Result<BlobClient::Info> Head(const std::string& uri);
  Result<std::string> Read(const std::string& uri, std::optional<BlobClient::Range> range);
  Status Put(const std::string& uri, std::string_view bytes, bool if_absent);

 private:
  Result<std::shared_ptr<BlobClient>> ClientOf(const RemoteUri& uri, StoreSettings settings);

  const SettingsSource source_;
  Mutex mutex_;
  StoreSettings settings_ GUARDED_BY(mutex_);
  std::map<std::string, std::shared_ptr<BlobClient>> clients_ GUARDED_BY(mutex_);
};

}  // namespace tarn
