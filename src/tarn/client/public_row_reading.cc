// fluss::Value, and the views of rows.
#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "tarn/client/handle.h"
#include "tarn/client/value_column.h"
#include "tarn/model/datum.h"
#include "tarn/model/instant.h"

namespace fluss {
namespace {

using tarn::TypeKind;
using tarn::client::ValueColumn;
using ColumnPtr = std::shared_ptr<const ValueColumn>;

[[noreturn]] void RefuseToRead(const ValueColumn& column, TypeKind wanted) {
  throw std::runtime_error(
      fmt::format("a value of {} cannot be read as {}", column.type->ToSql(), SqlName(wanted)));
}

/// The array, if it is of a kind from `first` to `last`, or of the kind `also`, and has a value.
template <typename Array = arrow::Array>
[[gnu::always_inline]] inline const Array& ArrayWithValue(const ValueColumn& column, int64_t row,
                                                          TypeKind first, TypeKind last,
                                                          std::optional<TypeKind> also = {}) {
  const TypeKind kind = column.type->kind;
  if ((kind < first || kind > last) && kind != also) RefuseToRead(column, last);
  if (column.has_nulls && column.array->IsNull(row))
    throw std::runtime_error("the value is null; ask IsNull first");
  return static_cast<const Array&>(*column.array);
}

int64_t ReadNumber(const ValueColumn& column, int64_t row, TypeKind first, TypeKind last) {
  return std::get<int64_t>(tarn::DatumAt(ArrayWithValue(column, row, first, last), row));
}

double ReadReal(const ValueColumn& column, int64_t row, TypeKind widest) {
  return std::get<double>(
      tarn::DatumAt(ArrayWithValue(column, row, TypeKind::kFloat, widest), row));
}

bool ReadBool(const ValueColumn& column, int64_t row) {
  return ReadNumber(column, row, TypeKind::kBoolean, TypeKind::kBoolean) != 0;
}
int32_t ReadInt32(const ValueColumn& column, int64_t row) {
  return static_cast<int32_t>(ReadNumber(column, row, TypeKind::kTinyInt, TypeKind::kInt));
}
int64_t ReadInt64(const ValueColumn& column, int64_t row) {
  return ReadNumber(column, row, TypeKind::kBigInt, TypeKind::kBigInt);
}
float ReadFloat32(const ValueColumn& column, int64_t row) {
  return static_cast<float>(ReadReal(column, row, TypeKind::kFloat));
}
double ReadFloat64(const ValueColumn& column, int64_t row) {
  return ReadReal(column, row, TypeKind::kDouble);
}
Date ReadDate(const ValueColumn& column, int64_t row) {
  return {static_cast<int32_t>(ReadNumber(column, row, TypeKind::kDate, TypeKind::kDate))};
}

Time ReadTime(const ValueColumn& column, int64_t row) {
  const int64_t count = ReadNumber(column, row, TypeKind::kTime, TypeKind::kTime);
  return {static_cast<int32_t>(tarn::MillisAndNanos::Of(count, column.type->precision).millis)};
}

Timestamp ReadTimestamp(const ValueColumn& column, int64_t row) {
  const int64_t count = ArrayWithValue<arrow::TimestampArray>(column, row, TypeKind::kTimestamp,
                                                              TypeKind::kTimestampLtz)
                            .Value(row);
  if (column.type->precision == 3) return {count, 0};  // The usual case needs no division.
  const auto [millis, nanos] = tarn::MillisAndNanos::Of(count, column.type->precision);
  return {millis, nanos};
}

std::string ReadDecimal(const ValueColumn& column, int64_t row) {
  const auto unscaled = std::get<tarn::Int128>(
      tarn::DatumAt(ArrayWithValue(column, row, TypeKind::kDecimal, TypeKind::kDecimal), row));
  const int scale = column.type->scale;
  std::string digits = fmt::format("{:0{}}", unscaled < 0 ? -unscaled : unscaled, scale + 1);
  if (scale > 0) digits.insert(digits.size() - scale, ".");
  return unscaled < 0 ? "-" + digits : digits;
}

std::string_view ReadText(const ValueColumn& column, int64_t row) {
  return ArrayWithValue<arrow::BinaryArray>(column, row, TypeKind::kString, TypeKind::kString,
                                            TypeKind::kChar)
      .GetView(row);
}

std::string_view ReadBytes(const ValueColumn& column, int64_t row) {
  const arrow::Array& array =
      ArrayWithValue(column, row, TypeKind::kBytes, TypeKind::kBytes, TypeKind::kBinary);
  return column.type->kind == TypeKind::kBytes
             ? static_cast<const arrow::BinaryArray&>(array).GetView(row)
             : static_cast<const arrow::FixedSizeBinaryArray&>(array).GetView(row);
}

const ValueColumn& Present(const ColumnPtr& column) {
  if (column == nullptr)
    throw std::runtime_error("there is no row: none was found, or it was moved from");
  return *column;
}

[[noreturn]] void RefuseField(size_t index, size_t count) {
  throw std::runtime_error(fmt::format("there is no field {}: the row has {}", index, count));
}

inline const ValueColumn& PartOf(const ColumnPtr& column, size_t index) {
  const std::vector<ValueColumn>& parts = Present(column).parts;
  if (index >= parts.size()) RefuseField(index, parts.size());
  return parts[index];
}

Value ValueOfPart(const ColumnPtr& column, size_t part, int64_t row) {
  return detail::Access::ViewOf<Value>(ColumnPtr(column, &PartOf(column, part)), row);
}

Value ElementOf(const ColumnPtr& column, int64_t row, TypeKind kind, size_t part, size_t index) {
  const auto& list = ArrayWithValue<arrow::ListArray>(Present(column), row, kind, kind);
  if (std::cmp_greater_equal(index, list.value_length(row))) {
    throw std::runtime_error(
        fmt::format("there is no element {}: there are {}", index, list.value_length(row)));
  }
  return ValueOfPart(column, part, list.value_offset(row) + static_cast<int64_t>(index));
}

size_t FieldNamed(const ColumnPtr& column, const std::string& name) {
  return detail::Throw(tarn::FindField(Present(column).type->children, name, tarn::Code::kClient));
}

}  // namespace

TypeId Value::Type() const noexcept {
  return column_ ? static_cast<TypeId>(column_->type->kind) : TypeId::Unknown;
}
bool Value::IsNull() const noexcept { return !column_ || column_->array->IsNull(row_); }
bool Value::GetBool() const { return ReadBool(Present(column_), row_); }
int32_t Value::GetInt32() const { return ReadInt32(Present(column_), row_); }
int64_t Value::GetInt64() const { return ReadInt64(Present(column_), row_); }
float Value::GetFloat32() const { return ReadFloat32(Present(column_), row_); }
double Value::GetFloat64() const { return ReadFloat64(Present(column_), row_); }
Date Value::GetDate() const { return ReadDate(Present(column_), row_); }
Time Value::GetTime() const { return ReadTime(Present(column_), row_); }
Timestamp Value::GetTimestamp() const { return ReadTimestamp(Present(column_), row_); }
std::string Value::GetDecimalString() const { return ReadDecimal(Present(column_), row_); }
std::string Value::GetString() const { return std::string(ReadText(Present(column_), row_)); }

std::vector<uint8_t> Value::GetBytes() const {
  const std::string_view bytes = ReadBytes(Present(column_), row_);
  return {bytes.begin(), bytes.end()};
}

size_t Value::Size() const {
  return ArrayWithValue<arrow::ListArray>(Present(column_), row_, TypeKind::kArray, TypeKind::kMap)
      .value_length(row_);
}

Value Value::At(size_t i) const { return ElementOf(column_, row_, TypeKind::kArray, 0, i); }
Value Value::KeyAt(size_t i) const { return ElementOf(column_, row_, TypeKind::kMap, 0, i); }
Value Value::ValueAt(size_t i) const { return ElementOf(column_, row_, TypeKind::kMap, 1, i); }

size_t Value::FieldCount() const {
  return ArrayWithValue(Present(column_), row_, TypeKind::kRow, TypeKind::kRow).num_fields();
}

Value Value::Field(size_t i) const {
  ArrayWithValue(Present(column_), row_, TypeKind::kRow, TypeKind::kRow);
  return ValueOfPart(column_, i, row_);
}

Value Value::Field(const std::string& name) const { return Field(FieldNamed(column_, name)); }

namespace detail {

size_t Row::FieldCount() const { return column_ ? column_->parts.size() : 0; }
size_t Row::IndexOf(const std::string& name) const { return FieldNamed(column_, name); }
TypeId Row::GetType(size_t idx) const {
  return static_cast<TypeId>(PartOf(column_, idx).type->kind);
}
bool Row::IsNull(size_t idx) const { return PartOf(column_, idx).array->IsNull(row_); }
bool Row::GetBool(size_t idx) const { return ReadBool(PartOf(column_, idx), row_); }
int32_t Row::GetInt32(size_t idx) const { return ReadInt32(PartOf(column_, idx), row_); }
int64_t Row::GetInt64(size_t idx) const { return ReadInt64(PartOf(column_, idx), row_); }
float Row::GetFloat32(size_t idx) const { return ReadFloat32(PartOf(column_, idx), row_); }
double Row::GetFloat64(size_t idx) const { return ReadFloat64(PartOf(column_, idx), row_); }
Date Row::GetDate(size_t idx) const { return ReadDate(PartOf(column_, idx), row_); }
Time Row::GetTime(size_t idx) const { return ReadTime(PartOf(column_, idx), row_); }
Timestamp Row::GetTimestamp(size_t idx) const { return ReadTimestamp(PartOf(column_, idx), row_); }
std::string Row::GetDecimalString(size_t idx) const {
  return ReadDecimal(PartOf(column_, idx), row_);
}
std::string_view Row::GetString(size_t idx) const { return ReadText(PartOf(column_, idx), row_); }
Value Row::GetValue(size_t idx) const { return ValueOfPart(column_, idx, row_); }

std::pair<const uint8_t*, size_t> Row::GetBytes(size_t idx) const {
  const std::string_view bytes = ReadBytes(PartOf(column_, idx), row_);
  return {reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
}

}  // namespace detail

std::shared_ptr<arrow::RecordBatch> LookupResult::GetArrowRecordBatch() const {
  return column_ ? column_->rows : nullptr;
}
std::shared_ptr<arrow::RecordBatch> PrefixLookupResult::GetArrowRecordBatch() const {
  return rows_ ? rows_->rows : nullptr;
}
size_t PrefixLookupResult::Size() const { return rows_ ? rows_->rows->num_rows() : 0; }

PrefixRowView PrefixLookupResult::GetRow(size_t index) const {
  if (index >= Size())
    throw std::out_of_range(fmt::format("there is no row {}: {} were found", index, Size()));
  return detail::Access::ViewOf<PrefixRowView>(rows_, static_cast<int64_t>(index));
}

}  // namespace fluss
