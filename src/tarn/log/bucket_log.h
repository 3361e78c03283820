#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tarn/base/mutex.h"
#include "tarn/log/batch_cache.h"
#include "tarn/log/checkpoint.h"
#include "tarn/log/hooks.h"
#include "tarn/log/invariants.h"
#include "tarn/log/log_peers.h"
#include "tarn/log/remote_checkpoint.h"
#include "tarn/log/remote_segments.h"

namespace tarn {

/// The log of one bucket: segments, on disk or in remote storage, then a tail in memory that the
/// journal protects.
///
///     earliest_offset ... segments ... | durable tail | durable_offset | waiting | end_offset
///
/// Readers see only what is durable. The public calls are thread-safe, and only Read and OffsetAt
/// touch the disk. LogStore does the writing.
///
/// In a cluster every node has one for every bucket. Where the bucket is not served, reads go to
/// its owner, and the offsets are those of the last Refresh.
class BucketLog {
 public:
  enum class Role {
    kServed,
    kFrozen,  ///< Held by this node, but moving to or from another.
    kElsewhere,
  };

  /// What the buckets of a LogStore share.
  struct Context {
    FileCache files;
    std::string directory;
    uint64_t segment_bytes;
    uint64_t large_batch_bytes;
    RemoteSegments* remote;     ///< May be null.
    LogPeers* peers = nullptr;  ///< Null on a single node.
    LogHooks hooks;
    StoppedTables stopped;
    BatchCache cache;
    bool fills_cache = false;  ///< Not during recovery, so that a check reads the disk.
  };

  BucketLog(Context& context, const BucketKey& key, StoredBucket stored);

  const BucketKey& key() const { return key_; }
  /// Where the segments start, on disk or remote, and where reads can start. They differ only with
  /// a cold reader.
  Offset local_start_offset() const;
  Offset earliest_offset() const;
  /// From this offset on, a read needs only this node's disk.
  Offset on_disk_offset() const;
  Offset durable_offset() const { return std::max<Offset>(durable_offset_, seen_durable_); }
  Offset end_offset() const;
  /// The lake has rows before this offset that the log never had, so the log starts here, whatever
  /// its segments hold.
  Offset floor_offset() const { return floor_offset_; }
  void SetFloor(Offset offset) { floor_offset_ = offset; }
  /// Where the log goes on after its last gap, or 0. See LogStore::SkipTo.
  Offset resume_offset() const { return resume_offset_; }
  /// Where the log ended at its last repair, which may have left out batches.
  Offset repaired_offset() const;

  /// The space that this node's copy takes. Measuring it does no I/O.
  struct Usage {
    uint64_t bytes = 0;        ///< All segments, and the tail.
    uint64_t local_bytes = 0;  ///< The segments on disk.
    uint64_t held_bytes = 0;   ///< Those that are old enough to expire, but are still needed.
  };
  Usage usage() const;

  bool is_shared() const { return context_.peers != nullptr; }
  Role role() const { return role_; }
  /// kNotLeader unless this node is sure to have all that was acknowledged.
  Status CheckServed() const;
  /// For a broken invariant. Until a restart, the table's buckets take no writes, serve no reads
  /// and lose nothing to retention. Returns the error that those calls get.
  Status StopTable(std::string_view finding) const;
  Status CheckNotStopped() const { return context_.stopped.Check(key_.table); }
  /// How far this node's own copy is durable, and where it ends.
  Offset held_offset() const { return durable_offset_; }
  Offset held_end_offset() const;
  /// Learns the offsets of those logs that are served by other nodes. It may block.
  static Status Refresh(const std::vector<std::shared_ptr<BucketLog>>& logs);

  /// Whole batches from the one that holds `offset`: as many as fit `max_bytes`, and at least one.
  /// Empty at the durable offset; kOffsetOutOfRange past it, or before the earliest.
  Result<ByteParts> ReadParts(Offset offset, size_t max_bytes) const;
  /// The same, copied into one piece.
  Result<std::string> Read(Offset offset, size_t max_bytes) const;
  /// A shortcut for readers of a few columns, like Segment::VisitInParts. If it returns `offset`,
  /// whatever `visit` was given is void, and Read has the batches or the error.
  Offset VisitInParts(Offset offset, const Segment::PartsVisit& visit) const;

  /// The offset of the first batch stamped at `timestamp` or later, or else the durable offset.
  Result<Offset> OffsetAt(int64_t timestamp) const;
  /// Whether a writer's batch is a duplicate. kOutOfOrderSequence if it is not the next one either.
  Result<bool> IsDuplicate(BatchView batch) const;

 private:
  friend class LogStore;
  friend class Offloader;

  struct Accepted {
    Offset base_offset;
    SharedBytes batch;  ///< Empty for a duplicate of an earlier batch.
  };

  /// A batch of the tail that its segment's file has already.
  struct Placed {
    SegmentPlace placement;
    uint64_t end = 0;
    PageCrcs crcs;
  };

  /// A writer from before a gap, none of whose batches has been taken since.
  struct ReturningWriter {
    int32_t lowest_sequence;
    int refusals = 0;
  };

  // LogStore calls these under its own lock.
  Result<Accepted> Accept(SharedBytes batch, int64_t now_ms);
  /// Takes a batch from the journal. False if the segments have it already.
  Result<bool> Restore(const SharedBytes& batch);
  /// Likewise, for a batch of which the journal has only the header. Returns the whole batch, or
  /// nothing if the segments have it already.
  Result<SharedBytes> RestorePlaced(BatchView header, const SegmentPlace& placement);
  void MarkDurable(BatchView batch);
  /// Adds the gap that LogStore::SkipTo has asked for, if there is one.
  SharedBytes TakeGap(int64_t now_ms);
  void SetSealed(bool sealed) { sealed_ = sealed || dropped_; }
  void MarkDropped() { dropped_ = sealed_ = true; }

  // bucket_log_placing.cc

  /// Writes batches of the tail, which are not durable yet, to where they belong in the segments,
  /// and syncs those. After a failure none of them is placed. `sync` syncs a file's contents.
  Result<std::vector<SegmentPlace>> Place(std::vector<std::pair<SharedBytes, PageCrcs>> batches,
                                          Disk& disk, const std::function<Status(File&)>& sync);
  SegmentPlace NextPlacement(BatchView batch) const REQUIRES(mutex_);
  /// Whether the journal may refer to bytes of this segment that it has not adopted yet.
  bool HasPlacedIn(Offset segment) const;
  /// The segments that placed batches are in, adopted or not.
  std::vector<Segment> SegmentsOfPlaced() const;
  /// Says that a recovery would start from this state.
  void Anchor(const StoredBucket& checkpointed);

  // LogStore calls these from one thread at a time.
  /// Moves the durable tail to the segments, and adds its size to `moved`. A dropped bucket's tail
  /// is thrown away.
  Status Flush(uint64_t& moved);
  /// Moves the first batches of the tail, up to `until`, into `segment`. It returns them.
  Result<ByteParts> WriteNext(Segment& segment, Offset until) REQUIRES(write_mutex_);
  /// The segments on disk, from the one with this base offset on.
  std::vector<Segment> Segments(Offset from = {}) const;
  std::vector<Segment> Unsynced() const { return Segments(first_unsynced_); }
  /// Records that the segments have been synced as far as `synced` describes them.
  void MarkSynced(const StoredBucket& synced);
  /// How many of the first segments are within the limits of retention.
  size_t CountExpired() const;
  /// Takes out the segments that retention lets go. Their files are the caller's to remove.
  std::vector<Segment> TakeExpired();
  bool ExpireWriters(int64_t time_ms);
  /// It changes only under both this bucket's lock and LogStore's flush lock, so either is enough
  /// to read it.
  const StoredBucket& stored() const NO_THREAD_SAFETY_ANALYSIS { return stored_; }
  /// Later batches start a new segment.
  void CloseSegment();
  void MarkRemote(const SegmentInfo& uploaded);
  /// Reads go to the segment's remote copy from now on. Its files are the caller's to remove.
  Segment TakeLocalCopy(size_t segment);

  /// Replaces what this node held with the checkpoint, and returns the size of the old tail. The
  /// old files are the caller's to remove. It needs both of LogStore's locks.
  uint64_t Replace(BucketCheckpoint checkpoint, Role role);

  /// The closed segments that are on disk alone, each with its end offset. Thread-safe.
  std::vector<std::pair<Segment, Offset>> AwaitingUpload() const;

  /// As WriterTable::Check, and keeps the batches of a writer from before a gap in order.
  Result<std::optional<Offset>> CheckSequence(BatchView batch) const REQUIRES(mutex_);
  Status TooManyWriters() const;
  void Push(const SharedBytes& batch) REQUIRES(mutex_);
  Segment SegmentOf(const SegmentInfo& info) const;
  Segment SegmentToExtend() const;
  bool IsClosed(const SegmentInfo& info) const;
  Result<ByteParts> ReadHeld(Offset offset, size_t max_bytes) const;
  Result<Offset> HeldOffsetAt(int64_t timestamp) const;
  /// From the disk, or else from remote storage.
  Result<ByteParts> ReadSegment(SegmentInfo info, Segment::Target target, size_t max_bytes) const;
  /// Reads from the segments or the tail, whichever holds the target. Nothing if neither does.
  Result<ByteParts> ReadLocal(Segment::Target target, size_t max_bytes) const;
  /// Likewise, but the batches at the start come from the cache for as long as it has them.
  Result<ByteParts> ReadThroughCache(Offset offset, size_t max_bytes) const;

  Context& context_;
  const BucketKey key_;
  std::atomic<Offset> durable_offset_;
  std::atomic<Offset> seen_durable_;
  std::atomic<Role> role_;
  std::atomic<uint64_t> replacements_ = 0;
  std::atomic<bool> dropped_ = false;
  std::atomic<bool> has_most_writers_ = false;  ///< See LogOptions::max_writer_bytes.
  std::atomic<Offset> floor_offset_;
  std::atomic<Offset> resume_offset_;
  int64_t last_old_writer_ = kNoWriter;  ///< The last writer whose sequences that gap forgets.
  bool sealed_ = false;
  Offset first_unsynced_ = Offset::Max();  ///< The base offset of a segment.
  Offset swept_start_{-1};  ///< Where the segments started when remote storage was last swept.

  /// Held while its segments are written, as direct writes must not run beside others.
  Mutex write_mutex_;
  mutable Mutex mutex_;
  LogExtent seen_ GUARDED_BY(mutex_);  ///< What the bucket's owner last reported.
  StoredBucket stored_ GUARDED_BY(mutex_);
  std::deque<SharedBytes> tail_ GUARDED_BY(mutex_);     ///< From stored_.end_offset to end_offset_.
  std::map<Offset, Placed> placed_ GUARDED_BY(mutex_);  ///< By base offset.
  /// The last segment whose start a recovery would know, from the checkpoint or from a placement.
  /// It writes other segments anew, so batches are placed only in this one, or begin one.
  Offset anchor_ GUARDED_BY(mutex_){-1};
  Offset end_offset_ GUARDED_BY(mutex_);
  int64_t last_timestamp_ GUARDED_BY(mutex_);
  /// As of end_offset_; stored_ has them as of its own end.
  WriterTable writers_ GUARDED_BY(mutex_);
  mutable std::map<int64_t, ReturningWriter> returning_ GUARDED_BY(mutex_);
};

}  // namespace tarn
