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

Status KeepUntilLost(std::string& batches, const BucketKey& bucket) {
  size_t at = 0;
  const auto next = [&] { return BatchView(std::string_view(batches).substr(at)); };
  while (at < batches.size() && !IsLost(next())) at += next().size();
  if (at == 0 && !batches.empty()) {
    return Error(Code::kCorrupt,
                 "offsets {} to {} of {} were damaged in the journal; `tarn repair` gives them up",
                 next().base_offset(), next().next_offset() - 1, bucket.ToString());
  }
  batches.resize(at);
  return Status::OK();
}

void AddHoles(Offset from, Offset to, int64_t timestamp, std::vector<BatchPtr>& out) {
  while (from < to) {
    const int64_t offsets = std::min<int64_t>(to - from, INT32_MAX);
    std::string hole = StartBatch(SchemaId(1), 0);
    Store(&hole[BatchView::kLastDeltaAt], static_cast<int32_t>(offsets - 1));

    FinishBatch(hole);
    StampBatch(hole, from, timestamp);
    out.push_back(std::make_shared<const std::string>(std::move(hole)));
    from += offsets;
  }
}

}  // namespace tarn
