#include "tarn/store/blob_streams.h"

#include <deque>

#include <arrow/util/key_value_metadata.h>

#include "tarn/base/memory_budget.h"
#include "tarn/store/blob_clients.h"
#include "tarn/store/concurrent_requests.h"
#include "tarn/store/modified_time.h"
#include "tarn/store/positioned_file.h"

namespace tarn {
namespace {

class BlobReader final : public PositionedFile {
 public:
  BlobReader(BlobClients& clients, std::string uri, int64_t size)
      : PositionedFile(std::move(uri), size), clients_(clients) {}

  Result<std::shared_ptr<const arrow::KeyValueMetadata>> ReadMetadata() override {
    ARROW_ASSIGN_OR_RAISE(const BlobClient::Info info, clients_.Head(uri()));
    return arrow::key_value_metadata({kModifiedMsKey}, {std::to_string(info.modified_ms)});
  }

 private:
  Result<std::shared_ptr<arrow::Buffer>> ReadRangeAt(int64_t position, int64_t length) override {
    ARROW_ASSIGN_OR_RAISE(std::string bytes, clients_.Read(uri(), {{position, length}}));
    if (std::ssize(bytes) != length)
      return Error(Code::kStorage, "{}: the store gave {} bytes for a range of {}", uri(),
                   bytes.size(), length);
    return arrow::Buffer::FromString(std::move(bytes));
  }

  BlobClients& clients_;
};

class BlobWriter final : public arrow::io::OutputStream {
 public:
  BlobWriter(BlobClients& clients, std::string uri) : clients_(clients), uri_(std::move(uri)) {}
  ~BlobWriter() override { (void)BlobWriter::Abort(); }

  using OutputStream::Write;
  Status Write(const void* data, int64_t size) override {
    position_ += size;
    for (std::string_view rest(static_cast<const char*>(data), size);
         !rest.empty() && error_.ok();) {
      const std::string_view taken = rest.substr(0, kUploadPartBytes - part_.size());
      part_ += taken;
      rest.remove_prefix(taken.size());
      if (std::ssize(part_) == kUploadPartBytes) error_ = SendPart();
    }
    return error_;
  }

  Status Close() override {
    if (closed_ || !error_.ok()) return error_;
    error_ = upload_ ? FinishUpload(*upload_) : clients_.Put(uri_, part_, false);
    closed_ = error_.ok();
    return error_;
  }

  Status Abort() override {
    sending_.clear();
    if (std::exchange(closed_, true) || !upload_) return Status::OK();
    return clients_.Do(uri_, "delete", [&, &upload = *upload_](const BlobCall& call) {
      return call.client.AbortUpload(call.attempt, call.key, upload);
    });
  }

  Result<int64_t> Tell() const override { return position_; }
  bool closed() const override { return closed_; }

 private:
  Status SendPart() {
    constexpr size_t kPartsAtOnce = 4;
    if (!upload_) {
      const auto start = [](const BlobCall& call) {
        return call.client.StartUpload(call.attempt, call.key);
      };
      ARROW_RETURN_NOT_OK(clients_.Get<std::string>(uri_, "post", start).Value(&upload_));
    }
    ARROW_RETURN_NOT_OK(AwaitAllBut(kPartsAtOnce - 1));
    const auto memory = std::make_shared<std::optional<MemoryReservation>>(
        MemoryReservation::Try(MemoryUse::kWriteBehind, std::ssize(part_)));
    const int number = static_cast<int>(parts_.size() + sending_.size()) + 1;
    sending_.emplace_back(memory->has_value(), [this, memory, number, upload = upload_.value_or(""),
                                                bytes = std::exchange(part_, {})] {
      return clients_.Get<std::string>(uri_, "put", [&](const BlobCall& call) {
        call.attempt.sent_bytes = std::ssize(bytes);
        return call.client.PutPart(call.attempt, call.key, upload, number, bytes);
      });
    });
    return memory->has_value() ? Status::OK() : AwaitAllBut(0);
  }

  Status AwaitAllBut(size_t count) {
    for (; sending_.size() > count; sending_.pop_front()) {
      ARROW_ASSIGN_OR_RAISE(const std::string* tag, sending_.front().Await());
      parts_.push_back(*tag);
    }
    return Status::OK();
  }

  Status FinishUpload(const std::string& upload) {
    if (!part_.empty()) ARROW_RETURN_NOT_OK(SendPart());
    ARROW_RETURN_NOT_OK(AwaitAllBut(0));
    Status finished = clients_.Do(uri_, "post", [&](const BlobCall& call) {
      return call.client.FinishUpload(call.attempt, call.key, upload, parts_);
    });
    if (CodeOf(finished) != Code::kNotFound) return finished;
    // An attempt whose answer was lost may have ended the upload.
    const auto there = clients_.Head(uri_);
    return there.ok() && there->size == position_ ? Status::OK() : finished;
  }

  BlobClients& clients_;
  const std::string uri_;
  std::optional<std::string> upload_;
  std::vector<std::string> parts_;
  std::string part_;
  int64_t position_ = 0;
  Status error_;
  bool closed_ = false;
  std::deque<Pending<std::string>> sending_;  ///< The parts after `parts_`.
};

}  // namespace

std::shared_ptr<arrow::io::RandomAccessFile> MakeBlobReader(BlobClients& clients, std::string uri,
                                                            int64_t size) {
  return std::make_shared<BlobReader>(clients, std::move(uri), size);
}

std::shared_ptr<arrow::io::OutputStream> MakeBlobWriter(BlobClients& clients, std::string uri) {
  return std::make_shared<BlobWriter>(clients, std::move(uri));
}

}  // namespace tarn
