// What a log does only for `tarn repair`, while nothing else uses it.

#include <algorithm>

#include "tarn/log/log_store.h"
#include "tarn/log/lost_batches.h"

namespace tarn {
namespace {

int64_t OffsetsIn(const std::vector<OffsetRange>& ranges) {
  int64_t count = 0;
  for (const OffsetRange& range : ranges) count += range.end - range.start;
  return count;
}

}  // namespace

int64_t BucketLog::repaired_offset() const {
  const std::scoped_lock lock(mutex_);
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
  ARROW_ASSIGN_OR_RAISE(Segment::Salvage remote, salvage(context_.remote->Download(segment)));
  local.is_whole = remote.is_whole = local.is_whole && remote.is_whole;
  return OffsetsIn(remote.lost) < OffsetsIn(local.lost) ? std::move(remote) : std::move(local);
}

Result<std::optional<std::vector<OffsetRange>>> LogStore::FindDamage(BucketLog& log) {
  const std::scoped_lock upkeep_lock(upkeep_mutex_);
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

Status LogStore::RestoreGap(const std::shared_ptr<BucketLog>& log, int64_t end) {
  std::vector<BatchPtr> holes;
  AddHoles(log->end_offset_, end, log->last_timestamp_, holes);
  for (const BatchPtr& hole : holes) {
    std::string lost = *hole;
    MarkLost(lost);
    ARROW_RETURN_NOT_OK(log->Restore(std::make_shared<const std::string>(std::move(lost))));
    AddUnflushed(log, hole->size());
  }
  return Status::OK();
}

Status LogStore::Mend(BucketLog& log, int64_t start) {
  // A kill may leave a mended file under the old size, where nothing may be appended.
  std::unique_lock upkeep_lock(upkeep_mutex_);
  ARROW_RETURN_NOT_OK(FlushTails());
  log.CloseSegment();
  log.stored_.repaired_offset = log.stored_.end_offset;
  places_changed_ = true;
  upkeep_lock.unlock();
  ARROW_RETURN_NOT_OK(WriteCheckpointNow());

  upkeep_lock.lock();
  const std::string drafts = options_.directory + "/mending";
  std::vector<SegmentInfo> kept;
  for (size_t i = 0; i < log.stored().segments.size(); ++i) {
    const Segment old = log.SegmentOf(log.stored().segments[i]);
    if (old.info().base_offset < start) expired_.push_back(old);
    if (log.stored().EndOf(i) <= start) continue;
    ARROW_ASSIGN_OR_RAISE(Segment::Salvage salvage, SalvageOf(log, i));
    kept.push_back(old.info());
    if (salvage.is_whole) continue;
    std::erase_if(salvage.batches,
                  [&](const BatchPtr& batch) { return BatchView(*batch).base_offset() < start; });
    Segment draft(context_.files, drafts, log.key(),
                  {.base_offset = std::max(start, old.info().base_offset), .closed = true});
    ARROW_RETURN_NOT_OK(MakeDirectories(disk_, drafts));
    ARROW_RETURN_NOT_OK(draft.Append(salvage.batches));
    ARROW_ASSIGN_OR_RAISE(const auto data, draft.Open());
    ARROW_RETURN_NOT_OK(draft.Sync(*data));
    const Segment mended = log.SegmentOf(kept.back() = draft.info());
    ARROW_RETURN_NOT_OK(MakeDirectories(disk_, ParentOf(mended.data_path())));
    ARROW_RETURN_NOT_OK(context_.files.Remove(mended.index_path()));
    ARROW_RETURN_NOT_OK(context_.files.Remove(mended.sums_path()));
    ARROW_RETURN_NOT_OK(disk_.SyncDirectory(ParentOf(mended.data_path())));
    ARROW_RETURN_NOT_OK(context_.files.Rename(draft.data_path(), mended.data_path()));
    ARROW_RETURN_NOT_OK(
        IgnoreMissing(context_.files.Rename(draft.index_path(), mended.index_path())));
    ARROW_RETURN_NOT_OK(disk_.SyncDirectory(ParentOf(mended.data_path())));
  }
  {
    const std::scoped_lock lock(log.mutex_);
    log.stored_.segments = std::move(kept);
  }
  places_changed_ = true;
  upkeep_lock.unlock();
  return WriteCheckpointNow() & context_.files.Remove(drafts);
}

}  // namespace tarn
