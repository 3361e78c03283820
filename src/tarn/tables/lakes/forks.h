#pragma once

// Where a table's logs part from the history that its lake has, after a copy of its data directory
// has written to that lake. Calls block.

#include <map>
#include <optional>

#include "tarn/tables/lakes/lake_contents.h"
#include "tarn/tiering/epochs.h"

namespace tarn {

struct Fork {
  Offset shared_end;  ///< The lake's writer had the same rows before this offset.
  /// The first row that the log took afterwards, which must be taken not to be in the lake.
  std::optional<Offset> first_own;
};

SharedHistory SharedHistoryOf(const TieredStream& stream, const TieringRecord& tiering,
                              const LakeContents& lake);

Result<std::map<BucketId, Fork>> FindForks(const Tables& tables, const Table& table,
                                           const LakeContents& lake);

}  // namespace tarn
