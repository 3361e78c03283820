#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tarn/paimon/binary_row.h"
#include "tarn/paimon/folder.h"
#include "tarn/paimon/layout.h"

namespace tarn::paimon {

/// One bucket of one partition.
struct Slot {
  std::string partition;  ///< As EncodeRow gives it.
  int32_t bucket = 0;

  auto operator<=>(const Slot&) const = default;
};

/// What `_VALUE_KIND` holds.
enum RowKind : int8_t { kInserted, kBeforeUpdate, kAfterUpdate, kDeleted };
constexpr bool Retracts(int8_t kind) { return kind == kBeforeUpdate || kind == kDeleted; }

/// `_SEQUENCE_NUMBER` and `_VALUE_KIND`.
std::vector<Field> VersionFields();

/// A lake table as of one schema. It never changes, so threads share it.
struct Definition {
  /// `stored_options` have passed paimon_option::CheckStored.
  Definition(Folder location, LakeSource stream, Layout planned, int64_t schema,
             Properties stored_options);

  std::vector<Field> FieldsAt(const std::vector<int>& columns) const;
  /// Such as "dt=2026-01-31/kind=a", and empty for a table with no partitions.
  Result<std::string> PathOf(const std::string& partition) const;
  Result<std::string> UriOf(const Slot& slot, std::string_view file_name) const;
  int64_t TargetFileBytes() const;

  /// Rows of LakeColumns as `row_schema` has them. kInvalid if the lake cannot hold one.
  Result<RowsPtr> Stored(const arrow::RecordBatch& rows) const;

  const Folder folder;
  const LakeSource source;
  const Layout layout;
  const int64_t schema_id;
  const Properties options;

  /// The layout's columns in the types that files hold, which are the types of all Values here.
  std::vector<Field> fields;
  std::vector<Field> partition_fields, key_fields;
  std::shared_ptr<arrow::Schema> row_schema;
  /// With a primary key, the key and VersionFields come before the rest.
  std::shared_ptr<arrow::Schema> file_schema;

 private:
  std::shared_ptr<arrow::Schema> given_schema_;  ///< `row_schema` with only LakeColumns.
};

using DefinitionPtr = std::shared_ptr<const Definition>;

}  // namespace tarn::paimon
