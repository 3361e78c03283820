#pragma once

#include <memory>

#include <vector>
#include "tarn/base/address.h"
#include "tarn/server/call.h"
#include "tarn/server/listeners.h"

namespace tarn {

/// Accepts TCP connections and moves frames. A connection that has too much in flight, or does not
/// read its responses, is not read from until that passes. RpcBudget has the limits.
class RpcServer {
 public:
  /// Binds the ports. Clients wait in the backlog until Start.
  static Result<std::unique_ptr<RpcServer>> Listen(const std::vector<Listener>& listeners,
                                                   int threads, size_t max_request_bytes);
  /// Calls do not outlive the server.
  virtual ~RpcServer() = default;

  /// With the real port, if 0 was asked for.
  virtual Address address(size_t listener) const = 0;
  virtual void Start(RequestHandler handler) = 0;
  /// Gives the responses that are queued a moment to leave, then closes every connection. The
  /// handler is not called after this returns.
  virtual void Stop() = 0;
};

}  // namespace tarn
