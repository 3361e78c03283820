#include "tarn/record/bucketing.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "tarn/base/hash.h"
#include "tarn/model/table_options.h"
#include "tarn/record/row_format.h"

namespace tarn {
namespace {

template <typename T>
uint32_t HashOfBits(T value) {
  return Murmur3({reinterpret_cast<const char*>(&value), sizeof value});
}

/// `per_second` is 0 unless the value is a time. Microseconds wrap on overflow, as Java's do.
uint32_t IcebergHash(const Datum& value, int64_t per_second) {
  constexpr int64_t kMicros = 1'000'000;
  if (const auto* bytes = std::get_if<std::string>(&value)) return Murmur3(*bytes);
  if (const auto* unscaled = std::get_if<Int128>(&value)) return Murmur3(MinimalBigEndian(*unscaled));
  const int64_t number = std::get<int64_t>(value);
  if (per_second == 0) return HashOfBits(number);
  return HashOfBits(per_second > kMicros ? FloorDiv(number, per_second / kMicros)
                                         : static_cast<int64_t>(Int128{number} * (kMicros / per_second)));
}

int64_t UnitsPerSecondOf(const arrow::DataType& type) {
  if (type.id() == arrow::Type::TIMESTAMP) return UnitsPerSecond(static_cast<const arrow::TimestampType&>(type).unit());
  return arrow::is_time(type.id()) ? UnitsPerSecond(static_cast<const arrow::TimeType&>(type).unit()) : 0;
}

uint32_t IcebergKeyHash(const DataType& type, const Datum& value) {
  if (const auto* real = std::get_if<double>(&value)) {
    return type.kind == TypeKind::kFloat ? HashOfBits(static_cast<float>(*real)) : HashOfBits(*real);
  }
  const bool is_time = type.HasPrecision() && type.kind != TypeKind::kDecimal;
  return IcebergHash(value, is_time ? UnitsPerSecond(UnitOfPrecision(type.precision)) : 0);
}

}  // namespace

Result<KeyHash> KeyHash::For(const TableDescriptor& table) {
  const std::string format = table_option::kLakeFormat.Text(table.properties);
  KeyHash hash;
  hash.buckets_ = table.bucket_count;
  hash.kind_ = format == "iceberg" ? Kind::kIceberg : format == "paimon" ? Kind::kPaimon : Kind::kFluss;
  for (const std::string& name : table.bucket_keys) {
    ARROW_ASSIGN_OR_RAISE(hash.columns_.emplace_back(), FindField(table.schema.columns, name, Code::kInvalidTable));
    hash.fields_.push_back(table.schema.columns[hash.columns_.back()]);
  }
  const bool known = hash.kind_ != Kind::kFluss || format.empty() || format == "lance";
  if (!known || (hash.kind_ == Kind::kIceberg && hash.fields_.size() != 1) ||
      std::ranges::any_of(hash.fields_, &DataType::IsNested, &Field::type)) {
    return Error(Code::kInvalid, "this bucket key cannot be hashed for the lake format '{}'", format);
  }
  return hash;
}

Result<uint32_t> KeyHash::OfKey(std::span<const Datum> key) const {
  for (size_t i = 0; i < key.size(); ++i) {
    if (key[i].IsNull()) return Error(Code::kInvalid, "the bucket key '{}' cannot be null", fields_[i].name);
  }
  if (kind_ == Kind::kIceberg) return (IcebergKeyHash(fields_[0].type, key[0]) & INT32_MAX) % buckets_;
  std::string bytes;
  if (kind_ == Kind::kPaimon) {
    PutPaimonRow(fields_, key, bytes);
    return std::abs(static_cast<int32_t>(Murmur3Bytewise(bytes)) % buckets_);
  }
  for (size_t i = 0; i < key.size(); ++i) PutCompacted(fields_[i].type, key[i], bytes);
  const auto mixed = static_cast<int32_t>(HashOfBits(Murmur3Bytewise(bytes)));
  return mixed == INT32_MIN ? 0 : std::abs(mixed) % buckets_;
}

Result<uint32_t> KeyHash::BucketOf(const std::vector<Datum>& row) const {
  if (columns_.size() == 1) return OfKey({&row[columns_[0]], 1});
  std::vector<Datum> key;
  key.reserve(columns_.size());
  for (const int column : columns_) key.push_back(row[column]);
  return OfKey(key);
}

Result<std::vector<uint32_t>> KeyHash::BucketsOf(const arrow::RecordBatch& rows) const {
  const arrow::ArrayVector& arrays = rows.columns();
  if (const arrow::Array& first = *arrays[columns_[0]];
      kind_ == Kind::kIceberg && first.null_count() == 0 && arrow::is_binary_like(first.type_id())) {
    return IcebergBuckets(first, buckets_);
  }
  std::vector<uint32_t> result(rows.num_rows());
  std::vector<Datum> key(columns_.size());
  for (int64_t row = 0; row < rows.num_rows(); ++row) {
    for (size_t i = 0; i < key.size(); ++i) key[i] = DatumAt(*arrays[columns_[i]], row);
    ARROW_ASSIGN_OR_RAISE(result[row], OfKey(key));
  }
  return result;
}

Result<std::vector<uint32_t>> IcebergBuckets(const arrow::Array& key, int32_t buckets) {
  const arrow::Type::type id = key.type_id();
  if (id == arrow::Type::BOOL || arrow::is_floating(id) || arrow::is_nested(id)) {
    return Error(Code::kInvalid, "Iceberg cannot bucket values of type {}", key.type()->ToString());
  }
  const int64_t per_second = UnitsPerSecondOf(*key.type());
  std::vector<uint32_t> result(key.length());
  for (int64_t row = 0; row < key.length(); ++row) {
    if (key.IsNull(row)) continue;
    const uint32_t hash = arrow::is_binary_like(id) ? Murmur3(static_cast<const arrow::BinaryArray&>(key).GetView(row))
                                                    : IcebergHash(DatumAt(key, row), per_second);
    result[row] = (hash & INT32_MAX) % buckets;
  }
  return result;
}

}  // namespace tarn
