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
  /// Commits the compaction, if its task has run. After `stop` it discards it.
  void Conclude();
  /// See TieringRounds::Purge. It does all of the work at once, unless a compaction is under way.
  Result<bool> Purge(const std::string& partition);
  /// Answers all that was asked, while the lake cannot be worked on.
  void Suspend(const Status& cause);
  /// Expires snapshots if it is time to. It also answers the requests whose compaction is done, so
  /// that they include the expiry. Rounds wait for it, so it takes a tenth of the time at most. If
  /// that limit has put it off, the result says how soon to call again.
  std::optional<Millis> Expire(const std::set<int64_t>& kept_snapshots);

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
  /// For a while after a failure, no compaction begins unless it is asked for.
  bool IsPaused() const;

  TieringRounds& rounds_;
  const Clock& clock_;
  const CompactionContext compaction_context_;
  const std::atomic<bool>& stop_;

  Mutex mutex_;
  std::deque<Asked> waiting_ GUARDED_BY(mutex_);
  std::optional<Status> rewritten_ GUARDED_BY(mutex_);

  std::optional<Asked> serving_;
  int64_t serving_since_ms_ = 0;
  std::vector<Done> served_;
  std::unique_ptr<LakeCompaction> compaction_;
  int64_t begun_ms_ = 0;
  std::optional<int64_t> failed_ms_, expired_ms_;
  Millis expiry_took_{0};
  Status compaction_error_, expiry_error_;
};

}  // namespace tarn
