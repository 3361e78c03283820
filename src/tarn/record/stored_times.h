// Flink gives a TIME(0) milliseconds, and Fluss's stored rows keep them, though Arrow cannot.
#pragma once

#include <vector>

#include <span>
#include "tarn/model/datum.h"
#include "tarn/model/table.h"

namespace tarn {

/// The columns with TIME(3) for each TIME(0) outside the primary key. Their rows have the same
/// bytes.
std::vector<Field> StoredColumnsOf(std::vector<Field> columns,
                                   const std::vector<std::string>& primary_key);

/// Turns a row of one of the two kinds of columns into a row of the other.
void ConvertTimes(std::span<const Field> from, std::span<const Field> to, std::vector<Datum>& row);

}  // namespace tarn
