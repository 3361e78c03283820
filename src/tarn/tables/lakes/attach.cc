#include "tarn/tables/lakes/attach.h"

#include <algorithm>

#include <arrow/record_batch.h>

#include "tarn/base/logging.h"
#include "tarn/lake/files/parquet_reader.h"
#include "tarn/lake/rows/partition_buckets.h"
#include "tarn/lake/rows/row_filter.h"
#include "tarn/model/secrets.h"
#include "tarn/model/table_options.h"
#include "tarn/record/bucketing.h"
#include "tarn/record/key_buckets.h"
#include "tarn/tables/ddl/partition_ddl.h"
#include "tarn/tables/ddl/table_ddl.h"
#include "tarn/tables/lakes/catch_up.h"

namespace tarn {
namespace {

/// A lake table, and the options that name its catalog.
struct LocatedLake {
  Properties stream_bucket;
  LakeContents contents;
};

Result<LocatedLake> FindLake(const Lakes& lakes, const TablePath& path, const Table* existing) {
  Status missing;
  for (const Properties& stream_bucket :
       existing != nullptr ? std::vector{Lakes::LocationOptionsOf(existing->info.descriptor)}
                           : lakes.DefaultLocations()) {
    auto contents = LakeContents::Read(*lakes.CatalogAt(stream_bucket), path);
    if (contents.ok()) return LocatedLake{stream_bucket, *std::move(contents)};
    if (CodeOf(contents.status()) != Code::kTableNotExist) return contents.status();
    missing &= contents.status();
  }
  return missing;
}

/// Fails if the buckets of some of the lake's rows are not those that the definition gives them.
Status CheckBuckets(const TableDescriptor& table, LakeReader& lake, const LakeContents& contents) {
  constexpr size_t kSampledSplits = 16;
  const auto mismatch = [&] {
    return Error(
        Code::kInvalidTable,
        "the lake's rows are not in the buckets that this definition gives them; check its "
        "bucket key, its {} buckets and its '{}'",
        table.bucket_count, table_option::kLakeFormat.key);
  };
  const auto is_beyond = [&](const auto& entry) {
    return entry.first.bucket >= table.bucket_count;
  };
  if (contents.committed && std::ranges::any_of(contents.committed->offsets, is_beyond))
    return mismatch();
  // A log table loses nothing if its later rows go to other buckets than the earlier ones did.
  if (table.schema.primary_key.empty() || !contents.snapshot_id) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const KeyHash hash, KeyHash::For(table));
  ARROW_ASSIGN_OR_RAISE(const auto splits, lake.Plan(*contents.snapshot_id, {}));
  const int column = SystemColumns(table).bucket;
  // Without a lake format, clients disagree on the buckets of some keys.
  const std::optional<KeyBuckets> disputes = KeyBuckets::For(table);
  ARROW_ASSIGN_OR_RAISE(const KeyEncoder encoder, KeyEncoder::ForBucketKey(table));
  std::vector<Datum> values(column);
  std::string key;
  for (size_t i = 0; i < splits.size(); i += splits.size() / kSampledSplits + 1) {
    ARROW_ASSIGN_OR_RAISE(auto reader, splits[i].open());
    ARROW_ASSIGN_OR_RAISE(const RowsPtr sample,
                          ReadParts(std::move(reader), FirstColumns(column + 1))());
    if (sample == nullptr) continue;
    ARROW_ASSIGN_OR_RAISE(const RowBuckets stream_buckets, RowBuckets::Of(*sample, {&column, 1}));
    ARROW_ASSIGN_OR_RAISE(const auto buckets, hash.BucketsOf(*sample));
    for (int64_t row = 0; row < sample->num_rows(); ++row) {
      const BucketNumber stored = stream_buckets[row].second;
      if (stored == buckets[row]) continue;
      for (const int part : encoder.columns()) values[part] = DatumAt(*sample->column(part), row);
      ARROW_RETURN_NOT_OK(encoder.Encode(values, key));
      if (!disputes || !disputes->OfBucketKey(key, stored)) return mismatch();
    }
  }
  return Status::OK();
}

Status CheckCanOpen(const Tables& tables, const TableRecord& table) {
  const TableDescriptor& descriptor = table.info.descriptor;
  ARROW_RETURN_NOT_OK(ValidateDescriptor(descriptor));
  if (descriptor.bucket_count < 1 || descriptor.bucket_count > tables.options().max_buckets) {
    return Error(Code::kTooManyBuckets, "it has {} buckets, and max.bucket.num is {}",
                 descriptor.bucket_count, tables.options().max_buckets);
  }
  ARROW_RETURN_NOT_OK(AutoPartitioning::Of(descriptor));
  return descriptor.schema.primary_key.empty() ? Status::OK() : KeyTable::Make(table, {}).status();
}

/// The table's record, without its id and its progress.
Result<TableRecord> DefineTable(const Tables& tables, const TablePath& path,
                                const LocatedLake& lake,
                                const std::optional<TableDescriptor>& given, Attachment& result) {
  const LakeContents& contents = lake.contents;
  TableRecord table{{path}};
  TableDescriptor& descriptor = table.info.descriptor;
  if (contents.defined) {
    if (given)
      return Error(Code::kInvalid, "the lake carries the table's definition; leave yours out");
    table = contents.defined->table;
    // Any engine can change a table's properties, and a table that cannot be opened stops a start.
    ARROW_RETURN_NOT_OK(
        WithContext(CheckCanOpen(tables, table), "the lake's definition is not valid"));
  } else {
    descriptor = given.value_or(contents.described);
    if (!given) EraseSecrets(descriptor.custom_properties);
    descriptor.properties[std::string(table_option::kLakeEnabled.key)] = "true";
    if (!given && (!descriptor.schema.primary_key.empty() || descriptor.bucket_count == 0)) {
      result.described = descriptor;
      return Error(Code::kInvalidTable,
                   "the lake is from a release that kept no definition in it, and does not tell {}",
                   descriptor.bucket_count == 0 ? "how the stream was partitioned and bucketed"
                                                : "how the table merges rows");
    }
    // A table that was given its lake later hashes without a format, and SHOW CREATE TABLE shows
    // that.
    const bool lacks_format =
        Lakes::HasLakeTable(descriptor) && !table_option::kLakeFormat.IsSet(descriptor.properties);
    Lakes::Unbind(descriptor);
    const TableDescriptor placed{.properties = lake.stream_bucket};
    descriptor.properties.emplace(table_option::kLakeFormat.key, Lakes::FormatOf(placed));
    ARROW_RETURN_NOT_OK(CompleteNewTable(tables, descriptor));
    if (lacks_format) descriptor.properties.erase(std::string(table_option::kLakeFormat.key));
    table.info.created_ms = table.info.modified_ms =
        contents.committed ? contents.committed_ms : tables.deps().clock.NowMs();
  }
  Lakes::Unbind(descriptor);
  descriptor.properties.merge(Properties(lake.stream_bucket));
  table.uuid = tables.deps().random.NextUuid();
  return table;
}

/// What the table is to have, under the ids that it gets here.
struct Recovered {
  std::vector<PartitionRecord> partitions;
  CommittedOffsets committed;
  BucketOffsets origins;
  NamedOffsets scanned;  ///< If the lake has rows of partitions that the table no longer lists.
};

/// Recovers from Tarn's newest commit, which says what its offsets refer to. Dropped partitions
/// count as deleted.
Status RecoverFromMark(const LakeContents& lake, LakeTable& opened, TableRecord& table,
                       Recovered& out) {
  const CommittedStream& stream = *lake.stream;
  out = {stream.partitions, *lake.committed, stream.origins};
  std::erase_if(out.partitions, [](const PartitionRecord& one) { return one.dropped; });
  if (table.info.descriptor.partition_keys.empty()) out.partitions.resize(1);
  LakeRecord& counts = table.lake_record;
  counts.retired_rows = stream.retired_rows;
  counts.purged_rows = stream.purged_rows;
  std::erase_if(out.committed.offsets, [&](const auto& entry) {
    const auto& [id, offset] = entry;
    if (std::ranges::binary_search(out.partitions, id.partition, {}, &PartitionRecord::id))
      return false;
    counts.retired_offsets += offset.value();
    if (id != kRetiredBuckets) counts.retired_rows += offset - OffsetOf(stream.origins, id);
    return true;
  });
  if (counts.retired_offsets == 0) return Status::OK();
  return opened.ScanOffsets().Value(&out.scanned);
}

/// From the rows themselves. Every offset that has no row counts as absent on purpose.
Status RecoverFromRows(const LakeContents& lake, LakeTable& opened, LakeReader& reader,
                       const TableRecord& table, Recovered& out) {
  const TableDescriptor& descriptor = table.info.descriptor;
  const bool is_partitioned = !descriptor.partition_keys.empty();
  if (!is_partitioned) out.partitions.resize(1);
  if (lake.committed && !is_partitioned) {
    out.committed.offsets = lake.committed->offsets;
  } else if (lake.snapshot_id) {
    ARROW_ASSIGN_OR_RAISE(const NamedOffsets scanned, opened.ScanOffsets());
    for (const auto& [stream_bucket, end] : scanned) {
      if (stream_bucket.second >= descriptor.bucket_count)
        return Error(Code::kInvalidTable,
                     "the lake has rows of bucket {}, and the definition has {} buckets",
                     stream_bucket.second, descriptor.bucket_count);
      if (out.partitions.empty() || out.partitions.back().name != stream_bucket.first)
        out.partitions.push_back({PartitionId(std::ssize(out.partitions)), stream_bucket.first});
      out.committed.offsets[{out.partitions.back().id, stream_bucket.second}] = end;
    }
  }
  if (!descriptor.schema.primary_key.empty() || !lake.snapshot_id) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const auto splits, reader.Plan(*lake.snapshot_id, {}));
  out.committed.absent_rows = SumOf(out.committed.offsets);
  for (const LakeSplit& split : splits) out.committed.absent_rows -= split.rows;
  if (lake.committed && lake.committed->absent_rows < 0)
    out.committed.absent_rows = lake.committed->absent_rows;
  return Status::OK();
}

/// Keeps the ids that running clients know, unless one of them has been used here.
Status AssignIds(Catalog& catalog, const LakeContents& lake, TableRecord& table, Recovered& out) {
  std::set<int64_t> known;
  if (lake.defined) known.insert(table.info.id);
  for (const PartitionRecord& partition : out.partitions) {
    if (lake.stream && partition.id != kNoPartition) known.insert(partition.id);
  }
  ARROW_RETURN_NOT_OK(catalog.SkipIds());
  ARROW_ASSIGN_OR_RAISE(const bool keeps, catalog.TakeIds(known));
  ARROW_ASSIGN_OR_RAISE(int64_t next, catalog.NewIds(1 + std::ssize(out.partitions)));
  if (!keeps || !lake.defined) table.info.id = TableId(next++);
  if (keeps && lake.stream) return Status::OK();
  std::map<PartitionId, PartitionId> ids{{kNoPartition, kNoPartition}};
  for (PartitionRecord& partition : out.partitions)
    partition.id = ids.try_emplace(partition.id, next++).first->second;
  for (BucketOffsets* offsets : {&out.committed.offsets, &out.origins}) {
    for (const auto& [id, offset] : std::exchange(*offsets, {})) {
      if (ids.contains(id.partition)) (*offsets)[{ids[id.partition], id.bucket}] = offset;
    }
  }
  return Status::OK();
}

/// Commits a snapshot with no rows, and returns its id.
Result<int64_t> CommitMark(LakeTable& lake, const CommittedOffsets& committed) {
  const std::atomic<bool> stop = false;
  ARROW_RETURN_NOT_OK(lake.Refresh());
  ARROW_ASSIGN_OR_RAISE(const auto writer, lake.NewWriter(1, stop));
  ARROW_RETURN_NOT_OK(writer->task(0).End());
  ARROW_RETURN_NOT_OK(writer->Finish());
  ARROW_ASSIGN_OR_RAISE(const CommitResult result, writer->Commit(committed));
  ARROW_ASSIGN_OR_RAISE(const LakeHistory history, lake.Refresh());
  if (history.committed && history.committed->commit_id == committed.commit_id)
    return history.snapshots.back();
  return result.cause &
         Error(Code::kStorage, "another engine has committed to the lake meanwhile; try again");
}

/// Frees the table's name. If it has rows that the lake lacks, it stays under another name.
Status MoveAside(Tables& tables, Tables::DdlTransaction& ddl, const TablePath& path,
                 const BucketOffsets& untiered, Attachment& result) {
  Catalog& catalog = tables.deps().catalog;
  ARROW_RETURN_NOT_OK(ddl.SetClosing(path, true));
  ARROW_ASSIGN_OR_RAISE(const TablePtr table, ddl.Current(path));
  const auto stream = StreamOf(*table);
  const bool has_rows = std::ranges::any_of(stream->buckets, [&](const auto& entry) {
    return entry.second.Lag(untiered, entry.second.End()) > 0;
  });
  if (!has_rows) return catalog.DropTable(path) & ddl.Align(path);
  TableRecord kept = *table;
  kept.closing = false;
  kept.info.path = KeptPathOf(table->info);
  kept.lake_record = {.origin = untiered};
  Lakes::Unbind(kept.info.descriptor);
  Properties& options = kept.info.descriptor.properties;
  options[std::string(table_option::kLakeEnabled.key)] = "false";
  options[std::string(table_option::kLogTtl.key)] = "0";
  options.erase(std::string(table_option::kAutoPartition.key));
  // Without a lake, a dropped partition would be deleted with its untiered rows.
  for (const auto& [id, partition] : table->partitions) {
    PartitionRecord listed = partition;
    listed.dropped = partition.purged;
    if (partition.dropped) ARROW_RETURN_NOT_OK(catalog.PutPartition(table->info.id, listed));
  }
  result.kept = kept.info.path;
  const Status renamed = catalog.RenameTable(path, kept);
  return renamed & ddl.Align(path);
}

/// `untiered` is given if a table of that name is in the way.
Status MakeFromLake(Tables& tables, const TablePath& path, const LocatedLake& found,
                    const std::optional<TableDescriptor>& given,
                    const std::optional<BucketOffsets>& untiered, Attachment& result) {
  const Tables::Dependencies& deps = tables.deps();
  ARROW_ASSIGN_OR_RAISE(TableRecord table, DefineTable(tables, path, found, given, result));
  const TableDescriptor& descriptor = table.info.descriptor;
  ARROW_RETURN_NOT_OK(deps.lakes.CheckWritable(descriptor));
  const auto catalog = deps.lakes.CatalogAt(found.stream_bucket);
  if (!found.contents.defined) {
    ARROW_RETURN_NOT_OK(CheckBuckets(
        descriptor, *catalog->OpenReader({path, found.contents.uuid, descriptor}), found.contents));
  }
  LakeSource source{path, table.uuid, descriptor};
  ARROW_RETURN_NOT_OK(catalog->TakeOver(source, found.contents.uuid));
  // The lake is read again, since the former owner could commit until the takeover.
  ARROW_ASSIGN_OR_RAISE(const LakeContents lake, LakeContents::Read(*catalog, path));
  if (lake.definition != found.contents.definition)
    return Error(Code::kStale, "its former owner has just changed it; try again");

  const auto reader = catalog->OpenReader(source);
  Recovered recovered;
  {
    const auto opened = catalog->Open(source);
    ARROW_RETURN_NOT_OK(opened->Refresh());
    ARROW_RETURN_NOT_OK(lake.stream ? RecoverFromMark(lake, *opened, table, recovered)
                                    : RecoverFromRows(lake, *opened, *reader, table, recovered));
  }
  ARROW_RETURN_NOT_OK(AssignIds(deps.catalog, lake, table, recovered));
  CommittedOffsets& committed = recovered.committed;
  if (!lake.IsFinal()) {
    Offset highest;
    for (const auto& [id, offset] : committed.offsets) highest = std::max(highest, offset);
    result.resume_offset = table.resume_offset =
        ResumeOffsetFor(table, highest, deps.clock.NowMs());
  }
  if (lake.CompleteUntil() > 0) result.complete_ms = lake.CompleteUntil();

  const LakeRecord& counts = table.lake_record;
  if (counts.retired_offsets > 0)
    committed.offsets[kRetiredBuckets] = Offset(counts.retired_offsets);
  CommittedStream stream{recovered.partitions, recovered.origins, counts.retired_rows,
                         counts.purged_rows, lake.CompleteUntil()};
  if (descriptor.partition_keys.empty()) stream.partitions.clear();
  committed.commit_id = deps.random.NextId();
  committed.stream = stream.Encode();
  source.table_id = table.info.id;
  source.definition = LakeDefinition{table}.Encode();
  ARROW_ASSIGN_OR_RAISE(const int64_t snapshot_id, CommitMark(*catalog->Open(source), committed));
  ARROW_RETURN_NOT_OK(SkipRowIdsOfLake(deps.catalog, table.info, *reader, snapshot_id));

  Tables::DdlTransaction ddl(tables);
  ARROW_RETURN_NOT_OK(ddl.status());
  ARROW_RETURN_NOT_OK(deps.lakes.begun_purges().CheckNone(path));
  if (untiered) ARROW_RETURN_NOT_OK(MoveAside(tables, ddl, path, *untiered, result));
  const Status database = deps.catalog.CreateDatabase(path.database, {});
  if (CodeOf(database) != Code::kDatabaseExists) ARROW_RETURN_NOT_OK(database);
  for (const PartitionRecord& partition : recovered.partitions) {
    ARROW_RETURN_NOT_OK(deps.catalog.PutPartition(
        table.info.id,
        PartitionFromLake(partition, descriptor.bucket_count, recovered.origins, committed.offsets,
                          result.resume_offset.value_or(Offset()))));
  }
  ARROW_RETURN_NOT_OK(
      RetireOtherPartitions(deps.catalog, table.info, recovered.scanned, recovered.partitions));
  const Status added = deps.catalog.AddTable(
      table, {.confirmed = {{snapshot_id, committed.offsets, committed.absent_rows}},
              .sent = committed.offsets});
  ARROW_RETURN_NOT_OK(added & ddl.Align(path));
  LogInfo("attached {} from its lake", path.ToString());
  MaintainPartitions(tables, ddl, path);
  result.outcome = "attached";
  return Status::OK();
}

/// False if the table has diverged from its lake, so that it must be made again.
Result<bool> AgreeInPlace(Tables& tables, const Table& table, const LakeContents& lake,
                          Attachment& result) {
  const TablePath& path = table.info.path;
  if (lake.uuid != table.uuid && lake.uuid != table.lake_record.next_uuid) return false;
  const Status caught_up = CatchUpFromLake(tables, path);
  if (CodeOf(caught_up) == Code::kAlreadyExists) return false;
  ARROW_RETURN_NOT_OK(caught_up);
  ARROW_ASSIGN_OR_RAISE(const int64_t expired, GoOnWithoutExpiredRows(tables, path, lake));
  ARROW_ASSIGN_OR_RAISE(const TablePtr now, tables.Find(path));
  // Only a round finds out whether the keys can take what other engines have done to the lake.
  if (now->HasPrimaryKey() && now->lake &&
      CodeOf(now->lake->tiering->AwaitSync(kAttachRoundTimeout)) == Code::kOffsetOutOfRange)
    return false;
  result.outcome = table.lake ? "attached already" : "tiering is on again";
  if (now->uuid != table.uuid) {
    result = {"caught up", lake.CompleteUntil(), now->resume_offset};
  } else if (expired > 0) {
    result.outcome = fmt::format("goes on without {} rows that had left the log", expired);
  }
  return true;
}

}  // namespace

Result<std::vector<TablePath>> ListLakes(const Tables& tables) {
  std::set<TablePath> paths;
  for (const Properties& stream_bucket : tables.deps().lakes.DefaultLocations()) {
    ARROW_ASSIGN_OR_RAISE(const auto listed, tables.deps().lakes.CatalogAt(stream_bucket)->List());
    paths.insert(listed.begin(), listed.end());
  }
  return std::vector(paths.begin(), paths.end());
}

Status AttachLake(Tables& tables, const TablePath& path,
                  const std::optional<TableDescriptor>& given, bool leaves_dropped,
                  Attachment& result) {
  ARROW_RETURN_NOT_OK(ValidateTablePath(path));
  ARROW_RETURN_NOT_OK(tables.deps().lakes.begun_purges().CheckNone(path));
  const TablePtr existing = tables.Find(path).ValueOr(nullptr);
  if (existing != nullptr && !Lakes::HasLakeTable(existing->info.descriptor)) {
    return Error(
        Code::kTableExists,
        "a table of that name exists, and has no lake; copy its rows to another table, and "
        "drop it first");
  }
  ARROW_ASSIGN_OR_RAISE(LocatedLake lake, FindLake(tables.deps().lakes, path, existing.get()));
  const bool is_dropped = existing == nullptr ? lake.contents.IsFinal() : !existing->lake;
  if (leaves_dropped && is_dropped) {
    result.outcome =
        fmt::format("left alone, as {}; name it to attach it",
                    existing == nullptr ? "it was dropped" : "its tiering is turned off");
    return Status::OK();
  }
  std::optional<BucketOffsets> untiered;
  if (existing != nullptr) {
    ARROW_ASSIGN_OR_RAISE(const bool agrees,
                          AgreeInPlace(tables, *existing, lake.contents, result));
    if (agrees) return Status::OK();
    // That attempt may have turned tiering on, whose round stores the table's definition.
    ARROW_ASSIGN_OR_RAISE(lake, FindLake(tables.deps().lakes, path, existing.get()));
    ARROW_ASSIGN_OR_RAISE(untiered, FindUntieredOffsets(tables, *existing, lake.contents));
  }
  // A table that is in the way still knows the definition that its lake may lack.
  const auto definition = !given && existing != nullptr && !lake.contents.defined
                              ? std::optional(existing->info.descriptor)
                              : given;
  return MakeFromLake(tables, path, lake, definition, untiered, result);
}

}  // namespace tarn
