#include "tarn/service/monitor.h"

#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <fstream>

#include "tarn/record/batch.h"

namespace tarn::service {

LakeReport LakeReportOf(const Table& table) {
  LakeStatus status = LakeStatusOf(table);
  const LakeLayout& layout = table.lake->layout;
  return {.path = table.info.path,
          .format = Lakes::FormatOf(table.info.descriptor),
          .location = table.lake->location,
          .partition_spec = layout.partition_spec,
          .mode = layout.mode,
          .mirrored = layout.mirrored,
          .snapshot_id = status.snapshot_id,
          .lag_rows = status.lag_rows,
          .rows_only_in_lake = status.rows_only_in_lake,
          .dead_letter_rows = status.dead_letter_rows,
          .error = std::move(status.error),
          .warning = std::move(status.warning)};
}

Monitor::Monitor(const Tables& tables, const Clock& clock, std::string data_directory)
    : tables_(tables),
      clock_(clock),
      data_directory_(std::move(data_directory)),
      started_ms_(clock.NowMs()) {}

void Monitor::Start() {
  thread_.Post([this] { KeepSampling(); });
}

double Monitor::LagSecondsOf(const Table& table, const BucketOffsets& tiered) {
  MutexLock lock(mutex_);
  const auto known = pasts_[table.info.id].waiting;
  lock.unlock();
  decltype(Past::waiting) waiting;
  const int64_t now = clock_.NowMs();
  int64_t oldest = now;
  for (const auto& [id, bucket] : table.lake->stream->buckets) {
    const Offset next = std::max(bucket.Next(tiered), bucket.log->local_start_offset());
    if (next >= bucket.log->durable_offset()) continue;
    if (const auto found = known.find(id); found != known.end() && found->second.first == next) {
      waiting[id] = found->second;
    } else if (const auto batch = bucket.log->Read(next, 1); batch.ok() && !batch->empty()) {
      waiting[id] = {next, BatchView(*batch).timestamp()};
    } else {
      continue;
    }
    oldest = std::min(oldest, waiting[id].second);
  }
  lock.lock();
  pasts_[table.info.id].waiting = std::move(waiting);
  return static_cast<double>(now - oldest) / 1000;
}

TableFigures Monitor::Measure(const TablePtr& table, size_t samples) {
  TableFigures figures{{table, &table->info},
                       table->IsPartitioned() ? table->partition_ids.size() : 0};
  for (const auto& [id, partition] : table->partitions) {
    for (const auto& log : partition.logs) {
      const BucketLog::Usage usage = log->usage();
      figures.offsets +=
          partition.OffsetsBetween(log->key().id.bucket, Offset(), log->durable_offset());
      figures.log_bytes += usage.bytes;
      figures.held_bytes += usage.held_bytes;
    }
  }
  if (table->lake) {
    const TableTiering::State state = table->lake->tiering->state();
    figures.lake = {LakeReportOf(*table), LagSecondsOf(*table, state.progress.offsets),
                    !state.error.ok(),    state.failed_rounds,
                    state.last_error,     state.last_error_ms};
  }
  const MutexLock lock(mutex_);
  if (const auto past = pasts_.find(table->info.id); past != pasts_.end()) {
    const std::deque<TableSample>& all = past->second.samples;
    figures.history.assign(all.end() - static_cast<ptrdiff_t>(std::min(samples, all.size())),
                           all.end());
  }
  return figures;
}

ProcessFigures Monitor::MeasureProcess() const {
  ProcessFigures figures{.started_ms = started_ms_,
                         .cpu_seconds = static_cast<double>(std::clock()) / CLOCKS_PER_SEC};
  std::error_code failed;
  if (const auto space = std::filesystem::space(data_directory_, failed); !failed) {
    figures.disk_bytes = space.capacity;
    figures.free_disk_bytes = space.available;
  }
  uint64_t mapped = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  figures.resident_bytes = resident * ::sysconf(_SC_PAGESIZE);
  return figures;
}

void Monitor::KeepSampling() {
  std::set<int64_t> live;
  for (const TablePtr& table : tables_.All()) {
    live.insert(table->info.id);
    (void)table->Refresh();  // Otherwise the figures of other nodes are those of the last sample.
    TableSample sample{clock_.NowMs()};
    if (table->lake) {
      sample.lag_rows = static_cast<float>(LakeStatusOf(*table).lag_rows);
      sample.lag_seconds =
          static_cast<float>(LagSecondsOf(*table, table->lake->tiering->state().progress.offsets));
    }
    std::map<int64_t, int64_t> offsets;
    for (const auto& [id, partition] : table->partitions) {
      for (const auto& log : partition.logs)
        offsets[id] += partition.OffsetsBetween(
            log->key().id.bucket, partition.Floor(log->key().id.bucket), log->durable_offset());
    }
    const MutexLock lock(mutex_);
    Past& past = pasts_[table->info.id];
    // A table that is new since the start began with no rows.
    if (past.time_ms == 0 && table->info.created_ms >= started_ms_)
      past.time_ms = sample.time_ms - kInterval.count();
    int64_t rows = 0;
    for (const auto& [id, sum] : offsets) rows += std::max<int64_t>(sum - past.offsets[id], 0);
    if (past.time_ms != 0 && sample.time_ms > past.time_ms)
      sample.rows_per_second =
          static_cast<float>(rows) * 1000 / static_cast<float>(sample.time_ms - past.time_ms);
    past.time_ms = sample.time_ms;
    past.offsets = std::move(offsets);
    past.samples.push_back(sample);
    if (past.samples.size() > kMaxSamples) past.samples.pop_front();
  }
  const MutexLock lock(mutex_);
  std::erase_if(pasts_, [&](const auto& entry) { return !live.contains(entry.first); });
  thread_.PostAfter(kInterval, [this] { KeepSampling(); });
}

}  // namespace tarn::service
