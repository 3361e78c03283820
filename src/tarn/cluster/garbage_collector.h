#pragma once

#include <set>
#include <vector>

#include "tarn/base/mutex.h"
#include "tarn/cluster/node_session.h"
#include "tarn/cluster/session_logs.h"
#include "tarn/cluster/view.h"
#include "tarn/log/offloader.h"
#include "tarn/meta/etcd_store.h"

namespace tarn {

/// Deletes what a cluster no longer needs. Each node sees to its own objects. The leader also sees
/// to the sessions that have ended, and to etcd's history.
class GarbageCollector {
 public:
  struct Intervals {
    /// The least time between searches for objects that a node uploaded after its session was
    /// collected.
    Millis strays;
    Millis compaction;  ///< The time between compactions of etcd's history, or 0 for never.
  };

  GarbageCollector(EtcdStore& etcd, NodeSession& session, const CurrentView& view,
                   SessionLogs& logs, Offloader& offloader, Intervals intervals);

  void Start() { loop_.Wake(); }
  void Stop() { loop_.Stop(); }
  Status error() const;

 private:
  Status Step();
  Status CollectSessions();
  /// The sessions that have objects, if a search for strays is due. Otherwise none.
  Result<std::set<int32_t>> SearchStore();
  void KeepCompactingEtcd();
  Status CompactEtcd();

  EtcdStore& etcd_;
  NodeSession& session_;
  const CurrentView& view_;
  SessionLogs& logs_;
  Offloader& offloader_;
  const Intervals intervals_;

  int64_t listed_ms_ = 0;
  std::vector<int32_t> listed_members_;
  int64_t noted_ms_ = 0;
  int64_t noted_revision_ = 0;
  int64_t compacted_revision_ = 0;
  mutable Mutex mutex_;
  Status compaction_refusal_ GUARDED_BY(mutex_);  ///< It stands until etcd allows a compaction.
  Recurring loop_;
};

}  // namespace tarn
