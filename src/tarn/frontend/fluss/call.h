#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "tarn/net/codec.h"
#include "tarn/rpc/frame.h"
#include "tarn/service/call_meters.h"

namespace tarn {

/// The way back to the client of one request of Fluss's protocol. Copy it to any thread, and answer
/// exactly once.
class Call {
 public:
  Call(Responder responder, const RequestFrame& request)
      : responder_(std::move(responder)),
        id_(request.id),
        version_(request.api_version),
        body_bytes_(request.body.size()) {}

  /// The answer will be recorded there.
  Call Metered(const CallMeter& meter) const {
    Call metered = *this;
    metered.meter_ = &meter;
    metered.start_ = std::chrono::steady_clock::now();
    return metered;
  }

  template <typename Response>
  void Reply(const Response& response) const {
    Send(EncodeResponse(id_, response), HasError(response));
  }
  /// As Reply. `encode` takes the request's id and the response, and gives the frame in parts.
  template <typename Response, typename Encode>
  void ReplyInParts(Response& response, const Encode& encode) const {
    const bool failed = HasError(response);
    ByteParts parts = encode(id_, response);
    if (meter_ != nullptr) meter_->Record(start_, body_bytes_, SizeOf(parts), failed);
    responder_.Send(std::move(parts));
  }
  void Fail(const Status& error) const { Send(EncodeErrorResponse(id_, error), true); }

  const std::shared_ptr<Peer>& peer() const { return responder_.peer; }
  Caller& caller() const { return responder_.peer->caller(); }
  int16_t version() const { return version_; }

 private:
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

  void Send(std::string frame, bool failed) const {
    if (meter_ != nullptr) meter_->Record(start_, body_bytes_, frame.size(), failed);
    responder_.Send(std::move(frame));
  }

  Responder responder_;
  int32_t id_;
  int16_t version_;
  size_t body_bytes_;
  const CallMeter* meter_ = nullptr;
  CallMeter::Time start_;
};

/// Fluss's framing, which the nodes of a cluster also use among themselves.
class FlussCodec final : public Codec {
 public:
  /// It has the contract of Codec::Dispatch.
  using Handler = std::function<void(const RequestFrame&, const Call&)>;

  explicit FlussCodec(Handler handler) : handler_(std::move(handler)) {}

  Status Dispatch(std::string_view frame, const Responder& responder) override {
    ARROW_ASSIGN_OR_RAISE(const RequestFrame request, DecodeRequest(frame));
    handler_(request, Call(responder, request));
    return Status::OK();
  }
  bool HasHeader(std::string_view start) const override { return DecodeRequest(start).ok(); }
  std::string EncodeRefusal(std::string_view start, const Status& cause) const override {
    return EncodeErrorResponse(DecodeRequest(start).ValueOr(RequestFrame()).id, cause);
  }

 private:
  const Handler handler_;
};

}  // namespace tarn
