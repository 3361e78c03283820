// Rows and nested values that have been read. Programs include <fluss.hpp>.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "fluss/result.hpp"
#include "fluss/schema.hpp"
#include "fluss/time.hpp"

namespace arrow {
class RecordBatch;
}  // namespace arrow

namespace tarn::client {
struct ValueColumn;
}  // namespace tarn::client

namespace fluss {

// Each of these shares its data and keeps it alive. A getter throws std::runtime_error for a null,
// for a value of another type, and for an index or a name that is not there. GetInt32 also reads
// TINYINT and SMALLINT.

/// One value of any type, and the way into an ARRAY, a MAP or a ROW.
class Value {
 public:
  TypeId Type() const noexcept;
  bool IsNull() const noexcept;

  bool GetBool() const;
  int32_t GetInt32() const;
  int64_t GetInt64() const;
  float GetFloat32() const;
  double GetFloat64() const;
  std::string GetString() const;
  std::vector<uint8_t> GetBytes() const;
  Date GetDate() const;
  Time GetTime() const;
  Timestamp GetTimestamp() const;
  std::string GetDecimalString() const;

  /// Of an ARRAY or a MAP.
  size_t Size() const;
  Value At(size_t i) const;
  Value KeyAt(size_t i) const;
  Value ValueAt(size_t i) const;

  size_t FieldCount() const;
  Value Field(size_t i) const;
  Value Field(const std::string& name) const;

 private:
  friend struct detail::Access;
  Value() = default;

  std::shared_ptr<const tarn::client::ValueColumn> column_;
  int64_t row_ = 0;
};

namespace detail {

class Row {
 public:
  size_t FieldCount() const;
  TypeId GetType(size_t idx) const;
  bool IsDecimal(size_t idx) const { return GetType(idx) == TypeId::Decimal; }

  // Strings and bytes are not copied, and are valid for as long as the row or a copy of it is.
  bool IsNull(size_t idx) const;
  bool GetBool(size_t idx) const;
  int32_t GetInt32(size_t idx) const;
  int64_t GetInt64(size_t idx) const;
  float GetFloat32(size_t idx) const;
  double GetFloat64(size_t idx) const;
  std::string_view GetString(size_t idx) const;
  std::pair<const uint8_t*, size_t> GetBytes(size_t idx) const;
  Date GetDate(size_t idx) const;
  Time GetTime(size_t idx) const;
  Timestamp GetTimestamp(size_t idx) const;
  std::string GetDecimalString(size_t idx) const;
  Value GetValue(size_t idx) const;

  bool IsNull(const std::string& name) const { return IsNull(IndexOf(name)); }
  bool GetBool(const std::string& name) const { return GetBool(IndexOf(name)); }
  int32_t GetInt32(const std::string& name) const { return GetInt32(IndexOf(name)); }
  int64_t GetInt64(const std::string& name) const { return GetInt64(IndexOf(name)); }
  float GetFloat32(const std::string& name) const { return GetFloat32(IndexOf(name)); }
  double GetFloat64(const std::string& name) const { return GetFloat64(IndexOf(name)); }
  std::string_view GetString(const std::string& name) const { return GetString(IndexOf(name)); }
  std::pair<const uint8_t*, size_t> GetBytes(const std::string& name) const {
    return GetBytes(IndexOf(name));
  }
  Date GetDate(const std::string& name) const { return GetDate(IndexOf(name)); }
  Time GetTime(const std::string& name) const { return GetTime(IndexOf(name)); }
  Timestamp GetTimestamp(const std::string& name) const { return GetTimestamp(IndexOf(name)); }
  std::string GetDecimalString(const std::string& name) const {
    return GetDecimalString(IndexOf(name));
  }
  Value GetValue(const std::string& name) const { return GetValue(IndexOf(name)); }

 protected:
  friend struct Access;

  size_t IndexOf(const std::string& name) const;

  std::shared_ptr<const tarn::client::ValueColumn> column_;
  int64_t row_ = 0;
};

}  // namespace detail

class RowView : public detail::Row {};
class PrefixRowView : public detail::Row {};

class LookupResult : public detail::Row {
 public:
  bool Found() const { return column_ != nullptr; }
  /// Tarn only. The row as an Arrow batch, or null. A TIME(0) outside the key is in milliseconds.
  std::shared_ptr<arrow::RecordBatch> GetArrowRecordBatch() const;
};

class PrefixLookupResult {
 public:
  size_t Size() const;
  bool IsEmpty() const { return Size() == 0; }
  /// Throws std::out_of_range.
  PrefixRowView GetRow(size_t index) const;
  /// Tarn only. The rows as an Arrow batch, or null if there are none.
  std::shared_ptr<arrow::RecordBatch> GetArrowRecordBatch() const;

 private:
  friend class PrefixLookuper;

  std::shared_ptr<const tarn::client::ValueColumn> rows_;
};

}  // namespace fluss
