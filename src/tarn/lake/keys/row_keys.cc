#include "tarn/lake/keys/row_keys.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include "tarn/model/partition_name.h"
#include "tarn/record/key.h"

namespace tarn {

RowKeys::RowKeys(const TableDescriptor& table)
    : columns_{static_cast<int>(table.schema.columns.size())} {
  for (const auto& names : {table.partition_keys, StoredKeyOf(table)}) {
    for (const int column :
         FindFields(table.schema.columns, names, Code::kInvalidTable).ValueOr({}))
      columns_.push_back(column);
  }
  for (size_t i = 0; i < table.partition_keys.size(); ++i)
    partition_kinds_.push_back(table.schema.columns[columns_[1 + i]].type.kind);
}

std::string RowKeys::PrefixOf(std::string_view partition, BucketNumber bucket) {
  std::string prefix(partition);
  prefix += '\0';
  PutVarint(prefix, bucket);
  return prefix;
}

Status RowKeys::Append(const arrow::RecordBatch& key_columns, KeyList& keys) const {
  const arrow::ArrayVector& arrays = key_columns.columns();
  std::vector<DataType> types;
  std::vector<int64_t> units;
  for (const auto& array : arrays) {
    ARROW_ASSIGN_OR_RAISE(const DataType type, TypeOfArrow(*array->type()));
    if (array->null_count() > 0) return Error(Code::kCorrupt, "a row has a null in its key");
    units.push_back(type.HasPrecision() && type.kind != TypeKind::kDecimal
                        ? UnitsPerSecond(UnitOfPrecision(type.precision))
                        : 0);
    types.push_back(type);
  }
  const auto* buckets = arrays[0]->data()->GetValues<int32_t>(1);
  std::string partition, key, part;
  size_t prefix_size = 0;
  for (int64_t row = 0; row < key_columns.num_rows(); ++row) {
    size_t column = 1;
    partition.clear();
    for (const TypeKind kind : partition_kinds_) {
      partition.append(column > 1 ? "$" : "")
          .append(PartitionValueText({kind, true, types[column].precision},
                                     DatumAt(*arrays[column], row)));
      ++column;
    }
    if (row == 0 || column > 1 || buckets[row] != buckets[row - 1]) {
      key = PrefixOf(partition, BucketNumber(buckets[row]));
      prefix_size = key.size();
    }
    key.resize(prefix_size);
    for (; column < arrays.size(); ++column) {
      const Datum value = DatumAt(*arrays[column], row);
      part.clear();
      const auto* real = std::get_if<double>(&value);
      real != nullptr ? Put(part, *real) : PutIcebergKey(value, units[column], part);
      // Big-endian, so that keys which count up are entered in order.
      if (std::holds_alternative<int64_t>(value)) std::ranges::reverse(part);
      PutVarint(key, part.size());
      key += part;
    }
    keys.Add(key);
  }
  return Status::OK();
}

}  // namespace tarn
