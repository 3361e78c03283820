#include "tarn/log/checkpoint.h"

#include <algorithm>

#include "tarn/log/file_format.h"

namespace tarn {
namespace {

constexpr uint8_t kClosedFlag = 1, kLocalFlag = 2, kRemoteFlag = 4;

}  // namespace

int64_t StoredBucket::remote_end() const {
  const auto first = std::ranges::find(segments, false, &SegmentInfo::remote);
  return first == segments.end() ? end_offset : first->base_offset;
}

void StoredBucket::Encode(std::string& out) const {
  Put(out, end_offset);
  Put(out, last_timestamp);
  Put(out, static_cast<uint32_t>(segments.size()));
  for (const SegmentInfo& segment : segments) {
    Put(out, segment.base_offset);
    Put(out, segment.size);
    Put(out, segment.index_entries);
    Put(out, segment.last_timestamp);
    Put<uint8_t>(out, (segment.closed ? kClosedFlag : 0) | (segment.local ? kLocalFlag : 0) |
                          (segment.remote ? kRemoteFlag : 0));
  }
  writers.Encode(out);
}

StoredBucket StoredBucket::Decode(ByteReader& reader) {
  StoredBucket bucket{.end_offset = reader.Get<int64_t>(), .last_timestamp = reader.Get<int64_t>()};
  for (auto count = reader.Get<uint32_t>(); count > 0 && reader.ok(); --count) {
    SegmentInfo segment{reader.Get<int64_t>(), reader.Get<uint64_t>(), reader.Get<uint64_t>(),
                        reader.Get<int64_t>()};
    const auto flags = reader.Get<uint8_t>();
    segment.closed = (flags & kClosedFlag) != 0;
    segment.local = (flags & kLocalFlag) != 0;
    segment.remote = (flags & kRemoteFlag) != 0;
    bucket.segments.push_back(segment);
  }
  bucket.writers = WriterTable::Decode(reader);
  return bucket;
}

Result<Checkpoint> ReadCheckpoint(Disk& disk, const std::string& path) {
  const auto bytes = ReadFile(disk, path);
  if (CodeOf(bytes.status()) == Code::kNotFound) return Checkpoint{};
  ARROW_RETURN_NOT_OK(bytes);
  ARROW_RETURN_NOT_OK(kCheckpointFormat.CheckHeader(*bytes, path));
  const std::string_view body = std::string_view(*bytes).substr(FileFormat::kHeaderSize);
  const Status damaged =
      Error(Code::kCorrupt,
            "{} is damaged. Nothing was changed; restore the data directory from a backup", path);
  if (!EndsWithCrc(body)) return damaged;

  ByteReader reader(body.substr(0, body.size() - 4));
  Checkpoint checkpoint{reader.Get<uint64_t>()};
  while (reader.ok() && reader.remaining() > 0) {
    const BucketKey key = GetBucketKey(reader);
    checkpoint.buckets[key] = StoredBucket::Decode(reader);
  }
  if (!reader.ok()) return damaged;
  return checkpoint;
}

Status WriteCheckpoint(Disk& disk, const std::string& path, const Checkpoint& checkpoint) {
  std::string bytes = kCheckpointFormat.Header();
  Put(bytes, checkpoint.journal_sequence);
  for (const auto& [key, bucket] : checkpoint.buckets) {
    PutBucketKey(bytes, key);
    bucket.Encode(bytes);
  }
  AppendCrc(bytes, FileFormat::kHeaderSize);
  return ReplaceFile(disk, path, bytes);
}

}  // namespace tarn
