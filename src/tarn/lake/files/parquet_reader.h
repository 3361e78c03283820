#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tarn/lake/reading.h"
#include "tarn/store/immutable_objects.h"

namespace roaring {
class Roaring64Map;
}

namespace tarn {

/// How a table's columns are found in a file, by any writer.
struct ParquetColumns {
  /// With their types in the log. One that the file lacks is all NULL, unless `constants` has it.
  std::vector<Field> fields;
  /// Top-level columns are matched by `Field::id`, or else by name. Nested ones go by position.
  bool by_id = true;
  /// By position in `fields`, the value of every row of a file that lacks the column.
  std::map<int, std::shared_ptr<arrow::Scalar>> constants;
  /// By name, the ids of the columns of a file that has no ids. Without any, names must be equal.
  std::map<std::string, int> ids_by_name;
};

/// Each row group is a part. Page checksums are checked, and memory holds a few pages a column,
/// beside what is read ahead of a remote file. The size of a local file is not needed.
/// `deleted` has positions in the file, and may be null. `store` outlives what is read from it.
Result<std::unique_ptr<SplitReader>> OpenParquet(
    ObjectStore& store, const StoredFile& stored, std::shared_ptr<const ParquetColumns> columns,
    std::shared_ptr<const roaring::Roaring64Map> deleted = nullptr);

/// The parts that may pass the filter, one after another. Their rows are not filtered.
RowSource ReadParts(std::shared_ptr<SplitReader> split, std::vector<int> columns,
                    const Filter& filter = {});

/// All rows of a file, with just these columns, which are matched by id. It is opened at the first
/// call.
RowSource ReadParquet(ObjectStore& store, StoredFile stored, std::vector<Field> columns);

}  // namespace tarn
