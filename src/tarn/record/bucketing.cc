#include "tarn/record/bucketing.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "tarn/base/hash.h"
#include "tarn/model/table_options.h"
#include "tarn/record/key_buckets.h"
#include "tarn/record/row_format.h"

namespace tarn {
namespace {

int64_t UnitsPerSecondOf(const arrow::DataType& type) {
  if (type.id() == arrow::Type::TIMESTAMP)
    return UnitsPerSecond(static_cast<const arrow::TimestampType&>(type).unit());
  return arrow::is_time(type.id())
             ? UnitsPerSecond(static_cast<const arrow::TimeType&>(type).unit())
             : 0;
}

}  // namespace

Result<KeyHash> KeyHash::For(const TableDescriptor& table) {
  KeyHash hash;
  hash.buckets_ = table.bucket_count;
  ARROW_ASSIGN_OR_RAISE(hash.encoder_, KeyEncoder::ForBucketKey(table));
  return hash;
}

Result<uint32_t> KeyHash::OfRow(std::span<const Datum> row, std::string& scratch) const {
  ARROW_RETURN_NOT_OK(encoder_.Encode(row, scratch));
  if (encoder_.encoding() == KeyEncoding::kIceberg)
    return (Murmur3(scratch) & INT32_MAX) % buckets_;
  const uint32_t hash = Murmur3Bytewise(scratch);
  if (encoder_.encoding() == KeyEncoding::kPaimon)
    return std::abs(static_cast<int32_t>(hash) % buckets_);
  return NativeBucketOf(hash, buckets_);
}

Result<BucketNumber> KeyHash::BucketOf(const std::vector<Datum>& row) const {
  std::string scratch;
  ARROW_ASSIGN_OR_RAISE(const uint32_t bucket, OfRow(row, scratch));
  return BucketNumber(static_cast<int32_t>(bucket));
}

Result<std::vector<uint32_t>> KeyHash::BucketsOf(const arrow::RecordBatch& rows) const {
  const arrow::ArrayVector& arrays = rows.columns();
  if (const arrow::Array& first = *arrays[encoder_.columns()[0]];
      encoder_.encoding() == KeyEncoding::kIceberg && first.null_count() == 0 &&
      arrow::is_binary_like(first.type_id())) {
    return IcebergBuckets(first, buckets_);
  }
  std::vector<uint32_t> result(rows.num_rows());
  std::vector<Datum> values(arrays.size());
  std::string scratch;
  for (int64_t row = 0; row < rows.num_rows(); ++row) {
    for (const int column : encoder_.columns()) ReadDatum(*arrays[column], row, values[column]);
    ARROW_ASSIGN_OR_RAISE(result[row], OfRow(values, scratch));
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
  const bool is_text = arrow::is_binary_like(id), has_nulls = key.null_count() > 0;
  std::string scratch;
  for (int64_t row = 0; row < std::ssize(result); ++row) {
    if (has_nulls && key.IsNull(row)) continue;
    if (!is_text) {
      scratch.clear();
      PutIcebergKey(DatumAt(key, row), per_second, scratch);
    }
    result[row] =
        Murmur3(is_text ? static_cast<const arrow::BinaryArray&>(key).GetView(row) : scratch);
  }
  for (uint32_t& hash : result) hash = (hash & INT32_MAX) % buckets;
  return result;
}

}  // namespace tarn
