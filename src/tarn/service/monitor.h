#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tarn/base/mutex.h"
#include "tarn/service/monitoring.h"
#include "tarn/tables/tables.h"

namespace tarn::service {

/// Needs a table that is being tiered.
LakeReport LakeReportOf(const Table& table);

/// Measures the node and its tables, and keeps the recent past for the console's plots.
/// Only the tables that change or lag are sampled, so idle ones cost nothing. Thread-safe. Calls
/// may block.
class Monitor {
 public:
  static constexpr Millis kInterval = std::chrono::seconds(2);
  static constexpr size_t kMaxSamples = 450;

  Monitor(const Tables& tables, const Clock& clock, std::string data_directory);
  /// Starts to take samples.
  void Start();
  void Stop() { thread_.Stop(); }

  /// With at most `samples` of its history.
  TableFigures Measure(const TablePtr& table, size_t samples);
  ProcessFigures MeasureProcess() const;

 private:
  struct Past {
    std::vector<TableSample> samples;    ///< Those that are not all zeros.
    int64_t first_ms = 0;                ///< The time of its first sample, or 0.
    std::map<int64_t, int64_t> offsets;  ///< By partition, at the last sample.
    /// For each bucket that is behind: the lake's offset, and when the row there arrived.
    std::map<BucketId, std::pair<int64_t, int64_t>> waiting;
  };

  double LagSecondsOf(const Table& table, const BucketOffsets& tiered);
  void KeepSampling();
  /// Tells whether the table needs the next sample too, even if it does not change.
  bool Sample(const Table& table, int64_t time_ms);

  const Tables& tables_;
  const Clock& clock_;
  const std::string data_directory_;
  const int64_t started_ms_;
  std::shared_ptr<ChangedTables> changed_;
  mutable Mutex mutex_;
  std::deque<int64_t> times_ms_ GUARDED_BY(mutex_);  ///< Of the last samples.
  std::map<TableId, Past> pasts_ GUARDED_BY(mutex_);
  ThreadPool thread_{"monitor", 1, ThreadPool::Priority::kLow};
};

}  // namespace tarn::service
