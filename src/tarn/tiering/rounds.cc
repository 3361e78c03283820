#include "tarn/tiering/rounds.h"

#include <algorithm>

#include "tarn/base/logging.h"
#include "tarn/tiering/round_feed.h"

namespace tarn {

TieringRounds::TieringRounds(TieringSource source, const Limits& limits)
    : source_(std::move(source)), limits_(limits) {}

Status TieringRounds::Load() {
  ARROW_ASSIGN_OR_RAISE(record_, source_.catalog.GetTiering(table().id));
  if (record_.confirmed)
    progress_ = {record_.confirmed->id, record_.confirmed->offsets,
                 record_.confirmed->set_aside_rows, record_.confirmed->absent_rows};
  // A cluster's log has no backup of its own, and its store may be slow to answer.
  if (stream().IsShared()) return Status::OK();
  // If this fails, so does the first round, which reports it.
  progress_.set_aside_rows = source_.set_aside.CountRows().ValueOr(progress_.set_aside_rows);
  // A log restored from a backup gives old offsets to new rows. Lowering the record now keeps those
  // from passing for tiered once the log has grown past the lake again.
  const BucketOffsets before = record_.sent;
  for (auto& [id, sent] : record_.sent) {
    if (const auto found = stream().buckets.find(id); found != stream().buckets.end()) {
      sent = std::min(sent, found->second.log->durable_offset());
    }
  }
  return record_.sent == before ? Status::OK() : source_.catalog.PutTiering(table().id, record_);
}

void TieringRounds::Follow(std::shared_ptr<const TieredStream> stream) {
  if (stream == source_.stream) return;
  source_.lake->Follow(stream->table.info.descriptor);
  source_.stream = std::move(stream);
}

BucketOffsets TieringRounds::DurableOffsetsPast(const BucketOffsets& offsets) const {
  BucketOffsets ends;
  for (const auto& [id, bucket] : stream().buckets) {
    if (const int64_t durable = bucket.log->durable_offset(); durable > bucket.Next(offsets))
      ends[id] = durable;
  }
  return ends;
}

Result<bool> TieringRounds::Run(const std::atomic<bool>& stop) {
  const int64_t started_ms = source_.clock.NowMs();
  ARROW_RETURN_NOT_OK(stream().Refresh());
  ARROW_RETURN_NOT_OK(Reconcile());
  const BucketOffsets targets = DurableOffsetsPast(progress_.offsets);
  if (targets.empty()) return false;

  LakeMark mark{NewId(), progress_.offsets, progress_.absent_rows};
  RoundFeed feed(stream(), source_.set_aside, source_.clock,
                 {targets, limits_.log_bytes, reseeding_, full_at_}, mark, stop);
  const size_t lanes = feed.LanesFor(source_.crew);
  ARROW_ASSIGN_OR_RAISE(const auto writer, source_.lake->NewWriter(lanes, stop));
  Status status = feed.Run(*writer, lanes, source_.crew.helpers);
  full_at_ = feed.full_at();
  if (!status.ok()) writer->Discard();
  // The keys will be rid of a row that the lake cannot hold once it is mended. The changelog never
  // is.
  if (status.ok() || CodeOf(status) == Code::kInvalid)
    reseeding_ = !status.ok() && stream().key_table;
  if (status.ok() && mark.offsets != progress_.offsets) status = Commit(*writer, mark, started_ms);
  constexpr int kMostStaleRounds = 5;
  stale_rounds_ = CodeOf(status) == Code::kStale ? stale_rounds_ + 1 : 0;
  if (stale_rounds_ > 0 && stale_rounds_ < kMostStaleRounds) return true;
  ARROW_RETURN_NOT_OK(status);
  ARROW_RETURN_NOT_OK(source_.lake->Prepare(stop));
  return std::ranges::any_of(targets, [&](const auto& target) {
    return OffsetOf(mark.offsets, target.first) < target.second;
  });
}

Status TieringRounds::Reconcile() {
  ARROW_RETURN_NOT_OK(source_.may_write());
  ARROW_ASSIGN_OR_RAISE(const LakeHistory history, source_.lake->Refresh());
  ARROW_ASSIGN_OR_RAISE(record_, source_.catalog.GetTiering(table().id));
  ARROW_ASSIGN_OR_RAISE(const LakeMark proven, ProveMark(history, record_));
  BucketOffsets offsets = stream().Folded(proven.offsets);
  ARROW_RETURN_NOT_OK(CheckAgainstLog(offsets));

  ARROW_ASSIGN_OR_RAISE(const int64_t set_aside, source_.set_aside.CountRows());
  std::optional<TieringRecord::Commit> confirmed;
  if (!history.snapshots.empty())
    confirmed = {history.snapshots.front(), offsets, proven.absent_rows, set_aside};
  if (confirmed != record_.confirmed) {
    const auto went_back = [&](const auto& before) {
      return OffsetOf(offsets, before.first) < before.second;
    };
    if (record_.confirmed &&
        std::ranges::any_of(stream().Folded(record_.confirmed->offsets), went_back)) {
      LogWarning("the lake of {} has lost rows, to a rollback perhaps; tiering them again",
                 table().path.ToString());
    }
    record_.confirmed = confirmed;
    ARROW_RETURN_NOT_OK(source_.catalog.PutTiering(table().id, record_));
  }
  progress_ = {confirmed ? std::optional(confirmed->id) : std::nullopt, std::move(offsets),
               set_aside, proven.absent_rows};
  last_commit_id_ = proven.commit_id;
  return Status::OK();
}

Result<LakeMark> TieringRounds::ProveMark(const LakeHistory& history, const TieringRecord& record) {
  if (history.mark) return *history.mark;
  if (history.snapshots.empty()) return LakeMark();
  // Another engine has expired our snapshots. One that we know may still be named as an ancestor.
  for (const int64_t id : history.snapshots) {
    for (const auto* commit : {&record.confirmed, &record.pending}) {
      if (*commit && (*commit)->id == id)
        return LakeMark{id, (*commit)->offsets, (*commit)->absent_rows};
    }
  }
  ARROW_ASSIGN_OR_RAISE(const NamedOffsets scanned, source_.lake->ScanOffsets());
  BucketOffsets offsets = stream().OffsetsOf(scanned);
  // A row's values name its partition only if its writer sent it there, so they need a witness.
  const auto agrees = [&](const auto& commit) {
    return commit && stream().Folded(commit->offsets) == offsets;
  };
  // A wrong count of absent rows can only make a replay refuse a hole.
  const auto& witness = agrees(record.pending) ? record.pending : record.confirmed;
  // Changes to keys do no harm when they are tiered twice.
  if (table().descriptor.partition_keys.empty() || stream().key_table || agrees(record.confirmed) ||
      agrees(record.pending))
    return LakeMark{0, std::move(offsets), witness ? witness->absent_rows : 0};
  return Error(Code::kOffsetOutOfRange,
               "another engine has expired Tarn's snapshots, and the lake's rows do not end where "
               "Tarn's last commit did; return the lake table to a snapshot that has all of them");
}

Status TieringRounds::CheckAgainstLog(const BucketOffsets& offsets) const {
  constexpr std::string_view kIfAhead =
      "If the data directory was restored from an older backup than the lake, return the lake "
      "table "
      "to a snapshot from before that backup";
  constexpr std::string_view kIfBehind = "return the lake table to a snapshot that has them";
  for (const auto& [id, bucket] : stream().buckets) {
    if (const int64_t tiered = OffsetOf(offsets, id); tiered > OffsetOf(record_.sent, id)) {
      return Error(Code::kOffsetOutOfRange,
                   "the lake holds {} up to offset {}, but this log has sent it only {}. {}",
                   stream().NameOf(id), tiered, OffsetOf(record_.sent, id), kIfAhead);
    }
    if (const int64_t start = bucket.log->local_start_offset();
        bucket.Next(offsets) < start && bucket.keys == nullptr) {
      return Error(Code::kOffsetOutOfRange,
                   "the lake lacks offsets {} to {} of {}, which have left the log; {}",
                   bucket.Next(offsets), start - 1, stream().NameOf(id), kIfBehind);
    }
  }
  const int64_t lacking =
      stream().table.lake_record.retired_offsets - OffsetOf(offsets, kRetiredBuckets);
  if (lacking < 0) {
    return Error(Code::kOffsetOutOfRange,
                 "the lake holds rows of partitions that this log never had. {}", kIfAhead);
  }
  return lacking == 0
             ? Status::OK()
             : Error(Code::kOffsetOutOfRange,
                     "the lake lacks rows of partitions that have been dropped; {}", kIfBehind);
}

Status TieringRounds::CommitCompaction(LakeCompaction& compaction, int64_t started_ms) {
  if (Status seen = Reconcile(); !seen.ok()) {
    compaction.Discard();
    return seen;
  }
  return Commit(compaction,
                {NewId(), progress_.offsets, progress_.absent_rows + compaction.dropped_rows()},
                started_ms);
}

Status TieringRounds::Expire(const std::set<int64_t>& kept, const std::atomic<bool>& stop) {
  // Since the last look, the lake may have been rolled back, or that look may have failed.
  ARROW_RETURN_NOT_OK(Reconcile());
  const Status expired = source_.lake->Expire(kept, stop);
  return expired & Reconcile();
}

template <typename Files>
Status TieringRounds::Commit(Files& files, const LakeMark& mark, int64_t started_ms) {
  constexpr int kAttempts = 5;
  const BucketOffsets start = progress_.offsets;
  bool may_have_landed = false;
  const auto give_up = [&](Status cause) {
    if (!may_have_landed) files.Discard();
    return cause;
  };

  record_.pending = {mark.commit_id, mark.offsets, mark.absent_rows};
  for (const auto& [id, offset] : mark.offsets)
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
    const auto result = files.Commit(mark);
    if (!result.ok()) return give_up(result.status());
    may_have_landed = may_have_landed || result->outcome != CommitOutcome::kConflict;
    if (!result->cause.ok()) cause = WithContext(result->cause, "cannot commit to the lake");

    // Whatever the answer was, the commit counts only when the lake shows it. If the lake cannot
    // be read, or has moved, the files stay: even a conflict can be our own request, repeated.
    ARROW_RETURN_NOT_OK(Reconcile());
    // A compaction leaves the offsets as they were, so its id is the only sign of it.
    if (mark.offsets == start ? last_commit_id_ == mark.commit_id
                              : progress_.offsets == mark.offsets)
      return Status::OK();
    if (progress_.offsets != start) {
      return Error(Code::kStorage,
                   "the lake's offsets changed during a round, which was abandoned");
    }
  }
  return give_up(cause);
}

}  // namespace tarn
