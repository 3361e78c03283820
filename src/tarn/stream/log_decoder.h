#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tarn/record/log_format.h"
#include "tarn/stream/table.h"

namespace tarn::stream {

/// Rows of one bucket with consecutive offsets.
struct ScannedRows {
  BucketId bucket;
  Offset base_offset;
  int64_t timestamp = 0;
  RowsPtr rows;
  std::string change_types;  ///< Empty if all are appends.

  ScannedRows Slice(int64_t start, int64_t count) const;
};

/// Turns a log's batches, of any schema and format, into the columns that a program asked for. For
/// one thread at a time.
class LogDecoder {
 public:
  /// `columns` are in any order, and none means all. With `push_down`, the server cuts them out
  /// where the format lets it.
  LogDecoder(std::shared_ptr<Table> table, std::vector<int> columns, bool push_down);

  /// What to ask the server for. Empty for whole rows.
  const std::vector<int32_t>& projection() const { return projection_; }
  Result<ScannedRows> Decode(BucketId bucket, BatchView batch);
  /// From rows as they are fetched.
  Result<RowsPtr> Select(const RowsPtr& rows) const;

 private:
  const std::shared_ptr<Table> table_;
  std::vector<int32_t> projection_;
  std::vector<int> order_;                ///< Where each column is among those that are fetched.
  std::map<int, BatchDecoder> decoders_;  ///< By schema id. Projected batches all take that of 0.
};

bool StartsWithWholeBatch(std::string_view records);
/// The whole batches at the start of `records`. Fluss may cut the last one short.
Result<std::vector<BatchView>> WholeBatches(std::string_view records);

}  // namespace tarn::stream
