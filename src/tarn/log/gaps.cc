#include "tarn/log/gaps.h"

#include "tarn/record/batch.h"

namespace tarn {

std::string MakeGap(Offset from, Offset to, int64_t last_old_writer, int64_t timestamp) {
  const int64_t last_delta = to - from - 1;
  std::string gap = StartBatch(SchemaId(1), 0);
  Store(&gap[BatchView::kAttributesAt], BatchView::kGapAttributes);
  Store(&gap[BatchView::kLastDeltaAt], static_cast<int32_t>(last_delta & INT32_MAX));
  SetBatchWriter(gap, last_old_writer, static_cast<int32_t>(last_delta >> BatchView::kGapLowBits));
  FinishBatch(gap);
  StampBatch(gap, from, timestamp);
  return gap;
}

std::string EmptyBatchBefore(Offset end, int64_t timestamp) {
  std::string empty = StartBatch(SchemaId(1), 0);
  FinishBatch(empty);
  StampBatch(empty, end - 1, timestamp);
  return empty;
}

void ShowGapsAsEmpty(std::string& batches) {
  for (size_t at = 0; at < batches.size();) {
    const BatchView batch(std::string_view(batches).substr(at));
    if (batch.is_gap())
      batches.replace(at, batch.size(), EmptyBatchBefore(batch.next_offset(), batch.timestamp()));
    at += BatchView(std::string_view(batches).substr(at)).size();
  }
}

}  // namespace tarn
