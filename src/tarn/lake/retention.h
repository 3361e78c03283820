#pragma once

// `table.datalake.partition-retention`, for any lake format.

#include <cstdint>
#include <optional>
#include <vector>

#include "tarn/model/datum.h"
#include "tarn/model/partition_spec.h"
#include "tarn/model/table.h"

namespace tarn {

/// Which of a lake's partitions are old enough to be dropped.
class PartitionRetention {
 public:
  /// Nothing if the option is not set. `spec` is how the lake is partitioned. Fails with
  /// kInvalidConfig for a primary-key table, and if no term of the spec tells a time.
  static Result<std::optional<PartitionRetention>> Of(const TableDescriptor& table,
                                                      const std::vector<PartitionTerm>& spec);

  /// Where in the spec the term is that decides: the first time transform, else the first DATE or
  /// timestamp, else the first text or integer that is the automatic partition key or is named as a
  /// date, such as `dt` or `order_date`.
  size_t position() const { return position_; }
  const PartitionTerm& term() const { return term_; }

  /// Whether all of the time that a value of the term stands for lies before the cut-off. Never for
  /// NULL, or for what is no date. A time transform's value counts from 1970, as in Iceberg, and a
  /// timestamp is in the unit that a log batch gives its column.
  bool HasExpired(const Datum& value, int64_t now_ms) const {
    return HasExpired(term_.transform, value, now_ms);
  }
  /// For an earlier spec, with another transform of the same column.
  bool HasExpired(Transform transform, const Datum& value, int64_t now_ms) const;

 private:
  /// The first millisecond after the value's time.
  std::optional<Int128> EndOf(Transform transform, const Datum& value) const;

  size_t position_ = 0;
  PartitionTerm term_;
  DataType type_;  ///< Of the term's column.
  bool is_automatic_ = false;
  int64_t kept_ms_ = 0;
};

}  // namespace tarn
