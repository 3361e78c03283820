#pragma once

// Options as Paimon's users spell them. Only SQL reads them so: to any other client, a key without
// the prefix is a property of its own.

#include <string>
#include <string_view>

#include "tarn/model/table_change.h"

namespace tarn::sql {

/// Gives bare Paimon options their prefix, which turns on tiering to Paimon. `cluster_format` may
/// be empty. Returns what to tell the user, as the end of a sentence.
Result<std::string> TakePaimonDdl(TableDescriptor& table, std::string_view cluster_format);

/// With the prefix before each bare Paimon option. `table` is as it was.
OptionChanges WithPaimonPrefix(const OptionChanges& changes, const TableDescriptor& table);

}  // namespace tarn::sql
