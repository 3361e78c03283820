#include "tarn/tables/lakes/cold_tier.h"

#include "tarn/log/gaps.h"
#include "tarn/store/request_scope.h"

namespace tarn {

Offset ColdTier::EarliestOffset(const BucketKey& bucket, Offset segments_start) const {
  if (segments_start == 0) return Offset();
  const TablePtr table = tables_.Find(bucket.table).ValueOr(nullptr);
  if (table == nullptr || !table->lake || !table->lake->replays) return segments_start;
  const auto found = table->lake->stream->buckets.find(bucket.id);
  return found == table->lake->stream->buckets.end()
             ? segments_start
             : std::min(found->second.origin, segments_start);
}

std::shared_ptr<ColdTier::Session> ColdTier::SessionOf(const Table& table) {
  constexpr Millis kIdleTime = std::chrono::minutes(2);
  const MutexLock lock(mutex_);
  std::shared_ptr<Session>& session = sessions_[table.uuid];
  if (session == nullptr) session = std::make_shared<Session>();
  timers_.Cancel(session->timer);
  session->timer = timers_.PostAfter(kIdleTime, [this, uuid = table.uuid] {
    cache_.Forget(uuid);
    MutexLock idle_lock(mutex_);
    const auto ended = sessions_.extract(uuid);  // It may wait for reads that are under way.
    idle_lock.unlock();
  });
  return session;
}

Status ColdTier::Prepare(Session& session, const Table& table, const Covers& covers,
                         const std::string& what) const {
  // A snapshot that is held for long keeps the files that compaction has replaced.
  constexpr Millis kLongestHold = std::chrono::minutes(1);
  const Clock& clock = tables_.deps().clock;
  if (session.replay && session.lake == table.lake->reader && covers(*session.progress) &&
      clock.Since(session.begun_ms) < kLongestHold)
    return Status::OK();
  session.replay.reset();
  table.lake->tiering->Refresh();
  session.progress = table.lake->tiering->Pin(false);
  session.lake = table.lake->reader;
  session.begun_ms = clock.NowMs();
  if (!session.progress->snapshot_id || !covers(*session.progress)) {
    return Error(Code::kOffsetOutOfRange, "neither the log nor the lake of {} has {}",
                 table.info.path.ToString(), what);
  }
  if (session.progress->absent_rows < 0) {
    return Error(Code::kOffsetOutOfRange,
                 "{} cannot be replayed from its lake, as a client has sent rows to a partition "
                 "that their values do not name; query the table for {}",
                 table.info.path.ToString(), what);
  }
  session.replay.emplace(Replay::Source{table.info, session.lake, *session.progress->snapshot_id,
                                        RowsLeftInLake(table, *session.progress),
                                        session.progress->absent_rows > 0, table.uuid},
                         cache_);
  return Status::OK();
}

template <typename Body>
auto ColdTier::WithReplay(const Table& table, const Covers& covers, const std::string& what,
                          const Body& body) {
  using Answer = decltype(body(std::declval<Replay&>()));
  return Catching(Code::kUnknown, "a replay failed", [&]() -> Answer {
    const std::shared_ptr<Session> session = SessionOf(table);
    const RequestScope scope(Purpose::kRead);
    std::optional<Waiting> waiting(std::in_place);  // For another consumer's read of the lake.
    const MutexLock lock(session->mutex);
    waiting.reset();
    ARROW_RETURN_NOT_OK(Prepare(*session, table, covers, what));
    Answer answer = body(*session->replay);
    if (answer.ok()) return answer;
    // The next attempt starts from the lake as it is then.
    session->replay.reset();
    const Code code = CodeOf(answer.status());
    if (code == Code::kOffsetOutOfRange) return answer;
    cache_.Forget(table.uuid);
    if (code == Code::kStale || code == Code::kNotFound)
      table.lake->tiering->Sync([](const Status&) {});
    return Recode(answer.status(), code == Code::kCorrupt ? code : Code::kStorage,
                  "cannot replay " + table.info.path.ToString() + " from its lake");
  });
}

template <typename Body>
auto ColdTier::WithBucket(const BucketKey& bucket, Offset end, const Body& body) {
  using Answer = decltype(body(std::declval<Replay&>(), PartitionBucket(), Offset()));
  const TablePtr table = tables_.Find(bucket.table).ValueOr(nullptr);
  if (table == nullptr) return Answer(tables_.Find(bucket.table).status());
  if (!table->lake || !table->lake->replays || !table->lake->stream->buckets.contains(bucket.id))
    return Answer(
        Error(Code::kOffsetOutOfRange, "{} now starts at offset {}", bucket.ToString(), end));
  const TieredStream::Bucket& stream = table->lake->stream->buckets.at(bucket.id);
  return WithReplay(
      *table, [&](const LakeProgress& lake) { return stream.NextInLog(lake.offsets) >= end; },
      fmt::format("the offsets before {} of {}", end, table->lake->stream->NameOf(bucket.id)),
      [&](Replay& replay) {
        return body(replay, {stream.partition, bucket.id.bucket}, stream.origin);
      });
}

Result<std::string> ColdTier::Read(const BucketKey& bucket, Offset offset, size_t max_bytes) {
  ARROW_ASSIGN_OR_RAISE(const TablePtr table, tables_.Find(bucket.table));
  ARROW_ASSIGN_OR_RAISE(const auto log, table->ReadableLogOf(bucket.id));
  const Offset end = log->local_start_offset();
  ARROW_ASSIGN_OR_RAISE(
      std::string batches,
      WithBucket(bucket, end, [&](Replay& replay, const PartitionBucket& stream_bucket, int64_t) {
        return replay.Read(stream_bucket, offset, end, max_bytes);
      }));
  // Some clients make no progress on batches without rows, so what follows the hole comes with it.
  if (batches.empty()) ARROW_RETURN_NOT_OK(log->Read(end, max_bytes).Value(&batches));
  return batches.empty() ? EmptyBatchBefore(end, 0) : std::move(batches);
}

Result<std::optional<RetiredBatches>> ColdTier::ReadRetired(const Table& table, BucketId bucket,
                                                            Offset offset, size_t max_bytes) {
  if (!table.lake || !table.lake->replays || bucket.partition == kNoPartition) return std::nullopt;
  ARROW_ASSIGN_OR_RAISE(const auto all, tables_.deps().catalog.ListRetired(table.info.id));
  const auto retired = std::ranges::find(all, bucket.partition, &RetiredPartition::id);
  if (retired == all.end() || bucket.bucket < 0 || bucket.bucket >= std::ssize(retired->ends))
    return std::nullopt;
  const Offset end = retired->ends[bucket.bucket];
  if (offset < 0 || offset >= end) return std::nullopt;
  const auto covers = [&](const LakeProgress& lake) {
    return OffsetOf(table.lake->stream->Folded(lake.offsets), kRetiredBuckets) >=
           table.lake_record.retired_offsets;
  };
  ARROW_ASSIGN_OR_RAISE(
      std::string batches,
      WithReplay(table, covers, fmt::format("the rows of partition '{}'", retired->name),
                 [&](Replay& replay) {
                   return replay.Read({retired->name, bucket.bucket}, offset, end, max_bytes);
                 }));
  if (batches.empty()) return std::nullopt;
  return RetiredBatches{std::move(batches), end};
}

Result<std::optional<Offset>> ColdTier::OffsetAt(const BucketKey& bucket, int64_t timestamp,
                                                 Offset segments_start) {
  return WithBucket(bucket, segments_start,
                    [&](Replay& replay, const PartitionBucket& stream_bucket, Offset origin) {
                      return replay.OffsetAt(stream_bucket, timestamp, origin, segments_start);
                    });
}

}  // namespace tarn
