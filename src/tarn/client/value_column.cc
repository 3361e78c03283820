#include "tarn/client/value_column.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

namespace tarn::client {
namespace {

/// Arrays keep the arrays of their parts alive.
ValueColumn ColumnOf(const arrow::Array& array, const DataType& type) {
  ValueColumn column{&type, &array, array.null_count() > 0};
  for (size_t i = 0; i < type.children.size(); ++i) {
    const arrow::Array* part = nullptr;
    if (type.kind == TypeKind::kArray) {
      part = static_cast<const arrow::ListArray&>(array).values().get();
    } else if (type.kind == TypeKind::kMap) {
      const auto& map = static_cast<const arrow::MapArray&>(array);
      part = (i == 0 ? map.keys() : map.items()).get();
    } else {
      part = static_cast<const arrow::StructArray&>(array).field(static_cast<int>(i)).get();
    }
    column.parts.push_back(ColumnOf(*part, type.children[i].type));
  }
  return column;
}

}  // namespace

std::shared_ptr<const ValueColumn> ValueColumn::Of(RowsPtr rows,
                                                   std::shared_ptr<const DataType> row_type) {
  auto batch = std::make_shared<ValueColumn>(row_type.get());
  const arrow::ArrayVector& arrays = rows->columns();
  for (size_t i = 0; i < arrays.size(); ++i)
    batch->parts.push_back(ColumnOf(*arrays[i], row_type->children[i].type));
  batch->rows = std::move(rows);
  batch->row_type = std::move(row_type);
  return batch;
}

std::shared_ptr<const DataType> RowTypeOf(const std::vector<Field>& columns,
                                          const std::vector<int>& chosen) {
  auto type = std::make_shared<DataType>(TypeKind::kRow);
  if (chosen.empty()) type->children = columns;
  for (const int column : chosen) type->children.push_back(columns[column]);
  return type;
}

}  // namespace tarn::client
