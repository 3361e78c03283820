#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/type_fwd.h>

#include "tarn/base/options.h"
#include "tarn/base/status.h"

namespace tarn {

/// Numbered as `fluss::TypeId` is.
enum class TypeKind {
  kBoolean = 1,
  kTinyInt,
  kSmallInt,
  kInt,
  kBigInt,
  kFloat,
  kDouble,
  kString,
  kBytes,
  kDate,
  kTime,
  kTimestamp,
  kTimestampLtz,
  kDecimal,
  kChar,
  kBinary,
  kArray,
  kMap,
  kRow,
};

inline constexpr int kMaxTypeDepth = 32;

struct Field;

struct DataType {
  TypeKind kind = TypeKind::kString;
  bool nullable = true;
  int precision = 0;  ///< Of DECIMAL and the time types; the length of CHAR and BINARY.
  int scale = 0;
  std::vector<Field> children;  ///< An array's element; a map's key and value; a row's fields.

  static DataType Array(DataType element);
  /// Keys are never null, whatever `key` says.
  static DataType Map(DataType key, DataType value);

  bool IsNumber() const {
    return (kind >= TypeKind::kTinyInt && kind <= TypeKind::kDouble) || kind == TypeKind::kDecimal;
  }
  bool IsNested() const { return kind >= TypeKind::kArray; }
  bool HasLength() const { return kind == TypeKind::kChar || kind == TypeKind::kBinary; }
  bool HasPrecision() const { return kind >= TypeKind::kTime && kind <= TypeKind::kDecimal; }

  /// Checks precisions, lengths and nested names. Fails with kInvalidTable.
  Status Validate() const;
  /// As it is written in DDL, such as "ARRAY<DECIMAL(5, 2)> NOT NULL".
  std::string ToSql() const;
  /// The type in a log batch. Needs a valid type.
  std::shared_ptr<arrow::DataType> ToArrow() const;
};

/// A column, or a part of a nested type.
struct Field {
  std::string name;
  DataType type;
  std::string comment;
  int id = -1;  ///< Of columns and row fields, unique in a table; -1 until it is assigned.
  /// Of a column, for the aggregation merge engine: the function, and its settings.
  std::string aggregate;
  Properties aggregate_parameters;
};

/// The type's name in DDL, and in the protocol's JSON.
std::string_view SqlName(TypeKind kind);
std::string_view JsonName(TypeKind kind);
std::optional<TypeKind> KindFromSqlName(std::string_view name);
std::optional<TypeKind> KindFromJsonName(std::string_view name);

/// Checks that there is a field, that names are present and distinct, and each type.
Status ValidateFields(const std::vector<Field>& fields);

std::vector<std::string> NamesOf(const std::vector<Field>& fields);

/// The field's position, or an error with `code` that suggests the nearest name.
Result<int> FindField(const std::vector<Field>& fields, std::string_view name, Code code);
Result<std::vector<int>> FindFields(const std::vector<Field>& fields,
                                    const std::vector<std::string>& names, Code code);

std::shared_ptr<arrow::Schema> ToArrowSchema(const std::vector<Field>& fields);
/// The widest type that a log batch holds as `type`. A timestamp with a zone is TIMESTAMP_LTZ.
Result<DataType> TypeOfArrow(const arrow::DataType& type);

/// How many of a time unit make a second.
int64_t UnitsPerSecond(arrow::TimeUnit::type unit);

/// The unit in which a log batch holds a time or timestamp of this precision.
arrow::TimeUnit::type UnitOfPrecision(int precision);

}  // namespace tarn
