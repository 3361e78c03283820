#include "tarn/tiering/epochs.h"

#include <algorithm>

namespace tarn {
namespace {

/// Each snapshot of the lake has its list, so the list is kept short.
constexpr ptrdiff_t kListedEpochs = 16;

BucketOffsets DurableEndsOf(const TieredStream& stream) {
  BucketOffsets ends;
  for (const auto& [id, bucket] : stream.buckets) {
    if (const Offset end = bucket.DurableEnd(); end > bucket.origin) ends[id] = end;
  }
  return ends;
}

/// It grows with each write, and stays the same when a partition's log is deleted.
int64_t PositionOfStream(const TieredStream& stream) {
  int64_t position = stream.table.lake_record.retired_rows;
  for (const auto& [id, end] : DurableEndsOf(stream))
    position += end - stream.buckets.at(id).origin;
  return position;
}

void DropEmptyEpoch(int64_t position, std::vector<WriterEpoch>& epochs) {
  if (!epochs.empty() && epochs.back().position == position) epochs.pop_back();
}

}  // namespace

void BeginEpoch(const TieredStream& stream, int64_t id, std::vector<WriterEpoch>& epochs) {
  const int64_t position = PositionOfStream(stream);
  DropEmptyEpoch(position, epochs);
  epochs.push_back({id, position, DurableEndsOf(stream)});
}

bool LowerSentOffsets(const TieredStream& stream, TieringRecord& record) {
  const BucketOffsets before = record.sent;
  for (auto& [id, sent] : record.sent) {
    if (const auto found = stream.buckets.find(id); found != stream.buckets.end()) {
      const TieredStream::Bucket& bucket = found->second;
      sent = std::min(sent, std::max(bucket.End(), bucket.log->floor_offset()));
    }
  }
  return record.sent != before;
}

std::vector<WriterEpoch> EpochsToCommit(const TieredStream& stream,
                                        const std::vector<WriterEpoch>& epochs) {
  std::vector<WriterEpoch> listed;
  listed.reserve(epochs.size());
  for (const WriterEpoch& epoch : epochs) listed.push_back({epoch.id, epoch.position});
  DropEmptyEpoch(PositionOfStream(stream), listed);
  if (std::ssize(listed) > kListedEpochs)
    listed.erase(listed.begin(), listed.end() - kListedEpochs);
  return listed;
}

bool ConfirmEpochs(const std::vector<WriterEpoch>& committed, std::vector<WriterEpoch>& epochs) {
  if (committed.empty()) return false;
  const auto last = std::ranges::find(epochs, committed.back().id, &WriterEpoch::id);
  if (last == epochs.end() || !last->starts) return false;
  for (auto epoch = epochs.begin(); epoch <= last; ++epoch) epoch->starts.reset();
  if (last - epochs.begin() > kListedEpochs) epochs.erase(epochs.begin(), last - kListedEpochs);
  return true;
}

SharedHistory SharedHistory::Of(const TieredStream& stream, const TieringRecord& record,
                                const std::vector<WriterEpoch>& committed) {
  SharedHistory shared;
  const std::vector<WriterEpoch>& own = record.epochs;
  if (stream.IsShared()) return shared;
  const BucketOffsets confirmed = record.confirmed ? record.confirmed->offsets : BucketOffsets();
  const auto end_at = [&](const BucketOffsets& starts) {
    for (const auto& [id, bucket] : stream.buckets)
      shared.ends[id] = std::max(bucket.Next(confirmed), OffsetOf(starts, id));
    return shared;
  };
  int64_t other_left_at = INT64_MAX;
  for (auto other = committed.rbegin(); other != committed.rend(); ++other) {
    auto next = std::ranges::find(own, other->id, &WriterEpoch::id);
    if (next == own.end()) {
      other_left_at = other->position;
      continue;
    }
    ++next;
    // The lake has been rolled back to before an epoch that it had.
    if (next != own.end() && !next->starts) break;
    shared.is_proven = true;
    // If the other log left the epoch first, only that log knows where each bucket stood then.
    if (other_left_at < (next == own.end() ? PositionOfStream(stream) : next->position))
      return end_at({});
    return next == own.end() ? shared : end_at(*next->starts);
  }
  // A commit with rows of an epoch that the lake has never shown would list that epoch.
  for (const WriterEpoch& epoch : own) {
    if (epoch.starts) return end_at(*epoch.starts);
  }
  return shared;
}

Offset SharedHistory::EndOf(BucketId bucket) const {
  const auto found = ends.find(bucket);
  return found == ends.end() ? Offset::Max() : found->second;
}

bool SharedHistory::IsExceededBy(const BucketOffsets& offsets) const {
  return std::ranges::any_of(offsets,
                             [&](const auto& entry) { return entry.second > EndOf(entry.first); });
}

}  // namespace tarn
