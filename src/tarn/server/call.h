#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include <optional>
#include "tarn/rpc/frame.h"

namespace tarn {

/// Who is at the other end of a connection. Only its network thread may touch this.
struct Caller {
  size_t listener = 0;              ///< Among those of the configuration.
  std::optional<std::string> user;  ///< Once it has logged in.
};
/// The way back to the client of one request. Copy it to any thread, and answer exactly once.
class Call {
 public:
  /// A connection, as its calls see it. Thread-safe.
  class Peer {
   public:
    virtual ~Peer() = default;
    virtual void Send(std::string frame, size_t request_bytes) = 0;
    /// False while the client is not reading what it has been sent, or has gone.
    virtual bool HasRoom() const = 0;
    virtual Caller& caller() = 0;
  };

  Call(std::shared_ptr<Peer> peer, int32_t id, size_t request_bytes, int16_t version = 0)
      : peer_(std::move(peer)), id_(id), request_bytes_(request_bytes), version_(version) {}

  void Reply(const Message& response) const {
    peer_->Send(EncodeResponse(id_, response), request_bytes_);
  }
  void Fail(const Status& error) const {
    peer_->Send(EncodeErrorResponse(id_, error), request_bytes_);
  }
  bool HasRoom() const { return peer_->HasRoom(); }
  Caller& caller() const { return peer_->caller(); }
  int16_t version() const { return version_; }

 private:
  std::shared_ptr<Peer> peer_;
  int32_t id_;
  size_t request_bytes_;
  int16_t version_;
};

/// Called on a network thread, in each connection's order of arrival. It must not block, and the
/// frame's body lives only until it returns.
using RequestHandler = std::function<void(const RequestFrame&, Call)>;

}  // namespace tarn
