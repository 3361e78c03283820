#pragma once

// Partition values, and the folders that are named after them.

#include <memory>
#include <string>

#include "tarn/model/data_type.h"
#include "tarn/model/datum.h"
#include "tarn/model/partition_spec.h"

namespace tarn::paimon {

/// The hours, months or years since 1970 in UTC, or the dates, of dates or timestamps. kInvalid if
/// one does not fit.
Result<std::shared_ptr<arrow::Array>> TimePartitions(Transform transform,
                                                     const arrow::Array& source);

/// "COLUMN=VALUE", as Paimon's Java library spells it. `column` has its declared type, and `value`
/// the stored one. kInvalid if no folder can have that name.
Result<std::string> FolderName(const Field& column, const Datum& value);
/// Whether FolderName takes each of the values.
Status CheckFolderNames(const Field& column, const arrow::Array& values);

}  // namespace tarn::paimon
