#include "tarn/log/segment.h"

#include <algorithm>
#include <functional>

#include "tarn/base/hash.h"
#include "tarn/log/block_checksums.h"
#include "tarn/log/lost_batches.h"
#include "tarn/log/padding.h"

namespace tarn {
namespace {

constexpr size_t kIndexEntrySize = 8 + 8 + 8 + 4;
constexpr uint64_t kWriteOutStep = 256 << 10;

uint64_t IndexPosition(uint64_t entry) { return FileFormat::kHeaderSize + entry * kIndexEntrySize; }

}  // namespace

Segment::Segment(FileCache& files, const std::string& log_directory, const BucketKey& bucket,
                 SegmentInfo info)
    : files_(&files), bucket_(bucket), info_(info) {
  stem_ = fmt::format("{}/{}-{:020}", DirectoryOf(log_directory, bucket.owner()), bucket.id.bucket,
                      info.base_offset);
  std::string key;
  PutBucketKey(key, bucket);
  seal_seed_ = Crc32c(key);
}

std::string Segment::DirectoryOf(const std::string& log_directory, int64_t owner) {
  return fmt::format("{}/{}", log_directory, owner);
}

// The batch's own CRC leaves out its offset, length and time. Folding a CRC of those, and of the
// bucket, into the same field covers them and keeps a stored batch the size of a sent one.
void Segment::ToggleSeal(char* header) const {
  char* field = header + BatchView::kCrcAt;
  Store(field, Load<uint32_t>(field) ^ Crc32c({header, BatchView::kCrcAt}, seal_seed_));
}

void Segment::Advance(SegmentInfo& info, BatchView batch, uint64_t end, std::string& index) {
  if (end / kIndexInterval > info.size / kIndexInterval) {
    // The entry is for the batch that will follow. Its time is not known yet, but is no earlier.
    const size_t entry = index.size();
    Put(index, IndexEntry{batch.next_offset(), batch.timestamp(), end});
    AppendCrc(index, entry);
  }
  info.size = end;
  info.last_timestamp = batch.timestamp();
}

Status Segment::Append(std::span<const SharedBytes> batches) {
  ARROW_ASSIGN_OR_RAISE(const auto file,
                        info_.size == 0 ? files_->Create(data_path(), kSegmentFormat) : Open());
  SegmentInfo grown = info_;
  const uint64_t start = grown.size = std::max<uint64_t>(info_.size, FileFormat::kHeaderSize);
  std::string headers(batches.size() * kSealedBytes, '\0');
  std::string index;
  std::vector<std::string_view> parts;
  parts.reserve(2 * batches.size());
  for (const std::string_view batch : batches) {
    char* header = &headers[parts.size() / 2 * kSealedBytes];
    batch.copy(header, kSealedBytes);
    ToggleSeal(header);
    parts.emplace_back(header, kSealedBytes);
    parts.push_back(batch.substr(kSealedBytes));
    Advance(grown, BatchView(batch), grown.size + batch.size(), index);
  }
  (void)AppendChecksums(start, parts);  // The checksums are only a hint, so a failure is ignored.
  ARROW_RETURN_NOT_OK(file->WriteAt(start, parts));
  // Otherwise a checkpoint has all of it to sync, and meanwhile the tails fill memory.
  const uint64_t from = start - start % kWriteOutStep;
  const uint64_t until = grown.size - grown.size % kWriteOutStep;
  if (until > from) file->StartWriting(from, until - from);
  if (!index.empty()) ARROW_RETURN_NOT_OK(AppendIndex(index, grown));
  info_ = grown;
  return Status::OK();
}

Status Segment::AppendIndex(std::string_view entries, SegmentInfo& info) const {
  auto file = files_->Open(index_path(), kIndexFormat);
  if (info.index_entries == 0 || IsMissingOrDamaged(file.status())) {
    file = files_->Create(index_path(), kIndexFormat);
    info.index_entries = 0;
  }
  ARROW_RETURN_NOT_OK(file);
  ARROW_RETURN_NOT_OK((*file)->Write(IndexPosition(info.index_entries), entries));
  info.index_entries += entries.size() / kIndexEntrySize;
  return Status::OK();
}

Status Segment::AppendChecksums(uint64_t position,
                                std::span<const std::string_view> heads_and_rests,
                                const PageCrcs& known) const {
  std::shared_ptr<File> checksums;
  for (size_t i = 0; i < heads_and_rests.size(); i += 2) {
    const std::string_view head = heads_and_rests[i], rest = heads_and_rests[i + 1];
    const uint64_t start = std::exchange(position, position + head.size() + rest.size());
    if (position - start < kBlockChecksummedBytes) continue;
    if (checksums == nullptr) {
      auto file = files_->Open(checksums_path(), kBlockChecksumsFormat);
      if (IsMissingOrDamaged(file.status()))
        file = files_->Create(checksums_path(), kBlockChecksumsFormat);
      ARROW_ASSIGN_OR_RAISE(checksums, file);
    }
    ARROW_RETURN_NOT_OK(WriteBlockChecksums(*checksums, ChecksumsSeed(), start, head, rest, known));
  }
  return Status::OK();
}

Status Segment::Sync(File& data) const {
  ARROW_RETURN_NOT_OK(data.Sync());
  if (info_.index_entries == 0) return Status::OK();
  const auto index = files_->Open(index_path(), kIndexFormat);
  return index.ok() ? (*index)->Sync() : Status::OK();
}

Status Segment::Remove() const {
  ARROW_RETURN_NOT_OK(files_->Remove(checksums_path()));
  ARROW_RETURN_NOT_OK(files_->Remove(index_path()));
  return files_->Remove(data_path());
}

Segment::IndexEntry Segment::Seek(File* index, Target target) const {
  IndexEntry best{info_.base_offset, INT64_MIN, FileFormat::kHeaderSize};
  if (index == nullptr) return best;
  for (uint64_t low = 0, high = info_.index_entries; low < high;) {
    const uint64_t middle = low + (high - low) / 2;
    const std::string bytes = index->Read(IndexPosition(middle), kIndexEntrySize).ValueOr("");
    const auto entry = ByteReader(bytes).Get<IndexEntry>();
    if (bytes.size() == kIndexEntrySize && EndsWithCrc(bytes) && entry.position < info_.size &&
        (entry.offset <= target.offset || entry.timestamp < target.timestamp)) {
      best = entry;
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return best;
}

uint64_t Segment::index_size() const {
  return info_.index_entries == 0 ? 0 : IndexPosition(info_.index_entries);
}

Status Segment::Copy(Offset end_offset, const std::function<Status(std::string_view)>& take) const {
  constexpr uint64_t kPieceBytes = 1 << 20;
  for (Offset offset = info_.base_offset; offset < end_offset;) {
    ARROW_ASSIGN_OR_RAISE(const ByteParts bytes, Read({offset}, kPieceBytes));
    ARROW_ASSIGN_OR_RAISE(const auto batches, SplitBatches(bytes));
    offset = batches.back().next_offset();
  }
  ARROW_ASSIGN_OR_RAISE(const auto data, Open());
  for (uint64_t at = 0; at < info_.size; at += kPieceBytes) {
    ARROW_ASSIGN_OR_RAISE(const std::string piece,
                          data->Read(at, std::min(kPieceBytes, info_.size - at)));
    if (piece.size() < std::min(kPieceBytes, info_.size - at))
      return Error(Code::kCorrupt, "{} is cut short", data_path());
    ARROW_RETURN_NOT_OK(take(piece));
  }
  const auto index = files_->Open(index_path(), kIndexFormat);
  std::string entries = index.ok() ? (*index)->Read(0, index_size()).ValueOr("") : "";
  entries.resize(index_size());  // The index is a hint, so zeros can stand for what is lost.
  return take(entries);
}

Result<ByteParts> Segment::Read(Target target, size_t max_bytes) const {
  ARROW_ASSIGN_OR_RAISE(const auto data, Open());
  std::shared_ptr<File> index;
  if (info_.index_entries > 0) index = files_->Open(index_path(), kIndexFormat).ValueOr(nullptr);
  return ReadCopy(*data, index.get(), data_path(), target, max_bytes);
}

Offset Segment::VisitInParts(Offset offset, const PartsVisit& visit) const {
  const auto checksums = files_->Open(checksums_path(), kBlockChecksumsFormat).ValueOr(nullptr);
  const auto data = checksums == nullptr ? nullptr : Open().ValueOr(nullptr);
  if (data == nullptr) return offset;
  const IndexEntry from =
      Seek(files_->Open(index_path(), kIndexFormat).ValueOr(nullptr).get(), {offset});
  PartReader reader(*data, *checksums, ChecksumsSeed());
  const PartLoader load = std::bind_front(&PartReader::Load, &reader);
  Offset expected_offset = from.offset;
  for (uint64_t at = from.position; reader.Start(at, info_.size).ok(); at = reader.end()) {
    const BatchView batch = reader.batch();
    if (IsLost(batch) || batch.is_gap() || batch.base_offset() != expected_offset ||
        batch.next_offset() <= offset)
      break;
    const Result<bool> wants_more = visit(batch, load);
    if (wants_more.ok()) offset = expected_offset = batch.next_offset();
    if (!wants_more.ValueOr(false)) break;
  }
  return offset;
}

Result<ByteParts> Segment::ReadCopy(File& data, File* index, std::string_view name, Target target,
                                    size_t max_bytes) const {
  const IndexEntry from = Seek(index, target);
  uint64_t position = from.position;  // The file position of the buffer's first byte.
  Offset expected_offset = from.offset;
  ByteParts found;
  size_t found_bytes = 0;
  SharedBytes buffer;
  size_t begin = 0;  // The batches of buffer[begin, end) are found, and not yet a part.
  size_t end = 0;
  const auto end_part = [&] {
    if (end > begin) found.push_back(buffer.Slice(begin, end - begin));
    begin = end;
  };

  // Sees to it that the buffer has `size` bytes after `end`, and tells whether it could.
  const auto fill = [&](size_t size) -> Result<bool> {
    if (end + size <= buffer.size()) return true;
    if (position + end + size > info_.size) return false;
    end_part();
    const std::string_view held = buffer.view().substr(std::min(end, buffer.size()));
    position += end;
    begin = end = 0;
    const size_t wanted = std::max(size + BatchView::kHeaderSize,
                                   max_bytes - std::min(found_bytes, max_bytes) + kIndexInterval);
    const SharedBytes next = SharedBytes::OfSize(std::min<uint64_t>(wanted, info_.size - position));
    std::ranges::copy(held, next.writable().data());
    ARROW_ASSIGN_OR_RAISE(const size_t read, data.ReadAt(position + held.size(),
                                                         next.writable().subspan(held.size())));
    buffer = next.Slice(0, held.size() + read);
    return size <= buffer.size();
  };

  while (true) {
    ARROW_ASSIGN_OR_RAISE(const bool has_header, fill(BatchView::kHeaderSize));
    if (!has_header) break;
    if (const size_t padding = SizeOfPadding(buffer.view().substr(end)); padding > 0) {
      end_part();
      begin = end += padding;
      continue;
    }
    const size_t size = BatchView(buffer.view().substr(end)).size();
    if (size < BatchView::kHeaderSize || (found_bytes > 0 && found_bytes + size > max_bytes)) break;
    ARROW_ASSIGN_OR_RAISE(const bool whole, fill(size));
    if (!whole) break;
    ToggleSeal(&buffer.writable()[end]);
    const BatchView batch(buffer.view().substr(end, size));
    if (batch.crc() != batch.ComputeCrc() || batch.base_offset() != expected_offset) break;
    expected_offset = batch.next_offset();
    end += size;
    if (found_bytes > 0 || target.IsReachedBy(batch)) {
      found_bytes += size;
    } else {
      begin = end;
    }
  }
  end_part();
  // Damage after a sound batch is reported by the read that starts at it.
  if (found.empty()) {
    return Error(Code::kCorrupt, "{} is damaged at byte {}, where offset {} should be", name,
                 position + end, expected_offset);
  }
  return found;
}

Result<Segment::Salvage> Segment::SalvageFrom(std::string bytes, Offset end_offset,
                                              std::string_view name) const {
  const Status header = kSegmentFormat.CheckHeader(bytes, name);
  if (CodeOf(header) == Code::kUnsupportedVersion) return header;
  Salvage salvage{.is_whole = header.ok() && bytes.size() >= info_.size};
  bytes.resize(std::min<uint64_t>(bytes.size(), info_.size));
  Offset offset = info_.base_offset;
  const auto lose_until = [&](Offset end, int64_t timestamp) {
    if (end == offset) return;
    AddHoles(offset, end, timestamp, salvage.batches);
    salvage.lost.push_back({offset, end});
    salvage.is_whole = false;
  };
  size_t sound_bytes = FileFormat::kHeaderSize;
  // After damage, each byte may be the start of the next batch.
  for (size_t at = FileFormat::kHeaderSize; at + kLeastPadding <= bytes.size(); ++at) {
    if (const size_t size = SizeOfPadding(std::string_view(bytes).substr(at));
        size >= kLeastPadding && size <= bytes.size() - at &&
        bytes.compare(at, size, MakePadding(size)) == 0) {
      sound_bytes += size;
      at += size - 1;
      continue;
    }
    if (at + BatchView::kHeaderSize > bytes.size()) continue;
    const BatchView next(std::string_view(bytes).substr(at));
    if (next.base_offset() < offset || next.base_offset() >= end_offset ||
        next.size() < BatchView::kHeaderSize || next.size() > bytes.size() - at ||
        next.count() < 0 || (next.count() > 0 && next.last_delta() != next.count() - 1) ||
        next.last_delta() < 0 || next.next_offset() > end_offset || next.schema_id() < 1)
      continue;
    std::string batch = bytes.substr(at, next.size());
    ToggleSeal(batch.data());
    if (BatchView(batch).crc() != BatchView(batch).ComputeCrc()) continue;
    sound_bytes += next.size();
    at += next.size() - 1;
    if (IsLost(next)) continue;
    lose_until(next.base_offset(), next.timestamp());
    offset = next.next_offset();
    salvage.batches.emplace_back(std::move(batch));
  }
  lose_until(end_offset, info_.last_timestamp);
  // Damaged padding loses no offset, but reads may stop at it.
  if (sound_bytes != bytes.size()) salvage.is_whole = false;
  return salvage;
}

}  // namespace tarn
