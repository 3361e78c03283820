#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include "tarn/base/mutex.h"
#include "tarn/tiering/dead_letters.h"
#include "tarn/tiering/log_rows.h"
#include "tarn/tiering/stream.h"

namespace tarn {

/// Feeds the writer of one tiering round, which ends in one lake commit, from the log. Each writer
/// task takes one bucket after another, in order.
class RoundFeed {
 public:
  struct Plan {
    BucketOffsets targets;
    uint64_t log_bytes;  ///< The most to read, shared among the buckets.
    bool reseeds;        ///< Every bucket goes in as all of its keys.
    /// The bucket at which the last round reached its limit. The buckets after it go first, so that
    /// none starves.
    std::optional<BucketId> full_at;
  };

  /// `committed` has the lake's offsets, and Run moves them towards the targets.
  RoundFeed(const TieredStream& stream, DeadLetters& dead_letters, const Clock& clock,
            const Plan& plan, CommittedOffsets& committed, const std::atomic<bool>& stop);

  /// How many writer tasks the backlog is worth.
  size_t TasksFor(const WriterPool& writer_pool) const;
  /// What they will hold at most.
  int64_t MemoryFor(size_t tasks) const;
  /// `tasks` are the writer's, and at most as many as TasksFor gave. The writer is finished
  /// afterwards.
  Status Run(LakeWriter& writer, size_t tasks, Executor* helpers);
  /// The last bucket that was begun, if a writer task filled up.
  std::optional<BucketId> full_at() const;

 private:
  /// One bucket's part of the round.
  struct BucketRange {
    BucketId id;
    Offset offset, target;
    bool seeds;
    uint64_t share = 0, used = 0;  ///< The bytes of log that it may read, and that it has read.
    int64_t absent_rows = 0;
    bool has_strays = false;  ///< Rows whose values name another partition.
  };

  struct Backlog {
    int64_t rows = 0, bytes = 0;
  };

  Backlog MeasureBacklog() const;
  Status RunTask(TaskWriter& task, BucketRange* first);
  /// Null if the round should begin no further bucket.
  BucketRange* TakeRange() REQUIRES(mutex_);
  Status WriteRange(TaskWriter& task, LogRowDecoder& decoder, BucketRange& range);
  Status WriteKeys(TaskWriter& task, const LogRowDecoder& decoder, BucketRange& range);
  /// The error for keys that the lake has refused, with the key of the row that it cannot hold.
  Status NameRefusedKey(TaskWriter& task, const arrow::RecordBatch& rows, BucketId id,
                        const Status& refusal) const;
  /// Moves the range to the end of the batch, unless the writer task fills up first.
  Status WriteBatch(TaskWriter& task, LogRowDecoder& decoder, BatchView batch, BucketRange& range);

  const TieredStream& stream_;
  DeadLetters& dead_letters_;
  const Clock& clock_;
  CommittedOffsets& committed_;
  const std::atomic<bool>& stop_;
  std::vector<BucketRange> ranges_;

  mutable Mutex mutex_;
  size_t taken_ GUARDED_BY(mutex_) = 0;
  uint64_t budget_ GUARDED_BY(mutex_);
  bool is_full_ GUARDED_BY(mutex_) = false;
  std::atomic<bool> has_failed_ = false;
};

}  // namespace tarn
