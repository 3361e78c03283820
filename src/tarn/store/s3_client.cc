#include <aws/core/Aws.h>
#include <aws/core/auth/AWSCredentialsProviderChain.h>
#include <aws/core/client/DefaultRetryStrategy.h>
#include <aws/core/utils/HashingUtils.h>
#include <aws/core/utils/stream/PreallocatedStreamBuf.h>
#include <aws/s3/S3Client.h>
#include <aws/s3/model/AbortMultipartUploadRequest.h>
#include <aws/s3/model/CompleteMultipartUploadRequest.h>
#include <aws/s3/model/CreateMultipartUploadRequest.h>
#include <aws/s3/model/DeleteObjectRequest.h>
#include <aws/s3/model/DeleteObjectsRequest.h>
#include <aws/s3/model/GetObjectRequest.h>
#include <aws/s3/model/HeadObjectRequest.h>
#include <aws/s3/model/ListObjectsV2Request.h>
#include <aws/s3/model/PutObjectRequest.h>
#include <aws/s3/model/UploadPartRequest.h>
#include <mutex>

#include "tarn/store/blob_client.h"

namespace tarn {
namespace {

namespace s3 = Aws::S3::Model;
using namespace store_option;

Aws::S3::S3ClientConfiguration ConfigurationOf(const StoreSettings& settings, Millis timeout) {
  const Properties& values = settings.values;
  Aws::S3::S3ClientConfiguration config(
      Aws::Client::ClientConfigurationInitValues{.shouldDisableIMDS = true});
  config.region = kS3Region.Text(values);
  config.endpointOverride = kS3Endpoint.Text(values);
  config.scheme = kS3Tls.Flag(values) ? Aws::Http::Scheme::HTTPS : Aws::Http::Scheme::HTTP;
  config.caFile = settings.CaFile();
  config.useVirtualAddressing = !kS3PathStyle.Flag(values);
  config.connectTimeoutMs = config.requestTimeoutMs = timeout.count();
  // The scheduler limits requests and retries them.
  config.maxConnections = 256;
  config.retryStrategy = std::make_shared<Aws::Client::DefaultRetryStrategy>(0);
  // To ask before a body is sent would cost each put a round trip more.
  config.disableExpectHeader = true;
  // Other stores than Amazon's refuse the trailing checksums that the SDK would add.
  config.checksumConfig.requestChecksumCalculation =
      Aws::Client::RequestChecksumCalculation::WHEN_REQUIRED;
  config.checksumConfig.responseChecksumValidation =
      Aws::Client::ResponseChecksumValidation::WHEN_REQUIRED;
  return config;
}

std::shared_ptr<Aws::Auth::AWSCredentialsProvider> CredentialsOf(const Properties& values) {
  if (!kS3AccessKey.IsSet(values))
    return std::make_shared<Aws::Auth::DefaultAWSCredentialsProviderChain>();
  return std::make_shared<Aws::Auth::SimpleAWSCredentialsProvider>(
      kS3AccessKey.Text(values), kS3SecretKey.Text(values), kS3Token.Text(values));
}

/// A request's body, without a copy.
class BodyStream final : public Aws::IOStream {
 public:
  explicit BodyStream(std::string_view bytes)
      : Aws::IOStream(&buffer_),
        buffer_(reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data())), bytes.size()) {}

 private:
  Aws::Utils::Stream::PreallocatedStreamBuf buffer_;
};

class S3Client final : public BlobClient {
 public:
  S3Client(const StoreSettings& settings, std::string bucket)
      : settings_(settings),
        bucket_(std::move(bucket)),
        credentials_(CredentialsOf(settings.values)),
        first_(credentials_, nullptr,
               ConfigurationOf(settings, FirstTimeout(kTimeout.Duration(settings.values)))) {}

  Result<Info> Head(Attempt& attempt, const std::string& key) override {
    const auto outcome = ClientFor(attempt).HeadObject(For<s3::HeadObjectRequest>(key));
    ARROW_RETURN_NOT_OK(Check(attempt, outcome));
    return Info{outcome.GetResult().GetContentLength(),
                outcome.GetResult().GetLastModified().Millis()};
  }

  Result<std::string> Read(Attempt& attempt, const std::string& key,
                           std::optional<Range> range) override {
    auto request = For<s3::GetObjectRequest>(key);
    if (range)
      request.SetRange(fmt::format("bytes={}-{}", range->start, range->start + range->size - 1));
    auto outcome = ClientFor(attempt).GetObject(request);
    ARROW_RETURN_NOT_OK(Check(attempt, outcome));
    // An answer in chunks, as a proxy may give, has no length.
    Aws::IOStream& body = outcome.GetResult().GetBody();
    std::string bytes(std::max<int64_t>(body.tellp(), 0), '\0');
    body.read(bytes.data(), std::ssize(bytes));
    if (body.gcount() == std::ssize(bytes) &&
        std::ssize(bytes) >= outcome.GetResult().GetContentLength())
      return bytes;
    attempt.failure = Attempt::Failure::kBroken;
    return Error(Code::kStorage, "the store's answer was cut short");
  }

  Status Put(Attempt& attempt, const std::string& key, std::string_view bytes,
             bool if_absent) override {
    auto request = WithBody<s3::PutObjectRequest>(key, bytes);
    if (if_absent) request.SetIfNoneMatch("*");
    return TagOf(attempt, ClientFor(attempt).PutObject(request)).status();
  }

  Status Delete(Attempt& attempt, const std::string& key) override {
    return Check(attempt, ClientFor(attempt).DeleteObject(For<s3::DeleteObjectRequest>(key)));
  }

  Result<std::vector<std::string>> DeleteMany(Attempt& attempt,
                                              std::span<const std::string> keys) override {
    s3::Delete objects;
    for (const std::string& key : keys) objects.AddObjects(s3::ObjectIdentifier().WithKey(key));
    auto request = s3::DeleteObjectsRequest().WithBucket(bucket_).WithDelete(std::move(objects));
    // Older stores know no other checksum.
    using Aws::Utils::HashingUtils;
    request.SetAdditionalCustomHeaderValue(
        "content-md5",
        HashingUtils::Base64Encode(HashingUtils::CalculateMD5(request.SerializePayload())));
    const auto outcome = Patient().DeleteObjects(request);
    const Status status = Check(attempt, outcome);
    std::vector<std::string> deleted;
    // A store that refuses such a request has deleted none.
    if (!status.ok() && attempt.failure == Attempt::Failure::kFinal) return deleted;
    ARROW_RETURN_NOT_OK(status);
    for (const auto& object : outcome.GetResult().GetDeleted()) deleted.push_back(object.GetKey());
    return deleted;
  }

  Result<Page> List(Attempt& attempt, const std::string& prefix, bool recursive,
                    const std::string& token) override {
    auto request = s3::ListObjectsV2Request().WithBucket(bucket_).WithPrefix(prefix);
    if (!recursive) request.SetDelimiter("/");
    if (!token.empty()) request.SetContinuationToken(token);
    const auto outcome = ClientFor(attempt).ListObjectsV2(request);
    ARROW_RETURN_NOT_OK(Check(attempt, outcome));
    const s3::ListObjectsV2Result& listed = outcome.GetResult();
    Page page;
    for (const auto& object : listed.GetContents()) page.keys.push_back(object.GetKey());
    for (const auto& folder : listed.GetCommonPrefixes()) page.keys.push_back(folder.GetPrefix());
    // A listing of nothing still names its bucket, and an answer with no body does not.
    if (listed.GetName().empty() && page.keys.empty())
      return Error(Code::kStorage, "the store's answer to a listing is empty or cut short");
    if (!listed.GetIsTruncated()) return page;
    page.next = listed.GetNextContinuationToken();
    if (page.next.empty())
      return Error(Code::kStorage, "the store cuts a listing short, and gives no way to go on");
    return page;
  }

  Result<std::string> StartUpload(Attempt& attempt, const std::string& key) override {
    const auto outcome =
        ClientFor(attempt).CreateMultipartUpload(For<s3::CreateMultipartUploadRequest>(key));
    ARROW_RETURN_NOT_OK(Check(attempt, outcome));
    if (outcome.GetResult().GetUploadId().empty()) return Unconfirmed();
    return outcome.GetResult().GetUploadId();
  }

  Result<std::string> PutPart(Attempt& attempt, const std::string& key, const std::string& upload,
                              int number, std::string_view bytes) override {
    auto request = WithBody<s3::UploadPartRequest>(key, bytes);
    request.WithUploadId(upload).WithPartNumber(number);
    return TagOf(attempt, ClientFor(attempt).UploadPart(request));
  }

  Status FinishUpload(Attempt& attempt, const std::string& key, const std::string& upload,
                      const std::vector<std::string>& parts) override {
    s3::CompletedMultipartUpload whole;
    for (int number = 0; const std::string& tag : parts)
      whole.AddParts(s3::CompletedPart().WithPartNumber(++number).WithETag(tag));
    auto request = For<s3::CompleteMultipartUploadRequest>(key);
    request.WithUploadId(upload).WithMultipartUpload(whole);
    return TagOf(attempt, Patient().CompleteMultipartUpload(request)).status();
  }

  Status AbortUpload(Attempt& attempt, const std::string& key, const std::string& upload) override {
    return Check(attempt, ClientFor(attempt).AbortMultipartUpload(
                              For<s3::AbortMultipartUploadRequest>(key).WithUploadId(upload)));
  }

 private:
  const Aws::S3::S3Client& ClientFor(const Attempt& attempt) {
    return attempt.is_first ? first_ : Patient();
  }

  /// The SDK has one timeout for all requests of a client. This one has the whole of it, for
  /// retries and for requests on which the store works for long.
  const Aws::S3::S3Client& Patient() {
    std::call_once(has_patient_, [this] {
      patient_ = std::make_unique<Aws::S3::S3Client>(
          credentials_, nullptr, ConfigurationOf(settings_, kTimeout.Duration(settings_.values)));
    });
    return *patient_;
  }

  template <typename Request>
  Request For(const std::string& key) const {
    return Request().WithBucket(bucket_).WithKey(key);
  }

  template <typename Request>
  Request WithBody(const std::string& key, std::string_view bytes) const {
    auto request = For<Request>(key);
    request.SetBody(std::make_shared<BodyStream>(bytes));
    request.SetContentLength(std::ssize(bytes));
    return request;
  }

  /// S3 may send the status 200 before it has done the work, and so may a proxy. Only the ETag of
  /// what was written shows that it is stored.
  template <typename Outcome>
  Result<std::string> TagOf(Attempt& attempt, const Outcome& outcome) const {
    ARROW_RETURN_NOT_OK(Check(attempt, outcome));
    if (outcome.GetResult().GetETag().empty()) return Unconfirmed();
    return outcome.GetResult().GetETag();
  }

  static Status Unconfirmed() {
    return Error(Code::kStorage,
                 "the store's answer does not confirm the write: it is empty or cut short");
  }

  template <typename Outcome>
  Status Check(Attempt& attempt, const Outcome& outcome) const {
    return outcome.IsSuccess() ? Status::OK() : Explain(attempt, outcome.GetError());
  }

  Status Explain(Attempt& attempt, const Aws::S3::S3Error& error) const {
    const std::string& name = error.GetExceptionName();
    const int http = static_cast<int>(error.GetResponseCode());
    if (error.ShouldRetry() || http < 200) attempt.failure = Attempt::Failure::kBroken;
    const auto& headers = error.GetResponseHeaders();
    attempt.NoteResponse(http, headers.contains("retry-after") ? headers.at("retry-after") : "");
    // The SDK gives libcurl's code only in its message: no such host, no connection, no answer.
    for (const char* code : {"curlCode: 6,", "curlCode: 7,", "curlCode: 28,"}) {
      if (error.GetMessage().starts_with(code)) attempt.failure = Attempt::Failure::kUnreachable;
    }
    if (http < 200 && error.GetMessage().find("certificate") != std::string::npos) {
      attempt.failure = Attempt::Failure::kFinal;
      return Error(Code::kStorage, "cannot trust the store ({}); check {}", error.GetMessage(),
                   settings_.NameOf(kStoreCaFile));
    }
    if (http < 200) {
      return Error(Code::kStorage, "cannot reach the store ({}); check {} and {}",
                   error.GetMessage(), settings_.NameOf(kS3Endpoint),
                   settings_.NameOf(kS3PathStyle));
    }
    const std::string said = fmt::format("the store answers {} {}", http, name);
    if (name == "NoSuchBucket")
      return Error(Code::kStorage, "{}; create the bucket '{}'", said, bucket_);
    if (http == 404) return MakeError(Code::kNotFound, said);
    if (http == 501) return MakeError(Code::kUnsupportedVersion, said);
    if (http == 412) return MakeError(Code::kAlreadyExists, said);
    if (http == 301 || name == "AuthorizationHeaderMalformed")
      return Error(Code::kStorage, "{}; check {}", said, settings_.NameOf(kS3Region));
    if (http != 401 && http != 403)
      return Error(Code::kStorage, "{}: {}", said, error.GetMessage());
    return Error(Code::kAuthentication, "{}; check {} and {}, and what they are allowed", said,
                 settings_.NameOf(kS3AccessKey), settings_.NameOf(kS3SecretKey));
  }

  const StoreSettings settings_;
  const std::string bucket_;
  const std::shared_ptr<Aws::Auth::AWSCredentialsProvider> credentials_;
  const Aws::S3::S3Client first_;
  std::once_flag has_patient_;
  std::unique_ptr<Aws::S3::S3Client> patient_;
};

}  // namespace

Result<std::shared_ptr<BlobClient>> MakeS3Client(const StoreSettings& settings,
                                                 const std::string& bucket) {
  // It is never shut down: that must follow the last client, and the process ends then.
  static std::once_flag started;
  std::call_once(started, [] { Aws::InitAPI({}); });
  return std::make_shared<S3Client>(settings, bucket);
}

}  // namespace tarn
