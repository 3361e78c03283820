#include "tarn/tiering/rounds.h"

#include <algorithm>

#include "tarn/base/memory_budget.h"
#include "tarn/lake/stopping.h"
#include "tarn/store/request_scope.h"
#include "tarn/tiering/definition.h"
#include "tarn/tiering/epochs.h"
#include "tarn/tiering/round_feed.h"

namespace tarn {

bool IsOutage(const Status& status) {
  const Code code = CodeOf(status);
  return code == Code::kStorage || code == Code::kNetwork || code == Code::kTimeout;
}

Status FencedError(const TablePath& path) {
  return Error(
      Code::kFenced,
      "the lake of {0} belongs to another table now, as it has been attached elsewhere or "
      "replaced. This server commits nothing to it and deletes nothing. The view "
      "{1}$untiered has the rows that the lake lacks; `tarn lake attach {0}` takes the lake "
      "back, and keeps them",
      path.ToString(), path.table);
}

TieringRounds::TieringRounds(TieringSource source, const Limits& limits)
    : source_(std::move(source)), limits_(limits) {}

Status TieringRounds::Load() {
  ARROW_ASSIGN_OR_RAISE(record_, source_.catalog.GetTiering(table().id));
  if (record_.confirmed)
    progress_ = {record_.confirmed->id, record_.confirmed->offsets,
                 record_.confirmed->dead_letter_rows, record_.confirmed->absent_rows};
  // A cluster's log has no backup of its own, and its store may be slow to answer.
  if (stream().IsShared()) return Status::OK();
  // If this fails, so does the first round, which reports it.
  progress_.dead_letter_rows = source_.dead_letters.CountRows().ValueOr(progress_.dead_letter_rows);
  const bool is_lowered = LowerSentOffsets(stream(), record_);
  if (source_.begins_epoch) BeginEpoch(stream(), NewId(), record_.epochs);
  if (!is_lowered && !source_.begins_epoch) return Status::OK();
  Status stored = source_.catalog.PutTiering(table().id, record_);
  if (stored.ok() || is_lowered) return stored;
  // A server must start on a full disk too. Each round then tries again, before it commits.
  unsaved_epochs_ = record_.epochs;
  return Status::OK();
}

void TieringRounds::UpdateTable(std::shared_ptr<const TieredStream> stream) {
  if (stream == source_.stream) return;
  source_.lake->UpdateTable(stream->table.info.descriptor);
  source_.stream = std::move(stream);
  is_settled_ = false;
}

BucketOffsets TieringRounds::DurableOffsetsPast(const BucketOffsets& offsets) const {
  BucketOffsets ends;
  for (const auto& [id, bucket] : stream().buckets) {
    if (const Offset durable = bucket.DurableEnd(); durable > bucket.Next(offsets))
      ends[id] = durable;
  }
  return ends;
}

bool TieringRounds::IsIdle() const {
  // Only a round notices that somebody has deleted the dead letters.
  return is_settled_ && !record_.has_corrections && !unsaved_epochs_ &&
         !(record_.changed_by_others && stream().key_table) && progress_.dead_letter_rows == 0 &&
         DurableOffsetsPast(progress_.offsets).empty();
}

bool TieringRounds::HasPurgesDue() const {
  return std::ranges::any_of(stream().buckets, [&](const auto& entry) {
    const TieredStream::Bucket& bucket = entry.second;
    return bucket.record->purged && bucket.Next(progress_.offsets) < bucket.End();
  });
}

Result<bool> TieringRounds::Run(const std::atomic<bool>& stop, const Purge& purge) {
  const RequestScope scope(Purpose::kRound, &stop);
  is_settled_ = false;
  const int64_t started_ms = source_.clock.NowMs();
  ARROW_RETURN_NOT_OK(stream().Refresh());
  ARROW_RETURN_NOT_OK(Reconcile());
  // The definition is stored only now, as a data directory that is older than the lake has an older
  // definition too.
  ARROW_RETURN_NOT_OK(Define());
  // The round would write what the keys last took from the lake over what another engine has done
  // there since. If this fails, clients' rows go in all the same, and the round's end reports it.
  if (record_.has_corrections) (void)CorrectKeys(BucketsToSeed(), stop);
  BucketOffsets targets = DurableOffsetsPast(progress_.offsets);
  ARROW_RETURN_NOT_OK(PurgePartitions(purge, targets));
  // This follows the choice of the targets, so it covers each bucket that the round seeds.
  ARROW_RETURN_NOT_OK(PrepareSeeds(stop));
  // The lake learns of partitions that have come or gone from a commit, which may have no rows.
  // Such a commit also replaces committed offsets that lack the stream's description, which would
  // have the keys compared with the lake at every start.
  const bool may_have_news = !table().descriptor.partition_keys.empty() ||
                             (stream().key_table && committed_stream_.empty());
  const bool has_news =
      progress_.snapshot_id && may_have_news &&
      CommittedStream::Of(stream(), complete_ms_, committed_epochs_).Encode() != committed_stream_;
  if (!targets.empty() || has_news) {
    ARROW_ASSIGN_OR_RAISE(const bool has_more, Tier(targets, started_ms, stop));
    if (has_more) return true;
  }
  if (record_.has_corrections && DurableOffsetsPast(progress_.offsets).empty()) {
    record_.has_corrections = false;
    ARROW_RETURN_NOT_OK(source_.catalog.PutTiering(table().id, record_));
  }
  const Status ended = stream().table.closing ? Define() : CorrectKeys(BucketsToSeed(), stop);
  // The head may have expired under the comparison, which the next round then makes again.
  if (stream().table.closing || CodeOf(ended) != Code::kStale) ARROW_RETURN_NOT_OK(ended);
  is_settled_ = true;
  return false;
}

Status TieringRounds::PurgePartitions(const Purge& purge, BucketOffsets& targets) {
  // A primary-key table is purged by its round, which replaces the buckets with no rows.
  if (stream().key_table) return Status::OK();
  std::map<std::string, bool> is_done;
  for (const auto& [id, target] : targets) {
    const TieredStream::Bucket& bucket = stream().buckets.at(id);
    if (bucket.record->purged && !is_done.contains(bucket.partition))
      ARROW_RETURN_NOT_OK(purge(bucket.partition).Value(&is_done[bucket.partition]));
  }
  std::erase_if(targets, [&](const auto& target) {
    const TieredStream::Bucket& bucket = stream().buckets.at(target.first);
    return bucket.record->purged && !is_done.at(bucket.partition);
  });
  return Status::OK();
}

Status TieringRounds::Define() {
  LakeDefinition definition{stream().table};
  const auto is_tiered = [&](const auto& entry) {
    return entry.second.Next(progress_.offsets) >= entry.second.End();
  };
  if (stream().table.closing && std::ranges::all_of(stream().buckets, is_tiered))
    definition.final_offsets = SumOf(progress_.offsets);
  std::string text = definition.Encode();
  if (text == definition_) return Status::OK();
  definition_.clear();
  source_.lake->Define(text);
  ARROW_RETURN_NOT_OK(Reconcile());
  definition_ = std::move(text);
  return Status::OK();
}

std::set<BucketId> TieringRounds::BucketsToSeed() const {
  std::set<BucketId> seeded;
  if (!stream().key_table) return seeded;
  for (const auto& [id, target] : DurableOffsetsPast(progress_.offsets)) {
    if (!stream().buckets.at(id).record->purged &&
        (reseeding_ || stream().NeedsSeed(id, progress_.offsets)))
      seeded.insert(id);
  }
  return seeded;
}

Status TieringRounds::PrepareSeeds(const std::atomic<bool>& stop) {
  std::set<BucketId> seeded = BucketsToSeed();
  return seeded.empty() ? Status::OK() : CorrectKeys(std::move(seeded), stop);
}

Status TieringRounds::CorrectKeys(std::set<BucketId> seeded, const std::atomic<bool>& stop) {
  if (!stream().key_table || !record_.changed_by_others || !source_.correct_keys)
    return Status::OK();
  if (!std::exchange(record_.has_corrections, true))
    ARROW_RETURN_NOT_OK(source_.catalog.PutTiering(table().id, record_));
  ForeignChanges changes{.head = progress_, .seeded = std::move(seeded)};
  if (const auto& base = record_.followed)
    changes.base = {base->id == 0 ? std::nullopt : std::optional(base->id), base->offsets};
  const Result<bool> is_done = source_.correct_keys(stream(), changes, stop);
  ARROW_RETURN_NOT_OK(
      WithContext(is_done.status(), "the keys cannot follow what another engine did to the lake"));
  if (!*is_done) return Status::OK();
  record_.changed_by_others = false;
  record_.followed.reset();
  return source_.catalog.PutTiering(table().id, record_);
}

std::string TieringRounds::DescribeStream(int64_t complete_ms) const {
  return CommittedStream::Of(stream(), complete_ms, EpochsToCommit(stream(), record_.epochs))
      .Encode();
}

Result<bool> TieringRounds::Tier(const BucketOffsets& targets, int64_t started_ms,
                                 const std::atomic<bool>& stop) {
  CommittedOffsets committed{NewId(), progress_.offsets, progress_.absent_rows};
  RoundFeed feed(stream(), source_.dead_letters, source_.clock,
                 {targets, limits_.log_bytes, reseeding_, full_at_}, committed, stop);
  const size_t tasks = feed.TasksFor(source_.writer_pool);
  ARROW_ASSIGN_OR_RAISE(const auto writer, source_.lake->NewWriter(tasks, stop));
  auto memory = MemoryReservation::Wait(MemoryUse::kRounds, feed.MemoryFor(tasks),
                                        [&] { return stop.load(); });
  if (!memory) return CheckNotStopped(stop);
  Status status = feed.Run(*writer, tasks, source_.writer_pool.helpers);
  memory.reset();
  full_at_ = feed.full_at();
  if (!status.ok()) writer->Discard();
  // The changelog keeps a row that the lake cannot hold for good, but the keys lose it once the
  // user has overwritten or deleted it. So after such a row, rounds take the keys until one
  // succeeds.
  const bool was_reseeding = reseeding_;
  if (status.ok() || CodeOf(status) == Code::kInvalid)
    reseeding_ = !status.ok() && stream().key_table;
  if (reseeding_ && !was_reseeding) return true;

  const bool has_more = std::ranges::any_of(targets, [&](const auto& target) {
    return OffsetOf(committed.offsets, target.first) < target.second;
  });
  committed.stream = DescribeStream(has_more ? complete_ms_ : started_ms);
  if (status.ok() && (targets.empty() || committed.offsets != progress_.offsets))
    status = Commit(*writer, committed, started_ms);
  constexpr int kMostStaleRounds = 5;
  stale_rounds_ = CodeOf(status) == Code::kStale ? stale_rounds_ + 1 : 0;
  if (stale_rounds_ > 0 && stale_rounds_ < kMostStaleRounds) return true;
  ARROW_RETURN_NOT_OK(status);
  ARROW_RETURN_NOT_OK(source_.lake->Prepare(stop));
  return has_more;
}

Status TieringRounds::CommitCompaction(LakeCompaction& compaction, int64_t started_ms) {
  if (Status seen = Reconcile(); !seen.ok()) {
    compaction.Discard();
    return seen;
  }
  return Commit(compaction,
                {NewId(), progress_.offsets, progress_.absent_rows + compaction.dropped_rows(),
                 DescribeStream(complete_ms_)},
                started_ms);
}

Result<LakeCleanup> TieringRounds::Expire(const std::set<int64_t>& kept, bool follows_round,
                                          const std::atomic<bool>& stop) {
  // The lake may have been rolled back since it was last loaded, or that load may have failed.
  if (!follows_round) ARROW_RETURN_NOT_OK(Reconcile());
  return source_.lake->Expire(kept, stop);
}

Status TieringRounds::StopIfBroken(const Status& status) const {
  if (CodeOf(status) != Code::kInvariantBroken || stream().buckets.empty()) return status;
  return stream().buckets.begin()->second.log->StopTable(status.message());
}

template <typename Files>
Status TieringRounds::Commit(Files& files, const CommittedOffsets& committed, int64_t started_ms) {
  constexpr int kAttempts = 5;
  const BucketOffsets start = progress_.offsets;
  bool may_have_landed = false;
  const auto give_up = [&](Status cause) {
    if (!may_have_landed) files.Discard();
    return cause;
  };

  for (const auto& [id, bucket] : stream().buckets) {
    const Offset from = OffsetOf(start, id), to = OffsetOf(committed.offsets, id);
    // The rows between would reach the lake a second time.
    if (to < from) {
      return give_up(bucket.log->StopTable(
          fmt::format("a commit would take the lake back from offset {} to {}", from, to)));
    }
  }
  record_.pending = {committed.commit_id, committed.offsets, committed.absent_rows};
  for (const auto& [id, offset] : committed.offsets)
    record_.sent[id] = std::max(record_.sent[id], offset);
  std::erase_if(record_.sent,
                [&](const auto& sent) { return !stream().buckets.contains(sent.first); });
  if (Status noted = source_.catalog.PutTiering(table().id, record_); !noted.ok())
    return give_up(noted);
  Status cause = Error(Code::kStorage, "other writers keep committing to the lake table first");
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    if (source_.clock.NowMs() - started_ms > limits_.age.count()) {
      return give_up(Error(Code::kTimeout,
                           "a round took so long that its files may have been removed as orphans"));
    }
    const auto result = files.Commit(committed);
    if (!result.ok()) return give_up(result.status());
    may_have_landed = may_have_landed || result->outcome != CommitOutcome::kConflict;
    if (!result->cause.ok()) cause = WithContext(result->cause, "cannot commit to the lake");

    // Whatever the answer was, the commit counts only when the lake shows it. If the lake cannot be
    // read, or has moved, the files stay: even a conflict can be our own request, retried.
    ARROW_RETURN_NOT_OK(Reconcile());
    // A compaction leaves the offsets as they were, so its id is the only sign of it.
    if (committed.offsets == start ? last_commit_id_ == committed.commit_id
                                   : progress_.offsets == committed.offsets)
      return Status::OK();
    if (progress_.offsets != start) {
      return Error(Code::kStorage,
                   "the lake's offsets changed during a round, which was abandoned");
    }
  }
  return give_up(cause);
}

}  // namespace tarn
