#include "tarn/log/log_image.h"

#include "tarn/log/file_format.h"

namespace tarn {

int64_t BucketImage::end_offset() const {
  return tail.empty() ? stored.end_offset : BatchView(*tail.back()).next_offset();
}

Status BucketImage::Extend(const BucketKey& key, const BatchPtr& batch) {
  const BatchView view(*batch);
  if (view.next_offset() <= end_offset()) return Status::OK();
  if (view.base_offset() != end_offset()) {
    return Error(Code::kCorrupt, "the journal goes on at offset {} of {}, whose log ends at {}",
                 view.base_offset(), key.ToString(), end_offset());
  }
  tail.push_back(batch);
  return Status::OK();
}

std::string LogImage::Encode() const {
  std::string bytes = kImageFormat.Header();
  Put(bytes, journal_sequence);
  for (const auto& [key, bucket] : buckets) {
    PutBucketKey(bytes, key);
    bucket.stored.Encode(bytes);
    uint64_t size = 0;
    for (const BatchPtr& batch : bucket.tail) size += batch->size();
    Put(bytes, size);
    for (const BatchPtr& batch : bucket.tail) bytes += *batch;
  }
  AppendCrc(bytes, FileFormat::kHeaderSize);
  return bytes;
}

Result<LogImage> LogImage::Decode(std::string_view bytes, std::string_view name) {
  ARROW_RETURN_NOT_OK(kImageFormat.CheckHeader(bytes, name));
  const std::string_view body = bytes.substr(FileFormat::kHeaderSize);
  const Status damaged = Error(Code::kCorrupt, "{} is damaged", name);
  if (!EndsWithCrc(body)) return damaged;
  ByteReader reader(body.substr(0, body.size() - 4));
  LogImage image{reader.Get<uint64_t>()};
  while (reader.ok() && reader.remaining() > 0) {
    BucketImage& bucket = image.buckets[GetBucketKey(reader)];
    bucket.stored = StoredBucket::Decode(reader);
    const auto batches = SplitBatches(reader.Take(reader.Get<uint64_t>()));
    if (!batches.ok()) return damaged;
    for (const BatchView batch : *batches)
      bucket.tail.push_back(std::make_shared<const std::string>(batch.bytes()));
  }
  if (!reader.ok()) return damaged;
  return image;
}

}  // namespace tarn
