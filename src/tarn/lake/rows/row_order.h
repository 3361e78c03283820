#pragma once

// Merging and sorting more rows than fit in memory.

#include <atomic>
#include <string>
#include <vector>

#include "tarn/lake/reading.h"
#include "tarn/lake/rows/spill_file.h"

namespace tarn {

/// Bytes for each row, whose unsigned order is that of the rows.
using SortKeys = std::function<Result<std::vector<std::string>>(const arrow::RecordBatch&)>;

/// By these columns of a batch, none of them nested, each ascending in the order of IsLess.
SortKeys KeysByColumns(std::vector<int> columns);
/// Along a Z curve through these columns. Values are ranked among those of `sample`, which has the
/// batches' schema, so that columns of any range weigh the same.
Result<SortKeys> KeysByZOrder(std::vector<int> columns, const arrow::RecordBatch& sample);
/// Likewise, with a sample that it takes itself. `values` has just those columns, of about `rows`
/// rows.
Result<SortKeys> KeysByZOrder(std::vector<int> columns, const RowSource& values, int64_t rows,
                              const std::atomic<bool>& stop);

/// Where rows go that do not fit in memory. The files are deleted with the source that made them.
struct SpillSpace {
  Scratch scratch;
  int64_t memory_bytes = 64 << 20;
  /// With more runs than this, some are merged into spill files first.
  size_t open_runs = 16;
};

/// A sorted run of rows, which holds nothing until it is opened.
using LazyRun = std::function<Result<RowSource>()>;

/// Rows with equal keys come in the order of their runs. A run that is out of order is kCorrupt.
/// Once `stop` is set it fails soon. After a failure, neither source may be asked again.
RowSource MergeRuns(std::vector<LazyRun> runs, SortKeys keys, SpillSpace space,
                    const std::atomic<bool>& stop);
/// Rows with equal keys keep their order.
RowSource SortRows(RowSource rows, SortKeys keys, SpillSpace space, const std::atomic<bool>& stop);

}  // namespace tarn
