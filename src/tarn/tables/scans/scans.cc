#include "tarn/tables/scans/scans.h"

#include <algorithm>
#include <numeric>

#include <arrow/record_batch.h>

#include "tarn/base/text.h"
#include "tarn/lake/rows/row_filter.h"
#include "tarn/scan/filter_text.h"
#include "tarn/scan/union_scan.h"
#include "tarn/store/request_scope.h"
#include "tarn/tables/scans/scan_budget.h"
#include "tarn/tables/scans/scan_views.h"

namespace tarn {
namespace {

struct BoundScan {
  const ScanView* view;
  std::vector<Field> output;
  std::vector<int> columns;  ///< Of the view, for each of the output.
  Filter filter;
};

Result<BoundScan> BindScan(const Table& table, const ScanRequest& request) {
  if (request.limit.value_or(0) < 0)
    return Error(Code::kInvalid, "the limit cannot be {}", *request.limit);
  BoundScan bound;
  ARROW_ASSIGN_OR_RAISE(bound.view, FindScanView(table, request.view));
  const std::vector<Field> all = bound.view->columns(table);
  ARROW_ASSIGN_OR_RAISE(bound.columns, FindFields(all, request.columns, Code::kInvalid));
  if (bound.columns.empty()) {
    bound.columns.resize(all.size() - bound.view->hidden_columns);
    std::iota(bound.columns.begin(), bound.columns.end(), 0);
  }
  for (const int column : bound.columns) {
    if (std::ranges::count(bound.columns, column) > 1)
      return Error(Code::kInvalid, "the column {} is named twice", Excerpt(all[column].name));
    bound.output.push_back(all[column]);
  }
  ARROW_ASSIGN_OR_RAISE(bound.filter, ParseFilter(request.filter, all));
  return bound;
}

}  // namespace

Result<std::vector<Field>> DescribeScan(const Table& table, const ScanRequest& request) {
  ARROW_ASSIGN_OR_RAISE(BoundScan bound, BindScan(table, request));
  return std::move(bound.output);
}

Result<TableScan> StartScan(const Tables& tables, const TablePtr& table,
                            const ScanRequest& request) {
  const RequestScope scope(Purpose::kRead);
  ARROW_ASSIGN_OR_RAISE(BoundScan bound, BindScan(*table, request));
  ViewRead read{table,          bound.columns,       bound.filter, tables.deps().clock.NowMs(),
                &tables.deps(), request.follows_lake};
  Filter filter = bound.filter;
  for (Condition& condition : filter) condition.column = PositionIn(read.columns, condition.column);
  const std::string context = "cannot scan " + table->info.path.ToString();
  ARROW_RETURN_NOT_OK(WithContext(table->Refresh(), context));
  auto source = bound.view->read(read);
  ARROW_RETURN_NOT_OK(WithContext(source.status(), context));

  const auto largest_bytes = std::make_shared<int64_t>(0);
  auto step = [source = *std::move(source), largest_bytes, filter = std::move(filter),
               schema = ToArrowSchema(bound.output),
               left = request.limit.value_or(INT64_MAX)]() mutable -> Result<RowsPtr> {
    RowsPtr rows;
    if (left > 0) ARROW_RETURN_NOT_OK(source().Value(&rows));
    if (rows == nullptr) return rows;
    *largest_bytes = std::max(*largest_bytes, BytesOf(*rows));
    ARROW_ASSIGN_OR_RAISE(rows, FilterRows(std::move(rows), filter));
    rows = rows->Slice(0, std::min(left, rows->num_rows()));
    left -= rows->num_rows();
    arrow::ArrayDataVector columns = rows->column_data();
    columns.resize(schema->num_fields());
    return arrow::RecordBatch::Make(schema, rows->num_rows(), std::move(columns));
  };
  // After a failure, going on would leave rows out.
  RowSource next = [step = RowSource(std::move(step)), context,
                    ended = Status()]() mutable -> Result<RowsPtr> {
    const RequestScope step_scope(Purpose::kRead);
    auto rows = step ? Catching(Code::kUnknown, "it failed", step) : Result<RowsPtr>(nullptr);
    if (!rows.ok()) ended = WithContext(rows.status(), context);
    if (!rows.ok() || *rows == nullptr) step = nullptr;
    return ended.ok() ? rows : ended;
  };
  return TableScan{
      std::move(bound.output),
      WithinScanBudget(std::move(next), largest_bytes, tables.deps().compaction_context.scratch)};
}

}  // namespace tarn
