#pragma once

// The two ways in which rows become the bytes of a Parquet file. They write the same kind of file,
// and both may throw, as Parquet's library does.

#include <cstdint>
#include <memory>
#include <span>

#include <arrow/io/type_fwd.h>
#include <arrow/type_fwd.h>

#include "tarn/base/status.h"

namespace parquet {
class FileMetaData;
class WriterProperties;
namespace schema {
class GroupNode;
}
}  // namespace parquet

namespace tarn {

/// Rising row numbers of a batch. None at all means every row.
using Selection = std::span<const uint32_t>;

class ParquetEncoder {
 public:
  struct Target {
    std::shared_ptr<arrow::Schema> schema;
    std::shared_ptr<parquet::schema::GroupNode> root;  ///< The same, in Parquet's types.
    std::shared_ptr<parquet::WriterProperties> properties;
    std::shared_ptr<arrow::io::OutputStream> out;
  };

  /// Arrow's own writer, for any schema. It copies the rows of a selection first.
  static Result<std::unique_ptr<ParquetEncoder>> OpenArrow(const Target& target);
  /// For a schema without nested types. It copies each value once, from where it lies to its page.
  static Result<std::unique_ptr<ParquetEncoder>> OpenFlat(const Target& target);

  virtual ~ParquetEncoder() = default;

  virtual Status Write(const arrow::RecordBatch& rows, Selection selection) = 0;
  /// The row group has rows.
  virtual Status EndRowGroup() = 0;
  /// Writes the footer, and leaves the stream open.
  virtual Result<std::shared_ptr<parquet::FileMetaData>> Finish() = 0;
};

/// A copy of the selected values, or with no selection the array itself.
Result<std::shared_ptr<arrow::Array>> Selected(std::shared_ptr<arrow::Array> array,
                                               Selection selection);
Result<std::shared_ptr<arrow::RecordBatch>> Selected(const arrow::RecordBatch& rows,
                                                     Selection selection);

}  // namespace tarn
