#include "tarn/transfer/partition_checks.h"

#include <arrow/record_batch.h>

#include "tarn/base/text.h"
#include "tarn/client/convert.h"
#include "tarn/model/table_options.h"
#include "tarn/textio/value_text.h"

namespace tarn::transfer {

PartitionChecks::PartitionChecks(fluss::Admin admin,
                                 const std::shared_ptr<client::OpenTable>& table)
    : admin_(std::move(admin)),
      table_(table),
      namer_(table->descriptor()),
      calendar_(AutoPartitioning::Of(table->descriptor()).ValueOr(std::nullopt)) {}

Result<bool> PartitionChecks::Exists(const std::string& name) {
  const auto id = client::Retrying(table_->session().request_timeout(), INT64_MAX,
                                   [&] { return table_->IdOfPartition(name, false); });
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
  return client::Retrying(table_->session().request_timeout(), INT64_MAX,
                          [&] { return table_->IdOfPartition(name, true); })
      .status();
}

// A partition that was dropped keeps its rows in the lake. In doubt, the server decides.
bool PartitionChecks::MayBeInLake(const Row& row) {
  if (!table_option::kLakeFormat.IsSet(table_->descriptor().properties)) return false;
  const auto has_rows = [&]() -> Result<bool> {
    ARROW_ASSIGN_OR_RAISE(const auto builder, BatchBuilder::Make(table_->schema()));
    ARROW_RETURN_NOT_OK(builder->Append(row));
    ARROW_ASSIGN_OR_RAISE(const RowsPtr values, builder->Finish());
    fluss::TableQuery query{.limit = 1};
    for (const int column : namer_.columns()) {
      query.columns.push_back(values->column_name(column));
      query.filter += fmt::format("{}{} = {}", query.filter.empty() ? "" : " AND ",
                                  Quote(values->column_name(column), '"'),
                                  Quote(ValueText(*values->column(column), 0), '\''));
    }
    std::shared_ptr<arrow::RecordBatchReader> reader;
    ARROW_RETURN_NOT_OK(
        client::FromPublic(admin_.Query(client::ToPublic(table_->info().path), query, reader)));
    ARROW_ASSIGN_OR_RAISE(const auto found, reader->ToRecordBatches());
    return std::ranges::any_of(found, [](const RowsPtr& rows) { return rows->num_rows() > 0; });
  };
  return has_rows().ValueOr(true);
}

}  // namespace tarn::transfer
