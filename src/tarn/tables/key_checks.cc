#include "tarn/tables/key_checks.h"

#include <map>
#include <memory>
#include <set>
#include <utility>

#include "tarn/base/logging.h"

namespace tarn {
namespace {

Status ExaminePartition(Tables& tables, const Table& table, const Partition& partition) {
  const auto group = tables.deps().keys.GroupOf(partition.keys, table.info.descriptor);
  ARROW_RETURN_NOT_OK(group->Examine(table.key_table));
  if (Lakes::FormatOf(table.info.descriptor) != "paimon") return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const bool has_moved_keys, group->HasMovedKeys());
  if (!has_moved_keys) return Status::OK();
  // Paimon merges rows by their key alone. If a tiering round takes the delete of a moved key after
  // its upsert, the lake loses the row. So the row is written again once the lake has both.
  if (!table.lake) return Error(Code::kLakeNotConfigured, "its tiering is off");
  ARROW_RETURN_NOT_OK(table.lake->tiering->AwaitSync(std::chrono::seconds(10)));
  return group->RewriteDisputedKeys(table.key_table);
}

/// The id of a table or partition, and its floors. Those change when keys come from the lake.
using ExaminedKeys = std::set<std::pair<int64_t, std::vector<Offset>>>;

struct Examinations {
  std::shared_ptr<ChangedTables> changed;
  std::map<TableId, ExaminedKeys> done;  ///< The partitions that need not be examined again.
};

/// Tells whether it has done all that is this node's to do.
bool ExamineTable(Tables& tables, const Table& table, ExaminedKeys& done) {
  const ExaminedKeys before = std::exchange(done, {});
  bool is_finished = true;
  for (const auto& [id, partition] : table.partitions) {
    if (partition.dropped || partition.logs[0]->role() != BucketLog::Role::kServed) continue;
    const std::pair owner(partition.logs[0]->key().owner(), partition.floors);
    if (partition.keys[0]->is_served()) {
      const Status status =
          before.contains(owner) ? Status::OK() : ExaminePartition(tables, table, partition);
      const bool is_damaged =
          CodeOf(status) == Code::kCorrupt || CodeOf(status) == Code::kInvalidTable;
      if (is_damaged)
        LogWarning("cannot check the keys of {}: {}", table.info.path.ToString(), status.message());
      if (status.ok() || is_damaged) done.insert(owner);
    }
    is_finished = is_finished && done.contains(owner);
  }
  return is_finished;
}

void ExamineChanged(Tables& tables, Executor& executor,
                    const std::shared_ptr<Examinations>& state) {
  for (const TableId id : state->changed->Take()) {
    const TablePtr table = tables.Find(id).ValueOr(nullptr);
    if (table == nullptr || table->key_table == nullptr) {
      state->done.erase(id);
    } else if (!ExamineTable(tables, *table, state->done[id])) {
      state->changed->Add(id);
    }
  }
  executor.PostAfter(std::chrono::seconds(2),
                     [&tables, &executor, state] { ExamineChanged(tables, executor, state); });
}

}  // namespace

void KeepExaminingKeys(Tables& tables, Executor& executor) {
  const auto state = std::make_shared<Examinations>();
  state->changed = tables.WatchDefinitionsAndLogs();
  executor.Post([&tables, &executor, state] { ExamineChanged(tables, executor, state); });
}

}  // namespace tarn
