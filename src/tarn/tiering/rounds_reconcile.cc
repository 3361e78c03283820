// How TieringRounds finds how far the lake is, and who has changed it.

#include <algorithm>

#include "tarn/base/logging.h"
#include "tarn/tiering/definition.h"
#include "tarn/tiering/epochs.h"
#include "tarn/tiering/rounds.h"

#include "tarn/store/concurrent_requests.h"

namespace tarn {

Status TieringRounds::Reconcile() {
  Status status = Look();
  has_looked_ = true;
  is_settled_ = is_settled_ && status.ok();
  return status;
}

Status TieringRounds::Look() {
  if (!stream().table.lake_record.next_uuid.empty() && source_.catch_up) return source_.catch_up();
  ARROW_RETURN_NOT_OK(source_.may_write());
  DeadLetters& letters = source_.dead_letters;
  Pending<int64_t> counted(IsRemoteUri(letters.directory()),
                           [&letters] { return letters.CountRows(); });
  const Result<LakeHistory> refreshed = source_.lake->Refresh();
  if (CodeOf(refreshed.status()) == Code::kFenced) return FencedError(table().path);
  // A lake that is ahead of a data directory from a backup may have columns or options that it
  // lacks.
  if (!refreshed.ok() && !has_agreed_ && source_.catch_up && !IsOutage(refreshed.status()))
    (void)source_.catch_up();
  ARROW_RETURN_NOT_OK(refreshed);
  const LakeHistory& history = *refreshed;
  if (history.has_taken_columns && stream().key_table) has_taken_columns_ = true;
  ARROW_ASSIGN_OR_RAISE(record_, source_.catalog.GetTiering(table().id));
  if (unsaved_epochs_) {
    record_.epochs = *unsaved_epochs_;
    if (source_.catalog.PutTiering(table().id, record_).ok()) unsaved_epochs_.reset();
  }
  // These are from before the table was imported into a cluster, whose logs have no epochs.
  if (stream().IsShared()) record_.epochs.clear();
  // A release that wrote committed offsets without the stream's description kept no note of other
  // engines' commits.
  const bool is_unexamined = stream().key_table && !has_agreed_ && !history.snapshots.empty() &&
                             (!history.committed || history.committed->stream.empty());
  if (has_taken_columns_ || is_unexamined) {
    NoteForeignCommit(history);
    ARROW_RETURN_NOT_OK(source_.catalog.PutTiering(table().id, record_));
    has_taken_columns_ = false;
  }
  ARROW_ASSIGN_OR_RAISE(const CommittedOffsets proven, ProveOffsets(history, record_));
  BucketOffsets offsets = stream().Folded(proven.offsets);
  if (proven.stream != committed_stream_) {
    CommittedStream described = CommittedStream::Decode(proven.stream).ValueOr(CommittedStream());
    complete_ms_ = described.complete_ms;
    committed_epochs_ = std::move(described.epochs);
    committed_stream_ = proven.stream;
  }
  ARROW_RETURN_NOT_OK(CheckAgainstLog(history, offsets));
  has_agreed_ = true;
  const bool was_ahead = std::exchange(record_.own_since_ms, std::nullopt).has_value();

  ARROW_ASSIGN_OR_RAISE(const int64_t* count, counted.Await());
  const int64_t dead_letters = *count;
  std::optional<TieringRecord::Commit> confirmed;
  if (!history.snapshots.empty()) {
    confirmed = {history.snapshots.front(), offsets, proven.absent_rows, dead_letters,
                 history.head_sequence};
  }
  const bool has_new_epoch = ConfirmEpochs(committed_epochs_, record_.epochs);
  if (confirmed != record_.confirmed || has_new_epoch || was_ahead) {
    const auto went_back = [&](const auto& before) {
      return OffsetOf(offsets, before.first) < before.second;
    };
    if (record_.confirmed &&
        std::ranges::any_of(stream().Folded(record_.confirmed->offsets), went_back)) {
      LogWarning("the lake of {} has lost rows, to a rollback perhaps; tiering them again",
                 table().path.ToString());
      if (record_.followed) record_.followed = FindBase(history);
    }
    // Paimon gives the ids of snapshots out again after a rollback.
    const auto is_head = [&](const auto& commit) {
      return commit && commit->id == confirmed->id && stream().Folded(commit->offsets) == offsets;
    };
    const bool has_offsets_at_head = history.committed && history.snapshots.size() == 1;
    if (confirmed && !has_offsets_at_head && !is_head(record_.confirmed) &&
        !is_head(record_.pending))
      NoteForeignCommit(history);
    record_.confirmed = confirmed;
    ARROW_RETURN_NOT_OK(source_.catalog.PutTiering(table().id, record_));
  }
  progress_ = {confirmed ? std::optional(confirmed->id) : std::nullopt, std::move(offsets),
               dead_letters, proven.absent_rows};
  last_commit_id_ = proven.commit_id;
  return Status::OK();
}

void TieringRounds::NoteForeignCommit(const LakeHistory& history) {
  if (!std::exchange(record_.changed_by_others, true) && stream().key_table)
    record_.followed = FindBase(history);
}

TieringRecord::Commit TieringRounds::FindBase(const LakeHistory& history) const {
  TieringRecord::Commit seen = record_.confirmed.value_or(TieringRecord::Commit());
  if (!history.committed) return seen;
  // The offsets differ after a rollback, and after a commit that was not seen to land.
  BucketOffsets offsets = stream().Folded(history.committed->offsets);
  if (std::ranges::count(history.snapshots, seen.id) > 0 &&
      stream().Folded(seen.offsets) == offsets)
    return seen;
  return {history.snapshots.back(), std::move(offsets)};
}

Result<CommittedOffsets> TieringRounds::ProveOffsets(const LakeHistory& history,
                                                     const TieringRecord& record) {
  if (history.committed) return *history.committed;
  if (history.snapshots.empty()) return CommittedOffsets();
  // Another engine has expired our snapshots. One that we know may still be named as an ancestor.
  for (const int64_t id : history.snapshots) {
    for (const auto* commit : {&record.confirmed, &record.pending}) {
      if (*commit && (*commit)->id == id)
        return CommittedOffsets{id, (*commit)->offsets, (*commit)->absent_rows};
    }
  }
  ARROW_ASSIGN_OR_RAISE(const NamedOffsets scanned, source_.lake->ScanOffsets());
  BucketOffsets offsets = stream().OffsetsOf(scanned);
  // A bucket's rows end early if its last ones were deleted, which must not bring them back. That
  // is taken for no rollback if the snapshots that are left descend from the one that was
  // confirmed, or if both they and the parent of the oldest can be newer than that.
  const auto& seen = record.confirmed;
  bool follows_seen = seen && seen->sequence > 0 && history.oldest_sequence > seen->sequence;
  if (follows_seen && history.oldest_sequence - seen->sequence == 1)
    ARROW_RETURN_NOT_OK(source_.lake->NamesFileOf(seen->sequence).Value(&follows_seen));
  if (follows_seen) {
    for (const auto& [id, offset] : seen->offsets) {
      if (stream().buckets.contains(id)) offsets[id] = std::max(offsets[id], offset);
    }
  }
  // A row's values name its partition only if its writer sent it there, so offsets that were found
  // by a scan count only if a recorded commit agrees with them.
  const auto agrees = [&](const auto& commit) {
    return commit && stream().Folded(commit->offsets) == offsets;
  };
  // A wrong count of absent rows can only make a replay refuse a hole.
  const auto& witness = agrees(record.pending) ? record.pending : record.confirmed;
  // Changes to keys do no harm when they are tiered twice.
  if (table().descriptor.partition_keys.empty() || stream().key_table || agrees(record.confirmed) ||
      agrees(record.pending))
    return CommittedOffsets{0, std::move(offsets), witness ? witness->absent_rows : 0};
  return Error(Code::kOffsetOutOfRange,
               "another engine has expired Tarn's snapshots, and the lake's rows do not end where "
               "Tarn's last commit did; return the lake table to a snapshot that has all of them");
}

Status TieringRounds::CheckAgainstLog(const LakeHistory& history, const BucketOffsets& offsets) {
  const std::string path = table().path.ToString();
  const auto lake_is_ahead = [&](const std::string& sign) -> Status {
    if (!record_.own_since_ms) {
      record_.own_since_ms = opened_ms_;
      ARROW_RETURN_NOT_OK(source_.catalog.PutTiering(table().id, record_));
    }
    // At the first reconciliation, the cause is a data directory from a backup. Later it is a
    // second writer.
    if (!has_agreed_ && source_.catch_up) return WithContext(source_.catch_up(), sign);
    return Error(Code::kOffsetOutOfRange,
                 "{}, so the data directory is older than the lake, or a copy of it writes there "
                 "too. `tarn lake attach {}` goes on from the lake, and keeps the rows of both",
                 sign, path);
  };
  const auto lake_is_behind = [&](const std::string& sign) {
    return Error(
        Code::kOffsetOutOfRange,
        "{}; return the lake table to a snapshot that has them, or go on without them, and "
        "with all other rows, by `tarn lake attach {}`",
        sign, path);
  };
  const int64_t lacking =
      stream().table.lake_record.retired_offsets - OffsetOf(offsets, kRetiredBuckets).value();
  if (lacking < 0)
    return lake_is_ahead("the lake holds rows of partitions that this log never had");
  for (const auto& [id, bucket] : stream().buckets) {
    if (const Offset tiered = OffsetOf(offsets, id); tiered > OffsetOf(record_.sent, id)) {
      return lake_is_ahead(
          fmt::format("the lake holds {} up to offset {}, but this log has sent it only {}",
                      stream().NameOf(id), tiered, OffsetOf(record_.sent, id)));
    }
  }
  // A commit of this log may have gone as far, and have lost the race with the other one.
  if (history.committed &&
      SharedHistory::Of(stream(), record_, committed_epochs_).IsExceededBy(offsets))
    return lake_is_ahead("the lake holds rows that another copy of this log has taken");
  for (const auto& [id, bucket] : stream().buckets) {
    const Offset next = bucket.NextInLog(offsets), start = bucket.log->local_start_offset();
    if (next < start && bucket.keys == nullptr && !bucket.record->purged) {
      return lake_is_behind(
          fmt::format("the lake lacks offsets {} to {} of {}, which have left the log", next,
                      start - 1, stream().NameOf(id)));
    }
  }
  return lacking == 0 ? Status::OK()
                      : lake_is_behind("the lake lacks rows of partitions that have been dropped");
}

}  // namespace tarn
