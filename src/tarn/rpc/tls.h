#pragma once

#include <string>

#include "tarn/base/status.h"

struct ssl_ctx_st;

namespace tarn {

/// PEM files.
struct TlsIdentity {
  std::string certificate;  ///< With the chain after it.
  std::string key;
  std::string authority;  ///< What other nodes are trusted by; empty for the system's.
};

// These set an OpenSSL context up for TLS 1.2 or later, and fail with kInvalidConfig.

Status ServeAs(const TlsIdentity& identity, ssl_ctx_st* context);
/// With no file, the system's authorities are trusted.
Status TrustOnly(const std::string& ca_file, ssl_ctx_st* context);

}  // namespace tarn
