#pragma once

// A copy of a data directory has the same tables and UUIDs as the original, and gives the same
// offsets to other rows. Epochs tell the two apart. Each opening of a table begins one, under a
// random id, and each commit to the lake lists the last epochs that its log has rows of. One
// process writes an epoch, so two logs that have it hold the same rows until the first of them
// leaves it.

#include <vector>

#include "tarn/tiering/stream.h"

namespace tarn {

/// Adds an epoch that begins where the logs end now.
void BeginEpoch(const TieredStream& stream, int64_t id, std::vector<WriterEpoch>& epochs);

/// Lowers what the record says was sent to where the logs end. A log that was restored from a
/// backup gives old offsets to new rows, which must not pass for tiered once it has grown past the
/// lake again. False if nothing was lowered.
bool LowerSentOffsets(const TieredStream& stream, TieringRecord& record);

/// Those that a commit lists. Call it after the commit's rows have been read.
std::vector<WriterEpoch> EpochsToCommit(const TieredStream& stream,
                                        const std::vector<WriterEpoch>& epochs);

/// Forgets what is no longer needed once the lake has shown a commit of this log that lists
/// `committed`. False if there was nothing to forget.
bool ConfirmEpochs(const std::vector<WriterEpoch>& committed, std::vector<WriterEpoch>& epochs);

/// How much of a log the writer of a lake's commit had too.
struct SharedHistory {
  /// `committed` are the epochs that the commit lists.
  static SharedHistory Of(const TieredStream& stream, const TieringRecord& record,
                          const std::vector<WriterEpoch>& committed);

  /// The log's rows from this offset on must be taken for its own.
  Offset EndOf(BucketId bucket) const;
  /// Whether a lake at these offsets has rows of a bucket past that end.
  bool IsExceededBy(const BucketOffsets& offsets) const;

  BucketOffsets ends;  ///< A bucket that is left out has no such end.
  /// Whether the writer is known to have had all rows before the ends. That takes an epoch that
  /// both have, and the commits of a cluster and of data format 1 list none.
  bool is_proven = false;
};

}  // namespace tarn
