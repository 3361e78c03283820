#include "tarn/transfer/partition_checks.h"

#include <arrow/record_batch.h>

#include "tarn/base/text.h"
#include "tarn/model/table_options.h"
#include "tarn/textio/value_text.h"

namespace tarn::transfer {

PartitionChecks::PartitionChecks(const std::shared_ptr<stream::Table>& table)
    : table_(table),
      namer_(table->descriptor()),
      calendar_(AutoPartitioning::Of(table->descriptor()).ValueOr(std::nullopt)) {}

Result<bool> PartitionChecks::Exists(const std::string& name) {
  const auto id = table_->Retrying([&] { return table_->IdOfPartition(name, false); });
  if (CodeOf(id.status()) == Code::kPartitionNotExist) return false;
  ARROW_RETURN_NOT_OK(id);
  return true;
}

Status PartitionChecks::CheckWritable(const Row& row) {
  if (!table_->IsPartitioned() || (!calendar_ && !table_->HasPrimaryKey())) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const std::string name, namer_.OfRow(row));
  Known& known = known_[name];
  if (known.writable) return *known.writable;
  Status writable = calendar_ ? calendar_->CheckNew(name, SystemClock().NowMs()) : Status::OK();
  if (!writable.ok()) {
    ARROW_ASSIGN_OR_RAISE(const bool exists, Exists(name));
    writable = exists ? Status::OK() : MakeError(Code::kInvalid, writable.message());
  }
  known.writable = writable;
  if (writable.ok()) known.may_have_rows = true;
  return writable;
}

Result<bool> PartitionChecks::MayHaveRows(const Row& row) {
  if (!table_->IsPartitioned()) return true;
  ARROW_ASSIGN_OR_RAISE(const std::string name, namer_.OfRow(row));
  std::optional<bool>& known = known_[name].may_have_rows;
  if (known) return *known;
  ARROW_ASSIGN_OR_RAISE(const bool exists, Exists(name));
  return known.emplace(exists || MayBeInLake(row));
}

Status PartitionChecks::Restore(const Row& row) {
  ARROW_ASSIGN_OR_RAISE(const bool may_have_rows, MayHaveRows(row));
  if (!may_have_rows || !table_->IsPartitioned()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const std::string name, namer_.OfRow(row));
  return table_->Retrying([&] { return table_->IdOfPartition(name, true); }).status();
}

// A partition that was dropped keeps its rows in the lake. In doubt, the server decides.
bool PartitionChecks::MayBeInLake(const Row& row) {
  if (!table_option::kLakeFormat.IsSet(table_->descriptor().properties)) return false;
  const auto has_rows = [&]() -> Result<bool> {
    ARROW_ASSIGN_OR_RAISE(const auto builder, BatchBuilder::Make(table_->schema()));
    ARROW_RETURN_NOT_OK(builder->Append(row));
    ARROW_ASSIGN_OR_RAISE(const RowsPtr values, builder->Finish());
    std::vector<std::string> columns, conditions;
    for (const int column : namer_.columns()) {
      columns.push_back(values->column_name(column));
      conditions.push_back(fmt::format("{} = {}", Quote(columns.back(), '"'),
                                       Quote(ValueText(*values->column(column), 0), '\'')));
    }
    return table_->HasRows(columns, Join(conditions, " AND "));
  };
  return has_rows().ValueOr(true);
}

}  // namespace tarn::transfer
