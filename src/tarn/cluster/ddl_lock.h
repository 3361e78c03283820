#pragma once

#include <atomic>

#include "tarn/base/mutex.h"
#include "tarn/cluster/node_session.h"
#include "tarn/model/ids.h"

namespace tarn {

/// One change of the catalog at a time in a cluster, and each known to all nodes before it is
/// answered. Calls block, for `timeout` at most.
class DdlLock {
 public:
  DdlLock(NodeSession& session, Millis timeout);

  /// Also waits until every node has applied all earlier changes. Call Unlock whatever the outcome.
  Status Lock();
  void Unlock();

  // These are for the thread that has the lock.
  /// Waits until every node has loaded the catalog as it is now, and serves its new buckets.
  Status Announce();
  /// No node lets a row of the table expire until Unlock.
  Status HoldLog(TableId table);

  /// Calls that wait fail soon.
  void Stop();

 private:
  /// Polls `is_done`, which returns a Result<bool>, with growing pauses.
  Status Await(const std::function<Result<bool>()>& is_done, const std::function<Status()>& late);
  Result<int64_t> Version();
  Status Release() REQUIRES(mutex_);

  NodeSession& session_;
  const Millis timeout_;
  std::atomic<bool> stop_ = false;

  /// Held from Lock to Unlock, so that one of this node's threads at a time has the right to DDL.
  Mutex mutex_;
  bool may_hold_ GUARDED_BY(mutex_) = false;
  bool holds_log_ GUARDED_BY(mutex_) = false;
  int64_t announced_ GUARDED_BY(mutex_) = -1;
  Recurring releaser_;  ///< Retries a release of the lock that failed.
};

}  // namespace tarn
