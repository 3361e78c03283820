#include "tarn/rpc/frame.h"

#include <endian.h>

#include <algorithm>

#include "tarn/base/bytes.h"
#include "tarn/rpc/api.h"

namespace tarn {
namespace {

constexpr size_t kLengthSize = 4;

enum ResponseKind : uint8_t { kSuccess, kFailure, kServerFailure };

std::string MakeFrame(std::string_view header, const Message& message) {
  const size_t size = header.size() + message.ByteSizeLong();
  std::string frame;
  frame.reserve(kLengthSize + size);
  Put(frame, htobe32(size));
  frame += header;
  (void)message.AppendPartialToString(&frame);  // It fails only past 2 GB, far above our limits.
  return frame;
}

std::string MakeResponse(ResponseKind kind, int32_t id, const Message& message) {
  std::string header;
  Put(header, kind);
  Put(header, htobe32(id));
  return MakeFrame(header, message);
}

}  // namespace

std::string EncodeRequest(int16_t api_key, int32_t id, const Message& request) {
  std::string header;
  Put(header, htobe16(api_key));
  Put(header, uint16_t{0});
  Put(header, htobe32(id));
  return MakeFrame(header, request);
}

std::string EncodeResponse(int32_t id, const Message& response) {
  return MakeResponse(kSuccess, id, response);
}

std::string EncodeErrorResponse(int32_t id, const Status& error) {
  pb::ErrorResponse response;
  SetError(response, error);
  return MakeResponse(kFailure, id, response);
}

Result<RequestFrame> DecodeRequest(std::string_view frame) {
  ByteReader reader(frame);
  RequestFrame request;
  request.api_key = static_cast<int16_t>(be16toh(reader.Get<uint16_t>()));
  request.api_version = static_cast<int16_t>(be16toh(reader.Get<uint16_t>()));
  request.id = static_cast<int32_t>(be32toh(reader.Get<uint32_t>()));
  request.body = reader.Take(reader.remaining());
  if (reader.ok()) return request;
  return Error(Code::kCorrupt, "a frame of {} bytes is too short for a request header",
               frame.size());
}

Result<ResponseFrame> DecodeResponse(std::string_view frame) {
  ByteReader reader(frame);
  ResponseFrame response;
  const auto kind = reader.Get<uint8_t>();
  if (kind != kServerFailure) response.id = static_cast<int32_t>(be32toh(reader.Get<uint32_t>()));
  response.body = reader.Take(reader.remaining());
  pb::ErrorResponse error;
  if (!reader.ok() || kind > kServerFailure ||
      (kind != kSuccess && !ParseMessage(response.body, error).ok())) {
    return Error(Code::kCorrupt, "the reply is not in the Fluss protocol");
  }
  response.status = ErrorOf(error);
  return response;
}

Status ParseMessage(std::string_view bytes, Message& out) {
  const bool parsed = out.ParsePartialFromString(bytes);
  if (parsed && out.IsInitialized()) return Status::OK();
  const std::string_view name = out.GetTypeName();
  return Error(Code::kInvalid, "the {} {}", name.substr(name.rfind('.') + 1),
               parsed ? "lacks a required field" : "is not valid protobuf");
}

size_t FrameBuffer::NextFrameSize() const {
  return end_ - begin_ < kLengthSize ? 0 : be32toh(Load<uint32_t>(bytes_.data() + begin_));
}

std::span<char> FrameBuffer::Space(size_t largest_kept) {
  constexpr size_t kSmallest = 16 << 10;
  const size_t needed = std::max(kSmallest, kLengthSize + NextFrameSize());
  const std::string_view held = bytes_.view().substr(begin_, end_ - begin_);
  if (std::exchange(is_handed_over_, false) || bytes_.size() < needed ||
      bytes_.size() > std::max(needed, largest_kept)) {
    const bool wants_room = needed > kSmallest && largest_kept >= kRoomyBytes;
    // Not zeroed, so a length that is only claimed takes no real memory.
    SharedBytes resized = SharedBytes::OfSize(wants_room ? std::max(needed, kRoomyBytes) : needed);
    std::ranges::copy(held, resized.writable().data());
    bytes_ = std::move(resized);
  } else if (begin_ > 0) {
    std::ranges::copy(held, bytes_.writable().data());
  }
  begin_ = 0;
  end_ = held.size();
  return bytes_.writable().subspan(end_);
}

SharedBytes FrameBuffer::Keep(std::string_view part) {
  if (bytes_.size() <= kRoomyBytes || part.size() <= bytes_.size() / 2)
    return SharedBytes::CopyOf(part).CountedAsReceived();
  is_handed_over_ = true;
  return bytes_.CountedAsReceived().Share(part);
}

Result<std::optional<std::string_view>> FrameBuffer::Next() {
  const size_t size = NextFrameSize();
  if (size > max_frame_size_) {
    return Error(Code::kTooLarge, "a frame claims {} bytes, but the limit is {}", size,
                 max_frame_size_);
  }
  if (end_ - begin_ < kLengthSize + size) return std::nullopt;
  const std::string_view frame = Partial().substr(0, size);
  begin_ += kLengthSize + size;
  return frame;
}

std::string_view FrameBuffer::Partial() const {
  const size_t from = std::min(begin_ + kLengthSize, end_);
  return bytes_.view().substr(from, end_ - from);
}

void SetRequestVersion(std::string& request, int16_t version) {
  constexpr size_t kVersionAt = 6;
  request[kVersionAt] = static_cast<char>(version >> 8);
  request[kVersionAt + 1] = static_cast<char>(version);
}

}  // namespace tarn
