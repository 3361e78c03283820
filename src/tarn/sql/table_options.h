#pragma once

#include "tarn/model/custom_properties.h"

namespace tarn::sql {

/// Sorts the options of CREATE TABLE by their use, as Fluss's Flink connector does: some describe
/// the buckets and the columns, `table.*` is for the server, and the rest is kept for others.
Status SortOptions(const Properties& options, TableDescriptor& table);

}  // namespace tarn::sql
