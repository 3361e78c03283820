#include "tarn/kv/aggregates.h"

#include <arrow/util/decimal.h>
#include <roaring/roaring.hh>

namespace tarn {
namespace {

Status Overflow(const Field& column) {
  return Error(Code::kInvalid, "the {} of column '{}' does not fit {}", column.aggregate,
               column.name, column.type.ToSql());
}

arrow::Decimal256 Widened(Int128 value) {
  return arrow::BasicDecimal256(
      arrow::Decimal128(static_cast<int64_t>(value >> 64), static_cast<uint64_t>(value)));
}

Status Calculate(bool adds, const Field& column, const Datum& value, Datum& total) {
  const DataType& type = column.type;
  if (auto* real = std::get_if<double>(&total)) {
    *real = adds ? *real + std::get<double>(value) : *real * std::get<double>(value);
    if (type.kind == TypeKind::kFloat) *real = static_cast<float>(*real);
  } else if (auto* unscaled = std::get_if<Int128>(&total)) {
    const arrow::Decimal256 a = Widened(*unscaled), b = Widened(std::get<Int128>(value));
    const arrow::BasicDecimal256 result = adds ? a + b : (a * b).ReduceScaleBy(type.scale);
    if (!result.FitsInPrecision(type.precision)) return Overflow(column);
    *unscaled = Load<Int128>(reinterpret_cast<const char*>(result.native_endian_bytes()));
  } else {
    const Int128 a = std::get<int64_t>(total), b = std::get<int64_t>(value);
    const Int128 result = adds ? a + b : a * b;
    const int bits = 8 << (static_cast<int>(type.kind) - static_cast<int>(TypeKind::kTinyInt));
    if (const Int128 limit = Int128{1} << (bits - 1); result < -limit || result >= limit)
      return Overflow(column);
    total = static_cast<int64_t>(result);
  }
  return Status::OK();
}

Result<roaring::Roaring> BitmapOf(const Field& column, const Datum& value) {
  const auto& bytes = std::get<std::string>(value);
  if (roaring::api::roaring_bitmap_t* read =
          roaring::api::roaring_bitmap_portable_deserialize_safe(bytes.data(), bytes.size())) {
    roaring::Roaring bitmap(read);
    if (roaring::api::roaring_bitmap_internal_validate(&bitmap.roaring, nullptr)) return bitmap;
  }
  return Error(Code::kInvalid, "a value of column '{}' is not a 32-bit Roaring bitmap",
               column.name);
}

Status UniteBitmaps(const Field& column, const Datum& value, Datum& total) {
  ARROW_ASSIGN_OR_RAISE(roaring::Roaring bitmap, BitmapOf(column, value));
  if (!total.IsNull()) {
    ARROW_ASSIGN_OR_RAISE(const roaring::Roaring earlier, BitmapOf(column, total));
    bitmap |= earlier;
  }
  bitmap.runOptimize();
  bitmap.write(total.emplace<std::string>(bitmap.getSizeInBytes(), '\0').data());
  return Status::OK();
}

}  // namespace

Status Accumulate(Aggregate function, const Field& column, Datum value, Datum& total) {
  if (value.IsNull() && function != Aggregate::kLast) return Status::OK();
  if (function == Aggregate::kBitmap) return UniteBitmaps(column, value, total);
  bool replaces = true;
  if (!total.IsNull()) {
    if (function == Aggregate::kSum || function == Aggregate::kProduct)
      return Calculate(function == Aggregate::kSum, column, value, total);
    if (function == Aggregate::kJoin) {
      const auto delimiter = column.aggregate_parameters.find("delimiter");
      std::get<std::string>(total)
          .append(delimiter == column.aggregate_parameters.end() ? "," : delimiter->second)
          .append(std::get<std::string>(value));
      return Status::OK();
    }
    if (function == Aggregate::kMax || function == Aggregate::kOr) replaces = IsLess(total, value);
    if (function == Aggregate::kMin || function == Aggregate::kAnd) replaces = IsLess(value, total);
    if (function == Aggregate::kFirstNotNull) replaces = false;
  }
  if (replaces) total = std::move(value);
  return Status::OK();
}

}  // namespace tarn
