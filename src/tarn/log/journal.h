#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tarn/base/clock.h"
#include "tarn/base/shared_bytes.h"
#include "tarn/base/status.h"
#include "tarn/model/table.h"

namespace tarn {

/// Where a large batch has been written in a segment, before its group went to the journal.
struct SegmentPlace {
  Offset segment;  ///< Its base offset.
  /// The first of the blocks that were written. With 0, the batch begins the segment.
  uint64_t start = 0;
  uint64_t position = 0;  ///< Of the batch, after some padding.
};

/// The batches, of any buckets, that become durable together. Sequences are dense, from 1.
struct JournalGroup {
  struct Entry {
    BucketKey bucket;
    SharedBytes batch;  ///< With its offset and time stamped.
  };

  uint64_t sequence = 0;
  std::vector<Entry> entries;
  /// By entry. These batches are durable already, so the journal keeps, and replays, only their
  /// headers.
  std::map<size_t, SegmentPlace> placements;
};

/// What makes a node's writes durable, until a checkpoint covers them.
class Journal {
 public:
  virtual ~Journal() = default;

  /// Gives `apply` each group after `after`, in order, and makes sure that they are durable. Call
  /// it once, before anything else. A batch that is damaged comes as a lost one. Fails with
  /// kCorrupt if a group that was durable is missing.
  virtual Status Replay(uint64_t after,
                        const std::function<Status(const JournalGroup&)>& apply) = 0;

  /// Makes the next group durable. `done` runs later, on another thread, and only after that of the
  /// group before has returned with success.
  ///
  /// kFenced is final: another node has taken over. After any other failure the outcome is
  /// unknown, and the only thing that may be appended next is the same group. The groups after it
  /// go on waiting for their answers.
  virtual void Append(std::shared_ptr<const JournalGroup> group,
                      std::function<void(const Status&)> done) = 0;
  /// How many groups may wait for their answers at once.
  virtual size_t most_in_flight() const { return 1; }
  /// The time between the starts of two groups below which writers would gain little.
  virtual Millis spacing() const { return Millis(0); }

  /// Frees some of the space that only groups up to `through` take, and tells whether to call it
  /// again. It may run beside an Append.
  virtual Result<bool> Trim(uint64_t through) = 0;
};

}  // namespace tarn
