#include "tarn/tables/lakes/recovery.h"

#include <thread>

#include "tarn/base/logging.h"
#include "tarn/tables/ddl/lake_purge.h"
#include "tarn/tables/lakes/catch_up.h"
#include "tarn/tables/lakes/lake_keys.h"

namespace tarn {
namespace {

/// Waits until `is_done` is true, or `timeout` is over.
void AwaitCondition(Millis timeout, const std::function<bool()>& is_done) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  while (!is_done() && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(Millis(2));
}

}  // namespace

Status Recovery::Start() {
  // Writes must not wait long for a lake that is down, but those that come before a table has
  // caught up may leave it unable to do so in place.
  constexpr Millis kLookTimeout = std::chrono::seconds(2);
  constexpr Millis kCatchUpTimeout = std::chrono::seconds(20);
  ARROW_RETURN_NOT_OK(MakeUpForRestore());
  executor_.Post([this] { ResumePurges(tables_, stop_); });
  std::vector<TablePtr> tiered = tables_.All();
  std::erase_if(tiered, [](const TablePtr& table) { return !table->lake; });
  for (const TablePtr& table : tiered) {
    if (!table->CheckCaughtUp().ok() && table->lake->tiering->is_here())
      (void)CatchUp(table->info.id);
  }
  {
    const MutexLock lock(mutex_);
    started_ = true;
    for (const TableId id : catching_up_) executor_.Post([this, id] { RunCatchUp(id); });
  }
  AwaitCondition(kLookTimeout, [&] {
    std::erase_if(tiered, [](const TablePtr& table) { return table->lake->tiering->has_looked(); });
    return tiered.empty();
  });
  AwaitCondition(kCatchUpTimeout, [this] {
    const MutexLock lock(mutex_);
    return catching_up_.empty();
  });
  return Status::OK();
}

Status Recovery::MakeUpForRestore() {
  Catalog& catalog = tables_.deps().catalog;
  ARROW_ASSIGN_OR_RAISE(bool is_restored, catalog.IsRestored());
  if (!is_restored) return Status::OK();
  Tables::DdlTransaction ddl(tables_);
  ARROW_RETURN_NOT_OK(ddl.status());
  ARROW_ASSIGN_OR_RAISE(is_restored, catalog.IsRestored());  // Another node may have been first.
  if (!is_restored) return Status::OK();
  ARROW_RETURN_NOT_OK(catalog.SkipIds());
  for (const TablePtr& table : tables_.All())
    ARROW_RETURN_NOT_OK(BeginRecovery(tables_, ddl, table->info.path));
  LogInfo("this data is from a backup, so each bucket goes on after a gap in its offsets");
  return catalog.ClearRestored();
}

void Recovery::LoadKeys(TableId table) {
  const MutexLock lock(mutex_);
  const auto [load, is_new] = loading_.try_emplace(table);
  load->second = !is_new;
  if (is_new) executor_.Post([this, table] { RunLoad(table, Millis(0)); });
}

void Recovery::RunLoad(TableId id, Millis pause) {
  const TablePtr table = tables_.Find(id).ValueOr(nullptr);
  const Status status =
      table == nullptr || stop_ ? Status::OK() : Catching(Code::kUnknown, "it failed", [&] {
        return LoadKeysFromLake(tables_, *table, stop_);
      });
  const MutexLock lock(mutex_);
  load_failures_.erase(id);
  if (stop_ || (status.ok() && !std::exchange(loading_.at(id), false))) {
    loading_.erase(id);
    return;
  }
  pause = status.ok() ? Millis(0) : std::clamp(2 * pause, Millis(100), Millis(10'000));
  if (pause >= Millis(1000)) {
    load_failures_[id] = status;
    LogWarning("the keys of {} cannot be loaded from its lake yet: {}", table->info.path.ToString(),
               status.message());
  }
  if (CodeOf(status) == Code::kStale && table->lake)
    table->lake->tiering->Sync([](const Status&) {});
  executor_.PostAfter(pause, [this, id, pause] { RunLoad(id, pause); });
}

Status Recovery::CatchUp(TableId table) {
  const MutexLock lock(mutex_);
  if (catching_up_.insert(table).second && started_)
    executor_.Post([this, table] { RunCatchUp(table); });
  const auto failure = failures_.find(table);
  if (failure != failures_.end()) return failure->second;
  return Error(Code::kStorage, "the table is catching up from its lake");
}

void Recovery::RunCatchUp(TableId id) {
  Status status;
  {
    const MutexLock takeover_lock(takeover_mutex_);
    if (const TablePtr table = tables_.Find(id).ValueOr(nullptr); table && table->lake && !stop_) {
      status = Catching(Code::kUnknown, "catching up failed",
                        [&] { return CatchUpFromLake(tables_, table->info.path); });
    }
  }
  MutexLock lock(mutex_);
  catching_up_.erase(id);
  const bool is_news = failures_[id].message() != status.message();
  failures_[id] = status;
  if (status.ok()) failures_.erase(id);
  lock.unlock();
  // A tiering round puts the outcome in the table's status.
  if (const TablePtr table = tables_.Find(id).ValueOr(nullptr); is_news && table && table->lake)
    table->lake->tiering->Sync([](const Status&) {});
}

Status Recovery::Attach(const TablePath& path, const std::optional<TableDescriptor>& given,
                        bool leaves_dropped, Attachment& result) {
  ARROW_RETURN_NOT_OK(Catching(Code::kUnknown, "it failed", [&] {
    const MutexLock lock(takeover_mutex_);
    return AttachLake(tables_, path, given, leaves_dropped, result);
  }));
  const TablePtr table = tables_.Find(path).ValueOr(nullptr);
  // The table has been dropped, or is no longer tiered.
  if (table == nullptr || !table->lake) return Status::OK();
  ARROW_RETURN_NOT_OK(table->lake->tiering->AwaitSync(kAttachRoundTimeout));
  for (const auto& [id, partition] : table->partitions) {
    if (!partition.purged) ARROW_RETURN_NOT_OK(AwaitLoad(partition, table->info.id));
  }
  return Status::OK();
}

Status Recovery::AwaitLoad(const Partition& partition, TableId table) {
  while (true) {
    Status status = AwaitKeys(partition, std::chrono::seconds(1));
    if (CodeOf(status) != Code::kTimeout || stop_) return status;
    const MutexLock lock(mutex_);
    if (const auto failure = load_failures_.find(table); failure != load_failures_.end())
      return WithContext(failure->second,
                         "its keys cannot be loaded, though the server keeps trying");
  }
}

}  // namespace tarn
