#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "tarn/base/options.h"
#include "tarn/model/data_type.h"
#include "tarn/model/ids.h"

namespace tarn {

inline constexpr std::string_view kDefaultDatabase = "fluss";

/// The columns that end every lake table.
inline constexpr std::string_view kBucketColumn = "__bucket";
inline constexpr std::string_view kOffsetColumn = "__offset";
inline constexpr std::string_view kTimestampColumn = "__timestamp";
/// What a row of a changelog does, where it is shown as a column.
inline constexpr std::string_view kChangeColumn = "__change";

struct TablePath {
  std::string database;
  std::string table;

  std::string ToString() const { return database + "." + table; }
  auto operator<=>(const TablePath&) const = default;
};

struct Schema {
  std::vector<Field> columns;
  std::vector<std::string> primary_key;
  std::vector<std::string> auto_increment;

  /// Numbers the columns and row fields depth first, unless each has a distinct id already.
  void AssignFieldIds();
  int HighestFieldId() const;
  /// Adds a last column, with ids that no field has had.
  void AddColumn(Field column);
};

/// What CREATE TABLE says.
struct TableDescriptor {
  Schema schema;
  std::string comment;
  std::vector<std::string> partition_keys;
  std::vector<std::string> bucket_keys;
  int bucket_count = 0;  ///< 0 asks for the server's default.
  Properties properties;
  Properties custom_properties;
};

/// The primary key without the partition keys: what a bucket keeps its rows by.
std::vector<std::string> StoredKeyOf(const TableDescriptor& table);
struct DatabaseDescriptor {
  std::string comment;
  Properties custom_properties;
};

/// A table as a client knows it.
struct TableInfo {
  TablePath path;
  TableId id = kNoTable;
  SchemaId schema_id = kFirstSchema;
  TableDescriptor descriptor;
  int64_t created_ms = 0;
  int64_t modified_ms = 0;
};

/// A bucket within a table.
struct BucketId {
  PartitionId partition = kNoPartition;
  BucketNumber bucket;

  std::string ToString() const;
  auto operator<=>(const BucketId&) const = default;
};

/// A bucket within a server: one log.
struct BucketKey {
  TableId table;
  BucketId id;

  /// What the log is dropped with: its partition, or else its table. The two share one range of
  /// ids.
  int64_t owner() const {
    return id.partition == kNoPartition ? table.value() : id.partition.value();
  }
  std::string ToString() const;
  auto operator<=>(const BucketKey&) const = default;
};

/// For each bucket, the offset after the last row. A bucket that is absent is at 0.
using BucketOffsets = std::map<BucketId, Offset>;

Offset OffsetOf(const BucketOffsets& offsets, BucketId bucket);

/// Names become directories, so they hold ASCII letters, digits, '_' and '-' only.
Status ValidateName(std::string_view name, std::string_view what, Code code);
Status ValidateDatabaseName(std::string_view name);
Status ValidateTablePath(const TablePath& path);

/// Checks what holds for a table on any server: its columns, keys and options.
Status ValidateDescriptor(const TableDescriptor& descriptor);

}  // namespace tarn
