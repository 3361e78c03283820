#pragma once

#include "tarn/model/table.h"

namespace tarn {

/// What the aggregation merge engine does with a column.
enum class Aggregate {
  kSum,
  kProduct,
  kMax,
  kMin,
  kLast,
  kLastNotNull,
  kFirstNotNull,
  kJoin,
  kAnd,
  kOr,
  kBitmap
};

/// Fails with kInvalidConfig if the function is unknown, or does not fit the column.
Result<Aggregate> AggregateOf(const Field& column);

/// Checks the merge engine, the delete behaviour and an auto-increment column against the table.
Status ValidateMergeRules(const TableDescriptor& table);

}  // namespace tarn
