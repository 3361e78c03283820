#include "tarn/log/group_frame.h"

#include <algorithm>

#include "tarn/log/file_format.h"
#include "tarn/log/lost_batches.h"

namespace tarn {
namespace {

constexpr std::string_view kHeadMarker = "TARNGRP";
constexpr std::string_view kOpeningMarker = "TARNGRP(";
constexpr std::string_view kClosingMarker = "TARNGRP>";
constexpr uint64_t kHeadFixedSize = 8 + 8 + 4 + 4;
constexpr uint64_t kHeadEntrySize = 20 + BatchView::kHeaderSize;
constexpr uint32_t kHasPlacements = uint32_t{1} << 31;
constexpr uint64_t kPlacementSize = 4 + sizeof(SegmentPlace);

/// Up to `size` bytes, wherever the file ends.
std::string_view PartOf(std::string_view file, uint64_t position, uint64_t size) {
  return file.substr(std::min<uint64_t>(position, file.size()), size);
}

/// The frame of the head whose marker is at `at`, if that head is sound and at the position that it
/// records.
std::optional<GroupFrame::Found> FrameOfHead(std::string_view file, uint64_t at) {
  const uint64_t marker = kOpeningMarker.size();
  const std::string_view from_head = PartOf(file, at + marker, UINT64_MAX);
  ByteReader reader(from_head);
  GroupFrame::Found found{.group = {reader.Get<uint64_t>()}, .start = reader.Get<uint64_t>()};
  const auto count_and_flag = reader.Get<uint32_t>();
  const uint64_t count = count_and_flag & ~kHasPlacements;
  const std::string_view entries = reader.Take(count * kHeadEntrySize);
  ByteReader placed(reader.Take(
      (count_and_flag & kHasPlacements) == 0 ? 0 : reader.Get<uint32_t>() * kPlacementSize));
  reader.Get<uint32_t>();
  const std::string_view head = from_head.substr(0, from_head.size() - reader.remaining());
  if (!reader.ok() || found.start > at || !EndsWithCrc(head)) return std::nullopt;
  auto& placements = found.group.placements;
  while (placed.remaining() > 0) {
    const auto entry = placed.Get<uint32_t>();
    placements[entry] = placed.Get<SegmentPlace>();
  }

  const uint64_t bodies = found.start + marker + head.size();
  uint64_t closing = bodies;
  for (uint64_t i = 0; i < count; ++i) {
    const BatchView header(entries.substr((i + 1) * kHeadEntrySize - BatchView::kHeaderSize));
    if (header.size() < BatchView::kHeaderSize || header.base_offset() < 0 ||
        header.next_offset() <= header.base_offset())
      return std::nullopt;
    if (!placements.contains(i)) closing += header.size() - BatchView::kHeaderSize;
  }
  if (at != found.start && at != closing) return std::nullopt;

  ByteReader entry(entries);
  for (uint64_t position = bodies; entry.remaining() > 0;) {
    const BucketKey bucket = GetBucketKey(entry);
    const BatchView header(entry.Take(BatchView::kHeaderSize));
    std::string batch(header.bytes());
    if (!placements.contains(found.group.entries.size())) {
      const uint64_t body_size = header.size() - BatchView::kHeaderSize;
      batch += PartOf(file, position, body_size);
      position += body_size;
      if (batch.size() != header.size() || BatchView(batch).ComputeCrc() != header.crc()) {
        MarkLost(batch);
        found.has_losses = true;
      }
    }
    found.group.entries.push_back({bucket, std::move(batch)});
  }
  const auto is_copy = [&](uint64_t position, std::string_view expected_marker) {
    return PartOf(file, position, marker) == expected_marker &&
           PartOf(file, position + marker, head.size()) == head;
  };
  found.end = closing + marker + head.size();
  found.is_whole =
      !found.has_losses && is_copy(found.start, kOpeningMarker) && is_copy(closing, kClosingMarker);
  return found;
}

}  // namespace

GroupFrame::GroupFrame(const JournalGroup& group, uint64_t position) {
  head_.reserve(kHeadFixedSize + group.entries.size() * kHeadEntrySize);
  Put(head_, group.sequence);
  Put(head_, position);
  Put(head_, static_cast<uint32_t>(group.entries.size()) |
                 (group.placements.empty() ? 0 : kHasPlacements));
  for (const JournalGroup::Entry& entry : group.entries) {
    PutBucketKey(head_, entry.bucket);
    head_ += entry.batch.view().substr(0, BatchView::kHeaderSize);
  }
  if (!group.placements.empty()) Put(head_, static_cast<uint32_t>(group.placements.size()));
  for (const auto& [entry, placement] : group.placements) {
    Put(head_, static_cast<uint32_t>(entry));
    Put(head_, placement);
  }
  AppendCrc(head_);

  parts_.reserve(group.entries.size() + 4);
  parts_.insert(parts_.end(), {kOpeningMarker, head_});
  for (size_t i = 0; i < group.entries.size(); ++i) {
    if (!group.placements.contains(i))
      parts_.push_back(group.entries[i].batch.view().substr(BatchView::kHeaderSize));
  }
  parts_.insert(parts_.end(), {kClosingMarker, head_});
  for (const std::string_view part : parts_) size_ += part.size();
}

void GroupFrame::AppendTo(std::string& out) const {
  out.reserve(out.size() + size_);
  for (const std::string_view part : parts_) out += part;
}

std::optional<GroupFrame::Found> GroupFrame::Find(std::string_view file, uint64_t position) {
  for (size_t at = file.find(kHeadMarker, position); at != std::string_view::npos;
       at = file.find(kHeadMarker, at + 1)) {
    if (auto found = FrameOfHead(file, at); found && found->start >= position) return found;
  }
  return std::nullopt;
}

}  // namespace tarn
