#pragma once

#include <map>
#include <memory>
#include <string>

#include "tarn/kv/key_bucket.h"
#include "tarn/lake/lake.h"
#include "tarn/log/bucket_log.h"
#include "tarn/meta/catalog.h"

namespace tarn {

/// The entry in a commit's offsets where those of all deleted buckets are summed up. So commits do
/// not grow with each partition that was ever dropped, and still show that its rows are there.
inline constexpr BucketId kRetiredBuckets{PartitionId(-2), BucketNumber(0)};

/// What tiering knows of a table at one moment. DDL replaces it.
struct TieredStream {
  struct Bucket {
    std::shared_ptr<BucketLog> log;
    std::string partition;            ///< Its name.
    Offset origin;                    ///< The first offset that is to be tiered.
    std::shared_ptr<KeyBucket> keys;  ///< Of a primary-key table.
    std::shared_ptr<const PartitionRecord> record = std::make_shared<PartitionRecord>();

    /// Where tiering goes on, for a lake that is at `offsets`.
    Offset Next(const BucketOffsets& offsets) const {
      return std::max(origin, OffsetOf(offsets, log->key().id));
    }
    /// Where the log is read from for such a lake: past a recorded gap that has left the log.
    Offset NextInLog(const BucketOffsets& offsets) const;
    /// Where the lake will be once it has all of the bucket. A purge counts as one more offset, so
    /// that the lake's offsets tell whether it has been done.
    Offset End() const { return log->end_offset() + (record->purged ? 1 : 0); }
    /// As End, for the rows that are durable.
    Offset DurableEnd() const { return record->purged ? End() : log->durable_offset(); }
    /// How many rows, or changes of keys, such a lake lacks before the offset `end`.
    int64_t Lag(const BucketOffsets& offsets, Offset end) const {
      return record->OffsetsBetween(log->key().id.bucket, Next(offsets), end);
    }
  };

  TableRecord table;
  KeyTablePtr key_table;  ///< Null for a log table.
  /// It includes those of dropped partitions whose rows are not all tiered yet.
  std::map<BucketId, Bucket> buckets;

  /// Whether other nodes may own buckets. Their offsets are those of the last Refresh, which
  /// blocks.
  bool IsShared() const { return !buckets.empty() && buckets.begin()->second.log->is_shared(); }
  Status Refresh() const;

  /// With the offsets of deleted buckets moved to kRetiredBuckets.
  BucketOffsets Folded(const BucketOffsets& offsets) const;
  /// The offsets of a lake whose rows end at `scanned`. Its retired rows are taken on trust.
  BucketOffsets OffsetsOf(const NamedOffsets& scanned) const;
  /// Whether a key bucket's changelog has all that differs from what Tarn gave a lake that is at
  /// `offsets`.
  bool HasWholeChangelog(BucketId id, const BucketOffsets& offsets) const;
  /// Whether the bucket goes to a lake that is at `offsets` as all of its keys, not as changes.
  bool NeedsSeed(BucketId id, const BucketOffsets& offsets) const;
  /// For a message, such as "bucket 3 of partition '2026'".
  std::string NameOf(BucketId id) const;
};

}  // namespace tarn
