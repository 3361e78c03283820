#pragma once

// What a protocol implements to be served on a TcpServer, and what it gets from a connection.

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "tarn/base/back_pressure.h"
#include "tarn/base/shared_bytes.h"
#include "tarn/model/acl.h"
#include "tarn/net/listeners.h"

namespace tarn {

/// Who is at the other end of a connection. Only its network thread may touch this.
struct Caller {
  const Listener* listener = nullptr;  ///< The listener that it connected to.
  std::optional<std::string> user;     ///< Once it has logged in.
  std::string host;                    ///< Its IP address.

  Principal principal() const { return {user.value_or(Principal().user), host}; }
};

/// A connection, as its requests see it. Thread-safe.
class Peer : public BackPressure {
 public:
  /// Answers a request of `request_bytes`. The response's frame is the parts, one after another.
  virtual void Send(ByteParts parts, size_t request_bytes) = 0;
  /// Keeps part of a frame past the end of Codec::Dispatch, from which alone it may be called.
  virtual SharedBytes Keep(std::string_view part) = 0;
  virtual Caller& caller() = 0;
};

/// The way back to the client of one request. Copy it to any thread, and answer exactly once.
struct Responder {
  void Send(ByteParts parts) const { peer->Send(std::move(parts), request_bytes); }
  void Send(std::string frame) const { Send(ByteParts{std::move(frame)}); }

  std::shared_ptr<Peer> peer;
  size_t request_bytes = 0;
};

/// A protocol whose frames start with their length, as four big-endian bytes. Frames are given to
/// it without that length. Its calls run on network threads, and must not block.
class Codec {
 public:
  virtual ~Codec() = default;

  /// Starts work on a request, in each connection's order of arrival. The frame lives only until
  /// this returns. An error means that the frame is no request and got no answer; the connection is
  /// then refused.
  virtual Status Dispatch(std::string_view frame, const Responder& responder) = 0;
  /// Whether enough of a frame has arrived to address a refusal to it.
  virtual bool HasHeader(std::string_view start) const = 0;
  /// The response that tells a client why its connection is being closed.
  virtual std::string EncodeRefusal(std::string_view start, const Status& cause) const = 0;
};

}  // namespace tarn
