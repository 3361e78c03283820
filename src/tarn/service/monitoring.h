#pragma once

// The figures behind the console and the metrics, as this node sees them.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tarn/meta/ownership.h"
#include "tarn/service/call_meters.h"
#include "tarn/service/lakes.h"
#include "tarn/service/tables.h"

namespace tarn::service {

/// A table at one moment of the recent past.
struct TableSample {
  int64_t time_ms;
  float rows_per_second, lag_rows, lag_seconds;
};

struct TableFigures {
  struct Lake : LakeReport {
    double lag_seconds = 0;  ///< The age of the oldest row that is not in the lake.
    bool is_stuck = false;   ///< The last tiering round failed.
    int64_t failed_rounds = 0;
    Status last_error;  ///< It stays once tiering works again.
    int64_t last_error_ms = 0;
  };

  TableInfoPtr info;
  size_t partitions = 0;
  int64_t offsets = 0;  ///< The sum of the buckets' durable offsets.
  uint64_t log_bytes = 0;
  uint64_t held_bytes = 0;  ///< Old enough to expire, but still needed.
  std::optional<Lake> lake;
  std::vector<TableSample> history;  ///< Oldest first.
};

/// Of the tables that the caller may describe, each with at most `samples` of its history.
Job<Result<std::vector<TableFigures>>> ListTableFigures(const Context& context, size_t samples);
Job<Result<TableFigures>> GetTableFigures(const Context& context, const TablePath& path);

struct ProcessFigures {
  int64_t started_ms = 0;
  uint64_t disk_bytes = 0, free_disk_bytes = 0;
  uint64_t resident_bytes = 0;
  double cpu_seconds = 0;
};

struct NodeFigures {
  struct Node : NodeInfo {
    int64_t buckets = 0;
  };

  std::vector<Node> nodes;
  int32_t self = 0;
  ProcessFigures process;
};

Job<Result<NodeFigures>> GetNodeFigures(const Context& context);

/// In Prometheus's text format. docs/monitoring.md lists them.
Job<Result<std::string>> GetMetrics(const Context& context);

/// Where a front end records the requests of a call or a route. `name` is one of a fixed set.
const CallMeter& MeterOf(Backend& backend, std::string_view name);

/// What to do about the error of a lake, or else its last one, for someone who has not read the
/// manual.
std::string_view RemedyOf(const TableFigures::Lake& lake);

}  // namespace tarn::service
