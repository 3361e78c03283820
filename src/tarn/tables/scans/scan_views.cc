#include "tarn/tables/scans/scan_views.h"

#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/record_batch.h>

#include "tarn/base/text.h"
#include "tarn/lake/rows/row_filter.h"
#include "tarn/model/table_options.h"
#include "tarn/scan/bucket_filters.h"
#include "tarn/scan/union_scan.h"
#include "tarn/tables/scans/key_filter.h"
#include "tarn/tiering/bucket_rows.h"

namespace tarn {
namespace {

/// A snapshot that does not expire while this lives, and the splits of it that a filter needs.
struct PinnedSplits {
  std::shared_ptr<const LakeProgress> progress;
  std::vector<LakeSplit> splits;
};

constexpr Millis kRoundTimeout = std::chrono::seconds(20);

Result<PinnedSplits> PlanLake(const Table::Lake& lake, const Filter& filter, bool holds_log) {
  const auto plan = [&]() -> Result<PinnedSplits> {
    PinnedSplits pinned{lake.tiering->Pin(holds_log)};
    if (const auto id = pinned.progress->snapshot_id)
      ARROW_RETURN_NOT_OK(lake.reader->Plan(*id, filter).Value(&pinned.splits));
    return pinned;
  };
  if (auto pinned = plan(); CodeOf(pinned.status()) != Code::kStale) return pinned;
  // Another engine has expired the snapshot since the last tiering round.
  (void)lake.tiering->AwaitSync(kRoundTimeout);
  return plan();
}

/// See TieringRecord::changed_by_others. It is taken to be so if the catalog cannot tell.
bool IsChangedByOthers(const ViewRead& read) {
  const auto record = read.deps->catalog.GetTiering(read.table->info.id);
  return !record.ok() || record->changed_by_others;
}

/// Has tiering reload the lake if that has moved to `head` since the last round, or if the keys
/// have yet to take its changes. After a failure, nothing that this node has can be trusted to be
/// current.
Status CatchUpWithLake(const ViewRead& read, std::optional<int64_t> head) {
  const Table& table = *read.table;
  TableTiering& tiering = *table.lake->tiering;
  const auto is_current = [&] {
    return tiering.state().progress.snapshot_id == head &&
           !(table.HasPrimaryKey() && IsChangedByOthers(read));
  };
  if (is_current()) return Status::OK();
  const Status synced = tiering.AwaitSync(kRoundTimeout, is_current);
  return synced.ok() || is_current()
             ? Status::OK()
             : WithContext(synced, "its lake has changed since the last round");
}

/// For the views that have nothing but the lake.
Result<PinnedSplits> PlanPresentLake(const ViewRead& read, const Filter& filter) {
  if (read.follows_lake) {
    ARROW_ASSIGN_OR_RAISE(const auto head, read.table->lake->reader->Head());
    ARROW_RETURN_NOT_OK(CatchUpWithLake(read, head));
  }
  return PlanLake(*read.table->lake, filter, false);
}

RowSource Holding(std::shared_ptr<const void> held, RowSource source) {
  return [held = std::move(held), source = std::move(source)] { return source(); };
}

/// Whether the lake's oldest rows lack digits of a column that this scan reads.
bool ReadsRoundedColumn(const ViewRead& read) {
  const std::vector<int> rounded = read.table->lake->reader->RoundedColumns().ValueOr({});
  return std::ranges::find_first_of(read.columns, rounded) != read.columns.end();
}

/// Whether the lake has lost none of the rows that the stream gave it.
bool HasKeptAllRows(const ViewRead& read) {
  return !IsChangedByOthers(read) &&
         !table_option::kPartitionRetention.IsSet(read.table->info.descriptor.properties);
}

/// Whether a scan that leaves the lake out misses nothing, and brings back nothing that was
/// dropped.
bool IsWholeWithoutLake(const ViewRead& read, const TieredStream& stream) {
  const Table& table = *read.table;
  return table.lake_record.retired_rows == table.lake_record.purged_rows && HasKeptAllRows(read) &&
         (table.HasPrimaryKey() || std::ranges::all_of(stream.buckets, [](const auto& entry) {
            return entry.second.log->local_start_offset() <= entry.second.origin;
          }));
}

/// Whether a failure shows that the lake is lost for good. One that only cannot be reached may have
/// lost rows to another engine since it was last seen, so the stream cannot stand in for it.
bool IsLost(const Status& looked) {
  return CodeOf(looked) == Code::kNotFound || CodeOf(looked) == Code::kCorrupt;
}

/// For a table whose tiering is turned off, so that no round sees what others do to its lake.
Result<bool> IsLakeAsItWasLeft(const ViewRead& read) {
  const TableInfo& info = read.table->info;
  const auto head = read.deps->lakes.CatalogOf(info.descriptor)
                        ->OpenReader({info.path, read.table->uuid, info.descriptor, info.id})
                        ->Head();
  if (IsLost(head.status())) return true;
  ARROW_RETURN_NOT_OK(head);
  ARROW_ASSIGN_OR_RAISE(const TieringRecord record, read.deps->catalog.GetTiering(info.id));
  return *head == (record.confirmed ? std::optional(record.confirmed->id) : std::nullopt);
}

/// Null unless the scan can look its rows up. The keys do not have the offsets and times of rows.
std::shared_ptr<const WantedKeys> KeysToLookUp(const ViewRead& read, const TieredStream& stream) {
  const SystemColumns system(read.table->info.descriptor);
  if (stream.key_table == nullptr ||
      std::ranges::any_of(read.columns, [&](int column) { return column > system.bucket; }))
    return nullptr;
  auto wanted = KeysWantedBy(read.filter, *stream.key_table);
  return wanted ? std::make_shared<const WantedKeys>(*std::move(wanted)) : nullptr;
}

/// With no `tiered`, or with `prefers_log`, all that the stream holds.
std::vector<HotBucket> HotBucketsOf(const ViewRead& read,
                                    const std::shared_ptr<const TieredStream>& stream,
                                    const BucketOffsets* tiered, bool as_keys,
                                    bool prefers_log = false) {
  std::vector<HotBucket> buckets;
  std::map<PartitionBucket, size_t> positions;
  const auto wanted = as_keys ? KeysToLookUp(read, *stream) : nullptr;
  for (const auto& [id, bucket] : stream->buckets) {
    const bool has_lake = Lakes::HasLakeTable(read.table->info.descriptor);
    if (bucket.record->purged || (bucket.record->dropped && !has_lake)) continue;
    HotBucket hot{{bucket.partition, id.bucket}};
    const std::optional<Offset> from =
        tiered != nullptr ? std::optional(bucket.NextInLog(*tiered)) : std::nullopt;
    // In a log with no lake, rows that expire before the scan reaches them are no longer part of
    // the table.
    const bool expires = !has_lake || read.table->HasPrimaryKey();
    hot.changes = [stream, id, from, expires, prefers_log, to = bucket.log->durable_offset()] {
      const TieredStream::Bucket& now = stream->buckets.at(id);
      if (from && prefers_log) {
        const Offset first = std::max(now.origin, now.log->local_start_offset());
        return ReadChanges(stream, id, std::min(first, *from), to);
      }
      return ReadChanges(stream, id,
                         from.value_or(expires ? now.log->local_start_offset() : now.origin), to);
    };
    if (as_keys) {
      hot.keys = [stream, id, wanted, now_ms = read.now_ms] {
        return wanted ? LookUpKeys(stream, id, *wanted, now_ms) : ReadKeys(stream, id, now_ms);
      };
      if (tiered == nullptr || stream->NeedsSeed(id, *tiered)) hot.changes = nullptr;
      // In format 1, a partition that had the name of a dropped one replaced that one.
      if (const auto [at, is_new] = positions.emplace(hot.stream_bucket, buckets.size()); !is_new) {
        buckets[at->second] = std::move(hot);
        continue;
      }
    }
    buckets.push_back(std::move(hot));
  }
  return buckets;
}

/// ReadUnion or CountUnion.
using UnionSource = RowSource (*)(UnionScan);

Result<RowSource> ScanTable(const ViewRead& read, UnionSource source_of) {
  const Table& table = *read.table;
  const auto stream = table.lake ? table.lake->stream : StreamOf(table);
  PinnedSplits pinned;
  ARROW_RETURN_NOT_OK(table.CheckCaughtUp());
  if (table.lake) {
    Status usable;
    if (read.follows_lake) {
      const auto head = table.lake->reader->Head();
      const Status known = table.lake->tiering->state().error;
      if (head.ok()) ARROW_RETURN_NOT_OK(CatchUpWithLake(read, *head));
      if (!head.ok() && CodeOf(known) == Code::kFenced) return known;
      if (!head.ok() && !IsLost(head.status())) return head.status();
      usable = head.status();
    }
    if (usable.ok() && IsWholeWithoutLake(read, *stream) && ReadsRoundedColumn(read))
      usable = Error(Code::kStale, "the stream has digits that the lake lacks");
    if (usable.ok() && KeysToLookUp(read, *stream) && IsWholeWithoutLake(read, *stream))
      usable = Error(Code::kStale, "the keys answer sooner than the lake");
    auto planned = usable.ok() ? PlanLake(*table.lake, read.filter, true) : usable;
    if (planned.ok() && planned->progress->dead_letter_rows > 0)
      planned = LakeStatusOf(table).error & Error(Code::kStorage, "some rows are dead letters");
    if (planned.ok())
      pinned = *std::move(planned);
    else if (!IsWholeWithoutLake(read, *stream))
      return planned.status();
  } else if (Lakes::HasLakeTable(table.info.descriptor)) {
    ARROW_ASSIGN_OR_RAISE(const bool is_whole,
                          IsWholeWithoutLake(read, *stream) ? IsLakeAsItWasLeft(read) : false);
    if (!is_whole) {
      return Error(
          Code::kLakeNotConfigured,
          "its tiering is turned off, and its stream alone may differ from what it has with "
          "its lake. Set '{}' to true; `tarn consume` reads the log alone",
          table_option::kLakeEnabled.key);
    }
  }
  const BucketOffsets* tiered = pinned.progress ? &pinned.progress->offsets : nullptr;
  // With partitions, a bucket and an offset do not tell which row of a log one of the lake is.
  const bool prefers_log = tiered != nullptr && !table.HasPrimaryKey() &&
                           table.info.descriptor.partition_keys.empty() &&
                           ReadsRoundedColumn(read) && HasKeptAllRows(read);
  return Holding(
      pinned.progress,
      source_of({.table = table.info.descriptor,
                 .columns = read.columns,
                 .filter = read.filter,
                 .splits = std::move(pinned.splits),
                 .buckets = HotBucketsOf(read, stream, tiered, table.HasPrimaryKey(), prefers_log),
                 .prefers_log = prefers_log}));
}

Result<RowSource> ScanLake(const ViewRead& read, UnionSource source_of) {
  ARROW_ASSIGN_OR_RAISE(PinnedSplits pinned, PlanPresentLake(read, read.filter));
  return Holding(pinned.progress, source_of({read.table->info.descriptor, read.columns, read.filter,
                                             std::move(pinned.splits)}));
}

Result<RowSource> ReadTableView(const ViewRead& read) { return ScanTable(read, ReadUnion); }
Result<RowSource> ReadLakeView(const ViewRead& read) { return ScanLake(read, ReadUnion); }

std::vector<Field> CountColumns(const Table&) { return {{"rows", {TypeKind::kBigInt}}}; }

template <Result<RowSource> (*kScan)(const ViewRead&, UnionSource)>
Result<RowSource> ReadCountView(const ViewRead& read) {
  if (!read.filter.empty()) return Error(Code::kInvalid, "a count takes no filter");
  ViewRead of_rows = read;
  of_rows.columns = {SystemColumns(read.table->info.descriptor).bucket};
  return kScan(of_rows, CountUnion);
}

std::vector<Field> TableViewColumns(const Table& table) {
  return LakeColumns(table.info.descriptor.schema);
}

// The changelog has Fluss's three columns first: the change, the offset and the time.

std::vector<Field> ChangelogColumns(const Table& table) {
  const std::vector<Field> lake = TableViewColumns(table);
  std::vector<Field> columns{{"_change_type", {TypeKind::kString, false}},
                             {"_log_offset", lake.end()[-2].type},
                             {"_commit_timestamp", lake.end()[-1].type}};
  columns.insert(columns.end(), lake.begin(), lake.end() - 2);
  return columns;
}

/// `rows` has one column for each of the view's `columns`, and a stand-in for the change.
Result<RowsPtr> WithChangeNames(const RowsPtr& rows, std::string_view changes,
                                const std::vector<int>& columns) {
  constexpr std::string_view kNames[] = {"insert", "insert", "update_before", "update_after",
                                         "delete"};
  const auto at = std::ranges::find(columns, 0);
  if (at == columns.end()) return rows;
  arrow::StringBuilder names;
  for (int64_t row = 0; row < rows->num_rows(); ++row) {
    const size_t change = changes.empty() ? 0 : static_cast<uint8_t>(changes[row]);
    ARROW_RETURN_NOT_OK(names.Append(kNames[change % std::size(kNames)]));
  }
  ARROW_ASSIGN_OR_RAISE(const auto array, names.Finish());
  return rows->SetColumn(static_cast<int>(at - columns.begin()), arrow::field("", arrow::utf8()),
                         array);
}

/// With `tiered`, only what follows those offsets, and nothing of the lake.
Result<RowSource> ReadChangesAfter(const ViewRead& read, const BucketOffsets* tiered) {
  const Table& table = *read.table;
  const SystemColumns system(table.info.descriptor);
  const auto in_lake = [&](int column) {
    return column <= 1 ? system.offset : column == 2 ? system.timestamp : column - 3;
  };
  ViewRead inner = read;
  inner.columns.clear();
  std::erase_if(inner.filter, [](const Condition& condition) { return condition.column == 0; });
  for (Condition& condition : inner.filter) condition.column = in_lake(condition.column);
  std::vector<int> picked;
  picked.reserve(read.columns.size());
  for (const int column : read.columns)
    picked.push_back(table.HasPrimaryKey() ? in_lake(column)
                                           : PositionIn(inner.columns, in_lake(column)));
  const auto shape = [picked, columns = read.columns](const LakeRows& piece) -> Result<RowsPtr> {
    if (piece.rows == nullptr) return nullptr;
    ARROW_ASSIGN_OR_RAISE(const RowsPtr rows, piece.rows->SelectColumns(picked));
    return WithChangeNames(rows, piece.change_types, columns);
  };
  if (!table.HasPrimaryKey()) {
    ARROW_ASSIGN_OR_RAISE(RowSource rows, ReadTableView(inner));
    return MapRows(std::move(rows), [shape](RowsPtr next) { return shape({std::move(next)}); });
  }
  auto buckets =
      HotBucketsOf(read, table.lake ? table.lake->stream : StreamOf(table), tiered, false);
  const BucketFilters stream_buckets(table.info.descriptor);
  std::erase_if(buckets, [&](const HotBucket& bucket) {
    return !stream_buckets.MayPass(inner.filter, bucket.stream_bucket);
  });
  return ChainRows(
      [buckets = std::move(buckets), shape, next = size_t{0}]() mutable -> Result<RowSource> {
        if (next == buckets.size()) return nullptr;
        return [changes = buckets[next++].changes(), shape]() -> Result<RowsPtr> {
          ARROW_ASSIGN_OR_RAISE(const LakeRows piece, changes());
          return shape(piece);
        };
      });
}

Result<RowSource> ReadChangelogView(const ViewRead& read) {
  return ReadChangesAfter(read, nullptr);
}

// What the lake lacks: a log table's rows, or a primary-key table's changes.

std::vector<Field> UntieredColumns(const Table& table) {
  return table.HasPrimaryKey() ? ChangelogColumns(table) : table.info.descriptor.schema.columns;
}

Result<RowSource> ReadUntieredView(const ViewRead& read) {
  const Table& table = *read.table;
  const auto stream = StreamOf(table);
  const auto pinned = table.lake ? table.lake->tiering->Pin(true) : nullptr;
  BucketOffsets tiered = pinned ? pinned->offsets : BucketOffsets();
  if (!table.lake && Lakes::HasLakeTable(table.info.descriptor)) {
    ARROW_ASSIGN_OR_RAISE(const TieringRecord paused, read.deps->catalog.GetTiering(table.info.id));
    if (paused.confirmed) tiered = paused.confirmed->offsets;
  }
  for (const auto& [id, bucket] : stream->buckets)
    tiered[id] = std::max(tiered[id], bucket.log->local_start_offset());
  ARROW_ASSIGN_OR_RAISE(RowSource rows,
                        table.HasPrimaryKey()
                            ? ReadChangesAfter(read, &tiered)
                            : ReadUnion({table.info.descriptor,
                                         read.columns,
                                         read.filter,
                                         {},
                                         HotBucketsOf(read, stream, &tiered, false)}));
  return Holding(pinned, std::move(rows));
}

Result<RowSource> SourceOfValues(const std::vector<Field>& fields,
                                 const std::vector<std::vector<Datum>>& values,
                                 const std::vector<int>& columns) {
  ARROW_ASSIGN_OR_RAISE(const auto builder, BatchBuilder::Make(ToArrowSchema(fields)));
  for (const std::vector<Datum>& row : values) ARROW_RETURN_NOT_OK(builder->Append(row));
  ARROW_ASSIGN_OR_RAISE(RowsPtr rows, builder->Finish());
  ARROW_ASSIGN_OR_RAISE(rows, rows->SelectColumns(columns));
  return SourceOf({rows});
}

std::vector<Field> SnapshotColumns(const Table&) {
  const DataType count{TypeKind::kBigInt};
  return {{"snapshot_id", count},
          {"parent_id", count},
          {"commit_time", {TypeKind::kTimestampLtz, true, 3}},
          {"operation"},
          {"added_rows", count},
          {"total_rows", count},
          {"total_files", count}};
}

Result<RowSource> ReadSnapshotsView(const ViewRead& read) {
  ARROW_ASSIGN_OR_RAISE(const auto snapshots, read.table->lake->reader->ListSnapshots());
  const auto maybe = [](std::optional<int64_t> value) { return value ? Datum(*value) : Datum(); };
  std::vector<std::vector<Datum>> rows;
  rows.reserve(snapshots.size());
  for (const SnapshotInfo& info : snapshots) {
    rows.push_back({info.id, maybe(info.parent_id), info.time_ms, info.operation,
                    maybe(info.added_rows), maybe(info.total_rows), maybe(info.total_files)});
  }
  return SourceOfValues(SnapshotColumns(*read.table), rows, read.columns);
}

std::vector<Field> LakePartitionColumns(const Table&) {
  const DataType count{TypeKind::kBigInt};
  return {{"partition"}, {"files", count}, {"bytes", count}, {"rows", count}};
}

Result<RowSource> ReadPartitionsView(const ViewRead& read) {
  ARROW_ASSIGN_OR_RAISE(const PinnedSplits pinned, PlanPresentLake(read, {}));
  std::map<std::string, LakeSplit> sums;
  for (const LakeSplit& split : pinned.splits) {
    LakeSplit& sum = sums.try_emplace(split.partition, LakeSplit{.files = 0}).first->second;
    sum.files += split.files;
    sum.bytes += split.bytes;
    sum.rows += split.rows;
  }
  std::vector<std::vector<Datum>> rows;
  rows.reserve(sums.size());
  for (const auto& [name, sum] : sums) rows.push_back({name, sum.files, sum.bytes, sum.rows});
  return SourceOfValues(LakePartitionColumns(*read.table), rows, read.columns);
}

constexpr ScanView kScanViews[] = {
    {"", false, 3, TableViewColumns, ReadTableView},
    {"changelog", false, 1, ChangelogColumns, ReadChangelogView},
    {"untiered", false, 0, UntieredColumns, ReadUntieredView},
    {"lake", true, 0, TableViewColumns, ReadLakeView},
    {"count", false, 0, CountColumns, ReadCountView<ScanTable>},
    {"lake_count", true, 0, CountColumns, ReadCountView<ScanLake>},
    {"snapshots", true, 0, SnapshotColumns, ReadSnapshotsView},
    {"partitions", true, 0, LakePartitionColumns, ReadPartitionsView},
};

}  // namespace

Result<const ScanView*> FindScanView(const Table& table, std::string_view name) {
  const auto* view = std::ranges::find(kScanViews, name, &ScanView::name);
  if (view == std::end(kScanViews)) {
    return Error(
        Code::kInvalid,
        "there is no view {}; a table has changelog, untiered, lake, snapshots and partitions, "
        "and count and lake_count",
        Excerpt(name));
  }
  if (view->needs_lake) ARROW_RETURN_NOT_OK(table.CheckHasLake());
  return view;
}

}  // namespace tarn
