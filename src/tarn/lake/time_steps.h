#pragma once

// What the formats' time partitions have in common.

#include <cstdint>
#include <memory>
#include <vector>

#include <arrow/type_fwd.h>

#include "tarn/base/status.h"
#include "tarn/model/partition_spec.h"

namespace tarn {

/// The whole hours, days, months or years from 1970 in UTC to each date or timestamp. A null gets
/// any number.
std::vector<int64_t> StepsSince1970(Transform transform, const arrow::Array& times);

/// The values in a type of 32 bits, null where `source` is.
Result<std::shared_ptr<arrow::Array>> WithNullsOf(const arrow::Array& source,
                                                  std::vector<uint32_t> values,
                                                  std::shared_ptr<arrow::DataType> type);

}  // namespace tarn
