#pragma once

// What a column is worth in a data file that lacks it, by the rules of the specification's "Column
// Projection". As in metadata.h, these functions throw on a malformed document.

#include <map>
#include <memory>
#include <vector>

#include "tarn/iceberg/manifest.h"
#include "tarn/lake/files/parquet_reader.h"

namespace tarn::iceberg {

/// Opens a table's data files, whoever wrote them. It keeps nothing of the metadata, and is
/// thread-safe.
class Projection {
 public:
  /// `fields` have the lake's ids, and the types in which they are to be read.
  static Result<std::shared_ptr<const Projection>> Make(const Json& metadata,
                                                        std::vector<Field> fields);

  const std::vector<Field>& fields() const { return columns_->fields; }

  /// As OpenParquet. What is read from the file keeps `store` alive.
  Result<std::unique_ptr<SplitReader>> Open(
      std::shared_ptr<ObjectStore> store, const StoredFile& file, const PartitionKey& partition,
      std::shared_ptr<const roaring::Roaring64Map> deleted = nullptr) const;
  /// For a store that outlives it.
  Result<std::unique_ptr<SplitReader>> Open(ObjectStore& store, const FileEntry& data) const;

 private:
  /// A partition field that holds a column's own values.
  struct Identity {
    size_t position;
    int column;
  };

  std::shared_ptr<const ParquetColumns> columns_;
  std::map<int, std::vector<Identity>> identities_;  ///< By spec.
};

/// Tarn's files lack the columns that only another engine has added, so readers give its rows their
/// initial default. Fails if new rows should have another.
Status CheckForeignDefaults(const Json& schema, const std::vector<Field>& written);

}  // namespace tarn::iceberg
