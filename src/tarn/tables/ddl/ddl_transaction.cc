#include <algorithm>

#include "tarn/tables/lakes/lake_keys.h"
#include "tarn/tables/tables.h"

namespace tarn {

Tables::DdlTransaction::DdlTransaction(Tables& tables, Scope scope)
    : tables_(tables),
      sharing_(scope == Scope::kCluster ? tables.deps_.sharing : nullptr),
      locked_(sharing_ == nullptr ? Status::OK() : sharing_->Lock()),
      lock_(tables.edit_mutex_, std::defer_lock) {
  if (sharing_ == nullptr) lock_.lock();
}

Tables::DdlTransaction::~DdlTransaction() {
  tables_.held_ = TableId(-1);
  if (sharing_ == nullptr) return;
  // This announces changes that are not to a table. If it fails, the other nodes still learn of
  // them, only later.
  if (locked_.ok()) (void)sharing_->Announce();
  sharing_->Unlock();
}

Status Tables::DdlTransaction::Align(const TablePath& path) {
  if (sharing_ == nullptr) return AlignHere(path);
  ARROW_RETURN_NOT_OK(locked_);
  {
    const MutexLock lock(tables_.edit_mutex_);
    ARROW_RETURN_NOT_OK(AlignHere(path));
  }
  return sharing_->Announce();
}

Status Tables::DdlTransaction::AlignHere(const TablePath& path) {
  tables_.edit_mutex_.AssumeHeld();
  tables_.unaligned_.insert(path);
  const auto record = tables_.deps_.catalog.GetTable(path);
  if (CodeOf(record.status()) != Code::kTableNotExist) ARROW_RETURN_NOT_OK(record);
  TablePtr before = tables_.Find(path).ValueOr(nullptr);
  if (before != nullptr && (!record.ok() || record->info.id != before->info.id)) {
    // An attach may have kept the table under another name, and then its rows must stay.
    const auto kept = tables_.deps_.catalog.GetTable(KeptPathOf(before->info));
    if (CodeOf(kept.status()) != Code::kTableNotExist) ARROW_RETURN_NOT_OK(kept);
    if (kept.ok() && kept->info.id == before->info.id) {
      ARROW_RETURN_NOT_OK(AlignHere(kept->info.path));
      before = nullptr;
    }
  }
  if (before == nullptr && record.ok()) before = tables_.Find(record->info.id).ValueOr(nullptr);
  std::shared_ptr<Table> after;
  if (record.ok()) {
    ARROW_ASSIGN_OR_RAISE(after, tables_.Load(*record));
    ARROW_RETURN_NOT_OK(tables_.OpenLake(*after, before.get()));
  }
  tables_.Replace(before, after);
  tables_.unaligned_.erase(path);
  return Status::OK();
}

Result<TablePtr> Tables::DdlTransaction::Current(const TablePath& path) {
  if (sharing_ != nullptr) {
    ARROW_RETURN_NOT_OK(locked_);
    ARROW_RETURN_NOT_OK(sharing_->Announce());
  } else {
    tables_.edit_mutex_.AssumeHeld();
    if (tables_.unaligned_.contains(path)) ARROW_RETURN_NOT_OK(Align(path));
  }
  ARROW_ASSIGN_OR_RAISE(TablePtr table, tables_.Find(path));
  ARROW_RETURN_NOT_OK(table->Refresh());
  return table;
}

Status Tables::DdlTransaction::HoldLog(const Table& table) {
  tables_.held_ = table.info.id;
  tables_.deps_.log.AwaitRetention();
  if (sharing_ != nullptr) ARROW_RETURN_NOT_OK(sharing_->HoldLog(table.info.id));
  return table.Refresh();
}

Status Tables::DdlTransaction::AwaitLastRound(const TablePath& path) {
  constexpr Millis kWaitTimeout = std::chrono::seconds(10);
  if (tables_.AwaitStoppedRounds(path, kWaitTimeout))
    return sharing_ == nullptr ? Status::OK() : sharing_->AwaitLastRound(path);
  return Error(Code::kTimeout, "the last commit to the lake of {} has not ended yet; try again",
               path.ToString());
}

Status Tables::DdlTransaction::CheckLakeCanResume(const Table& table) {
  TieringSource source = tables_.SourceOf(table);
  source.correct_keys = std::bind_front(CorrectKeysByLake, std::cref(tables_.deps_));
  TieringRounds rounds(std::move(source), {});
  const std::atomic<bool> stop = false;
  // These are a round's first steps, so the statement is refused if that round would be stuck.
  return Catching(Code::kUnknown, "the lake cannot be read", [&] {
    ARROW_RETURN_NOT_OK(rounds.Reconcile());
    return rounds.PrepareSeeds(stop);
  });
}

Status Tables::DdlTransaction::SetClosing(const TablePath& path, bool closing) {
  ARROW_RETURN_NOT_OK(locked_);
  ARROW_ASSIGN_OR_RAISE(TableRecord record, tables_.deps_.catalog.GetTable(path));
  record.closing = closing;
  const Status stored = tables_.deps_.catalog.PutTable(record);
  return stored & Align(path);
}

// Each drop clears the tombstones of earlier ones, so only the last few ever remain.
Status Tables::DdlTransaction::ClearTombstones() {
  Catalog& catalog = tables_.deps_.catalog;
  const auto remembered = [&](int64_t id) { return tables_.deps_.log.Remembers(id); };
  ARROW_ASSIGN_OR_RAISE(const auto dropped, catalog.ListTombstones());
  for (const int64_t id : dropped) {
    ARROW_ASSIGN_OR_RAISE(const auto partitions, catalog.ListPartitions(TableId(id)));
    if (!remembered(id) && std::ranges::none_of(partitions, remembered, &PartitionRecord::id)) {
      ARROW_RETURN_NOT_OK(catalog.ClearTombstone(id));
    }
  }
  return Status::OK();
}

}  // namespace tarn
