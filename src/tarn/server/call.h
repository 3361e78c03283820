#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <optional>
#include "tarn/base/executor.h"
#include "tarn/model/acl.h"
#include "tarn/rpc/frame.h"
#include "tarn/server/call_meters.h"

namespace tarn {

/// Who is at the other end of a connection. Only its network thread may touch this.
struct Caller {
  size_t listener = 0;              ///< Among those of the configuration.
  std::optional<std::string> user;  ///< Once it has logged in.
  std::string host;                 ///< Its IP address.

  Principal principal() const { return {user.value_or(Principal().user), host}; }
};

/// The way back to the client of one request. Copy it to any thread, and answer exactly once.
class Call {
 public:
  /// A connection, as its calls see it. Thread-safe.
  class Peer {
   public:
    virtual ~Peer() = default;
    virtual void Send(std::string frame, size_t request_bytes) = 0;
    /// The frame is the parts, one after another.
    virtual void SendParts(std::vector<std::string> parts, size_t request_bytes) {
      for (size_t i = 1; i < parts.size(); ++i) parts[0] += parts[i];
      Send(std::move(parts[0]), request_bytes);
    }
    /// False while too much waits to be sent, to this client or to all, and once it has gone.
    virtual bool HasRoom() const = 0;
    /// If there is no room for now, returns true, and runs `again` once there is or the client has
    /// gone. `again` must not block.
    virtual bool Defer(const Task& /*again*/) { return false; }
    virtual Caller& caller() = 0;
  };

  Call(std::shared_ptr<Peer> peer, int32_t id, size_t request_bytes, int16_t version = 0)
      : peer_(std::move(peer)), id_(id), request_bytes_(request_bytes), version_(version) {}

  /// The answer will be recorded there.
  Call Metered(const CallMeter& meter) const {
    Call metered = *this;
    metered.meter_ = &meter;
    metered.start_ = std::chrono::steady_clock::now();
    return metered;
  }

  template <typename Response>
  void Reply(const Response& response) const {
    Answer(EncodeResponse(id_, response), HasError(response));
  }
  /// As Reply. `encode` takes the request's id and the response, and gives the frame in parts.
  template <typename Response, typename Encode>
  void ReplyInParts(Response& response, const Encode& encode) const {
    const bool failed = HasError(response);
    std::vector<std::string> parts = encode(id_, response);
    size_t size = 0;
    for (const std::string& part : parts) size += part.size();
    if (meter_ != nullptr) meter_->Record(start_, request_bytes_, size, failed);
    peer_->SendParts(std::move(parts), request_bytes_);
  }
  void Fail(const Status& error) const { Answer(EncodeErrorResponse(id_, error), true); }
  bool HasRoom() const { return peer_->HasRoom(); }

  /// Runs `task` on the executor when there is room for an answer. So a client that asks for much
  /// and reads none of it makes the server hold little.
  void PostWithRoom(Executor& executor, Task task) const {
    PostShared(executor, peer_, std::make_shared<Task>(std::move(task)));
  }

  Caller& caller() const { return peer_->caller(); }
  /// It expires once the connection is closed and its calls are answered.
  std::weak_ptr<const void> connection() const { return peer_; }
  int16_t version() const { return version_; }

 private:
  static void PostShared(Executor& executor, std::shared_ptr<Peer> peer,
                         std::shared_ptr<Task> task) {
    executor.Post([&executor, peer = std::move(peer), task = std::move(task)] {
      if (peer->HasRoom() ||
          !peer->Defer([&executor, peer, task] { PostShared(executor, peer, task); }))
        (*task)();
    });
  }

  template <typename Response>
  static bool HasError(const Response& response) {
    const auto has_error = [](const auto& part) { return HasError(part); };
    if constexpr (requires { response.tables_resp(); }) {
      return std::ranges::any_of(response.tables_resp(), has_error);
    } else if constexpr (requires { response.buckets_resp(); }) {
      return std::ranges::any_of(response.buckets_resp(), has_error);
    } else if constexpr (requires { response.has_error_code(); }) {
      return response.has_error_code();
    }
    return false;
  }

  void Answer(std::string frame, bool failed) const {
    if (meter_ != nullptr) meter_->Record(start_, request_bytes_, frame.size(), failed);
    peer_->Send(std::move(frame), request_bytes_);
  }

  std::shared_ptr<Peer> peer_;
  int32_t id_;
  size_t request_bytes_;
  int16_t version_;
  const CallMeter* meter_ = nullptr;
  CallMeter::Time start_;
};

/// Called on a network thread, in each connection's order of arrival. It must not block, and the
/// frame's body lives only until it returns.
using RequestHandler = std::function<void(const RequestFrame&, Call)>;

}  // namespace tarn
