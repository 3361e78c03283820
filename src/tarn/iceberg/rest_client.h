#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tarn/base/clock.h"
#include "tarn/base/mutex.h"
#include "tarn/base/options.h"
#include "tarn/model/table_json.h"
#include "tarn/store/store_settings.h"

namespace tarn::iceberg {

struct RestSettings {
  std::string uri;
  std::string credential;  ///< "id:secret", for OAuth2.
  std::string scope;
  std::string token_uri;  ///< Empty for the catalog's own.
  std::string token;
  Properties headers;  ///< By names in lower case. They replace Tarn's own.
  std::string prefix;
  std::string ca_file;
  std::string signing_name;  ///< With it, requests are signed by SigV4 with the store's keys.
  std::string signing_region;
  StoreSettings store;
};

std::string UrlEncoded(std::string_view text);

/// Talks to one warehouse of an Iceberg REST catalog. Thread-safe. Calls block, and go through
/// the scheduler of store/request_scheduler.h.
class RestClient {
 public:
  struct Response {
    /// What the catalog said, with the keys to check if that can be told.
    Status AsError() const;

    long status = 0;
    std::string body;
    /// The request was sent more than once, and the catalog may have done what an earlier one
    /// asked.
    bool may_be_done = false;
  };

  /// When a request that has failed is sent again.
  enum class Repeat {
    kAlways,
    kIfAsked,  ///< Only if the catalog throttles it: with 429, or with 503 and Retry-After.
  };

  RestClient(RestSettings settings, std::string warehouse, const Clock& clock)
      : settings_(std::move(settings)), warehouse_(std::move(warehouse)), clock_(clock) {}

  /// `path` follows the catalog's prefix. A failure means that no answer came.
  Result<Response> Send(const char* method, const std::string& path, const std::string& body = "",
                        Repeat repeat = Repeat::kAlways);
  /// How to reach a table's files: what the catalog has given for it, over the static settings.
  Result<StoreSettings> StoreOf(const Properties& vended);

 private:
  Result<Response> SendWithToken(const char* method, const std::string& url,
                                 const std::string& body, Repeat repeat);
  Result<Response> Http(const char* method, const std::string& url, const std::string& body,
                        const std::string& token, const char* type, Repeat repeat);
  /// A handle that may still have a connection to the catalog.
  std::shared_ptr<void> TakeHandle();
  void KeepHandle(std::shared_ptr<void> handle);
  /// A token other than `refused`, or none if the catalog needs none.
  Result<std::string> Token(const std::string& refused);
  Status Configure();

  const RestSettings settings_;
  const std::string warehouse_;
  const Clock& clock_;

  Mutex handles_mutex_;
  std::vector<std::shared_ptr<void>> idle_handles_ GUARDED_BY(handles_mutex_);

  Mutex token_mutex_;
  std::string token_ GUARDED_BY(token_mutex_);
  int64_t renew_at_ms_ GUARDED_BY(token_mutex_) = 0;
  std::atomic<bool> is_configured_ = false;
  Mutex mutex_;
  /// The URL up to the prefix, once that is known.
  std::optional<std::string> base_ GUARDED_BY(mutex_);
  Properties defaults_ GUARDED_BY(mutex_), overrides_ GUARDED_BY(mutex_);
};

}  // namespace tarn::iceberg
