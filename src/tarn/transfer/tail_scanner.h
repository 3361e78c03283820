#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "fluss.hpp"
#include "tarn/model/table.h"

namespace tarn::transfer {

/// A log scanner for `tarn consume` and the HTTP tail. It passes over no row and no column: it
/// takes up the columns that are added, and fails if a partition goes before it has been read.
class TailScanner {
 public:
  /// The connection must outlive it.
  explicit TailScanner(fluss::Connection& connection) : connection_(connection) {}

  /// No `columns` means all, also those that are added later.
  Status Open(fluss::Table table, std::vector<std::string> columns);

  /// `end` is where the bucket is known to reach.
  Status Subscribe(BucketId bucket, Offset start, Offset end);
  Status Unsubscribe(BucketId bucket);
  /// Nothing once its partition has been dropped, and read to its end.
  std::optional<Offset> Position(BucketId bucket) const;

  /// kPartitionNotExist is no failure: a partition was dropped, and all of its rows have been
  /// given.
  Status Poll(int64_t timeout_ms, fluss::ArrowRecordBatches& out);
  /// Of the rows of the last poll.
  std::vector<std::string> names() const;

 private:
  Status OpenScanner();

  fluss::Connection& connection_;
  fluss::Table table_;
  std::vector<std::string> columns_;
  fluss::LogScanner scanner_;
};

}  // namespace tarn::transfer
