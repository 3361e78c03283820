#pragma once

// The names of Tarn's files say whose they are, and when they were begun.

#include <optional>
#include <string>
#include <string_view>

#include "tarn/iceberg/table_state.h"
#include "tarn/lake/uris.h"

namespace tarn::iceberg {

/// Ends a data file that is in an order which the user asked for.
inline constexpr std::string_view kSortedSuffix = "-sorted.parquet";

/// What the names of one tiering round's or one compaction's files have in common.
std::string NewRoundId(const TableState& table);

/// When the round began that wrote a file. Nothing unless Tarn wrote it for this lake table, under
/// any of its owners.
std::optional<int64_t> BegunAt(const TableState& table, std::string_view uri);

/// Where a data or delete file of this name goes.
std::string DataUri(const std::string& location, bool hashes_folders, std::string_view name);
/// The URIs of all that lies in the folders that Tarn writes to.
Result<std::vector<std::string>> ListOwnFolders(const TableState& table);

/// Whether a file lies under the table's location, however the scheme is spelt.
bool IsInTable(const TableState& table, std::string_view uri);

}  // namespace tarn::iceberg
