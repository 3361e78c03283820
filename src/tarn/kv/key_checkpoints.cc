#include "tarn/kv/key_checkpoints.h"

#include <algorithm>
#include <utility>

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/io/memory.h>
#include <arrow/util/compression.h>

#include "tarn/base/text.h"
#include "tarn/log/file_format.h"
#include "tarn/store/immutable_objects.h"

namespace tarn {
namespace {

// docs/formats/keys.md describes a key checkpoint.
constexpr size_t kCheckpointChunkBytes = 4 << 20;
constexpr int64_t kCheckpointHeadSize = FileFormat::kHeaderSize + 8 + 8 + 4;
constexpr int64_t kChunkHeadSize = 4 + 4 + 4;
constexpr uint32_t kMostLz4Gain = 255;
constexpr std::string_view kKeysSuffix = ".keys";
constexpr char kSizeMark = '_';
/// A checkpoint of up to this size is written and read in one request.
constexpr int64_t kSmallCheckpointBytes = 4 << 20;

const uint8_t* AsBytes(std::string_view text) {
  return reinterpret_cast<const uint8_t*>(text.begin());
}

/// An empty chunk ends the checkpoint.
Result<std::string> PackChunk(std::string_view rows) {
  std::string packed;
  if (!rows.empty()) {
    ARROW_ASSIGN_OR_RAISE(const auto codec, arrow::util::Codec::Create(arrow::Compression::LZ4));
    packed.resize(codec->MaxCompressedLen(std::ssize(rows), AsBytes(rows)));
    ARROW_ASSIGN_OR_RAISE(const int64_t size,
                          codec->Compress(std::ssize(rows), AsBytes(rows), std::ssize(packed),
                                          reinterpret_cast<uint8_t*>(packed.data())));
    packed.resize(size);
    AppendCrc(packed);
  }
  std::string chunk;
  Put(chunk, static_cast<uint32_t>(packed.size()));
  Put(chunk, static_cast<uint32_t>(rows.size()));
  AppendCrc(chunk);
  return chunk + packed;
}

/// Each read takes a chunk, and the head of the next.
class CheckpointChunks {
 public:
  CheckpointChunks(ImmutableFile file, std::string uri, std::string head,
                   const std::atomic<bool>& stop)
      : file_(std::move(file)), uri_(std::move(uri)), head_(std::move(head)), stop_(stop) {}

  Result<KeyCursor::Page> operator()() {
    if (stop_) return Error(Code::kCancelled, "the server is stopping");
    if (std::ssize(head_) != kChunkHeadSize || !EndsWithCrc(head_)) return Damaged();
    const auto size = Load<uint32_t>(head_.data());
    const auto plain_size = Load<uint32_t>(&head_[4]);
    if (size == 0) return KeyCursor::Page();
    if (position_ > file_.input->GetSize().ValueOr(0)) return Damaged();
    ARROW_ASSIGN_OR_RAISE(const auto buffer, file_.input->ReadAt(position_, size + kChunkHeadSize));
    if (file_.read_ahead != nullptr) file_.read_ahead->Advance(0);
    const std::string_view read(*buffer);
    if (read.size() < size || !EndsWithCrc(read.substr(0, size)) ||
        plain_size / kMostLz4Gain > size)
      return Damaged();
    std::string rows(plain_size, '\0');
    ARROW_ASSIGN_OR_RAISE(const auto codec, arrow::util::Codec::Create(arrow::Compression::LZ4));
    const Result<int64_t> unpacked = codec->Decompress(size - 4, AsBytes(read), std::ssize(rows),
                                                       reinterpret_cast<uint8_t*>(rows.data()));
    if (unpacked.ValueOr(-1) != plain_size) return Damaged();
    head_ = read.substr(size);
    position_ += std::ssize(read);

    KeyCursor::Page page;
    ByteReader reader(rows);
    while (reader.ok() && reader.remaining() > 0) {
      const std::string_view key = reader.Take(reader.GetVarint());
      page.emplace_back(key, reader.Take(reader.GetVarint()));
    }
    if (!reader.ok() || page.empty()) return Damaged();
    return page;
  }

 private:
  Status Damaged() const {
    return Error(Code::kCorrupt, "{} is damaged near byte {}", uri_, position_);
  }

  ImmutableFile file_;
  std::string uri_;
  std::string head_;
  const std::atomic<bool>& stop_;
  int64_t position_ = kCheckpointHeadSize + kChunkHeadSize;
};

}  // namespace

std::string KeyCheckpoints::DirectoryOf(const BucketKey& bucket) const {
  return fmt::format("{}/keys/{}", remote_.DirectoryOf(bucket.owner()), bucket.id.bucket);
}

Status KeyCheckpoints::Save(KeyBucket& keys, KeyCursor cursor) {
  ObjectStore& store = remote_.store();
  const std::string directory = DirectoryOf(keys.log().key());
  const std::string stem = fmt::format("{:020}", cursor.offset());
  const std::string start = fmt::format("{}/{}-{}", directory, stem, random_.NextUuid());
  std::string unsent = kKeyCheckpointFormat.Header();
  Put(unsent, cursor.offset());
  Put(unsent, cursor.rows());
  AppendCrc(unsent, FileFormat::kHeaderSize);
  std::shared_ptr<arrow::io::OutputStream> out;
  std::string bytes;
  do {
    if (stop_) return Error(Code::kCancelled, "the server is stopping");
    bytes.clear();
    if (!cursor.AtEnd()) {
      ARROW_RETURN_NOT_OK(cursor.Next([&](std::string_view key, std::string_view value) {
        for (const std::string_view part : {key, value}) {
          PutVarint(bytes, part.size());
          bytes += part;
        }
        return bytes.size() < kCheckpointChunkBytes;
      }));
    }
    ARROW_ASSIGN_OR_RAISE(const std::string chunk, PackChunk(bytes));
    unsent += chunk;
    if (out == nullptr && std::ssize(unsent) > kSmallCheckpointBytes)
      ARROW_RETURN_NOT_OK(store.OpenForWrite(fmt::format("{}{}", start, kKeysSuffix)).Value(&out));
    if (out != nullptr) ARROW_RETURN_NOT_OK(out->Write(std::exchange(unsent, {})));
  } while (!bytes.empty());
  ARROW_RETURN_NOT_OK(out != nullptr ? out->Close()
                                     : store.Put(fmt::format("{}{}{}{}", start, kSizeMark,
                                                             unsent.size(), kKeysSuffix),
                                                 unsent));
  // A drop may have emptied the directory before this checkpoint arrived.
  if (keys.is_closed()) return store.DeleteAll(directory);

  ARROW_ASSIGN_OR_RAISE(const auto names, store.List(directory, ""));
  std::vector<std::string> older;
  for (const std::string& name : names) {
    if (name < stem) older.push_back(fmt::format("{}/{}", directory, name));
  }
  return store.DeleteMany(older);
}

Result<std::map<int32_t, std::vector<std::string>>> KeyCheckpoints::List(int64_t owner) {
  ARROW_ASSIGN_OR_RAISE(const auto paths,
                        remote_.store().ListTree(remote_.DirectoryOf(owner) + "/keys"));
  std::map<int32_t, std::vector<std::string>> names;
  for (const std::string& path : paths) {
    const size_t slash = path.find('/');
    const auto bucket = ParseNumber<int32_t>(path.substr(0, slash));
    if (bucket && slash != std::string::npos && path.ends_with(kKeysSuffix))
      names[*bucket].push_back(path.substr(slash + 1));
  }
  return names;
}

Result<int64_t> KeyCheckpoints::SizeOf(const std::string& uri) {
  const std::string_view stem = std::string_view(uri).substr(0, uri.size() - kKeysSuffix.size());
  if (const auto named = ParseNumber<int64_t>(stem.substr(stem.rfind(kSizeMark) + 1)))
    return *named;
  ARROW_ASSIGN_OR_RAISE(const auto file, remote_.store().OpenForRead(uri));
  return file->GetSize();
}

std::shared_ptr<void> KeyCheckpoints::AwaitTurn(int64_t size) {
  // A chunk takes several times its size once it is unpacked.
  constexpr int64_t kMostBytes = 4 * kSmallCheckpointBytes;
  const int64_t bytes = std::clamp<int64_t>(size, 0, kSmallCheckpointBytes);
  MutexLock lock(mutex_);
  while (reading_bytes_ + bytes > kMostBytes) {
    const Waiting waiting;
    turn_ended_.wait(lock);
  }
  reading_bytes_ += bytes;
  return {nullptr, [this, bytes](void*) {
            const MutexLock end_lock(mutex_);
            reading_bytes_ -= bytes;
            turn_ended_.notify_all();
          }};
}

Result<KeyCursor> KeyCheckpoints::Open(const std::string& uri, int64_t size) {
  ImmutableFile file;
  if (size <= kSmallCheckpointBytes) {
    // It is read once, so it stays out of the cache.
    ARROW_ASSIGN_OR_RAISE(std::string bytes, remote_.store().Get(uri));
    file.input =
        std::make_shared<arrow::io::BufferReader>(arrow::Buffer::FromString(std::move(bytes)));
  } else {
    ARROW_ASSIGN_OR_RAISE(file, OpenImmutable(remote_.store(), uri, size));
    if (file.read_ahead != nullptr) file.read_ahead->Plan(0, {{0, size}});
  }
  ARROW_ASSIGN_OR_RAISE(const auto buffer,
                        file.input->ReadAt(0, kCheckpointHeadSize + kChunkHeadSize));
  const std::string_view head(*buffer);
  ARROW_RETURN_NOT_OK(kKeyCheckpointFormat.CheckHeader(head, uri));
  const std::string_view counts =
      head.substr(0, kCheckpointHeadSize).substr(FileFormat::kHeaderSize);
  if (std::ssize(head) < kCheckpointHeadSize || !EndsWithCrc(counts))
    return Error(Code::kCorrupt, "{} is damaged in its header", uri);
  return KeyCursor::Over(
      CheckpointChunks(std::move(file), uri, std::string(head.substr(kCheckpointHeadSize)), stop_),
      Offset(Load<int64_t>(counts.begin())), Load<int64_t>(&counts[8]));
}

Result<int64_t> KeyCheckpoints::Restore(KeyBucket& keys, const KeyTablePtr& table, uint64_t unloads,
                                        std::vector<std::string> names) {
  const std::string directory = DirectoryOf(keys.log().key());
  std::ranges::sort(names, std::greater());
  Status damage;
  for (const std::string& name : names) {
    const std::string uri = fmt::format("{}/{}", directory, name);
    ARROW_ASSIGN_OR_RAISE(const int64_t size, SizeOf(uri));
    const auto turn = AwaitTurn(size);
    auto checkpoint = Open(uri, size);
    // Other writes would take its offsets, and a later restore would then believe it.
    if (const Offset end = keys.log().held_offset();
        checkpoint.ok() && checkpoint->offset() > end) {
      return Error(Code::kCorrupt,
                   "{} holds acknowledged writes up to offset {}, but the changelog ends at {}. If "
                   "etcd was restored from a backup, restore the object store to the same moment, "
                   "or delete that object to give them up",
                   uri, checkpoint->offset(), end);
    }
    const Status loaded =
        checkpoint.ok() ? keys.Load(*std::move(checkpoint), table, unloads) : checkpoint.status();
    if (loaded.ok()) return size;
    // In a local directory a kill leaves half a checkpoint. Load checks that an older one will do.
    if (CodeOf(loaded) != Code::kCorrupt) return loaded;
    damage &= loaded;
  }
  const Status replayed = keys.Load(std::nullopt, table, unloads);
  if (replayed.ok()) return Offset();
  return CodeOf(replayed) == Code::kCorrupt ? damage & replayed : replayed;
}

}  // namespace tarn
