#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "tarn/base/executor.h"
#include "tarn/base/mutex.h"
#include "tarn/tiering/maintenance.h"

namespace tarn {

class TieringRelay;

/// Where a table's rounds run.
struct TieringOwner {
  TieringRelay* relay = nullptr;  ///< In a cluster.
  bool is_here = true;
};

/// Runs a table's tiering rounds, each of which moves new rows to the lake in one commit: one every
/// `table.datalake.freshness`, more when asked or behind, and with growing pauses while they fail.
/// Between them it maintains the lake. Thread-safe; only the calls that await something, and
/// Refresh, block.
///
/// An idle table has no rounds, and sends its store no request. What others do to its lake is then
/// found by a look, which is a round that is started because somebody relies on the lake.
///
/// In a cluster every node has one, and all but one of them just relay.
class TableTiering : public std::enable_shared_from_this<TableTiering> {
 public:
  struct State {
    LakeProgress progress;
    /// False until the lake has been loaded. Until then `progress` is the catalog's copy.
    bool checked = false;
    Status error;               ///< Why the last round failed.
    std::string warning;        ///< What needs attention though rounds work.
    int64_t failed_rounds = 0;  ///< Since the server started.
    Status last_error;          ///< It stays when rounds work again.
    int64_t last_error_ms = 0;
  };

  /// The first round starts at once. Rounds block, so `executor` is for them alone.
  static Result<std::shared_ptr<TableTiering>> Start(TieringSource source, Executor& executor,
                                                     CompactionContext compaction_context,
                                                     TieringOwner owner = {});

  bool is_here() const { return owner_.is_here; }
  /// Learns the state from the node that runs the rounds. If none answers, the state says so.
  void Refresh();

  /// The next round takes the table as DDL has left it.
  void UpdateTable(std::shared_ptr<const TieredStream> stream);

  /// Calls `done` once every row appended before this call is in the lake or among the dead
  /// letters, or a round has failed.
  void Sync(std::function<void(const Status&)> done);

  /// Sync, for a caller that may block. It is kTimeout once the lake's offsets have stood still for
  /// `timeout`, and stops waiting as soon as `is_enough` says so.
  Status AwaitSync(Millis timeout, const std::function<bool()>& is_enough = nullptr);
  /// Whether the lake has been loaded since the start, or another node is to do that.
  bool has_looked() const { return !is_here() || rounds_.has_looked(); }

  /// For those who rely on the lake being as it was last seen, such as lookups. If that was over a
  /// freshness ago, it starts a look. It costs next to nothing otherwise. True while its callers
  /// should wait for the look, which is so after a pause in the table's use.
  bool NoteUse();
  /// Likewise. Tasks that must wait run in order, once the look has ended or has taken too long,
  /// which `timers` measures.
  void AfterLook(Executor& timers, Task task);
  /// Likewise, for a caller that may block, though only for a second.
  void AwaitLook();
  /// Whether the lake has been seen recently enough for the log to let go of rows that it has. If
  /// not it starts a look, after which the answer is yes, however late it is asked again.
  bool MayRelease();

  /// Syncs, compacts as asked, expires snapshots, and then calls `done`.
  void Compact(CompactionRequest request, Maintenance::Done done);

  /// Those two, for requests that have been relayed here.
  void SyncHere(std::function<void(const Status&)> done);
  void CompactHere(CompactionRequest request, Maintenance::Done done);

  /// The lake as it was last seen. While the result lives, that snapshot does not expire and, with
  /// `holds_log`, neither does the log after it.
  std::shared_ptr<const LakeProgress> Pin(bool holds_log);

  /// Ends a running round soon, and starts no other. Waiting syncs fail with kCancelled.
  void Stop();
  /// After Stop, waits for the running round, rewrite or cleanup to end, and tells if it has.
  bool AwaitIdle(Millis timeout);

  State state() const;

  /// The offset below which the log may let rows go: 0 unless the last round went well.
  Offset ReleasedOffset(BucketId bucket) const;

 private:
  struct Waiter {
    BucketOffsets targets;
    std::function<void(const Status&)> done;
    bool is_measured = true;  ///< Other nodes' offsets are known only once a round has asked.
  };

  struct Pinned {
    std::weak_ptr<const LakeProgress> progress;
    bool holds_log;
  };

  TableTiering(TieringSource source, Executor& executor, CompactionContext compaction_context,
               TieringOwner owner);

  Millis Freshness() const;
  /// Takes the freshness from `stream_`.
  void NoteFreshness() REQUIRES(mutex_);
  /// Whether a round that is due by the clock can be left out.
  bool IsIdle();
  void Look(bool holds);
  /// Runs the tasks that wait for a look.
  void EndHold();
  bool NeedsPoll() const REQUIRES(mutex_);

  BucketOffsets Ends() const REQUIRES(mutex_);
  void Poll();
  void Relay(bool sync, std::optional<CompactionRequest> compaction,
             std::function<void(const Status&)> done);

  void Schedule(Millis delay) REQUIRES(mutex_);
  void ScheduleExpiry(Millis delay);
  /// Runs what is due. One thread at a time does this, and only that thread uses the lake. `round`
  /// says that a round is due.
  void RunScheduler(bool round);
  void RunRound();
  /// Runs a rewrite or a cleanup on their threads, and then the scheduler.
  void RunAside(Task task);
  /// False if none is under way afterwards.
  bool BeginCompaction();
  /// Returns the snapshots that must not expire.
  std::set<int64_t> Publish();

  const std::string name_;
  const TieringOwner owner_;

  const Clock& clock_;

  Executor& executor_;
  Executor& rewrites_;
  std::shared_ptr<const TieredStream> stream_ GUARDED_BY(mutex_);
  TieringRounds rounds_;
  std::atomic<bool> stop_ = false;
  Maintenance maintenance_;

  mutable Mutex mutex_;
  State state_ GUARDED_BY(mutex_);
  std::vector<Waiter> waiters_ GUARDED_BY(mutex_);
  Executor::Timer timer_ GUARDED_BY(mutex_), expiry_timer_ GUARDED_BY(mutex_);
  std::vector<Pinned> pins_ GUARDED_BY(mutex_);
  bool running_ GUARDED_BY(mutex_) = false;  ///< A thread is in RunScheduler.
  bool is_in_round_ GUARDED_BY(mutex_) = false;
  int tasks_aside_ GUARDED_BY(mutex_) = 0;
  bool round_due_ GUARDED_BY(mutex_) = false;
  bool run_due_ GUARDED_BY(mutex_) = false;
  std::condition_variable idle_;
  Millis backoff_ GUARDED_BY(mutex_){0};
  uint64_t relayed_answers_ GUARDED_BY(mutex_) = 0;
  /// When the last relayed request that was answered had been sent, and whether the lake had moved.
  int64_t relayed_ms_ GUARDED_BY(mutex_) = 0;
  bool has_moved_ GUARDED_BY(mutex_) = false;

  std::atomic<int64_t> freshness_ms_ = 0;
  /// The lake is known to have been loaded since this time, or else the table was opened then.
  std::atomic<int64_t> seen_ms_ = clock_.NowMs();
  int64_t refreshed_ms_ = 0;  ///< When the scheduler last asked other nodes for their offsets.
  std::atomic<int64_t> used_ms_ = 0;
  // These three change under the mutex.
  std::atomic<bool> looking_ = false, is_holding_ = false;
  std::atomic<int64_t> held_since_ms_ = 0;
  bool is_ending_hold_ GUARDED_BY(mutex_) = false;
  std::vector<Task> held_ GUARDED_BY(mutex_);
  /// When MayRelease began to wait for a look, and when it first found that done.
  std::optional<int64_t> release_asked_ms_ GUARDED_BY(mutex_);
  int64_t release_granted_ms_ GUARDED_BY(mutex_) = 0;
};

}  // namespace tarn
