#include "tarn/service/monitor.h"

#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <set>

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
  changed_ = tables_.WatchDefinitionsAndLogs();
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
  const auto found = pasts_.find(table->info.id);
  if (found == pasts_.end() || found->second.first_ms == 0) return figures;
  const Past& past = found->second;
  for (size_t i = times_ms_.size() - std::min(samples, times_ms_.size()); i < times_ms_.size();
       ++i) {
    const int64_t time_ms = times_ms_[i];
    if (time_ms < past.first_ms) continue;
    const auto taken = std::ranges::lower_bound(past.samples, time_ms, {}, &TableSample::time_ms);
    const bool is_taken = taken != past.samples.end() && taken->time_ms == time_ms;
    figures.history.push_back(is_taken ? *taken : TableSample{time_ms});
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
  std::set<TableId> due = changed_->Take();
  if (TableSharing* sharing = tables_.deps().sharing) due.merge(sharing->TakeChangedElsewhere());
  MutexLock lock(mutex_);
  // The times must rise, even if the clock is set back.
  const int64_t time_ms = std::max(clock_.NowMs(), times_ms_.empty() ? 0 : times_ms_.back() + 1);
  lock.unlock();
  for (const TableId id : due) {
    if (const TablePtr table = tables_.Find(id).ValueOr(nullptr)) {
      if (Sample(*table, time_ms)) changed_->Add(id);
    } else {
      const MutexLock erase_lock(mutex_);
      pasts_.erase(id);
    }
  }
  lock.lock();
  times_ms_.push_back(time_ms);
  if (times_ms_.size() > kMaxSamples) times_ms_.pop_front();
  thread_.PostAfter(kInterval, [this] { KeepSampling(); });
}

bool Monitor::Sample(const Table& table, int64_t time_ms) {
  // If this fails, the figures of other nodes are those of the last sample.
  const bool is_fresh = table.Refresh().ok();
  TableSample sample{time_ms};
  if (table.lake) {
    sample.lag_rows = static_cast<float>(LakeStatusOf(table).lag_rows);
    sample.lag_seconds =
        static_cast<float>(LagSecondsOf(table, table.lake->tiering->state().progress.offsets));
  }
  std::map<int64_t, int64_t> offsets;
  for (const auto& [id, partition] : table.partitions) {
    for (const auto& log : partition.logs)
      offsets[id] += partition.OffsetsBetween(
          log->key().id.bucket, partition.Floor(log->key().id.bucket), log->durable_offset());
  }
  const MutexLock lock(mutex_);
  Past& past = pasts_[table.info.id];
  int64_t rows = 0;
  for (const auto& [id, sum] : offsets) rows += std::max<int64_t>(sum - past.offsets[id], 0);
  // A table that is new since the start began with no rows.
  if (past.first_ms != 0 || table.info.created_ms >= started_ms_) {
    const int64_t elapsed_ms = times_ms_.empty() ? kInterval.count() : time_ms - times_ms_.back();
    sample.rows_per_second = static_cast<float>(rows) * 1000 / static_cast<float>(elapsed_ms);
  }
  if (past.first_ms == 0) past.first_ms = time_ms;
  past.offsets = std::move(offsets);
  const bool lags = sample.lag_rows > 0 || sample.lag_seconds > 0;
  if (lags || sample.rows_per_second > 0) past.samples.push_back(sample);
  if (past.samples.size() > kMaxSamples) past.samples.erase(past.samples.begin());
  return lags || !is_fresh;
}

}  // namespace tarn::service
