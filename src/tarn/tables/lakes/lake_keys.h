#pragma once

// Makes a primary-key table's keys agree with its lake, so that lookups and writes see what queries
// show. Calls block. Once `stop` is set they end soon.

#include <atomic>
#include <vector>

#include "tarn/tables/tables.h"

namespace tarn {

/// Those of this node. See KeyBucket::AwaitsLake.
std::vector<BucketId> BucketsAwaitingLake(const Table& table);

/// Loads the keys of those buckets, in one pass over the lake.
Status LoadKeysFromLake(const Tables& tables, const Table& table, const std::atomic<bool>& stop);

/// Waits until all buckets of a partition have their keys, on whichever node. kTimeout if that
/// takes longer than `timeout`.
Status AwaitKeys(const Partition& partition, Millis timeout);

/// Compares all keys with the lake's rows, and writes what another engine has changed there to the
/// changelog. Its memory is bounded, as it sorts the rows on disk. See TieringSource::correct_keys.
/// kStale if the head has expired, and kOffsetOutOfRange if that engine's changes to a seeded
/// bucket cannot be told from the table's own.
Result<bool> CorrectKeysByLake(const Tables::Dependencies& deps, const TieredStream& stream,
                               const ForeignChanges& changes, const std::atomic<bool>& stop);

}  // namespace tarn
