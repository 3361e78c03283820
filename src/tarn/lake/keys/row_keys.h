#pragma once

#include <string>
#include <vector>

#include "tarn/lake/keys/key_list.h"
#include "tarn/model/table.h"
#include "tarn/record/split.h"

namespace tarn {

/// What tells a primary-key table's rows apart in its lake: the partition, the bucket and the rest
/// of the key. The bytes are the same from the log's types as from the lake's.
class RowKeys {
 public:
  explicit RowKeys(const TableDescriptor& table);

  /// Which of the lake's columns Append takes, in order.
  const std::vector<int>& columns() const { return columns_; }
  /// Adds each row's key to `keys`.
  Status Append(const arrow::RecordBatch& key_columns, KeyList& keys) const;
  /// What the keys of one bucket start with.
  static std::string PrefixOf(std::string_view partition, BucketNumber bucket);

 private:
  std::vector<int> columns_;  ///< The bucket, the partition keys, and the rest of the key.
  std::vector<TypeKind> partition_kinds_;
};

}  // namespace tarn
