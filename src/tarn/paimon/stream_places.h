#pragma once

#include <string>
#include <vector>

#include "tarn/paimon/contents.h"

namespace tarn::paimon {

/// Tells from a lake's rows which bucket of the stream they came from.
class StreamPlaces {
 public:
  explicit StreamPlaces(const Definition& table);

  /// `__bucket`, `__offset`, and then the stream's partition keys.
  const std::vector<int>& columns() const { return columns_; }
  /// The partition's name and the bucket, from rows of those columns. Another engine's row may have
  /// no bucket, which is -1.
  std::pair<std::string, int32_t> Of(const arrow::RecordBatch& rows, int64_t row) const;
  /// False only if none of one slot's files has a row of that bucket.
  bool MayHold(const Entries& files, const std::string& partition, int32_t bucket) const;

 private:
  std::string NameOf(std::span<const Datum> keys) const;

  const Definition& table_;
  std::vector<int> columns_;
};

/// As LakeTable::ScanOffsets.
Result<NamedOffsets> ScanOffsets(const TableState& state);

}  // namespace tarn::paimon
