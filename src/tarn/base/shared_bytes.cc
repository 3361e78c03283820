#include "tarn/base/shared_bytes.h"

#include <algorithm>
#include <atomic>

#include "tarn/base/buffer_pool.h"

namespace tarn {
namespace {

std::atomic<int64_t> received_bytes = 0;

struct ReceivedBuffer {
  explicit ReceivedBuffer(SharedBytes whole) : bytes(std::move(whole)) {
    received_bytes += static_cast<int64_t>(bytes.size());
  }
  ReceivedBuffer(const ReceivedBuffer&) = delete;
  ~ReceivedBuffer() { received_bytes -= static_cast<int64_t>(bytes.size()); }

  const SharedBytes bytes;
};

}  // namespace

SharedBytes::SharedBytes(std::string bytes) : size_(bytes.size()) {
  const auto owner = std::make_shared<std::string>(std::move(bytes));
  data_ = {owner, owner->data()};
}

SharedBytes SharedBytes::OfSize(size_t size) { return {TakeBuffer(size), size}; }

SharedBytes SharedBytes::CopyOf(std::string_view bytes) {
  SharedBytes copy = OfSize(bytes.size());
  std::ranges::copy(bytes, copy.writable().data());
  return copy;
}

SharedBytes SharedBytes::CountedAsReceived() const {
  return {{std::make_shared<ReceivedBuffer>(*this), data_.get()}, size_};
}

int64_t SharedBytes::ReceivedBytes() { return received_bytes; }

size_t SizeOf(const ByteParts& parts) {
  size_t size = 0;
  for (const SharedBytes& part : parts) size += part.size();
  return size;
}

std::string Joined(const ByteParts& parts) {
  std::string whole;
  whole.reserve(SizeOf(parts));
  for (const SharedBytes& part : parts) whole += part.view();
  return whole;
}

}  // namespace tarn
