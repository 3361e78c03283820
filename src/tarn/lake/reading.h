#pragma once

// Reading a lake table back. Columns are named by their position in LakeColumns, and rows and
// bounds come in the types that a log batch gives those columns.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tarn/model/data_type.h"
#include "tarn/model/predicate.h"
#include "tarn/record/split.h"

namespace tarn {

/// Gives the next few megabytes of rows, and null after the last. It keeps alive what it reads.
using RowSource = std::function<Result<RowsPtr>()>;

/// An open split. Its parts, such as row groups, can be read apart. For one thread at a time.
class SplitReader {
 public:
  virtual ~SplitReader() = default;

  virtual int parts() const = 0;
  virtual ValueBounds BoundsOf(int part, int column) const = 0;
  /// The part's live rows, with these columns in this order. There is at least one column.
  virtual Result<RowSource> Read(int part, const std::vector<int>& columns) = 0;
  /// Says that such a Read will follow those of all lower parts, so that its bytes can be fetched
  /// meanwhile.
  virtual void WillRead(int /*part*/, const std::vector<int>& /*columns*/) {}
};

/// Rows that can be read without any others: a file less its deletes, or files that merge by key.
struct LakeSplit {
  std::string name;       ///< Within one table, the same name means the same live rows.
  std::string partition;  ///< The lake's, for people to read, such as "ts_day=2026-01-31".
  int64_t files = 1;
  int64_t bytes = 0;
  /// The live rows. It is exact for a log table, and an upper bound for a primary-key table.
  int64_t rows = 0;
  ValueBounds buckets, offsets, timestamps;  ///< Of the system columns.
  /// It may be called from any thread, also after the snapshot object is gone.
  std::function<Result<std::unique_ptr<SplitReader>>()> open;
  bool is_remote = false;  ///< Whether opening it waits for a store, and is worth doing ahead.
};

struct SnapshotInfo {
  int64_t id = 0;
  std::optional<int64_t> parent_id;
  int64_t time_ms = 0;
  std::string operation;  ///< In the format's own word, such as "append" or "COMPACT".
  std::optional<int64_t> added_rows, total_rows, total_files;
};

/// A lake table's snapshots, apart from the thread that writes it. Thread-safe; calls block.
class LakeReader {
 public:
  virtual ~LakeReader() = default;

  /// The current snapshot, asked afresh, whichever table owns the lake. Nothing if it has none.
  virtual Result<std::optional<int64_t>> Head() = 0;
  /// Those that have not expired, oldest first.
  virtual Result<std::vector<SnapshotInfo>> ListSnapshots() = 0;
  /// Splits that hold each row of the snapshot that passes the filter once, and perhaps others.
  /// kStale if the snapshot has expired. What cannot be read exactly is refused by name.
  virtual Result<std::vector<LakeSplit>> Plan(int64_t snapshot_id, const Filter& filter) = 0;
  /// Values come back as they were written: see fractions.h. These columns were given rows before
  /// that was so. Those rows come back rounded down, so the stream is the better source while it
  /// has them.
  virtual Result<std::vector<int>> RoundedColumns() = 0;
};

}  // namespace tarn
