#pragma once

#include "tarn/model/datum.h"
#include "tarn/model/merge_rules.h"

namespace tarn {

/// Folds `value` into `total`. Fails with kInvalid if the result does not fit the column.
Status Accumulate(Aggregate function, const Field& column, Datum value, Datum& total);

}  // namespace tarn
