#include "tarn/log/lost_batches.h"

#include <algorithm>

namespace tarn {
namespace {

constexpr uint8_t kLostMagic = 0xff;

}  // namespace

bool IsLost(BatchView batch) { return batch.magic() == kLostMagic; }

void MarkLost(std::string& batch) {
  Store(&batch[BatchView::kMagicAt], kLostMagic);
  FinishBatch(batch);
}

Status KeepUntilLost(ByteParts& batches, const BucketKey& bucket) {
  for (size_t part = 0; part < batches.size(); ++part) {
    const std::string_view bytes = batches[part];
    size_t at = 0;
    const auto next = [&] { return BatchView(bytes.substr(at)); };
    while (at < bytes.size() && !IsLost(next())) at += next().size();
    if (at == bytes.size()) continue;
    if (part == 0 && at == 0) {
      return Error(
          Code::kCorrupt,
          "offsets {} to {} of {} were damaged in the journal; `tarn repair` gives them up",
          next().base_offset(), next().next_offset() - 1, bucket.ToString());
    }
    batches[part] = batches[part].Slice(0, at);
    batches.resize(at == 0 ? part : part + 1);
  }
  return Status::OK();
}

void AddHoles(Offset from, Offset to, int64_t timestamp, std::vector<SharedBytes>& out) {
  while (from < to) {
    const int64_t offsets = std::min<int64_t>(to - from, INT32_MAX);
    std::string hole = StartBatch(SchemaId(1), 0);
    Store(&hole[BatchView::kLastDeltaAt], static_cast<int32_t>(offsets - 1));

    FinishBatch(hole);
    StampBatch(hole, from, timestamp);
    out.emplace_back(std::move(hole));
    from += offsets;
  }
}

}  // namespace tarn
