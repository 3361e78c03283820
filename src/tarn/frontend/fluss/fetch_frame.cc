#include "tarn/frontend/fluss/fetch_frame.h"

#include <endian.h>

#include "tarn/base/bytes.h"
#include "tarn/rpc/frame.h"

namespace tarn {
namespace {

void PutSizedField(std::string& out, int number, size_t size) {
  constexpr int kSized = 2;
  PutVarint(out, number * 8 + kSized);
  PutVarint(out, size);
}

/// The size of a field that holds so many bytes.
size_t SizeOfField(int number, size_t size) {
  std::string head;
  PutSizedField(head, number, size);
  return head.size() + size;
}

/// Builds a frame from text of its own and from shared buffers.
class FrameParts {
 public:
  void Add(const SharedBytes& bytes) {
    // Smaller parts cost less to copy than to keep apart.
    constexpr size_t kOwnPartBytes = 16 << 10;
    if (bytes.size() < kOwnPartBytes) {
      text += bytes.view();
      return;
    }
    EndText();
    parts_.push_back(bytes);
  }

  /// Sets the length, which the first text has left room for.
  ByteParts Finish() {
    EndText();
    Store(parts_[0].writable().data(), htobe32(SizeOf(parts_) - sizeof(uint32_t)));
    return std::move(parts_);
  }

  std::string text;

 private:
  void EndText() {
    if (!text.empty()) parts_.emplace_back(std::exchange(text, {}));
  }

  ByteParts parts_;
};

}  // namespace

ByteParts EncodeFetchResponse(int32_t id, pb::FetchLogResponse& response,
                              std::span<const ByteParts> records) {
  constexpr int kBuckets = pb::PbFetchLogRespForTable::kBucketsRespFieldNumber;
  constexpr int kRecords = pb::PbFetchLogRespForBucket::kRecordsFieldNumber;
  FrameParts frame;
  frame.text = EncodeResponse(id, pb::FetchLogResponse());
  for (pb::PbFetchLogRespForTable& table : *response.mutable_tables_resp()) {
    const auto buckets = std::move(*table.mutable_buckets_resp());
    table.clear_buckets_resp();
    const auto size_of = [&](int i) {
      return buckets[i].ByteSizeLong() +
             (buckets[i].has_error_code() ? 0 : SizeOfField(kRecords, SizeOf(records[i])));
    };
    size_t size = table.ByteSizeLong();
    for (int i = 0; i < buckets.size(); ++i) size += SizeOfField(kBuckets, size_of(i));
    PutSizedField(frame.text, pb::FetchLogResponse::kTablesRespFieldNumber, size);
    (void)table.AppendPartialToString(&frame.text);
    for (int i = 0; i < buckets.size(); ++i) {
      PutSizedField(frame.text, kBuckets, size_of(i));
      (void)buckets[i].AppendPartialToString(&frame.text);
      if (buckets[i].has_error_code()) continue;
      // The records are the last field.
      PutSizedField(frame.text, kRecords, SizeOf(records[i]));
      for (const SharedBytes& part : records[i]) frame.Add(part);
    }
    records = records.subspan(buckets.size());
  }
  return frame.Finish();
}

}  // namespace tarn
