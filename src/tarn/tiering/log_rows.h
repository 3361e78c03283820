#pragma once

#include <map>

#include "tarn/kv/key_bucket.h"
#include "tarn/lake/lake.h"
#include "tarn/meta/catalog.h"
#include "tarn/model/partition_name.h"
#include "tarn/record/log_format.h"

namespace tarn {

/// Turns a table's log batches, of any of its schemas, into lake rows of the latest.
class LogRowDecoder {
 public:
  /// `table` outlives it.
  explicit LogRowDecoder(const TableRecord& table);

  /// In the batch's own schema. kInvalid if it cannot be decoded.
  Result<DecodedBatch> Decode(BatchView batch);

  /// A few megabytes of the batch's decoded rows, from offset `from` on, with the system columns.
  Result<LakeRows> Piece(BatchView batch, const DecodedBatch& decoded, BucketNumber bucket,
                         Offset from) const;
  /// The next few megabytes of a bucket's keys. They have the offset just before the cursor's.
  Result<LakeRows> NextKeys(KeyCursor& cursor, const KeyTable& keys, BucketNumber bucket,
                            int64_t now_ms) const;

  /// Whether each row's values name this partition.
  bool AreAllIn(const arrow::RecordBatch& rows, std::string_view partition) const;

 private:
  RowsPtr WithSystemColumns(const arrow::RecordBatch& rows, BucketNumber bucket,
                            std::vector<int64_t> offsets, int64_t time_ms) const;
  const TableRecord& table_;
  const PartitionNamer namer_{table_.info.descriptor};
  std::shared_ptr<arrow::Schema> log_schema_;
  std::shared_ptr<arrow::Schema> lake_schema_;
  std::map<int, BatchDecoder> decoders_;  ///< By schema id.
};

}  // namespace tarn
