#pragma once

// Between the types of the public header and Tarn's own.

#include "fluss.hpp"
#include "tarn/model/table.h"

namespace tarn::client {

/// A failure of Tarn's own making, with no code in the protocol, becomes CLIENT_ERROR.
fluss::Result ToPublic(const Status& status);
Status FromPublic(const fluss::Result& result);

fluss::TablePath ToPublic(const TablePath& path);
TablePath FromPublic(const fluss::TablePath& path);

Result<DataType> FromPublic(const fluss::DataType& type);
Result<DataType> FromPublic(const std::shared_ptr<arrow::DataType>& type);
fluss::Column ToPublic(const Field& column);
Result<Field> FromPublic(const fluss::Column& column);

inline BucketId FromPublic(int64_t partition, int32_t bucket) {
  return {PartitionId(partition), BucketNumber(bucket)};
}
inline BucketId FromPublic(const fluss::TableBucket& bucket) {
  return FromPublic(bucket.partition_id.value_or(kNoPartition), bucket.bucket_id);
}
inline fluss::TableBucket ToPublic(TableId table_id, BucketId id) {
  return {table_id, id.bucket,
          id.partition == kNoPartition ? std::nullopt : std::optional(id.partition.value())};
}

/// The public types cannot hold comments on the fields of a ROW.
fluss::TableDescriptor ToPublic(const TableDescriptor& descriptor);
Result<TableDescriptor> FromPublic(const fluss::TableDescriptor& descriptor);

fluss::TableInfo ToPublic(const TableInfo& info);
Result<TableDescriptor> DescriptorOf(const fluss::TableInfo& info);

}  // namespace tarn::client
