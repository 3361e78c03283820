// The metrics. docs/monitoring.md lists them.

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include "tarn/base/memory_budget.h"
#include "tarn/service/authorization.h"
#include "tarn/store/request_metrics.h"

namespace tarn::service {
namespace {

/// Figures that are measured when they are asked for. A name that ends in _total is a counter's.
class Readings {
 public:
  using Labels = std::vector<prometheus::ClientMetric::Label>;

  explicit Readings(std::vector<prometheus::MetricFamily> others) : families_(std::move(others)) {}

  template <typename Number>
  void Add(std::string_view name, Number value, const Labels& labels, std::string_view help) {
    auto family = std::ranges::find(families_, name, &prometheus::MetricFamily::name);
    if (family == families_.end()) {
      family = families_.emplace(family, std::string(name), std::string(help),
                                 name.ends_with("_total") ? prometheus::MetricType::Counter
                                                          : prometheus::MetricType::Gauge);
    }
    prometheus::ClientMetric& metric = family->metric.emplace_back(labels);
    metric.counter.value = metric.gauge.value = static_cast<double>(value);
  }

  std::string Text() const { return prometheus::TextSerializer().Serialize(families_); }

 private:
  std::vector<prometheus::MetricFamily> families_;
};

void ReadTable(const TableFigures& figures, Readings& out) {
  Readings::Labels labels(2);
  labels[0] = {"database", figures.info->path.database};
  labels[1] = {"table", figures.info->path.table};
  out.Add("tarn_rows_written_total", figures.offsets, labels,
          "Durable rows, or changes of a primary-key table.");
  out.Add("tarn_log_bytes", figures.log_bytes, labels, "The size of the log, local or remote.");
  out.Add("tarn_log_held_bytes", figures.held_bytes, labels,
          "Log that is old enough to expire, but that the lake or the keys still need.");
  if (!figures.lake) return;
  const TableFigures::Lake& lake = *figures.lake;
  out.Add("tarn_lake_lag_rows", lake.lag_rows, labels,
          "Durable rows that are not in the lake yet.");
  out.Add("tarn_lake_lag_seconds", lake.lag_seconds, labels,
          "The age of the oldest of those rows.");
  out.Add("tarn_lake_stuck", lake.is_stuck, labels, "1 if the last round of tiering failed.");
  out.Add("tarn_lake_commit_failures_total", lake.failed_rounds, labels,
          "Rounds of tiering that ended without their commit.");
  out.Add("tarn_lake_set_aside_rows", lake.dead_letter_rows, labels,
          "Rows kept in files, because the lake cannot take them.");
}

void ReadMemory(Readings& out) {
  out.Add("tarn_memory_limit_bytes", MemoryLimitBytes(), {}, "The limit on resident memory.");
  for (size_t i = 0; i < kMemoryUses; ++i) {
    const auto use = static_cast<MemoryUse>(i);
    const Readings::Labels labels{{"use", std::string(NameOf(use))}};
    out.Add("tarn_memory_share_bytes", MemoryShareOf(use), labels, "A use's part of the limit.");
    out.Add("tarn_memory_held_bytes", MemoryHeldBy(use), labels, "What it holds or has reserved.");
    out.Add("tarn_memory_waiters", MemoryWaitersOf(use), labels, "The work that waits for it.");
  }
}

std::string MetricsOf(Backend& backend) {
  std::vector<prometheus::MetricFamily> counted = backend.meters.Collect();
  std::ranges::move(CollectStoreMetrics(), std::back_inserter(counted));
  Readings out(std::move(counted));
  const ProcessFigures node = backend.monitor.MeasureProcess();
  out.Add("tarn_build_info", 1, {{"version", TARN_VERSION}}, "Always 1.");
  out.Add("tarn_disk_bytes", node.disk_bytes, {}, "The size of the data directory's file system.");
  out.Add("tarn_disk_free_bytes", node.free_disk_bytes, {}, "The space that is left on it.");
  out.Add("process_resident_memory_bytes", node.resident_bytes, {}, "Resident memory.");
  out.Add("process_cpu_seconds_total", node.cpu_seconds, {}, "User and system time.");
  out.Add("process_start_time_seconds", node.started_ms / 1000, {}, "Since 1970.");
  ReadMemory(out);
  for (const TablePtr& table : backend.tables.All()) {
    ReadTable(backend.monitor.Measure(table, 0), out);
    const TablePath& path = table->info.path;
    for (const auto& [cause, count] : backend.refused.CountsOf(table->info.id)) {
      out.Add("tarn_refused_batches_total", count.batches,
              {{"database", path.database}, {"table", path.table}, {"cause", cause}},
              "Batches that were refused for good, so that none of their rows is stored.");
    }
  }
  return out.Text();
}

}  // namespace

Job<Result<std::string>> GetMetrics(const Context& context) {
  return {context, context.backend.workers, [](const Context& c) -> Result<std::string> {
            ARROW_RETURN_NOT_OK(Authorize(c, Operation::kDescribe));
            return MetricsOf(c.backend);
          }};
}

}  // namespace tarn::service
