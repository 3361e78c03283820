#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <set>

#include "tarn/base/executor.h"
#include "tarn/base/mutex.h"
#include "tarn/tiering/rounds.h"

namespace tarn {

/// The thread and the spill directory that a node's compactions use.
struct CompactionContext {
  Executor& executor;  ///< For rewrites alone, since they are long.
  Scratch scratch;
};

/// Compacts one table's lake and expires its snapshots, between tiering rounds. A failure does not
/// stop tiering: it becomes a warning, and is tried again later.
///
/// Ask and Abandon are for any thread. The others are for the thread of the rounds.
class Maintenance {
 public:
  using Done = std::function<void(const Status&)>;

  Maintenance(TieringRounds& rounds, const Clock& clock, CompactionContext compaction_context,
              const std::atomic<bool>& stop);

  /// `done` runs once the lake has nothing left to do for this request.
  void Ask(CompactionRequest request, Done done);
  /// Fails all that was asked and has not begun.
  void Abandon(const Status& cause);

  /// Plans the next compaction, unless one is under way. The task does its heavy part, and is null
  /// if there is none. The lake must have been loaded.
  Task Begin();
  /// Takes the outcome of the tasks that have run. It commits a compaction, or after `stop`
  /// discards it.
  void Conclude();
  /// Begin and Expire skip their work until they are told that the lake or the table may have
  /// changed.
  void NoteChange() {
    is_compacted_ = false;
    expiry_due_ms_ = 0;
  }
  /// See TieringRounds::Purge. It does all of the work at once, unless a compaction is under way.
  Result<bool> Purge(const std::string& partition);
  /// Answers all that was asked, while the lake cannot be worked on.
  void Suspend(const Status& cause);
  struct Expiry {
    /// What is left of it, for another thread. Conclude follows that.
    Task cleanup;
    /// If it has been put off, how soon to call again.
    std::optional<Millis> delay;
  };

  /// Expires snapshots if it is time to. After that it answers the requests whose compaction is
  /// done, so that they include the expiry. Rounds wait for it, so it takes a tenth of the time at
  /// most.
  ///
  /// Unless it `follows_round`, it sends no request while the lake is known to have nothing due.
  Expiry Expire(const std::set<int64_t>& kept_snapshots, bool follows_round);

  /// Whether some work has failed, so that the lake should be loaded before it is tried again.
  bool HasFailed() const { return !compaction_error_.ok() || !expiry_error_.ok(); }

  bool IsUnderWay() const { return compaction_ != nullptr; }
  /// Whether a round that nobody waits for should wait, as its files would keep a full compaction
  /// from ever ending.
  bool WantsQuiet() const;
  std::string Warning() const;

 private:
  struct Asked {
    CompactionRequest request;
    Done done;
    int stale = 0;  ///< How many compactions in a row another engine's commit has made useless.
  };

  /// Records the outcome of planning or of one compaction. With `finished`, nothing is left to do.
  void Note(const Status& status, bool finished);
  /// Waits for the memory that it needs.
  Status Rewrite(LakeCompaction& compaction) const;
  void ConcludeCompaction(const Status& rewritten);
  bool IsExpiryDue(const std::set<int64_t>& kept_snapshots);
  /// Records the outcome of an expiry, and answers those who have waited for it.
  void NoteExpiry(const Status& outcome);
  /// For a while after a failure, no compaction begins unless it is asked for.
  bool IsPaused() const;

  TieringRounds& rounds_;
  const Clock& clock_;
  const CompactionContext compaction_context_;
  const std::atomic<bool>& stop_;

  Mutex mutex_;
  std::deque<Asked> waiting_ GUARDED_BY(mutex_);
  std::optional<Status> rewritten_ GUARDED_BY(mutex_);
  std::optional<Status> cleaned_ GUARDED_BY(mutex_);

  std::optional<Asked> serving_;
  int64_t serving_since_ms_ = 0;
  /// The requests that wait for the next expiry, and for the one under way.
  std::vector<Done> served_, expiring_;
  bool is_cleaning_ = false;
  bool is_compacted_ = false;  ///< The last plan found nothing to do.
  int64_t expiry_due_ms_ = 0;  ///< As the lake last gave it.
  std::unique_ptr<LakeCompaction> compaction_;
  int64_t begun_ms_ = 0;
  std::optional<int64_t> failed_ms_, expired_ms_;
  Millis expiry_took_{0};
  Status compaction_error_, expiry_error_;
};

}  // namespace tarn
