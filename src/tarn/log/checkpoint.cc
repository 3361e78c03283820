#include "tarn/log/checkpoint.h"

#include <algorithm>

#include "tarn/base/logging.h"
#include "tarn/log/file_format.h"

namespace tarn {
namespace {

constexpr uint8_t kClosedFlag = 1, kLocalFlag = 2, kRemoteFlag = 4;

}  // namespace

Offset StoredBucket::remote_end() const {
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
  Put(out, repaired_offset);
}

StoredBucket StoredBucket::Decode(ByteReader& reader) {
  StoredBucket bucket{.end_offset = Offset(reader.Get<int64_t>()),
                      .last_timestamp = reader.Get<int64_t>()};
  for (auto count = reader.Get<uint32_t>(); count > 0 && reader.ok(); --count) {
    SegmentInfo segment{Offset(reader.Get<int64_t>()), reader.Get<uint64_t>(),
                        reader.Get<uint64_t>(), reader.Get<int64_t>()};
    const auto flags = reader.Get<uint8_t>();
    segment.closed = (flags & kClosedFlag) != 0;
    segment.local = (flags & kLocalFlag) != 0;
    segment.remote = (flags & kRemoteFlag) != 0;
    bucket.segments.push_back(segment);
  }
  bucket.writers = WriterTable::Decode(reader);
  bucket.repaired_offset = Offset(reader.Get<int64_t>());
  return bucket;
}

std::string Checkpoint::Encode() const {
  std::string bytes;
  Put(bytes, journal_sequence);
  for (const auto& [key, bucket] : buckets) {
    PutBucketKey(bytes, key);
    bucket.Encode(bytes);
  }
  return bytes;
}

Result<Checkpoint> Checkpoint::Decode(std::string_view bytes, std::string_view path) {
  ByteReader reader(bytes);
  Checkpoint checkpoint{reader.Get<uint64_t>()};
  while (reader.ok() && reader.remaining() > 0) {
    const BucketKey key = GetBucketKey(reader);
    checkpoint.buckets[key] = StoredBucket::Decode(reader);
  }
  if (!reader.ok()) return Error(Code::kCorrupt, "{} is damaged", path);
  return checkpoint;
}

Result<Checkpoint> ReadCheckpoint(Disk& disk, const std::string& path) {
  const auto bytes = ReadFile(disk, path);
  if (CodeOf(bytes.status()) == Code::kNotFound) return Checkpoint{};
  ARROW_RETURN_NOT_OK(bytes);
  const auto head = kCheckpointFormat.ReadTwice(*bytes, path);
  if (CodeOf(head.status()) == Code::kCorrupt) {
    return Error(Code::kCorrupt, "{}; restore the data directory from a backup",
                 head.status().message());
  }
  ARROW_RETURN_NOT_OK(head);
  ARROW_ASSIGN_OR_RAISE(Checkpoint checkpoint, Checkpoint::Decode(head->bytes, path));
  const auto is_kept = [](const SegmentInfo& segment) { return segment.local || segment.remote; };
  for (const auto& [key, bucket] : checkpoint.buckets) {
    if (std::ranges::all_of(bucket.segments, is_kept)) continue;
    return Error(Code::kCorrupt, "{} has a segment of {} that is neither local nor remote", path,
                 key.ToString());
  }
  if (head->is_whole) return checkpoint;
  LogWarning("{} is damaged in one of its two copies, and is written again from the other", path);
  // If this fails, the next checkpoint replaces the damaged copy.
  (void)WriteCheckpoint(disk, path, checkpoint);
  return checkpoint;
}

Status WriteCheckpoint(Disk& disk, const std::string& path, const Checkpoint& checkpoint) {
  constexpr size_t kDiskBlockBytes = 4096;  // The two copies share no disk block.
  return ReplaceFile(
      disk, path, kCheckpointFormat.Twice(checkpoint.Encode(), std::string(kDiskBlockBytes, '\0')));
}

}  // namespace tarn
