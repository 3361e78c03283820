#include "tarn/tables/lakes/forks.h"

#include <algorithm>

namespace tarn {
namespace {

/// The lake was seen to have all before `tiered`. A later batch is shared if it ends by the offset
/// `limit`, and was written by the time `shared_ms`.
Result<Fork> FindFork(const TieredStream::Bucket& bucket, Offset tiered, Offset limit,
                      int64_t shared_ms) {
  constexpr size_t kReadBytes = 1 << 20;
  const BucketLog& log = *bucket.log;
  const Offset start = log.local_start_offset();
  // Changes that have expired from a changelog are still in the keys.
  if (limit < start && bucket.record->OffsetsBetween(log.key().id.bucket, limit, start) > 0)
    return Fork{limit, limit};
  Fork fork{std::max(tiered, start)};
  for (Offset offset = fork.shared_end; offset < log.durable_offset();) {
    ARROW_ASSIGN_OR_RAISE(const std::string bytes, log.Read(offset, kReadBytes));
    ARROW_ASSIGN_OR_RAISE(const auto batches, SplitBatches(bytes));
    for (const BatchView batch : batches) {
      offset = batch.next_offset();
      if (offset <= limit && batch.timestamp() <= shared_ms) {
        fork.shared_end = offset;
      } else if (batch.count() > 0) {
        fork.first_own = batch.base_offset();
        return fork;
      }
    }
  }
  return fork;
}

}  // namespace

SharedHistory SharedHistoryOf(const TieredStream& stream, const TieringRecord& tiering,
                              const LakeContents& lake) {
  return SharedHistory::Of(stream, tiering,
                           lake.stream ? lake.stream->epochs : std::vector<WriterEpoch>());
}

Result<std::map<BucketId, Fork>> FindForks(const Tables& tables, const Table& table,
                                           const LakeContents& lake) {
  ARROW_ASSIGN_OR_RAISE(const TieringRecord tiering,
                        tables.deps().catalog.GetTiering(table.info.id));
  const BucketOffsets confirmed = tiering.confirmed ? tiering.confirmed->offsets : BucketOffsets();
  const BucketOffsets committed = lake.committed ? lake.committed->offsets : BucketOffsets();
  const auto stream = StreamOf(table);
  const SharedHistory shared = SharedHistoryOf(*stream, tiering, lake);
  // Without an epoch in common, the clocks narrow the shared rows down further.
  const int64_t latest_ms =
      shared.is_proven ? INT64_MAX
                       : std::min(lake.committed_ms, tiering.own_since_ms.value_or(INT64_MAX) - 1);
  std::map<BucketId, Fork> forks;
  for (const auto& [id, bucket] : stream->buckets) {
    const Offset tiered = bucket.Next(confirmed);
    Offset limit = shared.EndOf(id);
    // A restored log goes on after a gap, and a lake that has not passed it has no later row.
    for (const OffsetGap& gap : bucket.record->gaps) {
      if (gap.starts[id.bucket] >= tiered && OffsetOf(committed, id) < gap.ends[id.bucket])
        limit = std::min(limit, gap.starts[id.bucket]);
    }
    // A commit knows nothing of a partition that was made after its tiering round had begun.
    const bool is_unknown =
        table.IsPartitioned() && lake.stream &&
        std::ranges::count(lake.stream->partitions, id.partition, &PartitionRecord::id) == 0;
    const int64_t shared_ms =
        is_unknown ? std::min(latest_ms, lake.CompleteUntil() - 1) : latest_ms;
    ARROW_RETURN_NOT_OK(FindFork(bucket, tiered, limit, shared_ms).Value(&forks[id]));
  }
  return forks;
}

}  // namespace tarn
