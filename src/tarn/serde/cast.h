#pragma once

// The one cast of Arrow arrays. Each value arrives exactly, or the cast is refused.

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include <arrow/type_fwd.h>

#include "tarn/base/status.h"
#include "tarn/model/data_type.h"

namespace tarn {

using ArrayDataPtr = std::shared_ptr<arrow::ArrayData>;

struct CastOptions {
  /// Cuts off the digits of a time that the type lacks, towards the past.
  bool rounds_times_down = false;
  /// For timestamps that were rounded down from nanoseconds. The first nanoseconds that 64 bits
  /// hold round down to a time before all of them, which then becomes the first nanosecond.
  bool restores_first_nanosecond = false;
  /// Lets a null stay in a nested field that is NOT NULL.
  bool allows_nulls = false;
  /// Where a struct has each field of the wanted struct; its other fields are left out. If this is
  /// unset or gives nothing, the fields are paired by position.
  std::function<std::vector<int>(const arrow::DataType& given, const arrow::DataType& wanted)>
      match_fields;
  arrow::MemoryPool* memory = nullptr;  ///< By default Arrow's own.
};

/// The values in a type of the same shape, sharing every buffer that needs no change. Values that
/// no reader can reach, under a null or outside a slice, are never refused.
///
/// A refusal is kInvalid with the cause, and sets `refused_row` if one row of `values` is at fault.
Result<ArrayDataPtr> CastArray(const ArrayDataPtr& values,
                               const std::shared_ptr<arrow::DataType>& type,
                               const CastOptions& options = {}, int64_t* refused_row = nullptr);

/// Likewise, and within the limits that Arrow's types do not state: the length of a CHAR, the
/// digits of a time, and the end of a day. Whether the column itself may be null is not checked.
Result<ArrayDataPtr> CastArray(const ArrayDataPtr& values, const DataType& type,
                               const CastOptions& options = {}, int64_t* refused_row = nullptr);

/// Registers Arrow's compute kernels, once. Every use of them comes after a call, because a look-up
/// must not run beside the registration.
Status RegisterKernels();

}  // namespace tarn
