#include "tarn/iceberg/rest_client.h"

#include <memory>
#include <nlohmann/json.hpp>

#include "tarn/base/executor.h"
#include "tarn/base/text.h"
#include "tarn/store/http_request.h"
#include "tarn/store/request_scheduler.h"

namespace tarn::iceberg {
namespace {

/// If a connection that was kept open breaks, libcurl sends the request again without a word. The
/// caller must know of that, since the catalog may have done what it asked.
int SendOnlyOnce(void* sends, char*, char*, int, int) {
  return ++*static_cast<int*>(sends) > 1 ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

}  // namespace

std::string UrlEncoded(std::string_view text) {
  const std::unique_ptr<char, decltype(&curl_free)> encoded(
      curl_easy_escape(nullptr, text.empty() ? "" : text.data(), static_cast<int>(text.size())),
      curl_free);
  return encoded.get();
}

Status RestClient::Response::AsError() const {
  const Json json = ParseJson(body, Code::kCorrupt, "").ValueOr(nullptr);
  const Json::json_pointer pointer("/error/message");
  const std::string message =
      json.is_object() && json.contains(pointer) && json[pointer].is_string()
          ? json[pointer].get<std::string>()
          : "";
  const std::string said = fmt::format("the catalog answers {}{}{}", status,
                                       message.empty() ? "" : ": ", Utf8Prefix(message, 300));
  if (message.find("roleArn") != std::string::npos) {
    return Error(Code::kStorage,
                 "{}; in the catalog, give the warehouse's storage a role, or turn off its vending "
                 "of credentials",
                 said);
  }
  if (status != 401 && status != 403 && status != 419) return MakeError(Code::kStorage, said);
  return Error(Code::kAuthentication,
               "the catalog answers {}; check 'datalake.iceberg.credential' and "
               "'datalake.iceberg.scope', 'datalake.iceberg.token', or the keys that sign requests",
               status);
}

CurlRequest::Handle RestClient::TakeHandle() {
  const MutexLock lock(handles_mutex_);
  if (idle_handles_.empty()) return MakeCurlHandle();
  CurlRequest::Handle handle = std::move(idle_handles_.back());
  idle_handles_.pop_back();
  return handle;
}

void RestClient::KeepHandle(CurlRequest::Handle handle) {
  constexpr size_t kMostIdle = 32;
  const MutexLock lock(handles_mutex_);
  if (idle_handles_.size() < kMostIdle) idle_handles_.push_back(std::move(handle));
}

Result<RestClient::Response> RestClient::Http(const char* method, const std::string& url,
                                              const std::string& body, const std::string& token,
                                              const char* type, Repeat repeat) {
  using namespace store_option;
  const Properties& keys = settings_.store.values;
  std::vector<std::string> lines{fmt::format("Content-Type: {}", type),
                                 "X-Iceberg-Access-Delegation: vended-credentials"};
  if (!token.empty()) lines.push_back("Authorization: Bearer " + token);
  for (const auto& [name, value] : settings_.headers) {
    std::erase_if(lines, [&](const auto& line) { return ToLower(line).starts_with(name + ":"); });
    lines.push_back(fmt::format("{}: {}", name, value));
  }
  const bool signs = !settings_.signing_name.empty();
  if (signs && kS3Token.IsSet(keys))
    lines.push_back("X-Amz-Security-Token: " + kS3Token.Text(keys));
  const Millis timeout = kTimeout.Duration(keys);
  const bool is_read = method == std::string_view("GET");
  CurlRequest::Handle handle = TakeHandle();
  std::optional<Response> response;
  bool is_in_doubt = false;
  const auto send = [&](Attempt& attempt) -> Status {
    response.reset();
    CurlRequest request({.url = url,
                         .headers = lines,
                         .body = body,
                         .timeout = is_read && attempt.is_first ? FirstTimeout(timeout) : timeout,
                         .max_response_bytes = 256 << 20,
                         .ca_file = settings_.ca_file},
                        handle);
    CURL* curl = request.curl();
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
    int sends = 0;
    curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, SendOnlyOnce);
    curl_easy_setopt(curl, CURLOPT_PREREQDATA, &sends);
    if (signs) {
      curl_easy_setopt(
          curl, CURLOPT_AWS_SIGV4,
          fmt::format("aws:amz:{}:{}", settings_.signing_region, settings_.signing_name).c_str());
      curl_easy_setopt(curl, CURLOPT_USERNAME, kS3AccessKey.Text(keys).c_str());
      curl_easy_setopt(curl, CURLOPT_PASSWORD, kS3SecretKey.Text(keys).c_str());
    }
    const auto begun = std::chrono::steady_clock::now();
    if (const Status sent = request.Perform(); !sent.ok()) {
      is_in_doubt = true;
      const bool is_trust = CodeOf(sent) == Code::kAuthentication;
      const bool has_had_its_time = std::chrono::steady_clock::now() - begun >= timeout;
      if (repeat == Repeat::kAlways && !is_trust && !has_had_its_time)
        attempt.failure = Attempt::Failure::kUnreachable;
      return Error(Code::kStorage,
                   "no answer from the catalog at {} ({}); check 'datalake.iceberg.{}'",
                   settings_.uri, sends > 1 ? "the connection broke" : sent.message(),
                   is_trust ? "ca-file" : "uri");
    }
    curl_off_t retry_after = 0;
    curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &retry_after);
    const long status = request.status();
    attempt.sent_bytes = std::ssize(body);
    attempt.received_bytes = std::ssize(request.response());
    attempt.NoteResponse(status, std::to_string(retry_after));
    response = Response{status, std::move(request.response()), is_in_doubt};
    if (attempt.failure == Attempt::Failure::kFinal) return Status::OK();
    is_in_doubt = is_in_doubt || status != 429;
    if (repeat == Repeat::kIfAsked && status != 429 && (status != 503 || retry_after == 0))
      attempt.failure = Attempt::Failure::kFinal;
    return Error(Code::kStorage, "the catalog answers {}", status);
  };
  const char* operation = is_read ? "get" : method == std::string_view("POST") ? "post" : "delete";
  const Status sent = Schedule({"catalog", operation, timeout}, send);
  KeepHandle(std::move(handle));
  if (!response) return sent;
  return *std::move(response);
}

Result<std::string> RestClient::Token(const std::string& refused) {
  if (settings_.credential.empty()) return settings_.token;
  const MutexLock lock(token_mutex_);
  const int64_t now = clock_.NowMs();
  if (now < renew_at_ms_ && token_ != refused) return token_;
  const std::string_view credential = settings_.credential;
  const size_t colon = credential.find(':');
  const std::string form =
      fmt::format("grant_type=client_credentials&client_id={}&client_secret={}&scope={}",
                  UrlEncoded(credential.substr(0, colon)), UrlEncoded(credential.substr(colon + 1)),
                  UrlEncoded(settings_.scope));
  ARROW_ASSIGN_OR_RAISE(
      const Response response,
      Http("POST",
           settings_.token_uri.empty() ? settings_.uri + "/v1/oauth/tokens" : settings_.token_uri,
           form, "", "application/x-www-form-urlencoded", Repeat::kAlways));
  if (response.status >= 500 || response.status == 429 || response.status == 408)
    return response.AsError();
  // The answer is not shown, as it may repeat the secret or hold a token.
  const Json json = ParseJson(response.body, Code::kCorrupt, "").ValueOr(nullptr);
  if (response.status != 200 || !json.is_object() ||
      !json.value("access_token", Json()).is_string()) {
    const bool is_scope = json.is_object() && json.value("error", Json()) == "invalid_scope";
    return Error(Code::kAuthentication,
                 "the catalog gives no access token ({}); check 'datalake.iceberg.{}'",
                 response.status,
                 is_scope                 ? "scope"
                 : response.status == 404 ? "oauth2-server-uri"
                                          : "credential");
  }
  const Json lifetime = json.value("expires_in", Json());
  const int64_t lifetime_ms =
      1000 * (lifetime.is_number() ? std::clamp<int64_t>(lifetime, 0, INT32_MAX) : 3600);
  renew_at_ms_ = now + lifetime_ms - std::min<int64_t>(lifetime_ms / 10, 300'000);
  return token_ = json.at("access_token").get<std::string>();
}

Result<RestClient::Response> RestClient::SendWithToken(const char* method, const std::string& url,
                                                       const std::string& body, Repeat repeat) {
  ARROW_ASSIGN_OR_RAISE(const std::string token, Token(""));
  ARROW_ASSIGN_OR_RAISE(Response response,
                        Http(method, url, body, token, "application/json", repeat));
  if ((response.status != 401 && response.status != 419) || settings_.credential.empty())
    return response;
  ARROW_ASSIGN_OR_RAISE(const std::string fresh, Token(token));
  ARROW_ASSIGN_OR_RAISE(Response again, Http(method, url, body, fresh, "application/json", repeat));
  again.may_be_done = again.may_be_done || response.may_be_done;
  return again;
}

Status RestClient::Configure() {
  if (is_configured_) return Status::OK();
  const Waiting waiting;  // Also for another thread that is asking.
  const MutexLock lock(mutex_);
  if (base_) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(
      const Response response,
      SendWithToken("GET",
                    settings_.uri + "/v1/config" +
                        (warehouse_.empty() ? "" : "?warehouse=" + UrlEncoded(warehouse_)),
                    "", Repeat::kAlways));
  if (response.status == 400 || response.status == 404) {
    return Error(Code::kStorage,
                 "{}; check 'datalake.iceberg.warehouse' and 'datalake.iceberg.uri'",
                 response.AsError().message());
  }
  if (response.status != 200) return response.AsError();
  const Json config = ParseJson(response.body, Code::kCorrupt, "").ValueOr(nullptr);
  return Catching(Code::kStorage, "'datalake.iceberg.uri' gives no catalog's configuration", [&] {
    mutex_.AssumeHeld();
    defaults_ = config.value("defaults", Properties());
    overrides_ = config.value("overrides", Properties());
    std::string prefix = overrides_.contains("prefix") ? overrides_["prefix"]
                         : settings_.prefix.empty()    ? defaults_["prefix"]
                                                       : settings_.prefix;
    base_ = fmt::format("{}/v1/{}{}", settings_.uri, prefix, prefix.empty() ? "" : "/");
    is_configured_ = true;
    return Status::OK();
  });
}

Result<RestClient::Response> RestClient::Send(const char* method, const std::string& path,
                                              const std::string& body, Repeat repeat) {
  const Waiting waiting;  // Also for a token that another thread is fetching.
  ARROW_RETURN_NOT_OK(Configure());
  MutexLock lock(mutex_);
  const std::string url = *base_ + path;
  lock.unlock();
  return SendWithToken(method, url, body, repeat);
}

Result<StoreSettings> RestClient::StoreOf(const Properties& vended) {
  ARROW_RETURN_NOT_OK(Configure());
  StoreSettings store{{}, settings_.store.scope, settings_.store.spellings};
  for (const Properties* layer : std::initializer_list<const Properties*>{
           &defaults_, &settings_.store.values, &overrides_, &vended}) {
    Properties known;
    for (const auto& [key, value] : *layer) {
      const std::string canonical = CanonicalStoreKey(key);
      if (const Option* option = StoreOptionOf(canonical);
          option != nullptr && option->Check(value).ok()) {
        known[canonical] = value;
        // An error must not blame a static key that was not used.
        if (layer == &overrides_ || layer == &vended)
          store.spellings[canonical] = key + " from the catalog";
      }
    }
    // A token belongs to the keys that it came with.
    if (store_option::kS3AccessKey.IsSet(known))
      store.values.erase(std::string(store_option::kS3Token.key));
    known.merge(store.values);
    store.values = std::move(known);
  }
  return store;
}

}  // namespace tarn::iceberg
