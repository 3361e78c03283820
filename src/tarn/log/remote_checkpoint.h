#pragma once

#include <map>
#include <string>
#include <vector>

#include "tarn/log/checkpoint.h"
#include "tarn/log/journal.h"

namespace tarn {

/// A bucket's log, in a form that needs nothing of the disk that it came from.
struct BucketCheckpoint {
  /// Its segments are all remote. Its writers may know of batches in the tail.
  StoredBucket stored;
  std::vector<SharedBytes> tail;  ///< From stored.end_offset on.

  Offset end_offset() const;
  /// Adds a batch, unless the checkpoint has it. kCorrupt if that would leave a gap.
  Status Extend(const BucketKey& key, const SharedBytes& batch);
};

/// All that a node of a cluster holds. It covers the node's journal up to `journal_sequence`.
struct RemoteCheckpoint {
  uint64_t journal_sequence = 0;
  std::map<BucketKey, BucketCheckpoint> buckets;

  std::string Encode() const;
  /// `name` goes into messages.
  static Result<RemoteCheckpoint> Decode(std::string_view bytes, std::string_view name);
};

}  // namespace tarn
