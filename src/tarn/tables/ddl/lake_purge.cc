#include "tarn/tables/ddl/lake_purge.h"

#include "tarn/base/logging.h"
#include "tarn/store/request_scope.h"

namespace tarn {
namespace {

/// Runs a step while no other DDL runs, unless the purge has been ended by somebody else.
Status WhileNoted(Tables& tables, const BegunPurge& purge, const std::function<Status()>& step) {
  const RequestScope scope(Purpose::kOther, RequestScope::Current().stop);
  const Tables::DdlTransaction ddl(tables);
  ARROW_RETURN_NOT_OK(ddl.status());
  ARROW_ASSIGN_OR_RAISE(const bool is_noted, tables.deps().lakes.begun_purges().Has(purge));
  return is_noted ? step() : Error(Code::kCancelled, "another statement has ended the purge");
}

}  // namespace

Status FinishPurge(Tables& tables, const BegunPurge& purge) {
  const std::atomic<bool>* stop = RequestScope::Current().stop;
  const RequestScope scope(Purpose::kMaintenance, stop);
  const Lakes& lakes = tables.deps().lakes;
  const auto catalog = lakes.CatalogAt(purge.location_options);
  const DropGuard guard = std::bind_front(WhileNoted, std::ref(tables), std::cref(purge));
  const auto drop = [&] {
    // The note may have come with a copy of the data directory.
    if (!purge.uuid.empty())
      ARROW_RETURN_NOT_OK(lakes.CheckWritable({.properties = purge.location_options}));
    return catalog->Drop(purge.path, purge.uuid, guard);
  };
  Status dropped = drop();
  if (dropped.ok()) LogInfo("deleted the lake table of {}", purge.path.ToString());
  if (!dropped.ok() && stop != nullptr && *stop) return dropped;  // The next start goes on.
  const Status removed = guard([&] { return lakes.begun_purges().Remove(purge); });
  if (CodeOf(removed) != Code::kCancelled) return dropped & removed;
  if (dropped.ok()) return dropped;
  // Somebody else has got there first, and may have succeeded.
  const Code left = CodeOf(catalog->CheckDroppable(purge.path, purge.uuid));
  const bool is_gone = left == Code::kTableNotExist || left == Code::kFenced;
  const bool was_overtaken =
      CodeOf(dropped) == Code::kCancelled || CodeOf(dropped) == Code::kNotFound;
  return was_overtaken && is_gone ? Status::OK() : dropped;
}

Result<bool> FinishPurges(Tables& tables, const TablePath& path) {
  ARROW_ASSIGN_OR_RAISE(const auto purges, tables.deps().lakes.begun_purges().Of(path));
  for (const BegunPurge& purge : purges) {
    const Status finished = FinishPurge(tables, purge);
    if (CodeOf(finished) != Code::kTableNotExist) ARROW_RETURN_NOT_OK(finished);
  }
  return !purges.empty();
}

void ResumePurges(Tables& tables, const std::atomic<bool>& stop) {
  const RequestScope scope(Purpose::kMaintenance, &stop);
  const auto purges = tables.deps().lakes.begun_purges().All();
  if (!purges.ok())
    return LogWarning("cannot look for unfinished purges: {}", purges.status().message());
  for (const BegunPurge& purge : *purges) {
    const Status finished = stop ? Status::OK() : FinishPurge(tables, purge);
    if (finished.ok() || stop || CodeOf(finished) == Code::kTableNotExist) continue;
    LogWarning("cannot finish the purge of {}: {}", purge.path.ToString(), finished.message());
  }
}

}  // namespace tarn
