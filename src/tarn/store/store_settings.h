#pragma once

#include <span>
#include <string>

#include "tarn/base/options.h"

namespace tarn {
namespace store_option {

using enum Option::Kind;

inline constexpr Option kS3Endpoint =
    Option{"s3.endpoint"}.Meaning("For a store other than Amazon's. Without a scheme it is HTTPS.");
inline constexpr Option kS3Tls = Option{"s3.connection.ssl.enabled", kFlag, "true"}.Meaning(
    "`false` makes an endpoint without a scheme HTTP");
inline constexpr Option kS3Region = Option{"s3.region", kText, "us-east-1"}.Meaning(
    "Also `s3.endpoint.region` and `client.region`");
inline constexpr Option kS3PathStyle = Option{"s3.path.style.access", kFlag, "false"}.Meaning(
    "Name the bucket in the path, as most other stores need");
inline constexpr Option kS3AccessKey = Option{"s3.access.key", kSecret}.Meaning(
    "Without it, the AWS SDK's default chain finds credentials");
inline constexpr Option kS3SecretKey =
    Option{"s3.secret.key", kSecret}.Meaning("Goes with the access key");
inline constexpr Option kS3Token =
    Option{"s3.session.token", kSecret}.Meaning("For temporary keys");
inline constexpr Option kS3Provider = Option{"s3.aws.credentials.provider"}.Meaning(
    "Java class names. Those of static or temporary keys demand them; those of the default chain "
    "use it.");
inline constexpr Option kAzureKey = Option{"fs.azure.account.key", kSecret}.Meaning(
    "A storage account's key. Each `fs.azure` setting may end in `.ACCOUNT.dfs.core.windows.net`.");
inline constexpr Option kAzureSas =
    Option{"fs.azure.sas.fixed.token", kSecret}.Meaning("A shared access signature");
inline constexpr Option kAzureClient =
    Option{"fs.azure.account.oauth2.client.id"}.Meaning("For OAuth client credentials");
inline constexpr Option kAzureSecret =
    Option{"fs.azure.account.oauth2.client.secret", kSecret}.Meaning("Goes with the client id");
inline constexpr Option kAzureLogin =
    Option{"fs.azure.account.oauth2.client.endpoint"}.Meaning("`https://HOST/TENANT/oauth2/token`");
inline constexpr Option kAzureEndpoint =
    Option{"fs.azure.endpoint"}.Meaning("The account's Blob URL, where its name does not give it");
inline constexpr Option kStoreCaFile = Option{"fs.ca-file"}.Meaning(
    "PEM certificates to trust for the store; by default `SSL_CERT_FILE`, or the system's");
inline constexpr Option kTimeout =
    Option{"fs.request-timeout", kDuration, "30s", "", 100, 3'600'000}.Meaning(
        "How long a request may make no progress, and how long a store that throttles is waited "
        "for. See [retries](stores.md#retries).");

inline constexpr const Option* kAll[] = {
    &kS3Endpoint,    &kS3Region, &kS3PathStyle, &kS3AccessKey, &kS3SecretKey, &kS3Token,
    &kS3Provider,    &kAzureKey, &kAzureSas,    &kAzureClient, &kAzureSecret, &kAzureLogin,
    &kAzureEndpoint, &kTimeout,  &kS3Tls,       &kStoreCaFile};

}  // namespace store_option

/// How to reach object stores.
struct StoreSettings {
  /// Checks what the keys say together.
  Status Check() const;
  /// An Azure key's value for this account, or else for any.
  std::string ForAccount(const Option& option, std::string_view host) const;
  /// The file of certificates to trust, or "" for the library's own choice.
  std::string CaFile() const;
  /// A key as its user writes it, for a message.
  std::string NameOf(const Option& option) const;
  /// Takes a key of the configuration, whose `rest` follows its prefix. False if no store knows it.
  Result<bool> Take(const std::string& key, std::string_view rest, const std::string& value);
  bool operator==(const StoreSettings&) const = default;

  Properties values;     ///< By the keys of CanonicalStoreKey.
  std::string scope;     ///< What stands before each key in the configuration.
  Properties spellings;  ///< The keys as they were written.
  /// Nobody else writes here, so checking for the object before a put can replace a conditional
  /// put.
  bool single_writer = false;
};

/// One spelling for the keys of Fluss, Hadoop and Iceberg that mean the same.
std::string CanonicalStoreKey(std::string_view key);
/// The option that a canonical key sets, for one Azure account or for all. Null if there is none.
const Option* StoreOptionOf(std::string_view key);

}  // namespace tarn
