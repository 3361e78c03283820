#include "tarn/store/uploads.h"

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>

#include "tarn/store/blob_streams.h"

namespace tarn {

/// Holds a remote file until it is closed, or turns out to be large.
class Uploads::Stream final : public arrow::io::OutputStream {
 public:
  Stream(Uploads& uploads, std::string uri) : uploads_(uploads), uri_(std::move(uri)) {}

  using OutputStream::Write;
  Status Write(const void* data, int64_t size) override {
    if (closed_) return Error(Code::kStorage, "cannot write {}: it is closed", uri_);
    position_ += size;
    if (position_ <= kSmallObjectBytes) {
      small_.append(static_cast<const char*>(data), size);
      return Status::OK();
    }
    if (large_ == nullptr) {
      ARROW_ASSIGN_OR_RAISE(large_, uploads_.store_.OpenForWrite(uri_));
      ARROW_RETURN_NOT_OK(large_->Write(std::exchange(small_, {})));
    }
    return large_->Write(data, size);
  }

  Status Close() override {
    if (std::exchange(closed_, true)) return Status::OK();
    if (large_ == nullptr) return uploads_.PutWhole(uri_, std::move(small_), ObjectCache::OfData());
    return uploads_.Start(uri_, std::min(position_, kUploadPartBytes),
                          [out = std::move(large_)] { return out->Close(); });
  }

  Status Abort() override {
    closed_ = true;
    return large_ == nullptr ? Status::OK() : large_->Abort();
  }

  Result<int64_t> Tell() const override { return position_; }
  bool closed() const override { return closed_; }

 private:
  Uploads& uploads_;
  const std::string uri_;
  std::string small_;
  std::shared_ptr<OutputStream> large_;
  int64_t position_ = 0;
  bool closed_ = false;
};

Status Uploads::Note(const std::string& uri) {
  const MutexLock lock(mutex_);
  if (failure_.ok()) uris_.push_back(uri);
  return failure_;
}

Status Uploads::Put(const std::string& uri, std::string bytes) {
  ARROW_RETURN_NOT_OK(Note(uri));
  return PutWhole(uri, std::move(bytes), ObjectCache::OfMetadata());
}

Result<std::shared_ptr<arrow::io::OutputStream>> Uploads::Create(const std::string& uri) {
  ARROW_RETURN_NOT_OK(Note(uri));
  if (!IsRemoteUri(uri)) return store_.OpenForWrite(uri);
  return std::make_shared<Stream>(*this, uri);
}

Status Uploads::PutWhole(const std::string& uri, std::string bytes, ObjectCache& cache) {
  bytes.shrink_to_fit();
  const BufferPtr buffer = arrow::Buffer::FromString(std::move(bytes));
  return Start(uri, buffer->size(), [this, uri, buffer, &cache] {
    ARROW_RETURN_NOT_OK(store_.Put(uri, std::string_view(*buffer)));
    if (IsRemoteUri(uri)) cache.Add(uri, buffer);
    return Status::OK();
  });
}

Status Uploads::Start(const std::string& uri, int64_t bytes, std::function<Status()> upload) {
  const auto run = [this, upload = std::move(upload)] {
    const Status status = upload();
    const MutexLock lock(mutex_);
    return failure_ &= status;
  };
  auto memory = MemoryReservation::Try(MemoryUse::kWriteBehind, bytes);
  if (!memory || !IsRemoteUri(uri)) return run();
  Background started(true, [run, held = std::make_shared<MemoryReservation>(*std::move(memory))] {
    return run();
  });
  const MutexLock lock(mutex_);
  under_way_.push_back(std::move(started));
  return failure_;
}

Status Uploads::Wait() {
  const MutexLock waiting(wait_mutex_);
  MutexLock lock(mutex_);
  std::deque<Background> begun = std::exchange(under_way_, {});
  lock.unlock();
  Status status;
  // After a failure, those that have not begun are dropped.
  for (; !begun.empty(); begun.pop_front()) {
    if (status.ok()) status = begun.front().Await();
  }
  lock.lock();
  return failure_ &= status;
}

void Uploads::Discard() {
  MutexLock lock(mutex_);
  std::deque<Background> begun = std::exchange(under_way_, {});
  const std::vector<std::string> uris = std::exchange(uris_, {});
  lock.unlock();
  while (!begun.empty()) begun.pop_back();
  if (uris.empty()) return;
  if (IsRemoteUri(uris.front())) return (void)store_.DeleteMany(uris);
  for (const std::string& uri : uris) (void)store_.Delete(uri);
}

}  // namespace tarn
