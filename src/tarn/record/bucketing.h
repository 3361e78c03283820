#pragma once

// Which bucket a key belongs to. Every Fluss client must agree on this, bit for bit.

#include <cstdint>
#include <span>
#include <vector>

#include <arrow/type_fwd.h>

#include "tarn/model/datum.h"
#include "tarn/model/table.h"
#include "tarn/record/key.h"

namespace tarn {

/// The hash of a table's bucket key. `table.datalake.format` chooses it, so that the stream's
/// buckets are the lake's. Thread-safe.
class KeyHash {
 public:
  /// The table has a bucket key. Fails if its lake format is unknown, or cannot hash that key.
  static Result<KeyHash> For(const TableDescriptor& table);

  /// These take all of the table's columns, and fail with kInvalid if a part of the key is null.
  Result<BucketNumber> BucketOf(const std::vector<Datum>& row) const;
  Result<std::vector<uint32_t>> BucketsOf(const arrow::RecordBatch& rows) const;

 private:
  Result<uint32_t> OfRow(std::span<const Datum> row, std::string& scratch) const;

  KeyEncoder encoder_;
  int32_t buckets_ = 1;
};

/// Iceberg's bucket transform of each value; 0 for a null. Times and timestamps of any unit are
/// hashed as microseconds. Fails for booleans, floating point and nested types.
Result<std::vector<uint32_t>> IcebergBuckets(const arrow::Array& key, int32_t buckets);

}  // namespace tarn
