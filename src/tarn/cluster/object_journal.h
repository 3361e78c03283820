#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <memory>

#include "tarn/base/mutex.h"
#include "tarn/cluster/node_session.h"
#include "tarn/cluster/session_logs.h"
#include "tarn/log/journal.h"
#include "tarn/store/concurrent_requests.h"

namespace tarn {

/// A journal of one object a group. Several are uploaded at once, and each counts when etcd has
/// recorded it and all before it. It starts out empty with its session, and is trimmed by the
/// checkpoints that are published. Thread-safe.
class ObjectJournal final : public Journal {
 public:
  struct Totals {
    uint64_t groups = 0;
    uint64_t bytes = 0;
  };

  /// `writer` has one thread, which records and answers. An append that has been the oldest for
  /// `timeout` fails, though it goes on.
  ObjectJournal(NodeSession& session, SessionLogs& logs, Executor& writer, Executor& timers,
                Millis timeout = std::chrono::seconds(5))
      : session_(session), logs_(logs), writer_(writer), timers_(timers), timeout_(timeout) {}

  Status Replay(uint64_t, const std::function<Status(const JournalGroup&)>&) override {
    return Status::OK();
  }
  void Append(std::shared_ptr<const JournalGroup> group,
              std::function<void(const Status&)> done) override;
  size_t most_in_flight() const override {
    return logs_.is_remote() ? SessionLogs::kMostUnrecorded : 1;
  }
  Millis spacing() const override { return spacing_; }
  Result<bool> Trim(uint64_t) override { return false; }

  /// Of the groups that are recorded.
  Totals totals() const;
  /// The totals of the journal after the last checkpoint. Past kLongestTail appends fail, as a
  /// takeover must read it all.
  Totals tail() const;
  static constexpr Totals kLongestTail{50'000, 1 << 30};
  /// Says that a checkpoint is published which was begun at these totals.
  void MarkCovered(const Totals& totals);
  /// For how long a group has been waiting for the store to take it.
  Millis StoreWait() const;
  Status error() const;

 private:
  /// A group whose success has not been told yet.
  struct Flight {
    enum class State { kUnsent, kSending, kStored };

    std::shared_ptr<const JournalGroup> group;
    uint64_t recorded = 0;  ///< The last sequence that was recorded when the group came.
    int64_t since_ms = 0;
    State state = State::kUnsent;
    std::function<void(const Status&)> done;  ///< Null from a failure until the retry.
    std::shared_ptr<Background> upload;       ///< Last, as it uses the others.
  };

  Status Upload(Flight& flight);
  /// Records and answers the groups in order, until none is left or the oldest has failed.
  void Drain();
  /// Waits for the oldest group's upload, and records it with those after it that are stored.
  Status RecordOldest();
  /// Starts the timeout of the oldest group, and ends any other.
  void WatchOldest() REQUIRES(mutex_);
  void TimeOut(uint64_t watch);

  NodeSession& session_;
  SessionLogs& logs_;
  Executor& writer_;
  Executor& timers_;
  const Millis timeout_;
  std::atomic<Millis> spacing_{Millis(0)};

  mutable Mutex mutex_;
  Totals totals_ GUARDED_BY(mutex_), covered_ GUARDED_BY(mutex_);
  /// How long the last uploads took, by sequence.
  std::array<int64_t, 8> upload_ms_ GUARDED_BY(mutex_) = {};
  bool draining_ GUARDED_BY(mutex_) = false;
  uint64_t watches_ GUARDED_BY(mutex_) = 0;
  Executor::Timer timer_ GUARDED_BY(mutex_);
  Status error_ GUARDED_BY(mutex_);
  /// The oldest first. It is last, as the uploads use the other members.
  std::deque<Flight> flights_ GUARDED_BY(mutex_);
};

}  // namespace tarn
