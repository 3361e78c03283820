#include "tarn/record/batch.h"

#include <algorithm>

namespace tarn {
namespace {

Status AddBatches(std::string_view bytes, std::vector<BatchView>& batches) {
  while (!bytes.empty()) {
    if (bytes.size() < BatchView::kHeaderSize) {
      return Error(Code::kInvalid, "{} bytes are too few for a batch header", bytes.size());
    }
    const size_t size = BatchView(bytes).size();
    if (size < BatchView::kHeaderSize || size > bytes.size()) {
      return Error(Code::kInvalid, "a batch claims a length of {} bytes, but {} are there", size,
                   bytes.size());
    }
    batches.emplace_back(bytes.substr(0, size));
    bytes.remove_prefix(size);
  }
  return Status::OK();
}

}  // namespace

Status DropStatistics(std::string& batch) {
  ByteReader reader(std::string_view(batch).substr(BatchView::kHeaderSize));
  const auto size = reader.Get<uint32_t>();
  reader.Take(size);
  if (!reader.ok()) return Error(Code::kInvalid, "the batch's statistics run past its end");
  batch.erase(BatchView::kHeaderSize, sizeof size + size);
  batch[BatchView::kMagicAt] = 0;
  FinishBatch(batch);
  return Status::OK();
}

std::string_view BatchView::change_types() const {
  return bytes_.substr(kHeaderSize, append_only() ? 0 : static_cast<uint32_t>(count()));
}

uint32_t BatchView::ComputeCrc(const PageCrcs& known) const {
  return known.Crc(bytes_.substr(kSchemaIdAt));
}

Result<std::vector<BatchView>> SplitBatches(std::string_view bytes) {
  std::vector<BatchView> batches;
  ARROW_RETURN_NOT_OK(AddBatches(bytes, batches));
  return batches;
}

Result<std::vector<BatchView>> SplitBatches(const ByteParts& parts) {
  std::vector<BatchView> batches;
  batches.reserve(parts.size());
  for (const SharedBytes& part : parts) ARROW_RETURN_NOT_OK(AddBatches(part, batches));
  return batches;
}

Result<SharedBytes> AcceptBatch(SharedBytes batch, const PageCrcs& known) {
  const BatchView sent(batch);
  if (sent.magic() > 1) {
    return Error(Code::kInvalid, "batch magic {} is not supported; send 0 or 1", sent.magic());
  }
  if (const uint32_t crc = sent.ComputeCrc(known); crc != sent.crc()) {
    return Error(Code::kBadChecksum, "the batch's CRC is {:08x}, but its bytes give {:08x}",
                 sent.crc(), crc);
  }
  if (sent.count() < 0 || sent.last_delta() != std::max(sent.count() - 1, 0)) {
    return Error(Code::kInvalid, "the batch has {} records, but a last offset delta of {}",
                 sent.count(), sent.last_delta());
  }
  if (sent.is_gap()) return Error(Code::kInvalid, "the batch has attributes that are reserved");
  if (sent.magic() == 0) return batch;
  std::string plain(batch.view());
  ARROW_RETURN_NOT_OK(DropStatistics(plain));
  return SharedBytes(std::move(plain));
}

std::string StartBatch(SchemaId schema_id, int32_t count) {
  std::string batch(BatchView::kHeaderSize, '\0');
  Store(&batch[BatchView::kSchemaIdAt], static_cast<int16_t>(schema_id.value()));
  batch[BatchView::kAttributesAt] = 1;
  Store(&batch[BatchView::kLastDeltaAt], std::max(count - 1, 0));
  Store(&batch[BatchView::kCountAt], count);
  SetBatchWriter(batch, kNoWriter, -1);
  return batch;
}

void FinishBatch(std::string& bytes, size_t start) {
  const BatchView batch(std::string_view(bytes).substr(start));
  Store(&bytes[start + BatchView::kLengthAt],
        static_cast<uint32_t>(batch.bytes().size() - BatchView::kMagicAt));
  Store(&bytes[start + BatchView::kCrcAt], batch.ComputeCrc());
}

void SetBatchWriter(std::string& batch, int64_t writer, int32_t sequence) {
  Store(&batch[BatchView::kWriterAt], writer);
  Store(&batch[BatchView::kSequenceAt], sequence);
}

void StampBatch(std::span<char> batch, Offset base_offset, int64_t timestamp) {
  Store(&batch[BatchView::kBaseOffsetAt], base_offset);
  Store(&batch[BatchView::kTimestampAt], timestamp);
}

}  // namespace tarn
