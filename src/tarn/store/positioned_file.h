#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>

#include "tarn/base/status.h"

namespace tarn {

/// All of Arrow's interface to a file, for an object of a known size that can be read in ranges.
class PositionedFile : public arrow::io::RandomAccessFile {
 public:
  Result<std::shared_ptr<arrow::Buffer>> ReadAt(int64_t position, int64_t length) final {
    if (position < 0 || length < 0)
      return Error(Code::kCorrupt, "a read of {} starts before its beginning", uri_);
    length = std::min(length, size_ - position);
    if (length <= 0) return arrow::Buffer::FromString("");
    return ReadRangeAt(position, length);
  }

  Result<int64_t> ReadAt(int64_t position, int64_t length, void* out) final {
    ARROW_ASSIGN_OR_RAISE(const auto bytes, ReadAt(position, length));
    return std::string_view(*bytes).copy(static_cast<char*>(out), length);
  }

  Result<std::shared_ptr<arrow::Buffer>> Read(int64_t length) final {
    return ReadAt(MoveOn(length), length);
  }
  Result<int64_t> Read(int64_t length, void* out) final {
    return ReadAt(MoveOn(length), length, out);
  }

  Result<int64_t> GetSize() final { return size_; }
  Result<int64_t> Tell() const final { return position_; }
  Status Close() final { return Status::OK(); }
  bool closed() const final { return false; }

  Status Seek(int64_t position) final {
    position_ = position;
    return Status::OK();
  }

 protected:
  PositionedFile(std::string uri, int64_t size) : uri_(std::move(uri)), size_(size) {}

  /// Exactly these bytes, which are at least one, and inside the object.
  virtual Result<std::shared_ptr<arrow::Buffer>> ReadRangeAt(int64_t position, int64_t length) = 0;

  const std::string& uri() const { return uri_; }
  int64_t size() const { return size_; }

 private:
  int64_t MoveOn(int64_t length) {
    return std::exchange(position_, std::min(position_ + length, size_));
  }

  const std::string uri_;
  const int64_t size_;
  int64_t position_ = 0;
};

}  // namespace tarn
