#pragma once

#include <functional>
#include <string_view>

#include "tarn/model/data_type.h"
#include "tarn/model/datum.h"

namespace tarn {

/// Reads a value of a type that is not nested. Bytes are base64, and times ISO 8601. What the type
/// cannot hold exactly is refused with kInvalid; only FLOAT and DOUBLE round.
Status ParseScalar(std::string_view text, const DataType& type, Datum& out);

/// The refusal of a value that the type cannot hold.
Status NotA(std::string_view text, const DataType& type);

/// Sets NULL, if the type takes it.
Status SetNull(const DataType& type, Datum& out);

/// "Event Time", "event-time" and "eventTime" are all "eventtime". Each '_' at the start stays.
std::string FoldedName(std::string_view name);

/// The position of the field with this name or else, if there is just one, with this name in
/// another letter case, or with other spaces, '_' and '-'.
Result<int> MatchField(const std::vector<Field>& fields, std::string_view name);

/// Makes the `parts` of a ROW from values with these names. `read` gets a value's position among
/// them. A missing field is NULL, and an unknown one an error.
Status FillRow(const std::vector<Field>& fields, const std::vector<std::string>& names,
               std::vector<Datum>& parts,
               const std::function<Status(size_t, const DataType&, Datum&)>& read);

/// For a MAP's keys and values, in turn.
Status CheckKeysDiffer(const std::vector<Datum>& parts);

}  // namespace tarn
