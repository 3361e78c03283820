#pragma once

#include <atomic>
#include <map>
#include <set>

#include "tarn/base/mutex.h"
#include "tarn/tables/lakes/attach.h"

namespace tarn {

/// Runs what brings a node's tables back from their lakes: attaches, catching up after a restore,
/// and the loading of keys. Thread-safe.
class Recovery final : public RecoveryQueue {
 public:
  /// The work blocks, and may wait for other work of its own, so `executor` has several threads.
  Recovery(Tables& tables, Executor& executor) : tables_(tables), executor_(executor) {}

  /// Call it once the tables are open, and before clients are served. After a restore it begins
  /// each table's recovery, and waits a little for the lakes to say whether they are ahead.
  Status Start();
  void Stop() { stop_ = true; }

  void LoadKeys(TableId table) override;
  Status CatchUp(TableId table) override;

  /// AttachLake, for one table at a time. It then waits until the table serves.
  Status Attach(const TablePath& path, const std::optional<TableDescriptor>& given,
                bool leaves_dropped, Attachment& result);

 private:
  Status MakeUpForRestore();
  Status AwaitLoad(const Partition& partition, TableId table);
  void RunLoad(TableId id, Millis pause);
  void RunCatchUp(TableId id);

  Tables& tables_;
  Executor& executor_;
  std::atomic<bool> stop_ = false;
  Mutex takeover_mutex_;  ///< Held through an attach, and through catching up.

  Mutex mutex_;
  bool started_ GUARDED_BY(mutex_) = false;
  /// True if the table has asked again since its load began.
  std::map<TableId, bool> loading_ GUARDED_BY(mutex_);
  /// Of the loads that have failed several times.
  std::map<TableId, Status> load_failures_ GUARDED_BY(mutex_);
  std::set<TableId> catching_up_ GUARDED_BY(mutex_);
  std::map<TableId, Status> failures_ GUARDED_BY(mutex_);  ///< Of the last attempt to catch up.
};

}  // namespace tarn
