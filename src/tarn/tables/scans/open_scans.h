#pragma once

#include <map>
#include <memory>
#include <string>

#include "tarn/base/mutex.h"
#include "tarn/tables/scans/scans.h"

namespace tarn {

/// The scans that clients read page by page. Thread-safe. Calls block.
class OpenScans {
 public:
  static constexpr size_t kMaxScans = 32;

  /// Expires with the connection that a call came by.
  using Connection = std::weak_ptr<const void>;

  /// A scan that nobody reads for `idle_time` is ended on `timers`.
  OpenScans(const Clock& clock, Random& random, Executor& timers, Millis idle_time)
      : clock_(clock), random_(random), timers_(timers), idle_time_(idle_time) {}

  /// Returns the scan's id, or kTooManyScanners. A scan outlives its connection, for a client that
  /// comes back, but only until its slot is needed.
  Result<int64_t> Add(const TablePath& table, RowSource rows, const Connection& by);
  /// `sequence` counts a scan's reads from 0. The last one may be repeated, if its answer was lost.
  Result<ScanPage> Read(const TablePath& table, int64_t id, int64_t sequence, const Connection& by);
  void Close(const TablePath& table, int64_t id);

 private:
  using Key = std::pair<TablePath, int64_t>;

  struct KeptPage;

  struct Scan {
    Mutex mutex;
    RowSource rows GUARDED_BY(mutex);
    int64_t next_sequence GUARDED_BY(mutex) = 0;
    int64_t page_bytes GUARDED_BY(mutex) = 0;  ///< Of its largest page.
    /// For a read that is repeated. Null if there was no memory to keep it in.
    std::shared_ptr<const KeptPage> last GUARDED_BY(mutex);
    // Guarded by the mutex of OpenScans, not the scan's:
    Executor::Timer timer;
    Connection read_by;
  };

  /// Null if there is none. Its idle time starts again, or stands still while it is `busy`.
  std::shared_ptr<Scan> Touch(const Key& key, bool busy, const Connection& by);
  Result<ScanPage> Fill(Scan& scan) const REQUIRES(scan.mutex);

  const Clock& clock_;
  Random& random_;
  Executor& timers_;
  const Millis idle_time_;
  Mutex mutex_;
  std::map<Key, std::shared_ptr<Scan>> scans_ GUARDED_BY(mutex_);
};

}  // namespace tarn
