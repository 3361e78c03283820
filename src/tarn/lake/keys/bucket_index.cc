#include "tarn/lake/keys/bucket_index.h"

#include "tarn/base/bytes.h"

namespace tarn {
namespace {

// docs/formats/paimon.md describes the index. One of another version is built again.
constexpr char kBucketIndexVersion = 1;
/// A key's value is the second at which it was entered, and then its slot (partition and bucket).
constexpr size_t kEnteredBytes = sizeof(uint32_t);

}  // namespace

BucketIndex::BucketIndex(RocksDatabase& database, TableId table_id)
    : database_(database),
      root_(OrderedId(table_id)),
      position_key_(root_ + 'P'),
      count_prefix_(root_ + 'C'),
      key_prefix_(root_ + 'K') {}

Status BucketIndex::Noting(const Status& status) {
  damaged_ = damaged_ || CodeOf(status) == Code::kCorrupt;
  return WithContext(status, "the lake's key index");
}

Result<std::string> BucketIndex::Position() {
  const auto stored = database_.Get(position_key_);
  const Status status = Noting(stored.status());
  if (damaged_) return std::string();
  ARROW_RETURN_NOT_OK(status);
  const std::string position = stored->value_or("");
  return position.starts_with(kBucketIndexVersion) ? position.substr(1) : "";
}

Status BucketIndex::SetPosition(std::string_view position) {
  RocksDatabase::Batch batch;
  batch.Put(position_key_, "", kBucketIndexVersion + std::string(position));
  return Noting(database_.Write(batch));
}

Status BucketIndex::Clear() {
  RocksDatabase::Batch batch;
  batch.DeleteAll(root_);
  ARROW_RETURN_NOT_OK(Noting(database_.Write(batch)));
  damaged_ = false;
  return Status::OK();
}

Result<std::vector<std::optional<std::string>>> BucketIndex::Find(
    std::span<const std::string> keys) {
  const std::vector<std::string_view> views(keys.begin(), keys.end());
  size_t capacity = SIZE_MAX;
  auto buckets = database_.GetAll(key_prefix_, views, capacity);
  ARROW_RETURN_NOT_OK(Noting(buckets.status()));
  for (auto& bucket : *buckets) {
    if (bucket) bucket->erase(0, kEnteredBytes);
  }
  return buckets;
}

Status BucketIndex::Enter(const std::string& bucket, std::span<const std::string> keys,
                          const std::function<bool(size_t)>& has_left, int64_t now_ms) {
  ARROW_ASSIGN_OR_RAISE(const auto before, Find(keys));
  std::string value;
  Put(value, static_cast<uint32_t>(now_ms / 1000));
  value += bucket;
  RocksDatabase::Batch batch;
  std::map<std::string, int64_t> gains;
  for (size_t i = 0; i < keys.size(); ++i) {
    const std::optional<std::string>& was = before[i];
    if (has_left(i) && was != bucket) continue;
    if (was) --gains[*was];
    if (has_left(i)) {
      batch.Delete(key_prefix_, keys[i]);
    } else {
      batch.Put(key_prefix_, keys[i], value);
      ++gains[bucket];
    }
  }
  for (const auto& [changed, gain] : gains) {
    ARROW_ASSIGN_OR_RAISE(const int64_t count, CountOf(changed));
    std::string bytes;
    PutVarint(bytes, count + gain);
    count + gain > 0 ? batch.Put(count_prefix_, changed, bytes)
                     : batch.Delete(count_prefix_, changed);
  }
  return Noting(database_.Write(batch));
}

Result<int64_t> BucketIndex::CountOf(const std::string& bucket) {
  const auto count = database_.Get(count_prefix_ + bucket);
  ARROW_RETURN_NOT_OK(Noting(count.status()));
  return static_cast<int64_t>(ByteReader(count->value_or("")).GetVarint());
}

Result<int64_t> BucketIndex::Evict(int64_t before_ms, const std::function<bool()>& stops) {
  constexpr size_t kBatchBytes = 4 << 20;
  RocksDatabase::Batch batch;
  Status written;
  int64_t evicted = 0;
  ARROW_RETURN_NOT_OK(
      Noting(database_.Scan(key_prefix_, "", [&](std::string_view key, std::string_view value) {
        if (ByteReader(value).Get<uint32_t>() * int64_t{1000} < before_ms) {
          batch.Delete(key_prefix_, key);
          ++evicted;
        }
        if (batch.bytes() >= kBatchBytes) written = database_.Write(batch);
        return written.ok() && !stops();
      })));
  ARROW_RETURN_NOT_OK(Noting(written.ok() ? database_.Write(batch) : written));
  return evicted;
}

}  // namespace tarn
