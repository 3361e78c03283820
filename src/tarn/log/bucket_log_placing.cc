// A large batch is written once: to its segment, which is synced before the journal records where
// the batch is. It stays in the tail until a flush has its segment adopt it.
//
// A recovery writes the journal's small batches to the segments again. Within one segment it puts
// them where they were, so they never overwrite a placed batch. It may begin new segments at other
// offsets than before, which is why a batch is placed only in a segment whose start it knows.

#include <algorithm>
#include <ranges>

#include "tarn/log/bucket_log.h"

namespace tarn {

SegmentPlace BucketLog::NextPlacement(BatchView batch) const {
  // The last segment, as it will be once it has all earlier batches.
  Offset segment(-1), unwritten = stored_.end_offset;
  uint64_t size = 0;
  if (!placed_.empty()) {
    const auto& [offset, last] = *placed_.rbegin();
    segment = last.placement.segment;
    size = last.end;
    unwritten = offset + 1;
  } else if (!stored_.segments.empty() && !IsClosed(stored_.segments.back())) {
    segment = stored_.segments.back().base_offset;
    size = stored_.segments.back().size;
  }
  const auto base_of = [](const SharedBytes& bytes) { return BatchView(bytes).base_offset(); };
  for (auto at = std::ranges::lower_bound(tail_, unwritten, {}, base_of);
       base_of(*at) < batch.base_offset(); ++at)
    size += at->size();
  const bool extends = segment >= 0 && segment == anchor_ && size < context_.segment_bytes;
  return extends ? Segment::PlacementOf(batch.bytes(), segment, size)
                 : Segment::PlacementOf(batch.bytes(), batch.base_offset(), 0);
}

Result<std::vector<SegmentPlace>> BucketLog::Place(
    std::vector<std::pair<SharedBytes, PageCrcs>> batches, Disk& disk,
    const std::function<Status(File&)>& sync) {
  const MutexLock write_lock(write_mutex_);
  std::vector<SegmentPlace> placements;
  MutexLock lock(mutex_);
  const Offset anchor = anchor_;
  for (auto& [batch, crcs] : batches) {
    const SegmentPlace& placement = placements.emplace_back(NextPlacement(BatchView(batch)));
    placed_[BatchView(batch).base_offset()] = {placement, Segment::EndOf(placement, batch.size()),
                                               std::move(crcs)};
    anchor_ = placement.segment;
  }
  lock.unlock();

  const auto write = [&]() -> Status {
    for (size_t i = 0; i < batches.size(); ++i) {
      ARROW_ASSIGN_OR_RAISE(
          const auto file,
          SegmentOf({placements[i].segment}).Place(batches[i].first, placements[i]));
      if (i + 1 == batches.size() || placements[i + 1].segment != placements[i].segment)
        ARROW_RETURN_NOT_OK(sync(*file));
    }
    if (placements.back().segment == anchor) return Status::OK();
    ARROW_RETURN_NOT_OK(disk.SyncDirectory(Segment::DirectoryOf(context_.directory, key_.owner())));
    return disk.SyncDirectory(context_.directory);
  };
  const Status written = write();
  if (written.ok()) return placements;

  for (const SegmentPlace& placement : placements) {
    if (placement.start == 0) (void)SegmentOf({placement.segment}).Remove();
  }
  lock.lock();
  placed_.erase(placed_.find(BatchView(batches[0].first).base_offset()), placed_.end());
  anchor_ = anchor;
  return written;
}

Result<SharedBytes> BucketLog::RestorePlaced(BatchView header, const SegmentPlace& placement) {
  if (header.next_offset() <= held_end_offset()) return SharedBytes();
  ARROW_ASSIGN_OR_RAISE(SharedBytes batch,
                        SegmentOf({placement.segment}).ReadPlaced(header, placement));
  ARROW_RETURN_NOT_OK(Restore(batch));
  const MutexLock lock(mutex_);
  placed_[header.base_offset()] = {placement, Segment::EndOf(placement, batch.size())};
  // The next batch begins a segment, whichever way the flush lays these out.
  anchor_ = Offset(-1);
  return batch;
}

bool BucketLog::HasPlacedIn(Offset segment) const {
  const MutexLock lock(mutex_);
  return std::ranges::any_of(placed_ | std::views::values, [&](const Placed& placed) {
    return placed.placement.segment == segment;
  });
}

std::vector<Segment> BucketLog::SegmentsOfPlaced() const {
  const MutexLock lock(mutex_);
  std::vector<Segment> segments;
  segments.reserve(placed_.size());
  for (const auto& [offset, placed] : placed_)
    segments.push_back(SegmentOf({placed.placement.segment}));
  return segments;
}

void BucketLog::Anchor(const StoredBucket& checkpointed) {
  if (checkpointed.segments.empty()) return;
  const MutexLock write_lock(write_mutex_);
  const MutexLock lock(mutex_);
  anchor_ = std::max(anchor_, checkpointed.segments.back().base_offset);
}

}  // namespace tarn
