#pragma once

#include <string_view>
#include <vector>

#include "tarn/base/bytes.h"
#include "tarn/record/arrow_message_generated.h"
#include "tarn/record/codecs.h"

namespace tarn {

/// An IPC message whose metadata has been verified.
class IpcMessage {
 public:
  static constexpr uint32_t kContinuation = 0xffffffff;
  static constexpr size_t kPrefixSize = 8;

  /// It reads only the prefix. Empty if the bytes are too few.
  static std::string_view MetadataOf(std::string_view bytes) {
    ByteReader reader(bytes);
    reader.Get<uint32_t>();
    return reader.Take(reader.Get<uint32_t>());
  }

  static Result<IpcMessage> Open(std::string_view bytes) {
    ByteReader reader(bytes);
    const auto marker = reader.Get<uint32_t>();
    const std::string_view metadata = reader.Take(reader.Get<uint32_t>());
    if (!reader.ok() || marker != kContinuation) {
      return Error(Code::kInvalid, "the batch's body is not an Arrow IPC message");
    }
    IpcMessage message;
    message.aligned_.resize(metadata.size() / 8 + 1);
    metadata.copy(reinterpret_cast<char*>(message.aligned_.data()), metadata.size());
    flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(message.aligned_.data()),
                                   metadata.size());
    if (!ipc::VerifyMessageBuffer(verifier) || message.root().header_as_Batch() == nullptr ||
        message.batch().nodes() == nullptr || message.batch().buffers() == nullptr) {
      return Error(Code::kInvalid, "the batch's Arrow metadata is not that of a record batch");
    }
    message.body_ = reader.Take(message.root().body_size());
    if (!reader.ok()) return Error(Code::kInvalid, "the batch's Arrow body is cut short");
    return message;
  }

  const ipc::Message& root() const { return *ipc::GetMessage(aligned_.data()); }
  const ipc::Batch& batch() const { return *root().header_as_Batch(); }
  const ipc::Node& node(size_t i) const { return *batch().nodes()->Get(i); }

  /// Null if the buffers are not compressed.
  Result<std::shared_ptr<arrow::util::Codec>> Codec() const {
    if (batch().compression() == nullptr) return nullptr;
    return batch().compression()->codec() == 0 ? Lz4Codec() : ZstdCodec(1);
  }

  Result<std::string_view> Buffer(size_t i) const {
    const ipc::Span& span = *batch().buffers()->Get(i);
    ByteReader reader(body_);
    reader.Take(span.offset());
    const std::string_view bytes = reader.Take(span.size());
    if (!reader.ok()) return Error(Code::kInvalid, "Arrow buffer {} lies outside the batch", i);
    return bytes;
  }

  /// A compressed buffer starts with its decoded size, or -1 if it was left as it is.
  Result<int64_t> DecodedSize(size_t i) const {
    ARROW_ASSIGN_OR_RAISE(const std::string_view bytes, Buffer(i));
    if (batch().compression() == nullptr || bytes.empty()) return std::ssize(bytes);
    const int64_t size = bytes.size() < 8 ? -2 : Load<int64_t>(&bytes[0]);
    if (size < -1) return Error(Code::kInvalid, "Arrow buffer {} has no valid length prefix", i);
    return size == -1 ? std::ssize(bytes) - 8 : size;
  }

  /// Buffers that share their bytes would make a projection many times larger than its batch.
  /// Each lies inside the body.
  Status CheckBuffersAreApart() const {
    int64_t bytes = 0;
    for (const ipc::Span* span : *batch().buffers()) bytes += span->size();
    if (bytes <= std::ssize(body_)) return Status::OK();
    return Error(Code::kInvalid, "the batch's Arrow buffers overlap");
  }

 private:
  std::vector<uint64_t> aligned_;
  std::string_view body_;
};

}  // namespace tarn
