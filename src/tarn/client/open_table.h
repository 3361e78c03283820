#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tarn/base/mutex.h"
#include "tarn/client/session.h"
#include "tarn/record/split.h"

namespace tarn::client {

/// What a fluss::Table refers to: a table as it was when opened, and what has been learnt of it
/// since. Thread-safe. A call blocks when it has to ask a server.
class OpenTable {
 public:
  static Result<std::shared_ptr<OpenTable>> Open(std::shared_ptr<Session> session,
                                                 const TablePath& path);

  Session& session() const { return *session_; }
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
  Result<Address> LeaderOf(BucketId bucket);
  /// kNoPartition for the empty name. A missing one is made if `create`, or is kPartitionNotExist.
  Result<PartitionId> IdOfPartition(const std::string& name, bool create);
  /// After a failure, so that leaders and partitions are asked for again.
  void Forget();

  /// The columns of an earlier or a later schema.
  Result<std::vector<Field>> ColumnsOf(SchemaId schema_id);
  /// A primary-key table's values, of any schema, as rows of the one that was opened, in its
  /// `columns()` or its `stored_columns()`.
  Result<RowsPtr> RowsOfValues(const std::vector<std::string_view>& values,
                               const std::vector<Field>& wanted);

 private:
  OpenTable(std::shared_ptr<Session> session, TableInfo info);

  /// Asks for the table, and for the partition that `request` may name.
  Result<PartitionId> Learn(pb::MetadataRequest request);

  const std::shared_ptr<Session> session_;
  const TableInfo info_;
  const std::shared_ptr<arrow::Schema> schema_;
  const std::vector<Field> stored_columns_;

  Mutex mutex_;
  std::map<BucketId, Address> leaders_ GUARDED_BY(mutex_);
  std::map<std::string, PartitionId> partition_ids_ GUARDED_BY(mutex_);
  std::map<int, std::vector<Field>> schemas_ GUARDED_BY(mutex_);
};

/// Positions, or else names, as positions among a table's columns.
Result<std::vector<int>> ChosenColumns(const OpenTable& table, const std::vector<size_t>& indexes,
                                       const std::vector<std::string>& names, Code code);

}  // namespace tarn::client
