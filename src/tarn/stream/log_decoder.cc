#include "tarn/stream/log_decoder.h"

#include <arrow/record_batch.h>
#include <algorithm>
#include <set>

namespace tarn::stream {

ScannedRows ScannedRows::Slice(int64_t start, int64_t count) const {
  return {bucket, base_offset + start, timestamp, rows->Slice(start, count),
          change_types.empty() ? "" : change_types.substr(start, count)};
}

LogDecoder::LogDecoder(std::shared_ptr<Table> table, std::vector<int> columns, bool push_down)
    : table_(std::move(table)), order_(std::move(columns)) {
  if (!push_down || order_.empty() || LogRowFormatOf(table_->descriptor())) return;
  const std::set<int> distinct(order_.begin(), order_.end());
  projection_.assign(distinct.begin(), distinct.end());
  for (int& column : order_)
    column = static_cast<int>(std::ranges::lower_bound(projection_, column) - projection_.begin());
  std::vector<Field> fetched;
  fetched.reserve(projection_.size());
  for (const int32_t column : projection_) fetched.push_back(table_->columns()[column]);
  decoders_.try_emplace(0, std::nullopt, std::move(fetched));
}

Result<RowsPtr> LogDecoder::Select(const RowsPtr& rows) const {
  return order_.empty() ? rows : rows->SelectColumns(order_);
}

Result<ScannedRows> LogDecoder::Decode(BucketId bucket, BatchView batch) {
  // Fluss leaves the CRC of a projected batch stale.
  if (projection_.empty() && batch.crc() != batch.ComputeCrc()) {
    return Error(Code::kBadChecksum, "the batch at offset {} fails its CRC", batch.base_offset());
  }
  std::string plain;
  if (batch.magic() == 1) {
    plain = batch.bytes();
    ARROW_RETURN_NOT_OK(DropStatistics(plain));
    batch = BatchView(plain);
  }
  if (batch.magic() != 0)
    return Error(Code::kClient, "the batch at offset {} has magic {}; this client reads 0 and 1",
                 batch.base_offset(), batch.magic());
  const SchemaId schema_id = projection_.empty() ? batch.schema_id() : SchemaId();
  if (!decoders_.contains(schema_id)) {
    ARROW_ASSIGN_OR_RAISE(auto columns, table_->ColumnsOf(schema_id));
    decoders_.try_emplace(schema_id, LogRowFormatOf(table_->descriptor()), std::move(columns));
  }
  ARROW_ASSIGN_OR_RAISE(DecodedBatch decoded, decoders_.at(schema_id).Decode(batch));
  if (projection_.empty())
    ARROW_RETURN_NOT_OK(InSchema(decoded.rows, table_->schema()).Value(&decoded.rows));
  ARROW_ASSIGN_OR_RAISE(RowsPtr rows, Select(decoded.rows));
  return ScannedRows{bucket, batch.base_offset(), batch.timestamp(), std::move(rows),
                     std::move(decoded.change_types)};
}

bool StartsWithWholeBatch(std::string_view records) {
  return records.size() >= BatchView::kHeaderSize && BatchView(records).size() <= records.size();
}

Result<std::vector<BatchView>> WholeBatches(std::string_view records) {
  size_t size = 0;
  while (StartsWithWholeBatch(records.substr(size))) size += BatchView(records.substr(size)).size();
  return SplitBatches(size == 0 ? records : records.substr(0, size));
}

}  // namespace tarn::stream
