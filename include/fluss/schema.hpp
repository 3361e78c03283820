// Types, and the descriptions of tables. Programs include <fluss.hpp>.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace fluss {

enum class TypeId {
  Unknown,
  Boolean,
  TinyInt,
  SmallInt,
  Int,
  BigInt,
  Float,
  Double,
  String,
  Bytes,
  Date,
  Time,
  Timestamp,
  TimestampLtz,
  Decimal,
  Char,
  Binary,
  Array,
  Map,
  Row,
};

/// A column's type. It takes nulls unless it is made with NotNull.
class DataType {
 public:
  explicit DataType(TypeId id, int32_t p = 0, int32_t s = 0, bool nullable = true);

  static DataType Boolean();
  static DataType TinyInt();
  static DataType SmallInt();
  static DataType Int();
  static DataType BigInt();
  static DataType Float();
  static DataType Double();
  static DataType String();
  static DataType Bytes();
  static DataType Date();
  static DataType Time(int32_t precision = 0);
  static DataType Timestamp(int32_t precision = 6);
  static DataType TimestampLtz(int32_t precision = 6);
  static DataType Decimal(int32_t precision, int32_t scale);
  static DataType Char(int32_t length);
  static DataType Binary(int32_t length);
  static DataType Array(DataType element);
  static DataType Map(DataType key, DataType value);
  static DataType Row(std::vector<std::pair<std::string, DataType>> fields);

  DataType NotNull() const;

  TypeId id() const { return id_; }
  /// Also the length of a Char or a Binary.
  int32_t precision() const { return precision_; }
  int32_t scale() const { return scale_; }
  bool nullable() const { return nullable_; }

  // Null, or none, for a type of another kind.
  const DataType* element_type() const;
  const DataType* key_type() const;
  const DataType* value_type() const;
  size_t field_count() const { return names_.size(); }
  // These throw std::out_of_range.
  const std::string& field_name(size_t i) const;
  const DataType* field_type(size_t i) const;

 private:
  const DataType* Part(TypeId whole, size_t i) const;

  TypeId id_;
  int32_t precision_;
  int32_t scale_;
  bool nullable_;
  std::vector<DataType> parts_;
  std::vector<std::string> names_;
};

struct TablePath {
  TablePath() = default;
  TablePath(std::string db, std::string tbl);

  std::string ToString() const;

  std::string database_name;
  std::string table_name;
};

struct Column {
  std::string name;
  DataType data_type;
  std::string comment = {};
  /// Tarn only. For the aggregation merge engine: the function, such as "sum", and its settings.
  std::string aggregate = {};
  std::unordered_map<std::string, std::string> aggregate_parameters = {};
};

struct Schema {
  class Builder;
  static Builder NewBuilder();

  std::vector<Column> columns;
  std::vector<std::string> primary_keys;
  std::vector<std::string> auto_increment_columns = {};  ///< Tarn only.
};

class Schema::Builder {
 public:
  Builder& AddColumn(std::string name, DataType type, std::string comment = "");
  Builder& SetPrimaryKeys(std::vector<std::string> keys);
  Schema Build();

 private:
  Schema made_;
};

struct TableDescriptor {
  class Builder;
  static Builder NewBuilder();

  Schema schema;
  std::vector<std::string> partition_keys;
  int32_t bucket_count = 0;  ///< 0 asks for the server's default.
  std::vector<std::string> bucket_keys;
  std::unordered_map<std::string, std::string> properties;         ///< The `table.*` options.
  std::unordered_map<std::string, std::string> custom_properties;  ///< Any others.
  std::string comment;
};

class TableDescriptor::Builder {
 public:
  Builder& SetSchema(Schema s);
  Builder& SetPartitionKeys(std::vector<std::string> keys);
  Builder& SetBucketCount(int32_t count);
  Builder& SetBucketKeys(std::vector<std::string> keys);
  Builder& SetProperty(std::string key, std::string value);
  Builder& SetCustomProperty(std::string key, std::string value);
  Builder& SetLogFormat(std::string format);
  Builder& SetKvFormat(std::string format);
  Builder& SetComment(std::string text);
  TableDescriptor Build();

 private:
  TableDescriptor made_;
};

struct TableInfo {
  int64_t table_id = -1;
  int32_t schema_id = 0;
  TablePath table_path;
  int64_t created_time = 0;  ///< Milliseconds since 1970, as all times here.
  int64_t modified_time = 0;
  std::vector<std::string> primary_keys;
  std::vector<std::string> bucket_keys;
  std::vector<std::string> partition_keys;
  int32_t num_buckets = 0;
  bool has_primary_key = false;
  bool is_partitioned = false;
  std::unordered_map<std::string, std::string> properties;
  std::unordered_map<std::string, std::string> custom_properties;
  std::string comment;
  Schema schema;
};

struct TableBucket {
  bool operator==(const TableBucket& other) const {
    return bucket_id == other.bucket_id && partition_id == other.partition_id &&
           table_id == other.table_id;
  }
  bool operator!=(const TableBucket& other) const { return !operator==(other); }

  int64_t table_id;
  int32_t bucket_id;
  std::optional<int64_t> partition_id = std::nullopt;
};

}  // namespace fluss
