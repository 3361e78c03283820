#pragma once

// Deleting the files that no snapshot needs. `live` has followed the table's head, and both
// functions throw on malformed metadata.

#include <atomic>

#include "tarn/iceberg/live_files.h"

namespace tarn::iceberg {

/// Deletes what only those snapshots needed that `before`, an earlier version of the table's
/// metadata, lists and the head does not. Files outside the table's location stay.
Status DeleteExpiredFiles(const TableState& table, const LiveFiles& live, const Json& before,
                          const std::atomic<bool>& stop);

/// Deletes the files that Tarn began for this table over three days ago, and no snapshot has.
Status DeleteOrphans(const TableState& table, const LiveFiles& live, const std::atomic<bool>& stop);

}  // namespace tarn::iceberg
