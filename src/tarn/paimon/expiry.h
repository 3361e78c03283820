#pragma once

#include <atomic>
#include <set>

#include "tarn/paimon/contents.h"

namespace tarn::paimon {

/// What the last expiry has learnt of the next, so that an idle table need not ask the store.
struct ExpiryOutlook {
  std::atomic<int64_t> earliest = 1;  ///< The oldest snapshot.
  /// No snapshot, and no tag, expires before these times.
  std::atomic<int64_t> snapshots_due_ms = 0, tags_due_ms = INT64_MAX;
};

/// The oldest snapshot that stays whatever its age. `earliest` is the oldest that there is.
int64_t FirstSnapshotToKeep(const TableState& state, const std::set<int64_t>& kept,
                            int64_t earliest);

/// Deletes the files that an expiry has left, if one was cut short.
Status FinishExpiry(const TableState& state, const std::atomic<bool>& stop);

/// Expires the oldest snapshots, and deletes the files that only they had. It stops at `kept`, and
/// at what a consumer has yet to read, unless that has expired. A tag keeps its files.
Status ExpireSnapshots(const TableState& state, const std::set<int64_t>& kept,
                       ExpiryOutlook& outlook, const std::atomic<bool>& stop);

/// Deletes the tags whose time is up, and the files that only they had.
Status ExpireTags(const TableState& state, ExpiryOutlook& outlook, const std::atomic<bool>& stop);

/// Deletes files that Tarn began more than three days ago, and that no snapshot or tag names, and
/// empty folders. It lists the whole table.
Status RemoveOrphans(const TableState& state, const std::atomic<bool>& stop);

}  // namespace tarn::paimon
