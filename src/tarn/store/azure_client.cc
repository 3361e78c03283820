#include <azure/core/base64.hpp>
#include <azure/core/http/curl_transport.hpp>
#include <azure/identity/client_secret_credential.hpp>
#include <azure/storage/blobs.hpp>

#include "tarn/base/text.h"
#include "tarn/store/blob_client.h"

namespace tarn {
namespace {

namespace blobs = Azure::Storage::Blobs;
using namespace store_option;

/// When a connection breaks, the SDK sends the request again without going back to the start of its
/// body, and both sides then wait for each other. This makes that a failure at once.
class BodyReadOnce final : public Azure::Core::IO::BodyStream {
 public:
  explicit BodyReadOnce(BodyStream& body) : body_(body) {}

  int64_t Length() const override { return body_.Length(); }

 private:
  size_t OnRead(uint8_t* buffer, size_t count, const Azure::Core::Context& context) override {
    const size_t read = body_.Read(buffer, count, context);
    if (read == 0 && std::exchange(has_ended_, true))
      throw Azure::Core::Http::TransportException("the connection broke");
    return read;
  }

  BodyStream& body_;
  bool has_ended_ = false;
};

/// The SDK's transport, with two faults of its uploads mended.
class UploadTransport final : public Azure::Core::Http::CurlTransport {
 public:
  using CurlTransport::CurlTransport;

  std::unique_ptr<Azure::Core::Http::RawResponse> Send(
      Azure::Core::Http::Request& request, const Azure::Core::Context& context) override {
    if (request.GetMethod() != Azure::Core::Http::HttpMethod::Put)
      return CurlTransport::Send(request, context);
    BodyReadOnce body(*request.GetBodyStream());
    Azure::Core::Http::Request once(request.GetMethod(), request.GetUrl(), &body);
    for (const auto& [name, value] : request.GetHeaders()) once.SetHeader(name, value);
    auto response = CurlTransport::Send(once, context);
    // If a refusal arrives in one piece with "100 Continue", the SDK looks for its body in the
    // wrong place, and reports a broken connection. The headers say enough, so that body is not
    // read. Any other is read now, while `once` lives, which lets the connection be used again.
    if (!response->GetHeaders().contains("x-ms-error-code"))
      (void)response->ExtractBodyStream()->ReadToEnd(context);
    response->SetHeader("content-type", "text/plain");
    response->SetBodyStream(std::make_unique<Azure::Core::IO::MemoryBodyStream>(nullptr, 0));
    return response;
  }
};

class AzureClient final : public BlobClient {
 public:
  AzureClient(blobs::BlobContainerClient container, std::string advice, StoreSettings settings,
              Millis timeout)
      : container_(std::move(container)),
        advice_(std::move(advice)),
        settings_(std::move(settings)),
        timeout_(timeout) {}

  Result<Info> Head(Attempt& attempt, const std::string& key) override {
    return Try<Info>(attempt, [&](const auto& context) {
      const auto found = Blob(key).GetProperties({}, context).Value;
      const auto time = static_cast<std::chrono::system_clock::time_point>(found.LastModified);
      return Info{found.BlobSize, time.time_since_epoch() / Millis(1)};
    });
  }

  Result<std::string> Read(Attempt& attempt, const std::string& key,
                           std::optional<Range> range) override {
    blobs::DownloadBlobOptions options;
    if (range) options.Range = Azure::Core::Http::HttpRange{range->start, range->size};
    return Try<std::string>(attempt, [&](const auto& context) {
      const std::vector<uint8_t> bytes =
          Blob(key)
              .Download(options, context)
              .Value.BodyStream->ReadToEnd(Within(kLongBody * timeout_));
      return std::string(bytes.begin(), bytes.end());
    });
  }

  Status Put(Attempt& attempt, const std::string& key, std::string_view bytes,
             bool if_absent) override {
    blobs::UploadBlockBlobOptions options;
    if (if_absent) options.AccessConditions.IfNoneMatch = Azure::ETag::Any();
    auto body = StreamOf(bytes);
    return Write(attempt,
                 [&](const auto& context) { return Blob(key).Upload(body, options, context); });
  }

  Status Delete(Attempt& attempt, const std::string& key) override {
    return Do(attempt, [&](const auto& context) { Blob(key).Delete({}, context); });
  }

  Result<Page> List(Attempt& attempt, const std::string& prefix, bool recursive,
                    const std::string& token) override {
    blobs::ListBlobsOptions options;
    options.Prefix = prefix;
    if (!token.empty()) options.ContinuationToken = token;
    Page page;
    bool is_listing = false;
    ARROW_RETURN_NOT_OK(Do(attempt, [&](const auto& context) {
      const auto take = [&](const auto& listed) {
        for (const auto& blob : listed.Blobs) page.keys.push_back(blob.Name);
        page.next = listed.NextPageToken.ValueOr("");
        is_listing = !listed.BlobContainerName.empty();
      };
      if (recursive) return take(container_.ListBlobs(options, context));
      const auto listed = container_.ListBlobsByHierarchy("/", options, context);
      take(listed);
      page.keys.insert(page.keys.end(), listed.BlobPrefixes.begin(), listed.BlobPrefixes.end());
    }));
    if (is_listing) return page;
    return Error(Code::kStorage, "the store's answer to a listing is empty or cut short");
  }

  // Blocks that are never committed expire by themselves.
  Result<std::string> StartUpload(Attempt&, const std::string&) override { return std::string(); }
  Status AbortUpload(Attempt&, const std::string&, const std::string&) override {
    return Status::OK();
  }

  Result<std::string> PutPart(Attempt& attempt, const std::string& key, const std::string&,
                              int number, std::string_view bytes) override {
    const std::string digits = fmt::format("{:06}", number);
    std::string id = Azure::Core::Convert::Base64Encode({digits.begin(), digits.end()});
    auto body = StreamOf(bytes);
    ARROW_RETURN_NOT_OK(
        Do(attempt, [&](const auto& context) { Blob(key).StageBlock(id, body, {}, context); }));
    return id;
  }

  Status FinishUpload(Attempt& attempt, const std::string& key, const std::string&,
                      const std::vector<std::string>& parts) override {
    return Write(attempt, [&](const auto& context) {
      return Blob(key).CommitBlockList(parts, {}, context);
    });
  }

 private:
  /// The SDK's time limits hold however much moves, so a long body gets this many timeouts.
  static constexpr int kLongBody = 4;

  static Azure::Core::Context Within(Millis time) {
    return Azure::Core::Context().WithDeadline(std::chrono::system_clock::now() + time);
  }

  static Azure::Core::IO::MemoryBodyStream StreamOf(std::string_view bytes) {
    return Azure::Core::IO::MemoryBodyStream(reinterpret_cast<const uint8_t*>(bytes.data()),
                                             bytes.size());
  }

  static bool IsDistrust(std::string_view error) {
    return error.find("SSL peer certificate") != std::string_view::npos ||
           error.find("SSL CA cert") != std::string_view::npos;
  }

  Status Distrusted() const {
    return Error(Code::kStorage, "cannot trust the store's certificate; check {}",
                 settings_.NameOf(kStoreCaFile));
  }

  blobs::BlockBlobClient Blob(const std::string& key) const {
    return container_.GetBlockBlobClient(key);
  }

  template <typename T, typename Call>
  Result<T> Try(Attempt& attempt, const Call& call) const {
    T result{};
    ARROW_RETURN_NOT_OK(Do(attempt, [&](const auto& context) { result = call(context); }));
    return result;
  }

  /// Only the ETag of what was written shows that it is stored.
  template <typename Call>
  Status Write(Attempt& attempt, const Call& call) const {
    bool has_tag = false;
    ARROW_RETURN_NOT_OK(
        Do(attempt, [&](const auto& context) { has_tag = call(context).Value.ETag.HasValue(); }));
    if (has_tag) return Status::OK();
    return Error(Code::kStorage, "the store's answer does not confirm the write: it has no ETag");
  }

  template <typename Call>
  Status Do(Attempt& attempt, const Call& call) const {
    try {
      call(Within(attempt.sent_bytes > 1 << 20 ? kLongBody * timeout_
                  : attempt.is_first           ? FirstTimeout(timeout_)
                                               : timeout_));
      return Status::OK();
    } catch (const Azure::Storage::StorageException& error) {
      const int http = static_cast<int>(error.StatusCode);
      const auto& headers = error.RawResponse->GetHeaders();
      attempt.NoteResponse(http, headers.contains("retry-after") ? headers.at("retry-after") : "");
      const std::string said = fmt::format("the store answers {} {}", http, error.ErrorCode);
      if (error.ErrorCode == "ContainerNotFound")
        return Error(Code::kStorage, "{}; create the container", said);
      if (http == 401 || http == 403) return Error(Code::kAuthentication, "{}; {}", said, advice_);
      return MakeError(http == 404 ? Code::kNotFound
                       : http == 412 || error.ErrorCode == "BlobAlreadyExists"
                           ? Code::kAlreadyExists
                           : Code::kStorage,
                       said);
    } catch (const Azure::Core::Credentials::AuthenticationException& error) {
      // The exception's text is not shown, as it quotes the answer, which may repeat the secret.
      if (IsDistrust(error.what())) return Distrusted();
      return Error(Code::kAuthentication, "no token could be had; check {}, {} and {}",
                   settings_.NameOf(kAzureLogin), settings_.NameOf(kAzureClient),
                   settings_.NameOf(kAzureSecret));
    } catch (const std::exception& error) {
      // What follows a '?' may be a signature.
      const std::string_view text = error.what();
      if (IsDistrust(text)) return Distrusted();
      if (dynamic_cast<const Azure::Core::OperationCancelledException*>(&error) != nullptr ||
          text.starts_with("Fail to get a new connection")) {
        attempt.failure = Attempt::Failure::kUnreachable;
      } else if (dynamic_cast<const Azure::Core::Http::TransportException*>(&error) != nullptr) {
        attempt.failure = Attempt::Failure::kBroken;
      }
      return Error(Code::kStorage, "cannot reach the store ({}); check the account's name and {}",
                   text.substr(0, text.find('?')), settings_.NameOf(kAzureEndpoint));
    }
  }

  const blobs::BlobContainerClient container_;
  const std::string advice_;
  const StoreSettings settings_;
  const Millis timeout_;
};

Result<std::shared_ptr<BlobClient>> ConnectToAzure(const StoreSettings& settings,
                                                   const std::string& container,
                                                   const std::string& host) {
  const std::string account = host.substr(0, host.find('.'));
  std::string url = settings.ForAccount(kAzureEndpoint, host);
  if (url.empty()) {
    url = "https://" + host;
    if (const size_t service = url.find(".dfs."); service != std::string::npos)
      url.replace(service, 5, ".blob.");
  }
  url.append(url.ends_with('/') ? "" : "/").append(container);
  const Millis timeout = kTimeout.Duration(settings.values);
  blobs::BlobClientOptions options;
  options.Retry.MaxRetries = 0;  // The scheduler retries.
  Azure::Core::Http::CurlTransportOptions transport;
  transport.ConnectionTimeout = timeout;
  transport.CAInfo = settings.CaFile();
  options.Transport.Transport = std::make_shared<UploadTransport>(transport);
  const auto client = [&](blobs::BlobContainerClient made, const Option& option) {
    return std::make_shared<AzureClient>(
        std::move(made),
        fmt::format("check that {} is for the account '{}'", settings.NameOf(option), account),
        settings, timeout);
  };

  if (const std::string sas = settings.ForAccount(kAzureSas, host); !sas.empty()) {
    return client(
        blobs::BlobContainerClient(url + (sas.starts_with('?') ? "" : "?") + sas, options),
        kAzureSas);
  }
  if (const std::string key = settings.ForAccount(kAzureKey, host); !key.empty()) {
    if (key.size() % 4 != 0)
      return Error(Code::kAuthentication, "{} is not base64", settings.NameOf(kAzureKey));
    return client(
        blobs::BlobContainerClient(
            url, std::make_shared<Azure::Storage::StorageSharedKeyCredential>(account, key),
            options),
        kAzureKey);
  }
  // "https:", "", the host, the tenant, and the rest.
  const std::vector<std::string> login = SplitList(settings.ForAccount(kAzureLogin, host), '/');
  if (settings.ForAccount(kAzureClient, host).empty() || login.size() < 4) {
    return Error(Code::kAuthentication,
                 "the account '{}' needs {}, {}, or {} with its secret and endpoint", account,
                 settings.NameOf(kAzureKey), settings.NameOf(kAzureSas),
                 settings.NameOf(kAzureClient));
  }
  Azure::Identity::ClientSecretCredentialOptions identity;
  identity.Retry.RetryDelay = Millis(100);
  identity.Transport = options.Transport;
  identity.AuthorityHost = fmt::format("{}//{}/", login[0], login[2]);
  const auto credential = std::make_shared<Azure::Identity::ClientSecretCredential>(
      login[3], settings.ForAccount(kAzureClient, host), settings.ForAccount(kAzureSecret, host),
      identity);
  return client(blobs::BlobContainerClient(url, credential, options), kAzureSecret);
}

}  // namespace

Result<std::shared_ptr<BlobClient>> MakeAzureClient(const StoreSettings& settings,
                                                    const std::string& authority) {
  const size_t at = authority.find('@');
  return Catching(Code::kInvalidConfig, "the Azure settings", [&] {
    return ConnectToAzure(settings, authority.substr(0, at), authority.substr(at + 1));
  });
}

}  // namespace tarn
