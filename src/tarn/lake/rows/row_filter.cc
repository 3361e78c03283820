#include "tarn/lake/rows/row_filter.h"

#include <arrow/array.h>
#include <arrow/buffer.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/record_batch.h>

#include <numeric>
#include "tarn/serde/cast.h"

namespace tarn {

std::vector<int> FirstColumns(size_t count) {
  std::vector<int> columns(count);
  std::iota(columns.begin(), columns.end(), 0);
  return columns;
}

int PositionIn(std::vector<int>& columns, int column) {
  const auto position = std::ranges::find(columns, column) - columns.begin();
  if (position == std::ssize(columns)) columns.push_back(column);
  return static_cast<int>(position);
}

Result<RowsPtr> TakeRows(const RowsPtr& rows, std::vector<int64_t> positions) {
  const int64_t count = std::ssize(positions);
  if (count == 0) return rows->Slice(0, 0);
  ARROW_RETURN_NOT_OK(RegisterKernels());
  const auto indices =
      std::make_shared<arrow::Int64Array>(count, arrow::Buffer::FromVector(std::move(positions)));
  ARROW_ASSIGN_OR_RAISE(const arrow::Datum taken, arrow::compute::Take(rows, indices));
  return taken.record_batch();
}

Result<RowsPtr> KeepRows(const RowsPtr& rows, const std::function<bool(int64_t row)>& keeps) {
  std::vector<int64_t> kept;
  for (int64_t row = 0; row < rows->num_rows(); ++row) {
    if (keeps(row)) kept.push_back(row);
  }
  return std::ssize(kept) == rows->num_rows() ? rows : TakeRows(rows, std::move(kept));
}

Result<RowsPtr> FilterRows(RowsPtr rows, const Filter& filter) {
  if (filter.empty()) return rows;
  const arrow::ArrayVector& columns = rows->columns();
  return KeepRows(rows, [&](int64_t row) {
    return std::ranges::all_of(filter, [&](const Condition& condition) {
      return condition.Passes(DatumAt(*columns[condition.column], row));
    });
  });
}

RowSource ChainRows(std::function<Result<RowSource>()> next) {
  return [next = std::move(next), source = RowSource()]() mutable -> Result<RowsPtr> {
    while (next) {
      if (!source) ARROW_RETURN_NOT_OK(next().Value(&source));
      if (!source) break;
      if (auto rows = source(); !rows.ok() || *rows != nullptr) return rows;
      source = nullptr;
    }
    next = nullptr;
    return nullptr;
  };
}

RowSource MapRows(RowSource source, std::function<Result<RowsPtr>(RowsPtr)> change) {
  return [source = std::move(source), change = std::move(change)]() -> Result<RowsPtr> {
    while (true) {
      ARROW_ASSIGN_OR_RAISE(RowsPtr rows, source());
      if (rows == nullptr) return rows;
      ARROW_ASSIGN_OR_RAISE(rows, change(std::move(rows)));
      if (rows->num_rows() > 0) return rows;
    }
  };
}

RowSource SourceOf(arrow::RecordBatchVector batches) {
  return [batches = std::move(batches), next = size_t{0}]() mutable -> Result<RowsPtr> {
    return next < batches.size() ? std::move(batches[next++]) : nullptr;
  };
}

Status ForEachBatch(const RowSource& source, const std::function<Status(const RowsPtr&)>& visit) {
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const RowsPtr rows, source());
    if (rows == nullptr) return Status::OK();
    ARROW_RETURN_NOT_OK(visit(rows));
  }
}

}  // namespace tarn
