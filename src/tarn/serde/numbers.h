#pragma once

#include <optional>

#include <arrow/type_fwd.h>

#include "tarn/model/data_type.h"
#include "tarn/model/datum.h"

namespace tarn {

/// Whether both types are integers, reals or decimals that a log batch can have.
bool AreNumbers(const arrow::DataType& from, const DataType& to);

/// A number that is not null, in another type. Nothing if that type does not hold it.
///
/// A real counts as the shortest decimal that gives it back, so 0.1 fits a DECIMAL(2, 1). With
/// `rounds_to_real`, a FLOAT or a DOUBLE takes the nearest value that it has.
std::optional<Datum> CastNumber(const Datum& number, const arrow::DataType& from,
                                const DataType& to, bool rounds_to_real);

}  // namespace tarn
