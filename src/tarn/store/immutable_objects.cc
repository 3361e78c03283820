#include "tarn/store/immutable_objects.h"

#include <algorithm>
#include <map>

#include <arrow/buffer.h>
#include <arrow/io/memory.h>

#include "tarn/store/concurrent_requests.h"
#include "tarn/store/positioned_file.h"

namespace tarn {
namespace {

using arrow::io::ReadRange;

/// Reads a large remote file in blocks, of which several are on their way at a time.
class ReadAheadFile final : public PositionedFile, public ReadAhead {
 public:
  ReadAheadFile(std::shared_ptr<RandomAccessFile> remote, std::string uri, int64_t size)
      : PositionedFile(std::move(uri), size), remote_(std::move(remote)) {}

  void Plan(int step, std::vector<ReadRange> ranges) override {
    if (std::ranges::count(steps_, step) > 0) return;
    steps_.push_back(step);
    std::erase_if(ranges, [&](const ReadRange& range) {
      return range.offset < 0 || range.length <= 0 || range.length > size() - range.offset;
    });
    std::ranges::sort(ranges, {}, &ReadRange::offset);
    std::vector<Block*> added;
    for (const ReadRange& range : ranges) AddBlocks(step, range, added);
    for (Block* block : added) queue_.emplace(std::pair(step, block->progress), block->start);
    Fetch(kWindowBytes);
  }

  void Advance(int step) override {
    std::erase_if(steps_, [step](int planned) { return planned < step; });
    for (auto at = begun_.begin(); at != begun_.end();) {
      const Block& block = blocks_.at(*at);
      if (block.step >= step && !block.unread_ends.empty()) {
        ++at;
        continue;
      }
      held_bytes_ -= block.end - block.start;
      blocks_.erase(*at);
      at = begun_.erase(at);
    }
    while (!queue_.empty() && queue_.begin()->first.first < step)
      blocks_.erase(queue_.extract(queue_.begin()).mapped());
    Fetch(kWindowBytes);
  }

 private:
  static constexpr int64_t kBlockBytes = 2 << 20;
  static constexpr int64_t kWindowBytes = 32 << 20;

  struct Block {
    int step;
    int64_t start, end;
    double progress;                   ///< How far its ranges have been read when it is needed.
    std::vector<int64_t> unread_ends;  ///< Where each of its ranges ends in it, until that is read.
    std::optional<MemoryReservation> memory;
    std::optional<Pending<BufferPtr>> bytes;
  };

  /// Ranges that lie close together share a block, since a request costs more than the gap.
  void AddBlocks(int step, const ReadRange& range, std::vector<Block*>& added) {
    constexpr int64_t kLargestGap = 128 << 10;
    const int64_t end = range.offset + range.length;
    for (int64_t at = range.offset; at < end;) {
      Block* block = added.empty() ? nullptr : added.back();
      if (block == nullptr || at > block->end + kLargestGap || at >= block->start + kBlockBytes) {
        const auto [position, is_new] = blocks_.try_emplace(at, step, at, at, 1.0);
        if (!is_new) return;  // The ranges of a damaged file overlap.
        block = added.emplace_back(&position->second);
      }
      block->progress = std::min(block->progress, static_cast<double>(at - range.offset) /
                                                      static_cast<double>(range.length));
      at = std::min(end, block->start + kBlockBytes);
      block->end = std::max(block->end, at);
      block->unread_ends.push_back(at);
    }
  }

  /// Begins to fetch the next blocks, until `window` bytes are held or memory is short.
  void Fetch(int64_t window) {
    while (!queue_.empty() && held_bytes_ < window) {
      Block& block = blocks_.at(queue_.begin()->second);
      const int64_t length = block.end - block.start;
      if (!block.unread_ends.empty()) {
        block.memory = MemoryReservation::Try(MemoryUse::kReadAhead, length, held_bytes_);
        if (!block.memory) return;
        block.bytes.emplace(true, [remote = remote_, start = block.start, length] {
          return remote->ReadAt(start, length);
        });
      }
      held_bytes_ += length;
      begun_.push_back(queue_.extract(queue_.begin()).mapped());
    }
  }

  Result<BufferPtr> ReadRangeAt(int64_t position, int64_t length) override {
    constexpr int64_t kTrailerBytes = 8;  // Parquet's, which follow its footer.
    const int64_t end = position + length;
    if (blocks_.empty() && end >= size() - kTrailerBytes) return ReadFooter(position, length);
    arrow::BufferVector pieces;
    for (int64_t at = position; at < end; at += pieces.back()->size()) {
      ARROW_ASSIGN_OR_RAISE(pieces.emplace_back(), ReadPiece(at, end));
    }
    return pieces.size() == 1 ? pieces[0] : arrow::ConcatenateBuffers(pieces);
  }

  /// At least one byte from `position`, and none from `end`.
  Result<BufferPtr> ReadPiece(int64_t position, int64_t end) {
    const auto after = blocks_.upper_bound(position);
    if (after == blocks_.begin() || std::prev(after)->second.end <= position)
      return remote_->ReadAt(position, end - position);
    Block& block = std::prev(after)->second;
    // A wide table needs more than the window at once, as each column has a block.
    if (!block.bytes) Fetch(held_bytes_ + kWindowBytes / 2);
    end = std::min(end, block.end);
    std::erase_if(block.unread_ends, [&](int64_t last) { return last > position && last <= end; });
    if (!block.bytes) return remote_->ReadAt(position, end - position);
    ARROW_ASSIGN_OR_RAISE(const BufferPtr* bytes, block.bytes->Await());
    return arrow::SliceBuffer(*bytes, position - block.start, end - position);
  }

  Result<BufferPtr> ReadFooter(int64_t position, int64_t length) {
    ObjectCache& cache = ObjectCache::OfMetadata();
    BufferPtr tail = cache.Find(uri(), size());
    if (tail == nullptr || tail->size() < size() - position) {
      ARROW_ASSIGN_OR_RAISE(tail, remote_->ReadAt(position, size() - position));
      cache.Add(uri(), tail, size());
    }
    return arrow::SliceBuffer(tail, tail->size() - (size() - position), length);
  }

  const std::shared_ptr<RandomAccessFile> remote_;
  std::vector<int> steps_;           ///< Those that are planned, and not passed.
  std::map<int64_t, Block> blocks_;  ///< By their start.
  /// The starts of those that have not begun, in the order in which they are needed.
  std::multimap<std::pair<int, double>, int64_t> queue_;
  std::vector<int64_t> begun_;
  int64_t held_bytes_ = 0;
};

Result<BufferPtr> GetThrough(ObjectCache& cache, ObjectStore& store, const std::string& uri,
                             std::optional<int64_t> size = std::nullopt) {
  const bool is_remote = IsRemoteUri(uri);
  BufferPtr bytes = is_remote ? cache.Find(uri, size) : nullptr;
  if (bytes != nullptr) return bytes;
  ARROW_ASSIGN_OR_RAISE(std::string read, store.Get(uri));
  bytes = arrow::Buffer::FromString(std::move(read));
  if (is_remote) cache.Add(uri, bytes);
  return bytes;
}

}  // namespace

Result<BufferPtr> GetImmutable(ObjectStore& store, const std::string& uri) {
  return GetThrough(ObjectCache::OfMetadata(), store, uri);
}

size_t Prefetch(ObjectStore& store, ObjectCache& cache, std::span<const StoredFile> files) {
  // What is fetched must stay in the cache until it is read, also beside a few others who do this.
  int64_t capacity = MemoryShareOf(MemoryUse::kObjectCache) / 8;
  std::vector<const std::string*> missing;
  size_t count = 0;
  for (; count < files.size() && capacity > 0 && missing.size() < 2 * kRequestsAtOnce; ++count) {
    const auto& [uri, bytes] = files[count];
    if (bytes > kSmallObjectBytes || !IsRemoteUri(uri)) continue;
    capacity -= bytes;
    if (cache.Find(uri) == nullptr) missing.push_back(&uri);
  }
  if (missing.size() > 1) {
    const auto fetch = [&](size_t i) { return GetThrough(cache, store, *missing[i]).status(); };
    (void)ForEachAtOnce(*missing[0], missing.size(), fetch, missing.size());
  }
  return count;
}

Status ReadInTurn(ObjectStore& store, ObjectCache& cache, std::span<const StoredFile> files,
                  const std::function<Status(size_t)>& read) {
  for (size_t i = 0, fetched = 0; i < files.size(); ++i) {
    if (i == fetched) fetched += Prefetch(store, cache, files.subspan(i));
    ARROW_RETURN_NOT_OK(read(i));
  }
  return Status::OK();
}

void ForgetImmutable(const std::string& uri) {
  ObjectCache::OfMetadata().Forget(uri);
  ObjectCache::OfData().Forget(uri);
}

Result<ImmutableFile> OpenImmutable(ObjectStore& store, const std::string& uri, int64_t size) {
  if (!IsRemoteUri(uri)) {
    ARROW_ASSIGN_OR_RAISE(auto input, store.OpenForRead(uri));
    return ImmutableFile{std::move(input)};
  }
  if (size <= kSmallObjectBytes) {
    ARROW_ASSIGN_OR_RAISE(BufferPtr bytes, GetThrough(ObjectCache::OfData(), store, uri, size));
    return ImmutableFile{std::make_shared<arrow::io::BufferReader>(std::move(bytes))};
  }
  ARROW_ASSIGN_OR_RAISE(auto remote, store.OpenWithSize(uri, size));
  const auto file = std::make_shared<ReadAheadFile>(std::move(remote), uri, size);
  return ImmutableFile{file, file.get()};
}

}  // namespace tarn
