#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tarn/stream/scanner.h"

namespace tarn::transfer {

/// Reads a table's log: what `tarn consume` and the HTTP route share. It passes over no row and no
/// column: it takes up the columns that are added, and fails if a partition goes before it has been
/// read. For one thread at a time. Calls block.
class Tail {
 public:
  struct Options {
    std::vector<std::string> columns;  ///< None means all, also those that are added later.
    Properties partitions;             ///< Only the partitions that have these values.
    std::optional<BucketNumber> bucket;
    /// It goes on past the buckets' ends, and reads each partition that appears from its start.
    bool follows = false;
    bool with_meta = false;            ///< Each row ends with the MetaColumns.
    std::function<void()> on_arrival;  ///< As stream::Scanner takes it.
  };

  /// Gives the offsets at which a partition's buckets are read, from those at which they end.
  using Starts = std::function<Result<stream::Offsets>(const stream::Offsets& ends)>;

  /// Add each of its partitions before the first poll.
  static Result<std::unique_ptr<Tail>> Open(std::shared_ptr<stream::Table> table, Options options);

  // These two give only what the options ask for. A table without partitions has kNoPartition.
  Result<std::vector<PartitionId>> ListPartitions();
  Result<stream::Offsets> ListOffsets(PartitionId partition, stream::OffsetSpec spec);

  Status Add(PartitionId partition, const Starts& starts);

  /// kPartitionNotExist is no failure: a partition was dropped, and all of its rows have been
  /// given.
  Result<arrow::RecordBatchVector> Poll(Millis timeout);
  /// Of the columns of the last poll.
  std::vector<std::string> names() const;
  /// Whether each bucket has been read to where it ended when it was added. Never while following.
  bool IsFinished() const { return !options_.follows && ends_.empty(); }

 private:
  Tail(std::shared_ptr<stream::Table> table, Options options)
      : table_(std::move(table)), options_(std::move(options)) {}

  Status AddNewPartitions();
  Result<std::vector<stream::ScannedRows>> Scan(Millis timeout);
  /// Goes on with the table's new columns, from the first of the rows that were `cut` to the old.
  Status Widen(std::shared_ptr<stream::Table> wider, const std::vector<stream::ScannedRows>& cut);
  Result<arrow::RecordBatchVector> RowsOf(const std::vector<stream::ScannedRows>& scanned) const;
  /// Stops reading the buckets that have reached their ends.
  Status DropFinished();

  std::shared_ptr<stream::Table> table_;
  const Options options_;
  std::unique_ptr<stream::Scanner> scanner_;
  std::set<PartitionId> added_;
  std::map<BucketId, Offset> ends_;  ///< Of the buckets that are read. Empty while following.
  stream::Instant listed_at_ = stream::Now();
};

}  // namespace tarn::transfer
