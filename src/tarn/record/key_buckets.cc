#include "tarn/record/key_buckets.h"

#include <algorithm>

#include "tarn/base/hash.h"
#include "tarn/base/rust_hash.h"

namespace tarn {

BucketNumber NativeBucketOf(uint32_t hash, int32_t buckets) {
  const auto mixed =
      static_cast<int32_t>(Murmur3({reinterpret_cast<const char*>(&hash), sizeof hash}));
  return BucketNumber(mixed == INT32_MIN ? 0 : std::abs(mixed) % buckets);
}

std::optional<KeyBuckets> KeyBuckets::For(const TableDescriptor& table) {
  if (table.schema.primary_key.empty() || table.bucket_count < 2) return std::nullopt;
  auto bucket_key = KeyEncoder::ForBucketKey(table);
  auto stored_key = KeyEncoder::ForPrimaryKey(table);
  // Iceberg's hash is the standard one, and a key in Paimon's encoding is made of whole blocks.
  if (!bucket_key.ok() || !stored_key.ok() || bucket_key->encoding() != KeyEncoding::kCompacted)
    return std::nullopt;
  KeyBuckets keys;
  keys.bucket_key_ = *std::move(bucket_key);
  keys.stored_key_ = *std::move(stored_key);
  keys.columns_ = table.schema.columns.size();
  keys.buckets_ = table.bucket_count;
  return keys;
}

std::optional<DisputedBuckets> KeyBuckets::OfBucketKey(std::string_view key,
                                                       BucketNumber bucket) const {
  const std::string_view last_bytes = key.substr(key.size() - key.size() % 4);
  if (std::ranges::all_of(last_bytes, [](uint8_t byte) { return byte < 0x80; }))
    return std::nullopt;
  const DisputedBuckets both{NativeBucketOf(Murmur3Bytewise(key), buckets_),
                             NativeBucketOf(Murmur3BytewiseUnsigned(key), buckets_)};
  if (both.java == both.rust || (bucket != both.java && bucket != both.rust)) return std::nullopt;
  return both;
}

std::optional<DisputedBuckets> KeyBuckets::OfStoredKey(std::string_view key,
                                                       BucketNumber bucket) const {
  if (bucket_key_.columns() == stored_key_.columns()) return OfBucketKey(key, bucket);
  std::vector<Datum> row(columns_);
  std::string bucket_key;
  if (!stored_key_.Decode(key, row).ok() || !bucket_key_.Encode(row, bucket_key).ok())
    return std::nullopt;
  return OfBucketKey(bucket_key, bucket);
}

}  // namespace tarn
