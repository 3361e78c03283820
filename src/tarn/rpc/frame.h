#pragma once

// The framing of the Fluss protocol: a big-endian length, a header, and a protobuf message.

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "tarn/base/shared_bytes.h"
#include "tarn/base/status.h"

namespace google::protobuf {
class MessageLite;
}

namespace tarn {

using Message = google::protobuf::MessageLite;

struct RequestFrame {
  int16_t api_key = 0;
  int16_t api_version = 0;
  int32_t id = -1;
  std::string_view body;
};

struct ResponseFrame {
  int32_t id = -1;
  Status status;
  std::string_view body;
};

std::string EncodeRequest(int16_t api_key, int32_t id, const Message& request);
/// A request starts out at version 0.
void SetRequestVersion(std::string& request, int16_t version);
std::string EncodeResponse(int32_t id, const Message& response);
std::string EncodeErrorResponse(int32_t id, const Status& error);

// These take a frame without its length, and fail with kCorrupt.
Result<RequestFrame> DecodeRequest(std::string_view frame);
Result<ResponseFrame> DecodeResponse(std::string_view frame);

/// Fails with kInvalid if the bytes are malformed or lack a required field.
Status ParseMessage(std::string_view bytes, Message& out);

/// Cuts a stream of bytes into frames.
class FrameBuffer {
 public:
  static constexpr size_t kLargestKept = 4 << 20;
  /// With this much, one read takes several frames of small batches.
  static constexpr size_t kRoomyBytes = 128 << 10;

  explicit FrameBuffer(size_t max_frame_size) : max_frame_size_(max_frame_size) {}

  /// Where to receive more bytes, once Next has found no frame. It ends earlier frames' lives.
  /// Up to `largest_kept` bytes stay allocated for the frames to come.
  std::span<char> Space(size_t largest_kept = kLargestKept);
  void Received(size_t size) { end_ += size; }

  /// The next whole frame, without its length. After kTooLarge the stream cannot be followed.
  Result<std::optional<std::string_view>> Next();

  /// Part of the frame that Next has just given, to be kept past the next call of Space. A large
  /// frame's buffer is handed over, and a small one is copied.
  SharedBytes Keep(std::string_view part);

  /// What has arrived of the next frame, after its length.
  std::string_view Partial() const;

 private:
  size_t NextFrameSize() const;

  const size_t max_frame_size_;
  SharedBytes bytes_;
  bool is_handed_over_ = false;
  size_t begin_ = 0;
  size_t end_ = 0;
};

}  // namespace tarn
