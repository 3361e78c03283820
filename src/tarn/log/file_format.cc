#include "tarn/log/file_format.h"

#include <vector>
#include "tarn/base/hash.h"

namespace tarn {

void AppendCrc(std::string& bytes, size_t from) {
  Put(bytes, Crc32c(std::string_view(bytes).substr(from)));
}

bool EndsWithCrc(std::string_view bytes) {
  if (bytes.size() < 4) return false;
  const size_t covered = bytes.size() - 4;
  return Crc32c(bytes.substr(0, covered)) == Load<uint32_t>(&bytes[covered]);
}

void PutBucketKey(std::string& out, const BucketKey& key) {
  Put(out, key.table);
  Put(out, key.id.partition);
  Put(out, key.id.bucket);
}

BucketKey GetBucketKey(ByteReader& reader) {
  return {TableId(reader.Get<int64_t>()),
          {PartitionId(reader.Get<int64_t>()), BucketNumber(reader.Get<int32_t>())}};
}

std::string FileFormat::Header() const {
  std::string header(magic);
  Put(header, version);
  AppendCrc(header);
  return header;
}

Status FileFormat::CheckHeader(std::string_view bytes, std::string_view path) const {
  bytes = bytes.substr(0, kHeaderSize);
  if (bytes.size() < kHeaderSize || !bytes.starts_with(magic) || !EndsWithCrc(bytes)) {
    return Error(Code::kCorrupt, "{} is damaged in its header", path);
  }
  const auto found = Load<uint32_t>(&bytes[magic.size()]);
  if (found == version) return Status::OK();
  return Error(Code::kUnsupportedVersion,
               "{} has format version {}, and this Tarn reads version {}; upgrade Tarn", path,
               found, version);
}

std::string FileFormat::Twice(std::string_view head, std::string_view middle) const {
  std::string copy = Header();
  Put<uint64_t>(copy, head.size());
  copy += head;
  Put<uint64_t>(copy, head.size());
  AppendCrc(copy, kHeaderSize);
  return std::string(copy).append(middle).append(copy);
}

Result<FileFormat::Head> FileFormat::ReadTwice(std::string_view file, std::string_view path) const {
  const Status first_header = CheckHeader(file, path);
  if (CodeOf(first_header) == Code::kUnsupportedVersion) return first_header;
  std::vector<std::string_view> sound;
  for (const bool is_first : {true, false}) {
    if (file.size() < kCopyOverhead) break;
    const auto size = Load<uint64_t>(&file[is_first ? kHeaderSize : file.size() - 12]);
    if (size > file.size() - kCopyOverhead) continue;
    const std::string_view copy =
        file.substr(is_first ? 0 : file.size() - size - kCopyOverhead, size + kCopyOverhead);
    const Status header = CheckHeader(copy, path);
    if (CodeOf(header) == Code::kUnsupportedVersion) return header;
    if (header.ok() && EndsWithCrc(copy.substr(kHeaderSize)))
      sound.push_back(copy.substr(kHeaderSize + 8, size));
  }
  if (sound.empty()) return Error(Code::kCorrupt, "{} is damaged in both of its copies", path);
  return Head{sound[0], sound.size() == 2 && sound[0].begin() != sound[1].begin()};
}

}  // namespace tarn
