#include "tarn/tables/key_checks.h"

#include <set>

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

/// `done` has the partitions that need not be examined again.
void ExamineAll(Tables& tables, Executor& executor, const ExaminedKeys& done) {
  ExaminedKeys now_done;
  for (const TablePtr& table : tables.All()) {
    for (const auto& [id, partition] : table->partitions) {
      if (partition.keys.empty() || partition.dropped || !partition.keys[0]->is_served()) continue;
      const std::pair owner(partition.logs[0]->key().owner(), partition.floors);
      const Status status =
          done.contains(owner) ? Status::OK() : ExaminePartition(tables, *table, partition);
      if (status.ok()) now_done.insert(owner);
      if (const Code code = CodeOf(status); code == Code::kCorrupt || code == Code::kInvalidTable) {
        LogWarning("cannot check the keys of {}: {}", table->info.path.ToString(),
                   status.message());
        now_done.insert(owner);
      }
    }
  }
  executor.PostAfter(std::chrono::seconds(2), [&tables, &executor, now_done = std::move(now_done)] {
    ExamineAll(tables, executor, now_done);
  });
}

}  // namespace

void KeepExaminingKeys(Tables& tables, Executor& executor) {
  executor.Post([&tables, &executor] { ExamineAll(tables, executor, {}); });
}

}  // namespace tarn
