#include "tarn/tables/ddl/table_ddl.h"

#include "tarn/base/logging.h"
#include "tarn/model/table_options.h"
#include "tarn/tables/ddl/lake_purge.h"
#include "tarn/tables/ddl/partition_ddl.h"
#include "tarn/tables/lakes/lake_keys.h"
#include "tarn/tiering/definition.h"

namespace tarn {
namespace {

/// What Fluss's coordinator gives a primary-key table.
Status CompleteKeys(TableDescriptor& table) {
  using namespace table_option;
  Schema& schema = table.schema;

  if (schema.primary_key.empty()) return Status::OK();
  if (kLogFormat.Text(table.properties) == "indexed" &&
      kKvFormat.Text(table.properties) == "compacted") {
    return Error(Code::kInvalidConfig,
                 "a primary-key table with COMPACTED rows needs an ARROW or COMPACTED log");
  }
  for (Field& column : schema.columns) {
    if (std::ranges::count(schema.primary_key, column.name) > 0) column.type.nullable = false;
  }
  if (table.bucket_keys.empty()) table.bucket_keys = StoredKeyOf(table);
  if (kMergeEngine.IsSet(table.properties)) table.properties.emplace(kDeleteBehavior.key, "ignore");

  return Status::OK();
}

}  // namespace

Status CompleteNewTable(const Tables& tables, TableDescriptor& table) {
  const Tables::Options& options = tables.options();
  ARROW_RETURN_NOT_OK(ValidateDescriptor(table));
  ARROW_RETURN_NOT_OK(CompleteKeys(table));
  if (!table.schema.primary_key.empty())
    table.properties.emplace(table_option::kKvFormatVersion.key, "2");
  if (table.bucket_count == 0) table.bucket_count = options.default_buckets;
  if (table.bucket_count > options.max_buckets) {
    return Error(Code::kTooManyBuckets, "{} buckets are more than max.bucket.num, which is {}",
                 table.bucket_count, options.max_buckets);
  }
  table.schema.AssignFieldIds();
  table.properties.emplace(table_option::kReplicationFactor.key,
                           table_option::kReplicationFactor.fallback);
  AutoPartitioning::Complete(table);
  ARROW_RETURN_NOT_OK(AutoPartitioning::Of(table));
  ARROW_RETURN_NOT_OK(tables.deps().lakes.BindNew(table));
  if (table.schema.primary_key.empty()) return Status::OK();
  return Recode(KeyEncoder::ForPrimaryKey(table).status(), Code::kInvalidTable,
                "set 'table.kv.format-version' to 2 for this primary key");
}

namespace {

/// Fails if the table's lake does not answer. It comes before the DDL transaction begins, since all
/// DDL and the writers that need a new partition would wait behind a store that hangs.
///
/// It also waits for a purge of that name. If that fails, what it has left speaks for itself.
Status ReachLake(Tables& tables, const TablePath& path, const TableDescriptor& table) {
  if (!Lakes::HasLakeTable(table)) return Status::OK();
  (void)FinishPurges(tables, path);
  const Status looked =
      tables.deps().lakes.CatalogOf(table)->OpenReader({path, "", table})->ListSnapshots().status();
  return IsOutage(looked) ? looked : Status::OK();
}

// These two check the lake ahead of time, on a copy of the definition. Only what is worked out
// inside the DDL transaction counts, as the table and the cluster's settings may change until then.

Status ReachLakeOfNew(Tables& tables, const TablePath& path, TableDescriptor pending_commit) {
  if (tables.Find(path).ok()) return Status::OK();
  ARROW_RETURN_NOT_OK(CompleteNewTable(tables, pending_commit));
  return ReachLake(tables, path, pending_commit);
}

Status ReachLakeOfAltered(Tables& tables, const TablePath& path, const TableChange& change) {
  const TablePtr seen = tables.Find(path).ValueOr(nullptr);
  if (seen == nullptr || seen->lake) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(TableDescriptor pending_commit, Altered(seen->info.descriptor, change));
  if (!table_option::kLakeEnabled.Flag(pending_commit.properties)) return Status::OK();
  ARROW_RETURN_NOT_OK(tables.deps().lakes.BindAltered(seen->info.descriptor, pending_commit));
  return ReachLake(tables, path, pending_commit);
}

/// This runs before the DDL transaction begins, as it may wait for a catalog.
Status CheckLakeTakesColumns(const Tables& tables, const TablePath& path,
                             const TableChange& change) {
  const TablePtr seen = tables.Find(path).ValueOr(nullptr);
  if (seen == nullptr || !Lakes::HasLakeTable(seen->info.descriptor)) return Status::OK();
  const TableDescriptor& descriptor = seen->info.descriptor;
  return tables.deps()
      .lakes.CatalogOf(descriptor)
      ->CheckNewColumns({path, seen->uuid, descriptor}, change.added_columns);
}

/// Gives a table that has no lake a new one, for the rows that its log still holds.
Status StartLake(const Tables& tables, const Table& table, TableRecord& next) {
  ARROW_RETURN_NOT_OK(tables.deps().lakes.begun_purges().CheckNone(table.info.path));
  next.uuid = tables.deps().random.NextUuid();
  next.lake_record = {};
  if (table.key_table && !table.partitions.empty())
    next.lake_record.last_seeded = table.partitions.rbegin()->first;
  for (const auto& [id, partition] : table.partitions) {
    for (const auto& log : partition.logs) {
      const Offset start = partition.dropped ? log->end_offset()
                           : table.key_table ? Offset()
                                             : log->local_start_offset();
      if (start > 0) next.lake_record.origin[log->key().id] = start;
    }
  }
  const TableInfo& info = next.info;
  return tables.deps()
      .lakes.CatalogOf(info.descriptor)
      ->Create({.path = info.path,
                .uuid = next.uuid,
                .descriptor = info.descriptor,
                .definition = LakeDefinition{next}.Encode()});
}

Status AlterLake(Tables& tables, Tables::DdlTransaction& ddl, const Table& table,
                 TableRecord& next) {
  const Lakes& lakes = tables.deps().lakes;
  const TableDescriptor& before = table.info.descriptor;
  TableDescriptor& after = next.info.descriptor;
  ARROW_RETURN_NOT_OK(lakes.BindAltered(before, after));
  if (Lakes::HasLakeTable(before)) {
    ARROW_ASSIGN_OR_RAISE(const LakeLayout old_layout, lakes.CatalogOf(before)->Plan(before));
    ARROW_ASSIGN_OR_RAISE(const LakeLayout layout, lakes.CatalogOf(after)->Plan(after));
    if (Lakes::FormatOf(before) == "paimon" &&
        (layout.partition_spec != old_layout.partition_spec || layout.mode != old_layout.mode)) {
      return Error(
          Code::kInvalidAlter,
          "a Paimon table's partitions and buckets cannot change, as its rows are placed by "
          "them. Create a table that is laid out as you want, and fill it with `INSERT INTO "
          "new_table "
          "FROM {}`",
          table.info.path.ToString());
    }
    if (layout.partition_spec != old_layout.partition_spec) next.lake_record.reshaped = true;
  }
  const bool is_on = table_option::kLakeEnabled.Flag(after.properties);
  for (const auto& [id, partition] : table.partitions) {
    if (!table.lake || is_on || partition.purged) continue;
    ARROW_RETURN_NOT_OK(Recode(AwaitKeys(partition, Millis(0)), Code::kInvalidAlter,
                               "tiering cannot be turned off yet"));
  }
  if (table.lake || !is_on) return Status::OK();
  ARROW_RETURN_NOT_OK(ddl.AwaitLastRound(table.info.path));
  ARROW_RETURN_NOT_OK(ddl.HoldLog(table));
  if (!Lakes::HasLakeTable(before)) return StartLake(tables, table, next);
  return Recode(ddl.CheckLakeCanResume(table), Code::kInvalidAlter, "tiering cannot go on");
}

Status DropStream(Tables& tables, Tables::DdlTransaction& ddl, const TablePath& path) {
  ARROW_RETURN_NOT_OK(ddl.status());
  const Status dropped = tables.deps().catalog.DropTable(path);
  ARROW_RETURN_NOT_OK(dropped & ddl.Align(path));
  LogInfo("dropped table {}", path.ToString());
  return ddl.ClearTombstones();
}

Status CheckMayDropLake(const Lakes& lakes, const Table& table) {
  const TableInfo& info = table.info;
  ARROW_RETURN_NOT_OK(lakes.CheckWritable(info.descriptor));
  const Status status = lakes.CatalogOf(info.descriptor)->CheckDroppable(info.path, table.uuid);
  if (CodeOf(status) == Code::kFenced)
    return Recode(FencedError(info.path), Code::kInvalidTable, "nothing is deleted");
  return CodeOf(status) == Code::kTableNotExist ? Status::OK() : status;
}

constexpr Millis kLastRoundTimeout = std::chrono::seconds(10);

/// Refuses a drop that would lose rows, if `synced` says that they cannot be tiered.
Status CheckNothingIsLost(const Table& table, const Status& synced) {
  const int64_t rows = synced.ok() ? 0 : UntieredRowsOf(table);
  if (rows == 0) return Status::OK();
  return Error(Code::kInvalidTable,
               "{0} is not dropped, as its lake lacks {1} acknowledged {2}: {3}. Fix that, and "
               "drop it again. To give them up, first turn its tiering off with `ALTER TABLE {0} "
               "SET ('{4}' = 'false')`",
               table.info.path.ToString(), rows, table.HasPrimaryKey() ? "changes" : "rows",
               synced.message(), table_option::kLakeEnabled.key);
}

/// Tiers a table's backlog before the DDL transaction begins. False if the lake does not work,
/// though it lacks no row.
Result<bool> TierBeforeDrop(const Tables& tables, const TablePath& path) {
  const TablePtr table = tables.Find(path).ValueOr(nullptr);
  if (table == nullptr || !table->lake) return true;
  const Status synced = table->lake->tiering->AwaitSync(kLastRoundTimeout);
  ARROW_RETURN_NOT_OK(table->Refresh());
  ARROW_RETURN_NOT_OK(CheckNothingIsLost(*table, synced));
  return synced.ok();
}

/// Stops the table's writes and tiers its last rows, or else lets it go on as it was.
Status CloseAndDrop(Tables& tables, Tables::DdlTransaction& ddl, const TablePath& path,
                    bool lake_works) {
  const auto close = [&]() -> Status {
    ARROW_RETURN_NOT_OK(ddl.SetClosing(path, true));
    ARROW_ASSIGN_OR_RAISE(const TablePtr table, ddl.Current(path));
    if (!table->lake || (!lake_works && UntieredRowsOf(*table) == 0)) return Status::OK();
    return CheckNothingIsLost(*table, table->lake->tiering->AwaitSync(kLastRoundTimeout));
  };
  if (const TablePtr table = tables.Find(path).ValueOr(nullptr); table != nullptr && table->lake) {
    if (const Status closed = close(); !closed.ok()) return closed & ddl.SetClosing(path, false);
  }
  return DropStream(tables, ddl, path);
}

/// What a dropped table has left where new lake tables go, in either format. If there is none, a
/// catalog may still have an earlier purge to finish.
std::vector<BegunPurge> FindLeftovers(const Lakes& lakes, const TablePath& path) {
  std::vector<BegunPurge> candidates;
  for (Properties& location_options : lakes.DefaultLocations()) {
    const auto found = lakes.CatalogAt(location_options)->Inspect(path);
    candidates.push_back({0, path, found.ok() ? found->uuid : "", std::move(location_options)});
    if (CodeOf(found.status()) != Code::kTableNotExist) return {std::move(candidates.back())};
  }
  return candidates;
}

/// The part of DropLake that changes the catalog. With `is_checked`, its lake is known to allow
/// that. It returns the purge of the table's lake, if it had one.
Result<std::optional<BegunPurge>> LetGoOfLake(Tables& tables, Tables::DdlTransaction& ddl,
                                              const Table& table, bool is_checked,
                                              bool with_stream) {
  const TablePath& path = table.info.path;
  const bool owned = Lakes::HasLakeTable(table.info.descriptor);
  if (owned && !is_checked) ARROW_RETURN_NOT_OK(CheckMayDropLake(tables.deps().lakes, table));
  if (with_stream) {
    ARROW_RETURN_NOT_OK(DropStream(tables, ddl, path));
  } else if (owned && table.lake) {
    return Error(
        Code::kInvalidTable,
        "{0} is being tiered. Drop both with `DROP TABLE {0} PURGE`, or first stop tiering with "
        "`ALTER TABLE {0} SET ('{1}' = 'false')`",
        path.ToString(), table_option::kLakeEnabled.key);
  } else if (owned) {
    ARROW_RETURN_NOT_OK(ddl.AwaitLastRound(path));
    TableRecord next = table;
    Lakes::Unbind(next.info.descriptor);
    next.lake_record = {};
    const Status stored = tables.deps().catalog.PutTable(next);
    ARROW_RETURN_NOT_OK(stored & ddl.Align(path));
  }
  if (!owned) return std::nullopt;
  return BegunPurge{0, path, table.uuid, Lakes::LocationOptionsOf(table.info.descriptor)};
}

/// Notes the purge, and runs it once the transaction has ended.
Status RunPurge(Tables& tables, std::optional<Tables::DdlTransaction>& ddl, BegunPurge purge) {
  const Lakes& lakes = tables.deps().lakes;
  ARROW_RETURN_NOT_OK(ddl->AwaitLastRound(purge.path));
  purge.id = tables.deps().random.NextId();
  // A full disk must not keep a table from being dropped, so other DDL then waits for all of it.
  if (!lakes.begun_purges().Save(purge).ok()) {
    (void)lakes.begun_purges().Remove(purge);
    return lakes.CatalogAt(purge.location_options)->Drop(purge.path, purge.uuid);
  }
  ddl.reset();
  return FinishPurge(tables, purge);
}

Status DropLeftover(Tables& tables, const TablePath& path) {
  Status missing;
  for (const BegunPurge& leftover : FindLeftovers(tables.deps().lakes, path)) {
    std::optional<Tables::DdlTransaction> ddl(std::in_place, tables);
    ARROW_RETURN_NOT_OK(ddl->Align(path));
    if (const auto table = tables.Find(path);
        table.ok() && Lakes::HasLakeTable((*table)->info.descriptor))
      return Error(Code::kInvalidTable, "{} has been given a lake meanwhile", path.ToString());
    Status dropped = RunPurge(tables, ddl, leftover);
    if (CodeOf(dropped) != Code::kTableNotExist) return dropped;
    missing &= dropped;
  }
  return missing;
}

}  // namespace

Status CreateTable(Tables& tables, const TablePath& path, TableDescriptor descriptor) {
  const Tables::Dependencies& deps = tables.deps();
  ARROW_RETURN_NOT_OK(ValidateTablePath(path));
  ARROW_RETURN_NOT_OK(ReachLakeOfNew(tables, path, descriptor));
  // The DDL transaction also keeps the cluster's lake format from changing.
  Tables::DdlTransaction ddl(tables);
  ARROW_RETURN_NOT_OK(CompleteNewTable(tables, descriptor));
  ARROW_RETURN_NOT_OK(deps.catalog.GetDatabase(path.database));
  ARROW_RETURN_NOT_OK(ddl.Align(path));
  if (tables.Find(path).ok())
    return Error(Code::kTableExists, "table {} already exists", path.ToString());
  // The lake comes first. After a crash between the two, it is empty and is taken over.
  ARROW_ASSIGN_OR_RAISE(const TableId id, deps.catalog.NewId<TableId>());
  const int64_t now = deps.clock.NowMs();
  const TableRecord record{{path, id, SchemaId(1), descriptor, now, now}, deps.random.NextUuid()};
  if (Lakes::HasLakeTable(descriptor)) {
    ARROW_RETURN_NOT_OK(deps.lakes.begun_purges().CheckNone(path));
    ARROW_RETURN_NOT_OK(deps.lakes.CatalogOf(descriptor)
                            ->Create({.path = path,
                                      .uuid = record.uuid,
                                      .descriptor = descriptor,
                                      .definition = LakeDefinition{record}.Encode()}));
  }
  const Status created = deps.catalog.AddTable(record, {});
  ARROW_RETURN_NOT_OK(created & ddl.Align(path));
  LogInfo("created table {}", path.ToString());
  MaintainPartitions(tables, ddl, path);
  return Status::OK();
}

Status AlterTable(Tables& tables, const TablePath& path, const TableChange& change) {
  ARROW_RETURN_NOT_OK(ReachLakeOfAltered(tables, path, change));
  ARROW_RETURN_NOT_OK(CheckLakeTakesColumns(tables, path, change));
  Tables::DdlTransaction ddl(tables);
  ARROW_ASSIGN_OR_RAISE(const TablePtr table, ddl.Current(path));
  TableRecord next = *table;
  TableDescriptor& descriptor = next.info.descriptor;
  ARROW_ASSIGN_OR_RAISE(descriptor, Altered(descriptor, change));
  ARROW_RETURN_NOT_OK(CompleteKeys(descriptor));
  AutoPartitioning::Complete(descriptor);
  ARROW_RETURN_NOT_OK(AutoPartitioning::Of(descriptor));
  if (!change.added_columns.empty()) {
    next.earlier_widths.push_back(table->info.descriptor.schema.columns.size());
    ++next.info.schema_id;
  }
  next.info.modified_ms = tables.deps().clock.NowMs();
  ARROW_RETURN_NOT_OK(AlterLake(tables, ddl, *table, next));
  const Status stored = tables.deps().catalog.PutTable(next);
  ARROW_RETURN_NOT_OK(stored & ddl.Align(path));
  LogInfo("altered table {}", path.ToString());
  MaintainPartitions(tables, ddl, path);
  return Status::OK();
}

Status DropTable(Tables& tables, const TablePath& path) {
  ARROW_ASSIGN_OR_RAISE(const bool lake_works, TierBeforeDrop(tables, path));
  Tables::DdlTransaction ddl(tables);
  return CloseAndDrop(tables, ddl, path, lake_works);
}

Status DropDatabase(Tables& tables, const std::string& name, bool cascade) {
  if (name == kDefaultDatabase) {
    return Error(Code::kInvalidDatabase, "the default database, {}, cannot be dropped", name);
  }
  std::set<TablePath> with_broken_lakes;
  for (const TablePtr& table : tables.All()) {
    if (!cascade || table->info.path.database != name) continue;
    ARROW_ASSIGN_OR_RAISE(const bool lake_works, TierBeforeDrop(tables, table->info.path));
    if (!lake_works) with_broken_lakes.insert(table->info.path);
  }
  Tables::DdlTransaction ddl(tables);
  if (cascade) {
    ARROW_ASSIGN_OR_RAISE(const auto records, tables.deps().catalog.ListTables(name));
    for (const TableRecord& record : records) {
      const TablePath& path = record.info.path;
      ARROW_RETURN_NOT_OK(CloseAndDrop(tables, ddl, path, !with_broken_lakes.contains(path)));
    }
  }
  return tables.deps().catalog.DropDatabase(name);
}

Status DropLake(Tables& tables, const TablePath& path, bool with_stream) {
  const Lakes& lakes = tables.deps().lakes;
  ARROW_RETURN_NOT_OK(ValidateTablePath(path));
  ARROW_ASSIGN_OR_RAISE(const bool was_begun, FinishPurges(tables, path));
  const TablePtr seen = tables.Find(path).ValueOr(nullptr);
  if (seen != nullptr && Lakes::HasLakeTable(seen->info.descriptor)) {
    // The lake says whether its files may be deleted, and gets that option only with a tiering
    // round.
    if (seen->lake && seen->info.descriptor.custom_properties.contains("iceberg.gc.enabled"))
      (void)seen->lake->tiering->AwaitSync(kLastRoundTimeout);
    // This comes before the DDL transaction, as it waits for the lake.
    ARROW_RETURN_NOT_OK(CheckMayDropLake(lakes, *seen));
  }

  std::optional<Tables::DdlTransaction> ddl(std::in_place, tables);
  ARROW_RETURN_NOT_OK(ddl->Align(path));
  if (const TablePtr table = tables.Find(path).ValueOr(nullptr)) {
    const bool is_checked = seen != nullptr && seen->uuid == table->uuid;
    // The table lets go of its lake first. After a crash between the two, the lake is a leftover.
    ARROW_ASSIGN_OR_RAISE(auto own, LetGoOfLake(tables, *ddl, *table, is_checked, with_stream));
    if (own) {
      const Status dropped = RunPurge(tables, ddl, *std::move(own));
      return CodeOf(dropped) == Code::kTableNotExist ? Status::OK() : dropped;
    }
    if (with_stream) return Status::OK();
  }
  ddl.reset();
  if (was_begun) return Status::OK();
  Status dropped = DropLeftover(tables, path);
  if (CodeOf(dropped) != Code::kTableNotExist || !with_stream) return dropped;
  return WithContext(dropped, fmt::format("table {} does not exist", path.ToString()));
}

}  // namespace tarn
