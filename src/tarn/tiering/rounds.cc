#include "tarn/tiering/rounds.h"

#include <algorithm>

#include "tarn/base/logging.h"
#include "tarn/tiering/definition.h"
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
  // A log restored from a backup gives old offsets to new rows. Lowering the record now keeps those
  // from passing for tiered once the log has grown past the lake again.
  const BucketOffsets before = record_.sent;
  for (auto& [id, sent] : record_.sent) {
    if (const auto found = stream().buckets.find(id); found != stream().buckets.end()) {
      const TieredStream::Bucket& bucket = found->second;
      sent = std::min(sent, std::max(bucket.End(), bucket.log->floor_offset()));
    }
  }
  return record_.sent == before ? Status::OK() : source_.catalog.PutTiering(table().id, record_);
}

void TieringRounds::UpdateTable(std::shared_ptr<const TieredStream> stream) {
  if (stream == source_.stream) return;
  // In Iceberg's version 3, another engine may have given an added column a value for the old rows.
  const TableInfo& altered = stream->table.info;
  if (altered.schema_id != table().schema_id &&
      Option{"iceberg.format-version"}.Text(altered.descriptor.custom_properties) == "3")
    may_have_defaults_ = stream->key_table != nullptr;
  source_.lake->UpdateTable(stream->table.info.descriptor);
  source_.stream = std::move(stream);
}

BucketOffsets TieringRounds::DurableOffsetsPast(const BucketOffsets& offsets) const {
  BucketOffsets ends;
  for (const auto& [id, bucket] : stream().buckets) {
    const Offset durable = bucket.record->purged ? bucket.End() : bucket.log->durable_offset();
    if (durable > bucket.Next(offsets)) ends[id] = durable;
  }
  return ends;
}

bool TieringRounds::HasPurgesDue() const {
  return std::ranges::any_of(stream().buckets, [&](const auto& entry) {
    const TieredStream::Bucket& bucket = entry.second;
    return bucket.record->purged && bucket.Next(progress_.offsets) < bucket.End();
  });
}

Result<bool> TieringRounds::Run(const std::atomic<bool>& stop, const Purge& purge) {
  const int64_t started_ms = source_.clock.NowMs();
  ARROW_RETURN_NOT_OK(stream().Refresh());
  ARROW_RETURN_NOT_OK(Reconcile());
  // The definition is stored only now, as a data directory that is older than the lake has an older
  // definition too.
  ARROW_RETURN_NOT_OK(Define());
  BucketOffsets targets = DurableOffsetsPast(progress_.offsets);
  ARROW_RETURN_NOT_OK(PurgePartitions(purge, targets));
  // The lake learns of partitions that have come or gone from a commit, which may have no rows.
  // Such a commit also replaces committed offsets that lack the stream's description, which would
  // have the keys compared with the lake at every start.
  const bool may_have_news = !table().descriptor.partition_keys.empty() ||
                             (stream().key_table && committed_stream_.empty());
  const bool has_news = progress_.snapshot_id && may_have_news &&
                        CommittedStream::Of(stream(), complete_ms_).Encode() != committed_stream_;
  if (!targets.empty() || has_news) {
    ARROW_ASSIGN_OR_RAISE(const bool has_more, Tier(targets, started_ms, stop));
    if (has_more) return true;
  }
  ARROW_RETURN_NOT_OK(stream().table.closing ? Define() : CorrectKeys(stop));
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

Status TieringRounds::CorrectKeys(const std::atomic<bool>& stop) {
  if (!stream().key_table || !record_.changed_by_others || !source_.correct_keys)
    return Status::OK();
  const Status corrected = source_.correct_keys(stream(), progress_, stop);
  if (CodeOf(corrected) == Code::kStale) return Status::OK();  // The next round tries again.
  ARROW_RETURN_NOT_OK(
      WithContext(corrected, "the keys cannot follow what another engine did to the lake"));
  record_.changed_by_others = false;
  return source_.catalog.PutTiering(table().id, record_);
}

Result<bool> TieringRounds::Tier(const BucketOffsets& targets, int64_t started_ms,
                                 const std::atomic<bool>& stop) {
  CommittedOffsets committed{NewId(), progress_.offsets, progress_.absent_rows};
  RoundFeed feed(stream(), source_.dead_letters, source_.clock,
                 {targets, limits_.log_bytes, reseeding_, full_at_}, committed, stop);
  const size_t tasks = feed.TasksFor(source_.writer_pool);
  ARROW_ASSIGN_OR_RAISE(const auto writer, source_.lake->NewWriter(tasks, stop));
  Status status = feed.Run(*writer, tasks, source_.writer_pool.helpers);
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
  committed.stream = CommittedStream::Of(stream(), has_more ? complete_ms_ : started_ms).Encode();
  if (status.ok() && (targets.empty() || committed.offsets != progress_.offsets))
    status = Commit(*writer, committed, started_ms);
  constexpr int kMostStaleRounds = 5;
  stale_rounds_ = CodeOf(status) == Code::kStale ? stale_rounds_ + 1 : 0;
  if (stale_rounds_ > 0 && stale_rounds_ < kMostStaleRounds) return true;
  ARROW_RETURN_NOT_OK(status);
  ARROW_RETURN_NOT_OK(source_.lake->Prepare(stop));
  return has_more;
}

Status TieringRounds::Reconcile() {
  Status status = Look();
  has_looked_ = true;
  return status;
}

Status TieringRounds::Look() {
  if (!stream().table.lake_record.next_uuid.empty() && source_.catch_up) return source_.catch_up();
  ARROW_RETURN_NOT_OK(source_.may_write());
  const Result<LakeHistory> refreshed = source_.lake->Refresh();
  if (CodeOf(refreshed.status()) == Code::kFenced) return FencedError(table().path);
  // A lake that is ahead of a data directory from a backup may have columns or options that it
  // lacks.
  if (!refreshed.ok() && !has_agreed_ && source_.catch_up && !IsOutage(refreshed.status()))
    (void)source_.catch_up();
  ARROW_RETURN_NOT_OK(refreshed);
  const LakeHistory& history = *refreshed;
  ARROW_ASSIGN_OR_RAISE(record_, source_.catalog.GetTiering(table().id));
  // A release that wrote committed offsets without the stream's description kept no note of other
  // engines' commits.
  const bool is_unexamined = stream().key_table && !has_agreed_ && !history.snapshots.empty() &&
                             (!history.committed || history.committed->stream.empty());
  if (may_have_defaults_ || is_unexamined) {
    record_.changed_by_others = true;
    ARROW_RETURN_NOT_OK(source_.catalog.PutTiering(table().id, record_));
    may_have_defaults_ = false;
  }
  ARROW_ASSIGN_OR_RAISE(const CommittedOffsets proven, ProveOffsets(history, record_));
  BucketOffsets offsets = stream().Folded(proven.offsets);
  ARROW_RETURN_NOT_OK(CheckAgainstLog(offsets));
  has_agreed_ = true;
  if (std::exchange(record_.own_since_ms, std::nullopt))
    ARROW_RETURN_NOT_OK(source_.catalog.PutTiering(table().id, record_));
  if (proven.stream != committed_stream_) {
    complete_ms_ = CommittedStream::Decode(proven.stream).ValueOr(CommittedStream()).complete_ms;
    committed_stream_ = proven.stream;
  }

  ARROW_ASSIGN_OR_RAISE(const int64_t dead_letters, source_.dead_letters.CountRows());
  std::optional<TieringRecord::Commit> confirmed;
  if (!history.snapshots.empty())
    confirmed = {history.snapshots.front(), offsets, proven.absent_rows, dead_letters};
  if (confirmed != record_.confirmed) {
    const auto went_back = [&](const auto& before) {
      return OffsetOf(offsets, before.first) < before.second;
    };
    if (record_.confirmed &&
        std::ranges::any_of(stream().Folded(record_.confirmed->offsets), went_back)) {
      LogWarning("the lake of {} has lost rows, to a rollback perhaps; tiering them again",
                 table().path.ToString());
    }
    const auto is_head = [&](const auto& commit) { return commit && commit->id == confirmed->id; };
    const bool has_offsets_at_head = history.committed && history.snapshots.size() == 1;
    if (confirmed && !has_offsets_at_head && !is_head(record_.confirmed) &&
        !is_head(record_.pending))
      record_.changed_by_others = true;
    record_.confirmed = confirmed;
    ARROW_RETURN_NOT_OK(source_.catalog.PutTiering(table().id, record_));
  }
  progress_ = {confirmed ? std::optional(confirmed->id) : std::nullopt, std::move(offsets),
               dead_letters, proven.absent_rows};
  last_commit_id_ = proven.commit_id;
  return Status::OK();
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

Status TieringRounds::CheckAgainstLog(const BucketOffsets& offsets) {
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

Status TieringRounds::CommitCompaction(LakeCompaction& compaction, int64_t started_ms) {
  if (Status seen = Reconcile(); !seen.ok()) {
    compaction.Discard();
    return seen;
  }
  return Commit(compaction,
                {NewId(), progress_.offsets, progress_.absent_rows + compaction.dropped_rows(),
                 CommittedStream::Of(stream(), complete_ms_).Encode()},
                started_ms);
}

Status TieringRounds::Expire(const std::set<int64_t>& kept, const std::atomic<bool>& stop) {
  // The lake may have been rolled back since it was last loaded, or that load may have failed.
  ARROW_RETURN_NOT_OK(Reconcile());
  const Status expired = source_.lake->Expire(kept, stop);
  return expired & Reconcile();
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
