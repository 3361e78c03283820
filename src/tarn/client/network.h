#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include <optional>
#include "tarn/base/address.h"
#include "tarn/base/clock.h"
#include "tarn/rpc/frame.h"

namespace tarn::client {

/// One thread, and a connection to each server that is called. Thread-safe.
class Network {
 public:
  /// Runs on the network's thread, so it must not block. The body lives until it returns.
  using Done = std::function<void(const Result<std::string_view>& body)>;

  /// With a SASL/PLAIN token, each connection logs in first.
  static std::unique_ptr<Network> Make(Millis connect_timeout,
                                       std::optional<std::string> sasl_token);
  /// Likewise, in TLS. With no `ca_file`, the system's authorities are trusted.
  static Result<std::unique_ptr<Network>> MakeWithTls(Millis connect_timeout,
                                                      std::optional<std::string> sasl_token,
                                                      const std::string& ca_file);
  /// Calls in flight are dropped without an answer.
  virtual ~Network() = default;

  /// Sends a request, connecting first if need be. Requests to one address leave in call order.
  /// When one times out (kTimeout), the connection is closed and the others on it fail (kNetwork).
  virtual void Send(const Address& address, int16_t api_key, int16_t max_version,
                    const Message& request, Millis timeout, Done done) = 0;
};

}  // namespace tarn::client
