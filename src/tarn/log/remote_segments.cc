#include "tarn/log/remote_segments.h"

#include <arrow/io/interfaces.h>

#include "tarn/base/text.h"

namespace tarn {
namespace {

constexpr std::string_view kRemoteSuffix = ".segment";

std::string RemoteNameOf(const BucketKey& bucket, const SegmentInfo& info) {
  return fmt::format("{}-{:020}-{}{}", bucket.id.bucket, info.base_offset, info.size,
                     kRemoteSuffix);
}

/// A byte range of an object, as a file that can only be read.
class RemoteFile final : public File {
 public:
  RemoteFile(BlockCache& cache, const BlockCache::Object& object, uint64_t start, uint64_t size)
      : cache_(cache), object_(object), start_(start), size_(size) {}

  Result<size_t> ReadAt(uint64_t position, std::span<char> out) override {
    ARROW_RETURN_NOT_OK(error_);
    out = out.first(std::min<uint64_t>(out.size(), size_ - std::min(position, size_)));
    error_ = cache_.Read(object_, start_ + position, out);
    ARROW_RETURN_NOT_OK(error_);
    return out.size();
  }

  Result<uint64_t> Size() override { return size_; }
  Status WriteAt(uint64_t, std::span<const std::string_view>) override { return ReadOnly(); }
  Status Truncate(uint64_t) override { return ReadOnly(); }
  Status Sync() override { return ReadOnly(); }

 private:
  Status ReadOnly() const { return Error(Code::kStorage, "{} cannot be changed", object_.uri); }

  BlockCache& cache_;
  const BlockCache::Object& object_;
  const uint64_t start_;
  const uint64_t size_;
  Status error_;  ///< A search of the index goes on after a failure, and must not wait each time.
};

}  // namespace

BlockCache::Object RemoteSegments::ObjectOf(const Segment& segment) const {
  return {fmt::format("{}/{}", DirectoryOf(segment.bucket().owner()),
                      RemoteNameOf(segment.bucket(), segment.info())),
          segment.info().size + segment.index_size()};
}

Status RemoteSegments::Upload(const Segment& segment, Offset end_offset,
                              const std::atomic<bool>& stop) {
  const std::string uri = ObjectOf(segment).uri;
  if (uri.starts_with("file:")) {
    // A stream would first empty a file of this name, which another node may be relying on.
    std::string whole;
    ARROW_RETURN_NOT_OK(segment.Copy(end_offset, [&](std::string_view piece) {
      whole += piece;
      return Status::OK();
    }));
    return store_.Put(uri, whole);
  }
  ARROW_ASSIGN_OR_RAISE(const auto out, store_.OpenForWrite(uri));
  ARROW_RETURN_NOT_OK(segment.Copy(end_offset, [&](std::string_view piece) {
    return stop ? Error(Code::kCancelled, "the server is stopping") : out->Write(piece);
  }));
  return out->Close();
}

Result<ByteParts> RemoteSegments::Read(const Segment& segment, Segment::Target target,
                                       size_t max_bytes) {
  const BlockCache::Object object = ObjectOf(segment);
  RemoteFile data(cache_, object, 0, segment.info().size);
  RemoteFile index(cache_, object, segment.info().size, segment.index_size());
  const bool starts_there =
      target.offset <= segment.info().base_offset && target.timestamp == INT64_MIN;
  auto bytes =
      segment.ReadCopy(data, starts_there ? nullptr : &index, object.uri, target, max_bytes);
  if (CodeOf(bytes.status()) == Code::kCorrupt) cache_.Forget(object.uri);
  if (bytes.ok() || IsMissingOrDamaged(bytes.status())) return bytes;
  return Recode(bytes.status(), Code::kStorage, "cannot read a remote segment");
}

RemoteSegments::Settled RemoteSegments::SettledBy(const BucketKey& bucket,
                                                  const StoredBucket& stored) {
  Settled settled{stored.remote_end()};
  for (const SegmentInfo& info : stored.segments) settled.kept.insert(RemoteNameOf(bucket, info));
  return settled;
}

Status RemoteSegments::Sweep(int64_t owner, const std::map<int32_t, Settled>& buckets) {
  const std::string directory = DirectoryOf(owner);
  ARROW_ASSIGN_OR_RAISE(const auto names, store_.List(directory, ""));
  std::vector<std::string> unneeded;
  for (const std::string& name : names) {
    const std::vector<std::string> parts = SplitList(name, '-');
    if (!name.ends_with(kRemoteSuffix) || parts.size() != 3) continue;
    const auto found = buckets.find(ParseNumber<int32_t>(parts[0]).value_or(-1));
    if (found == buckets.end() || found->second.kept.contains(name)) continue;
    if (ParseNumber<int64_t>(parts[1]).value_or(INT64_MAX) < found->second.offset)
      unneeded.push_back(fmt::format("{}/{}", directory, name));
  }
  return store_.DeleteMany(unneeded);
}

}  // namespace tarn
