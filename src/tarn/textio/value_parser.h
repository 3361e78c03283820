#pragma once

#include <string_view>

#include "tarn/model/data_type.h"
#include "tarn/model/datum.h"

namespace tarn {

/// Reads a value of a type that is not nested. Bytes are base64, and times ISO 8601. What the type
/// cannot hold exactly is refused with kInvalid; only FLOAT and DOUBLE round.
Status ParseScalar(std::string_view text, const DataType& type, Datum& out);

/// Sets NULL, if the type takes it.
Status SetNull(const DataType& type, Datum& out);

/// "Event Time", "event-time" and "eventTime" are all "eventtime".
std::string FoldedName(std::string_view name);

/// The position of the field with this name or else, if there is just one, with this name in
/// another letter case, or with other spaces, '_' and '-'.
Result<int> MatchField(const std::vector<Field>& fields, std::string_view name);

}  // namespace tarn
