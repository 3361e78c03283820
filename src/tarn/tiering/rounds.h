#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "tarn/base/random.h"
#include "tarn/lake/lake.h"
#include "tarn/log/bucket_log.h"
#include "tarn/meta/catalog.h"

#include "tarn/tiering/dead_letters.h"
#include "tarn/tiering/stream.h"

namespace tarn {

/// What the lake's head was seen to hold: the rows before `offsets`, except for dead letters.
struct LakeProgress {
  std::optional<int64_t> snapshot_id;
  BucketOffsets offsets;
  int64_t dead_letter_rows = 0;
  /// See CommittedOffsets. It is below zero for good once a row has come in another partition than
  /// its values name, since the lake then cannot tell which bucket a row is from.
  int64_t absent_rows = 0;
};

/// What another engine has done to a primary-key table's lake, and the keys have yet to take.
struct ForeignChanges {
  LakeProgress head;
  std::optional<LakeProgress> base;  ///< See TieringRecord::followed.
  /// The buckets whose keys are about to replace their rows in the lake.
  std::set<BucketId> seeded;
};

/// A table's stream and its lake, and the catalog that keeps a copy of the progress between them.
struct TieringSource {
  Catalog& catalog;
  const Clock& clock;
  Random& random;
  std::shared_ptr<const TieredStream> stream;
  std::unique_ptr<LakeTable> lake;
  DeadLetters dead_letters;
  /// Asked before each load of the lake. A failure pauses the table.
  std::function<Status()> may_write = [] { return Status::OK(); };
  WriterPool writer_pool;
  /// Has the table catch up from a lake that is ahead of it, later. It returns why that has not
  /// happened yet. It must not block.
  std::function<Status()> catch_up;
  /// Makes a primary-key table's keys agree with a lake that another engine has changed. False if
  /// it is too early for some buckets, which are never among the seeded ones.
  std::function<Result<bool>(const TieredStream&, const ForeignChanges&,
                             const std::atomic<bool>& stop)>
      correct_keys;
  /// False for the offline tools, which take no writes, and if the catalog has the epoch already.
  bool begins_epoch = true;
};

/// Whether a lake's failure is that of its store or its catalog, and says nothing of the table.
bool IsOutage(const Status& status);
/// The error for a table whose lake has been taken over by another.
Status FencedError(const TablePath& path);

/// Moves a table's durable rows to its lake, exactly once. One thread at a time.
///
/// A round is one pass of tiering. It asks the lake how far it is, writes files for what follows,
/// and makes one commit that carries the new offsets. Only the lake is trusted to say how far
/// tiering is, so a round may die at any point.
class TieringRounds {
 public:
  struct Limits {
    uint64_t log_bytes = 1 << 30;  ///< Per round, shared among the buckets.
    /// Half the age at which Iceberg's own tools take a file for an orphan and delete it.
    Millis age = std::chrono::hours(36);
  };

  /// Deletes the rows of a log table's partition from the lake. False if that must wait.
  using Purge = std::function<Result<bool>(const std::string& partition)>;

  TieringRounds(TieringSource source, const Limits& limits);

  /// Reads the catalog's copy of the progress, and begins an epoch. Call it first, before the log
  /// takes any write.
  Status Load();

  /// Takes the table as DDL has changed it.
  void UpdateTable(std::shared_ptr<const TieredStream> stream);

  /// Finds how far the lake is, and fails unless the log can go on from there. kOffsetOutOfRange
  /// names rows that only one of the two has, or neither.
  Status Reconcile();

  /// The step of a round that follows Reconcile. A bucket that is seeded, which is to write all of
  /// its keys in place of its rows in the lake, would undo what other engines have done there. So
  /// the keys take their changes first. kOffsetOutOfRange if those cannot be told from the table's
  /// own.
  Status PrepareSeeds(const std::atomic<bool>& stop);

  /// Runs one round, which commits nothing if the lake is up to date. True if a limit left rows
  /// behind. Once `stop` is set it ends soon, with kCancelled.
  Result<bool> Run(const std::atomic<bool>& stop, const Purge& purge = nullptr);
  /// Whether a round would do nothing, unless somebody else has changed the lake. It does no I/O.
  bool IsIdle() const;
  /// Learns how far the buckets of other nodes are.
  Status RefreshStream() const { return stream().Refresh(); }

  /// Whether the rows of a partition wait to be deleted from the lake.
  bool HasPurgesDue() const;

  /// Commits a compaction whose Rewrite has succeeded, or else discards it if that is safe.
  Status CommitCompaction(LakeCompaction& compaction, int64_t started_ms);
  /// See LakeTable::Expire. With `follows_round`, the lake has only just been loaded.
  Result<LakeCleanup> Expire(const std::set<int64_t>& kept, bool follows_round,
                             const std::atomic<bool>& stop);
  /// Passes on the outcome of work on the lake, and stops the table if that found an invariant
  /// broken.
  Status StopIfBroken(const Status& status) const;

  const TableInfo& table() const { return stream().table.info; }
  LakeTable& lake() { return *source_.lake; }
  int64_t NewId() { return source_.random.NextId(); }
  /// As of the last load of the lake; before the first, the catalog's copy.
  const LakeProgress& progress() const { return progress_; }
  /// Whether a load of the lake has ended, well or not. Any thread may call it.
  bool has_looked() const { return has_looked_; }

 private:
  const TieredStream& stream() const { return *source_.stream; }
  /// The durable offsets of the buckets that have rows past `offsets`.
  BucketOffsets DurableOffsetsPast(const BucketOffsets& offsets) const;
  /// Leaves out the partitions whose purge must wait.
  Status PurgePartitions(const Purge& purge, BucketOffsets& targets);
  Result<bool> Tier(const BucketOffsets& targets, int64_t started_ms,
                    const std::atomic<bool>& stop);
  /// Stores the table's definition in the lake, if it has changed.
  Status Define();
  /// Those that a round would now write as all of their keys.
  std::set<BucketId> BucketsToSeed() const;
  Status CorrectKeys(std::set<BucketId> seeded, const std::atomic<bool>& stop);
  /// The text for CommittedOffsets::stream.
  std::string DescribeStream(int64_t complete_ms) const;

  // rounds_reconcile.cc
  Status Look();
  /// Notes in `record_` that the head has changes that the stream lacks.
  void NoteForeignCommit(const LakeHistory& history);
  /// The last snapshot that the keys are known to agree with, but for their own changes.
  TieringRecord::Commit FindBase(const LakeHistory& history) const;
  /// The committed offsets that the lake's head has, or would have if nobody had expired their
  /// snapshot.
  Result<CommittedOffsets> ProveOffsets(const LakeHistory& history, const TieringRecord& record);
  Status CheckAgainstLog(const LakeHistory& history, const BucketOffsets& offsets);

  /// `files` is a LakeWriter or a LakeCompaction.
  template <typename Files>
  Status Commit(Files& files, const CommittedOffsets& committed, int64_t started_ms);

  TieringSource source_;
  const Limits limits_;
  const int64_t opened_ms_ = source_.clock.NowMs();

  TieringRecord record_;
  LakeProgress progress_;
  int64_t last_commit_id_ = 0;       ///< The id of Tarn's newest commit that the lake has shown.
  std::optional<BucketId> full_at_;  ///< Where the last round's writer filled up.
  int stale_rounds_ = 0;             ///< How many rounds in a row were stale.
  bool reseeding_ = false;
  /// The last round left nothing to do, and since then the table has not changed, and no load of
  /// the lake has failed.
  bool is_settled_ = false;
  bool has_taken_columns_ = false;  ///< The lake may have values of a column that the keys lack.
  std::string definition_;          ///< The definition that the lake is known to have.
  /// The stream's description in Tarn's newest commit that the lake has shown.
  std::string committed_stream_;
  int64_t complete_ms_ = 0;                    ///< The completeness time of that commit.
  std::vector<WriterEpoch> committed_epochs_;  ///< Those that it lists.
  /// The epochs as Load made them, for as long as they could not be stored.
  std::optional<std::vector<WriterEpoch>> unsaved_epochs_;
  bool has_agreed_ = false;  ///< Whether the lake and the log have been seen to fit each other.
  std::atomic<bool> has_looked_ = false;
};

}  // namespace tarn
