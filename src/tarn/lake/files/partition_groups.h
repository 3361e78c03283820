#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <arrow/type_fwd.h>

#include "tarn/model/datum.h"

namespace tarn {

/// A value for each partition field.
using PartitionValues = std::vector<Datum>;

/// The partitions of some rows.
struct PartitionGroups {
  /// `keys` has, for each of one or more batches, an array for each partition field.
  static Result<PartitionGroups> Of(std::span<const arrow::ArrayVector> keys);

  std::vector<PartitionValues> partitions;
  /// A position in `partitions` for each row. It may be empty if there is only one.
  std::vector<uint32_t> group_of_row;
};

}  // namespace tarn
