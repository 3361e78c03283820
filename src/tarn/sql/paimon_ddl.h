#pragma once

// DDL as Paimon's users write it.

#include <string>
#include <string_view>

#include "tarn/model/table_change.h"

namespace tarn::sql {

/// Gives bare Paimon options their prefix, which turns on tiering to Paimon, and hands a Paimon
/// lake the partition columns that the stream cannot have. `cluster_format` may be empty. Returns
/// what to tell the user, as the end of a sentence.
Result<std::string> TakePaimonDdl(TableDescriptor& table, std::string_view cluster_format);

/// With the prefix before each bare Paimon option. `table` is as it was.
OptionChanges WithPaimonPrefix(const OptionChanges& changes, const TableDescriptor& table);

}  // namespace tarn::sql
