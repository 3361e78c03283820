#pragma once

#include <cstdint>
#include <memory>

#include <arrow/util/type_fwd.h>

#include "tarn/lake/files/parquet_encoder.h"

namespace parquet {
class ColumnChunkMetaDataBuilder;
class ColumnIndexBuilder;
class OffsetIndexBuilder;
}  // namespace parquet

namespace tarn {

/// One column of one row group of a Parquet file, of a type that is not nested. Its pages stay in
/// memory, compressed, until it is finished. It may throw, as Parquet's library does.
class ColumnChunk {
 public:
  static constexpr int kZstdLevel = 1;

  struct Target {
    const parquet::WriterProperties* properties;
    arrow::util::Codec* codec;
    std::shared_ptr<arrow::io::OutputStream> out;
    parquet::ColumnChunkMetaDataBuilder* metadata;
    parquet::ColumnIndexBuilder* column_index;
    parquet::OffsetIndexBuilder* offset_index;
  };

  static std::unique_ptr<ColumnChunk> Make(const arrow::DataType& type, const Target& target);

  virtual ~ColumnChunk() = default;

  virtual Status Add(const std::shared_ptr<arrow::ArrayData>& values, Selection selection) = 0;
  /// Writes it out, and returns the size that it has without compression.
  virtual Result<int64_t> Finish() = 0;
};

}  // namespace tarn
