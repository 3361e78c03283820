#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "tarn/base/mutex.h"
#include "tarn/record/split.h"
#include "tarn/stream/bucket_server.h"
#include "tarn/stream/options.h"

namespace tarn::stream {

/// A table as it was when a writer or a reader opened it, and what has been learnt of it since.
/// The client library implements it on the network, and the service on its own operations.
/// Thread-safe. A call blocks when it has to ask.
class Table {
 public:
  virtual ~Table() = default;

  const Options& options() const { return options_; }
  const TableInfo& info() const { return info_; }
  const TableDescriptor& descriptor() const { return info_.descriptor; }
  const std::vector<Field>& columns() const { return descriptor().schema.columns; }
  const std::vector<Field>& stored_columns() const { return stored_columns_; }
  const std::shared_ptr<arrow::Schema>& schema() const { return schema_; }
  bool IsPartitioned() const { return !descriptor().partition_keys.empty(); }
  bool HasPrimaryKey() const { return !descriptor().schema.primary_key.empty(); }

  /// Fails if no such table could have this bucket.
  Status CheckBucket(BucketId bucket) const;
  /// kTableNotExist if the table has been replaced, and kPartitionNotExist if the partition has
  /// gone.
  Result<NodeId> OwnerOf(BucketId bucket);
  /// kNoPartition for the empty name. A missing one is made if `create`, or is kPartitionNotExist.
  Result<PartitionId> IdOfPartition(const std::string& name, bool create);
  /// After a failure, so that owners and partitions are asked for again.
  void Forget();

  /// The columns of an earlier or a later schema.
  Result<std::vector<Field>> ColumnsOf(SchemaId schema_id);
  /// The table as it is now, or null unless it has gained columns.
  Result<std::shared_ptr<Table>> ReopenIfWider();
  /// A primary-key table's values, of any schema, as rows of the one that was opened, in its
  /// `columns()` or its `stored_columns()`.
  Result<RowsPtr> RowsOfValues(const std::vector<std::string_view>& values,
                               const std::vector<Field>& wanted);

  // These two ask the buckets' owners, once.
  Result<Values> Lookup(BucketId bucket, std::span<const std::string> keys);
  Result<Offsets> ListOffsets(PartitionId partition, const std::vector<BucketNumber>& buckets,
                              OffsetSpec spec);

  /// Whether a read's failure is worth a retry. Tarn reports damage on its disk as kCorrupt, and
  /// asking again will not fix that.
  bool IsPassing(const Status& status) const {
    return IsRetriable(status) && CodeOf(status) != Code::kCorrupt;
  }
  /// Calls `attempt`, which returns a Result, until its failure is not passing or the request
  /// timeout is over.
  template <typename Attempt>
  auto Retrying(const Attempt& attempt, int64_t retries = INT64_MAX) {
    const auto is_passing = [this](const Status& status) {
      if (IsPassing(status)) Forget();
      return IsPassing(status);
    };
    return RetryingWhile(is_passing, options_.request_timeout, retries, attempt);
  }

  /// Whether a write that has failed so is sent again.
  virtual bool IsRetriable(const Status& status) const = 0;
  /// `node` is one that OwnerOf has given.
  virtual std::unique_ptr<BucketServer> ServerOf(NodeId node) = 0;
  virtual Result<int64_t> NewWriterId(NodeId node) = 0;
  /// Those that have the values of `spec`, which may lack some keys or all.
  virtual Result<std::vector<PartitionId>> ListPartitions(const Properties& spec) = 0;
  /// Whether a scan of the lake and the log finds a row that passes a filter on these columns.
  virtual Result<bool> HasRows(const std::vector<std::string>& columns,
                               const std::string& filter) = 0;

 protected:
  /// By id or by name. kNoPartition asks for the table itself.
  using PartitionRef = std::variant<PartitionId, std::string>;

  struct Placement {
    PartitionId partition = kNoPartition;
    std::string name;
    std::map<BucketNumber, NodeId> owners;  ///< Of the buckets that have one.
  };

  Table(TableInfo info, const Options& options);

  /// Fails unless `id`, which the table's path has now, is this table's.
  Status CheckIsNotReplaced(TableId id) const;

  /// It checks that the table has not been replaced.
  virtual Result<Placement> Locate(const PartitionRef& partition) = 0;
  /// It succeeds if the partition exists already.
  virtual Status CreatePartition(const Properties& spec) = 0;
  // These two ask for whichever table has the path now.
  virtual Result<Schema> GetSchema(SchemaId schema_id) = 0;
  virtual Result<std::shared_ptr<Table>> Reopen() = 0;

 private:
  /// Locates it, and remembers the answer.
  Result<PartitionId> Learn(const PartitionRef& partition);

  const Options options_;
  const TableInfo info_;
  const std::shared_ptr<arrow::Schema> schema_;
  const std::vector<Field> stored_columns_;

  Mutex mutex_;
  std::map<BucketId, NodeId> owners_ GUARDED_BY(mutex_);
  std::map<std::string, PartitionId> partition_ids_ GUARDED_BY(mutex_);
  std::map<int, std::vector<Field>> schemas_ GUARDED_BY(mutex_);
};

}  // namespace tarn::stream
