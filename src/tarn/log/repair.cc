// What a log does only for `tarn check` and `tarn repair`, while nothing else uses it.

#include <algorithm>
#include <utility>

#include "tarn/log/log_store.h"
#include "tarn/log/lost_batches.h"

namespace tarn {
namespace {

Offset BaseOf(const SharedBytes& batch) { return BatchView(batch).base_offset(); }

/// Replaces holes with the batches that can be rebuilt for their offsets.
Status FillHoles(Segment::Salvage& salvage, const LogStore::Rebuild& rebuild) {
  for (OffsetRange range : std::exchange(salvage.lost, {})) {
    ARROW_ASSIGN_OR_RAISE(const std::vector<SharedBytes> found, rebuild(range));
    const auto first = std::ranges::lower_bound(salvage.batches, range.start, {}, BaseOf);
    const auto last = std::ranges::lower_bound(salvage.batches, range.end, {}, BaseOf);
    std::vector<SharedBytes> filling;
    const auto lose_until = [&](Offset end, const SharedBytes& neighbour) {
      if (range.start < end) salvage.lost.push_back({range.start, end});
      AddHoles(range.start, end, BatchView(neighbour).timestamp(), filling);
    };
    for (const SharedBytes& batch : found) {
      lose_until(BaseOf(batch), batch);
      range.start = BatchView(filling.emplace_back(batch)).next_offset();
    }
    lose_until(range.end, found.empty() ? *first : found.back());
    salvage.batches.insert(salvage.batches.erase(first, last), filling.begin(), filling.end());
  }
  return Status::OK();
}

std::vector<SharedBytes> SoundBatchesIn(const Segment::Salvage& salvage, OffsetRange range) {
  std::vector<SharedBytes> sound;
  auto batch = std::ranges::lower_bound(salvage.batches, range.start, {}, BaseOf);
  for (; batch != salvage.batches.end() && BatchView(*batch).next_offset() <= range.end; ++batch) {
    const auto holds_it = [base = BaseOf(*batch)](const OffsetRange& lost) {
      return lost.start <= base && base < lost.end;
    };
    if (std::ranges::none_of(salvage.lost, holds_it)) sound.push_back(*batch);
  }
  return sound;
}

}  // namespace

Offset BucketLog::repaired_offset() const {
  const MutexLock lock(mutex_);
  return stored_.repaired_offset;
}

Result<Segment::Salvage> LogStore::SalvageOf(const BucketLog& log, size_t index) const {
  const Segment segment = log.SegmentOf(log.stored().segments[index]);
  const auto salvage = [&](Result<std::string> bytes) -> Result<Segment::Salvage> {
    ARROW_RETURN_NOT_OK(IgnoreMissing(bytes.status()));
    return segment.SalvageFrom(std::move(bytes).ValueOr(""), log.stored().EndOf(index),
                               segment.info().local ? segment.data_path() : "a remote segment");
  };
  if (!segment.info().local) return salvage(context_.remote->Download(segment));
  ARROW_ASSIGN_OR_RAISE(Segment::Salvage local, salvage(ReadFile(disk_, segment.data_path())));
  if (!segment.info().remote) return local;
  ARROW_ASSIGN_OR_RAISE(const auto remote, salvage(context_.remote->Download(segment)));
  local.is_whole = local.is_whole && remote.is_whole;
  ARROW_RETURN_NOT_OK(
      FillHoles(local, [&](OffsetRange range) { return SoundBatchesIn(remote, range); }));
  return local;
}

Result<std::optional<std::vector<OffsetRange>>> LogStore::FindDamage(BucketLog& log) {
  const MutexLock flush_lock(flush_mutex_);
  ARROW_RETURN_NOT_OK(FlushTails());
  std::optional<std::vector<OffsetRange>> damage;
  for (size_t i = 0; i < log.stored().segments.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(const Segment::Salvage salvage, SalvageOf(log, i));
    if (salvage.is_whole) continue;
    if (!damage) damage.emplace();
    damage->insert(damage->end(), salvage.lost.begin(), salvage.lost.end());
  }
  return damage;
}

Status LogStore::RestoreGap(const std::shared_ptr<BucketLog>& log, Offset end) {
  std::vector<SharedBytes> holes;
  {
    const MutexLock lock(log->mutex_);
    AddHoles(log->end_offset_, end, log->last_timestamp_, holes);
  }
  for (const SharedBytes& hole : holes) {
    std::string lost(hole.view());
    MarkLost(lost);
    ARROW_RETURN_NOT_OK(log->Restore(SharedBytes(std::move(lost))));
    const MutexLock lock(mutex_);
    AddUnflushed(log, hole.size());
  }
  return Status::OK();
}

Status LogStore::CheckCopies(const BucketLog& log) {
  const MutexLock flush_lock(flush_mutex_);
  for (size_t i = 0; i < log.stored().segments.size(); ++i) {
    const SegmentInfo& info = log.stored().segments[i];
    if (!info.local || !info.remote) continue;
    ARROW_ASSIGN_OR_RAISE(const Segment::Salvage salvage, SalvageOf(log, i));
    if (salvage.is_whole) continue;
    return Error(Code::kCorrupt,
                 "one of the two copies of the segment at offset {} is damaged or missing; `tarn "
                 "repair` makes it again",
                 info.base_offset);
  }
  return Status::OK();
}

Status LogStore::RecordNow(BucketLog& log, const std::function<void(StoredBucket&)>& change) {
  {
    const MutexLock flush_lock(flush_mutex_);
    const MutexLock lock(log.mutex_);
    change(log.stored_);
    segments_moved_ = true;
  }
  return WriteCheckpointNow();
}

Result<std::vector<OffsetRange>> LogStore::Repair(BucketLog& log, const Rebuild& rebuild) {
  // A kill may leave a repaired file under the old size, where nothing may be appended.
  MutexLock flush_lock(flush_mutex_);
  ARROW_RETURN_NOT_OK(FlushTails());
  log.CloseSegment();
  segments_moved_ = true;
  flush_lock.unlock();
  ARROW_RETURN_NOT_OK(WriteCheckpointNow());

  std::vector<OffsetRange> lost;
  for (size_t i = 0; i < log.stored().segments.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(Segment::Salvage salvage, SalvageOf(log, i));
    if (salvage.is_whole) continue;
    if (rebuild) ARROW_RETURN_NOT_OK(FillHoles(salvage, rebuild));
    if (lost.empty() && !salvage.lost.empty()) {
      ARROW_RETURN_NOT_OK(
          RecordNow(log, [](StoredBucket& stored) { stored.repaired_offset = stored.end_offset; }));
    }
    ARROW_RETURN_NOT_OK(RewriteSegment(log, i, salvage.batches));
    lost.insert(lost.end(), salvage.lost.begin(), salvage.lost.end());
  }
  return lost;
}

Status LogStore::RewriteSegment(BucketLog& log, size_t index,
                                std::span<const SharedBytes> batches) {
  const auto record = [&](const SegmentInfo& info) {
    return RecordNow(log, [&](StoredBucket& stored) { stored.segments[index] = info; });
  };
  SegmentInfo old = log.stored().segments[index];
  const std::string drafts = options_.directory + "/mending";
  Segment rewritten(context_.files, drafts, log.key(),
                    {.base_offset = old.base_offset, .closed = true});
  ARROW_RETURN_NOT_OK(MakeDirectories(disk_, ParentOf(rewritten.data_path())));
  ARROW_RETURN_NOT_OK(rewritten.Append(batches));
  ARROW_ASSIGN_OR_RAISE(const auto data, rewritten.Open());
  ARROW_RETURN_NOT_OK(rewritten.Sync(*data));
  // Otherwise a kill after the rename would cut the end off the only copy.
  if (!old.remote && rewritten.info().size > old.size) {
    old.size = rewritten.info().size;
    ARROW_RETURN_NOT_OK(record(old));
  }
  const Segment repaired = log.SegmentOf(rewritten.info());
  const std::string directory = ParentOf(repaired.data_path());
  ARROW_RETURN_NOT_OK(MakeDirectories(disk_, directory));
  ARROW_RETURN_NOT_OK(context_.files.Remove(repaired.index_path()));
  ARROW_RETURN_NOT_OK(context_.files.Remove(repaired.checksums_path()));
  ARROW_RETURN_NOT_OK(disk_.SyncDirectory(directory));
  ARROW_RETURN_NOT_OK(context_.files.Rename(rewritten.data_path(), repaired.data_path()));
  ARROW_RETURN_NOT_OK(
      IgnoreMissing(context_.files.Rename(rewritten.index_path(), repaired.index_path())));
  ARROW_RETURN_NOT_OK(disk_.SyncDirectory(directory));
  ARROW_RETURN_NOT_OK(record(repaired.info()));
  return context_.files.Remove(drafts);
}

}  // namespace tarn
