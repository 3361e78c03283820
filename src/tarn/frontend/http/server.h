#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "tarn/base/address.h"
#include "tarn/base/options.h"
#include "tarn/rpc/tls.h"

namespace tarn {

struct HttpRequest {
  /// By its name in lower case; empty if it is absent.
  std::string_view Header(std::string_view name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? std::string_view() : found->second;
  }

  std::string method;  ///< HEAD comes as GET.
  std::string path;    ///< Decoded.
  std::multimap<std::string, std::string> query;
  Properties headers;
  std::string peer;  ///< An IP address.
  /// Whether the connection has closed, or the server is stopping. For any thread.
  std::function<bool()> is_abandoned;
  /// Tells that a live response may have more to give. For any thread, also after the request.
  std::function<void()> wake;
};

struct HttpResponse {
  /// The next piece, which may be empty, or nothing at the end. An error breaks the connection
  /// without the last chunk, so that the body cannot pass for whole.
  using More = std::function<Result<std::optional<std::string>>()>;

  int status = 200;
  std::string content_type;
  std::string body;
  Properties headers;
  More more;  ///< If set, it gives what follows `body`.
  /// After an empty piece, `more` is then called only upon HttpRequest::wake, or a short pause.
  bool is_live = false;

  // If these are set, there is no answer yet. `take` gets the request's body in pieces, none empty,
  // up to its first error. `finish` is then told how that ended, once, and gives the answer.
  std::function<Status(std::string_view bytes)> take;
  std::function<HttpResponse(const Status& outcome)> finish;
};

/// The HTTP port. It answers `/healthz` and `/readyz` itself, so that they work during recovery.
class HttpServer {
 public:
  /// It and the functions of its response are called one at a time, and may block. Between those
  /// calls a request holds no thread. The request outlives the response.
  using Handler = std::function<HttpResponse(const HttpRequest&)>;

  /// It listens from now until it is destroyed.
  static Result<std::unique_ptr<HttpServer>> Start(const Address& address,
                                                   const std::optional<TlsIdentity>& tls);
  virtual ~HttpServer() = default;

  /// With the real port, if 0 was asked for.
  virtual Address address() const = 0;
  /// Until this is called, and after Drain, the node is not ready and other requests get 503.
  /// In between, `/readyz` asks `is_ready`.
  virtual void Serve(Handler handler, std::function<bool()> is_ready) = 0;
  /// Breaks off the requests under way, and returns once the handler and its responses are gone.
  virtual void Drain() = 0;
};

}  // namespace tarn
