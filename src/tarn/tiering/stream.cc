#include "tarn/tiering/stream.h"

namespace tarn {

Offset TieredStream::Bucket::NextInLog(const BucketOffsets& offsets) const {
  const Offset next = Next(offsets);
  const Offset start = log->local_start_offset();
  return next >= start ? next : std::min(start, record->PastGaps(log->key().id.bucket, next));
}

Status TieredStream::Refresh() const {
  if (!IsShared()) return Status::OK();
  std::vector<std::shared_ptr<BucketLog>> logs;
  logs.reserve(buckets.size());
  for (const auto& [id, bucket] : buckets) logs.push_back(bucket.log);
  return BucketLog::Refresh(logs);
}

BucketOffsets TieredStream::Folded(const BucketOffsets& offsets) const {
  BucketOffsets folded;
  for (const auto& [id, offset] : offsets)
    folded[buckets.contains(id) ? id : kRetiredBuckets] += offset.value();
  return folded;
}

BucketOffsets TieredStream::OffsetsOf(const NamedOffsets& scanned) const {
  BucketOffsets offsets;
  for (const auto& [id, bucket] : buckets) {
    const auto found = scanned.find({bucket.partition, id.bucket});
    if (found != scanned.end() && found->second > bucket.origin) offsets[id] = found->second;
  }
  if (const int64_t retired = table.lake_record.retired_offsets; retired > 0)
    offsets[kRetiredBuckets] = Offset(retired);
  return offsets;
}

bool TieredStream::HasWholeChangelog(BucketId id, const BucketOffsets& offsets) const {
  const Bucket& bucket = buckets.at(id);
  if (bucket.Next(offsets) <
      std::max(bucket.log->local_start_offset(), bucket.log->repaired_offset()))
    return false;
  // In format 1, a partition that replaced a dropped one of its name started with no keys, and took
  // that one's rows out of the lake. One that has taken over those keys has a floor.
  const bool replaces_namesake = bucket.origin > 0 && bucket.log->floor_offset() == 0;
  return offsets.contains(id) || !replaces_namesake;
}

bool TieredStream::NeedsSeed(BucketId id, const BucketOffsets& offsets) const {
  if (buckets.at(id).keys == nullptr) return false;
  const auto last_seeded = table.lake_record.last_seeded;
  return !HasWholeChangelog(id, offsets) ||
         (!offsets.contains(id) && last_seeded && id.partition <= *last_seeded);
}

std::string TieredStream::NameOf(BucketId id) const {
  const std::string& partition = buckets.at(id).partition;
  return partition.empty() ? id.ToString()
                           : fmt::format("bucket {} of partition '{}'", id.bucket, partition);
}

}  // namespace tarn
