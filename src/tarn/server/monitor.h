#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "tarn/tables/tables.h"

namespace tarn {

/// How a table stands on this node.
struct TableFigures {
  struct Lake : LakeStatus {
    double lag_seconds = 0;  ///< The age of the oldest row that is not in the lake.
    int64_t failed_rounds = 0;
    Status last_error;  ///< It stays once tiering works again.
    int64_t last_error_ms = 0;
  };

  int64_t offsets = 0;  ///< The sum of the buckets' durable offsets.
  uint64_t log_bytes = 0;
  uint64_t held_bytes = 0;  ///< Old enough to expire, but still needed.
  std::optional<Lake> lake;
};

struct NodeFigures {
  int64_t started_ms = 0;
  uint64_t disk_bytes = 0, free_disk_bytes = 0;
  uint64_t resident_bytes = 0;
  double cpu_seconds = 0;
};

/// Measures the node and its tables, and keeps the recent past for the console's plots.
/// Thread-safe. Calls may block.
class Monitor {
 public:
  static constexpr Millis kInterval = std::chrono::seconds(2);
  static constexpr size_t kMaxSamples = 450;

  struct Sample {
    int64_t time_ms;
    float rows_per_second, lag_rows, lag_seconds;
  };

  Monitor(const Tables& tables, const Clock& clock, std::string data_directory);
  void Stop() { thread_.Stop(); }

  TableFigures Measure(const Table& table);
  NodeFigures MeasureNode() const;
  /// Oldest first.
  std::vector<Sample> HistoryOf(int64_t table) const;

 private:
  struct Past {
    std::deque<Sample> samples;
    int64_t time_ms = 0;
    std::map<int64_t, int64_t> offsets;  ///< By partition, at that time.
    /// For each bucket that is behind: the lake's offset, and when the row there arrived.
    std::map<BucketId, std::pair<int64_t, int64_t>> waiting;
  };

  double LagSecondsOf(const Table& table, const BucketOffsets& tiered);
  void KeepSampling();

  const Tables& tables_;
  const Clock& clock_;
  const std::string data_directory_;
  const int64_t started_ms_;
  mutable std::mutex mutex_;
  std::map<int64_t, Past> pasts_;
  ThreadPool thread_{"monitor", 1, ThreadPool::Priority::kLow};
};

/// What to do about a table's tiering error, for someone who has not read the manual.
std::string_view RemedyOf(const Status& error);

}  // namespace tarn
