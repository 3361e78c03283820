#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <arrow/type_fwd.h>

#include "tarn/lake/files/parquet_encoder.h"
#include "tarn/model/datum.h"
#include "tarn/record/split.h"
#include "tarn/store/uploads.h"

namespace tarn {

/// What one leaf column of a file holds. Inside a list or a map only its size is given, because
/// Parquet's counts there mix up null elements with null and empty lists.
struct ColumnStats {
  int field_id = -1;
  int64_t bytes = 0;
  std::optional<int64_t> values;  ///< With nulls and NaNs.
  std::optional<int64_t> nulls;
  std::optional<int64_t> nans;  ///< For floating point.
  /// Null if unknown, or if there is no value but null and NaN.
  Datum min, max;
};

struct WrittenFile {
  std::string uri;
  int64_t rows = 0;
  int64_t bytes = 0;
  std::vector<int64_t> row_group_offsets;
  std::vector<ColumnStats> columns;
};

/// Arrow field metadata that becomes the Parquet field id.
std::shared_ptr<const arrow::KeyValueMetadata> FieldIdMetadata(int id);

/// Arrow schema metadata with which timestamps in nanoseconds, and no others, become INT96.
std::shared_ptr<const arrow::KeyValueMetadata> Int96Metadata();

/// How the files of one commit are encoded.
struct ParquetSettings {
  /// Sees from a file's first rows which columns are worth a dictionary, unless it has already seen
  /// about as many rows. Call it before the first file.
  Status Learn(const arrow::RecordBatchVector& first_rows);
  /// Whether no column is nested. Only then is a selection of rows written without a copy.
  bool IsFlat() const;

  std::shared_ptr<arrow::Schema> schema;
  std::vector<std::string> plain_columns;
  int64_t sampled_rows = 0;
};

/// Writes one Parquet file with zstd and page checksums. Rows are encoded as they come, and held
/// in memory until their row group ends.
class ParquetWriter {
 public:
  static Result<std::unique_ptr<ParquetWriter>> Open(Uploads& uploads, std::string uri,
                                                     const ParquetSettings& settings);
  /// Without Finish, the file is left incomplete.
  ~ParquetWriter();

  Status Write(const arrow::RecordBatch& rows, Selection selection = {});
  /// Writes out the rows so far, which frees their memory. Unless the file is flat, more rows must
  /// follow.
  Status EndRowGroup();
  /// The file is durable once Uploads::Wait has succeeded after this.
  Result<WrittenFile> Finish();

  const std::string& uri() const { return uri_; }
  int64_t memory_bytes() const;
  /// Of the row groups that have ended.
  int64_t file_bytes() const;

 private:
  ParquetWriter();

  std::string uri_;
  std::unique_ptr<arrow::MemoryPool> pool_;  ///< Counts what the writer holds.
  std::shared_ptr<arrow::io::OutputStream> out_;
  std::unique_ptr<ParquetEncoder> encoder_;
  bool group_has_rows_ = false;
  std::vector<int64_t> nans_;  ///< By leaf column.
};

}  // namespace tarn
