#include "tarn/tables/backup_source.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>

#include "tarn/backup/api.h"
#include "tarn/store/local_object_store.h"

namespace tarn {
namespace {

/// The prefixes of the metadata keys that a backup leaves out: those of a cluster's nodes, and
/// those that name files in `remote.data.dir`, which a restored server must not share.
constexpr std::string_view kNotBackedUp[] = {
    "cluster",      "session/", "seen/",       "ddl-lock",     "importing", "older-than-store",
    "counter/node", "log-id",   "remote-root", "kv-snapshot/", "kv-lease/"};

std::vector<std::shared_ptr<BucketLog>> AllLogsOf(const std::vector<TablePtr>& tables) {
  std::vector<std::shared_ptr<BucketLog>> logs;
  for (const TablePtr& table : tables) {
    for (const auto& [id, partition] : table->partitions)
      logs.insert(logs.end(), partition.logs.begin(), partition.logs.end());
  }
  return logs;
}

bool IsSameFile(Disk& disk, const std::string& a, const std::string& b) {
  const auto first = disk.Stat(a), second = disk.Stat(b);
  return first.ok() && second.ok() && first->identity == second->identity;
}

}  // namespace

BackupSource::BackupSource(const Dependencies& deps)
    : deps_(deps),
      links_(deps.disk,
             fmt::format("{}/backup-{}", deps.spill, deps.tables.deps().random.NextUuid())) {}

Result<std::shared_ptr<BackupSource>> BackupSource::Begin(const Dependencies& deps,
                                                          std::string& manifest) {
  pb::PbBackup list;
  std::shared_ptr<BackupSource> source(new BackupSource(deps));
  // The slow work is done once beforehand, so that DDL is held up only briefly.
  const std::string& warehouse = deps.warehouse;
  ARROW_ASSIGN_OR_RAISE(const auto lakes, backup::LakeFoldersOf(deps.disk, warehouse));
  for (const std::string& lake : lakes)
    ARROW_RETURN_NOT_OK(source->links_.Prepare(fmt::format("{}/{}", warehouse, lake)));
  ARROW_RETURN_NOT_OK(BucketLog::Refresh(AllLogsOf(deps.tables.All())));

  std::vector<TablePtr> tables;
  {
    const Tables::DdlTransaction ddl(deps.tables);
    ARROW_RETURN_NOT_OK(ddl.status());
    tables = deps.tables.All();
    list.set_version(backup::kVersion);
    list.set_time_ms(deps.tables.deps().clock.NowMs());
    // In this order, so that no lake is ahead of the metadata, and neither is ahead of a log.
    Overrides overrides;
    ARROW_RETURN_NOT_OK(source->ListLakes(tables, list, overrides));
    ARROW_RETURN_NOT_OK(source->ListMetadata(overrides, list));
    ARROW_RETURN_NOT_OK(source->ListBuckets(tables, list));
  }
  ARROW_RETURN_NOT_OK(source->ListDeadLetters(tables, list));
  manifest = list.SerializeAsString();
  return source;
}

Status BackupSource::ListLakes(const std::vector<TablePtr>& tables, pb::PbBackup& list,
                               Overrides& overrides) {
  const std::string& warehouse = deps_.warehouse;
  std::set<std::string> roots{deps_.root}, outside;
  std::map<std::string, int64_t> owners;  // By folder of the warehouse.
  for (const TablePtr& table : tables) {
    const TableDescriptor& descriptor = table->info.descriptor;
    if (!Lakes::HasLakeTable(descriptor)) continue;
    const std::string format = Lakes::FormatOf(descriptor);
    const std::string uri =
        descriptor.properties.at(fmt::format("table.datalake.{}.warehouse", format));
    const std::string path = LocalPathOf(uri).ValueOr("");
    const std::string suffix = "/warehouse/" + format;
    if (!path.ends_with(suffix) || !IsSameFile(deps_.disk, path, deps_.root + suffix)) {
      outside.insert(uri);
      continue;
    }
    roots.insert(path.substr(0, path.size() - suffix.size()));
    const std::string location =
        deps_.tables.deps().lakes.CatalogOf(descriptor)->LocationOf(table->info.path);
    owners[format + LocalPathOf(location).ValueOr(path).substr(path.size())] = table->info.id;
    // The log must go on having the rows that this copy of the lake lacks.
    if (table->lake) pins_.push_back(table->lake->tiering->Pin(true));
  }
  list.mutable_data_directories()->Add(roots.begin(), roots.end());
  list.mutable_outside_warehouses()->Add(outside.begin(), outside.end());

  ARROW_ASSIGN_OR_RAISE(const auto lakes, backup::LakeFoldersOf(deps_.disk, warehouse));
  for (const std::string& lake : lakes) {
    // The record of a table's tiering must name no snapshot that is newer than these files.
    const auto note_tiering = [&]() -> Status {
      if (!owners.contains(lake)) return Status::OK();
      const std::string key = fmt::format("tiering/{}", owners[lake]);
      ARROW_ASSIGN_OR_RAISE(const auto entry, deps_.meta.Get(key));
      overrides[key] = entry ? std::optional(entry->value) : std::nullopt;
      return Status::OK();
    };
    ARROW_ASSIGN_OR_RAISE(const auto files,
                          links_.Freeze(fmt::format("{}/{}", warehouse, lake), note_tiering));
    for (const auto& [path, link] : files)
      ARROW_RETURN_NOT_OK(AddFile(fmt::format("warehouse/{}/{}", lake, path), link, list));
  }
  return Status::OK();
}

Status BackupSource::ListMetadata(const Overrides& overrides, pb::PbBackup& list) const {
  ARROW_ASSIGN_OR_RAISE(const auto entries, deps_.meta.List(""));
  for (const MetaStore::Entry& entry : entries) {
    if (std::ranges::any_of(kNotBackedUp, [&](auto start) { return entry.key.starts_with(start); }))
      continue;
    const auto other = overrides.find(entry.key);
    const std::optional<std::string> value = other == overrides.end() ? entry.value : other->second;
    if (!value) continue;
    pb::PbMetadataEntry& out = *list.add_metadata();
    out.set_key(entry.key);
    out.set_value(*value);
  }
  return Status::OK();
}

Status BackupSource::ListBuckets(const std::vector<TablePtr>& tables, pb::PbBackup& list) {
  ARROW_RETURN_NOT_OK(BucketLog::Refresh(AllLogsOf(tables)));
  for (const TablePtr& table : tables) {
    for (const auto& [id, partition] : table->partitions) {
      for (size_t i = 0; i < partition.logs.size(); ++i) {
        Bucket& bucket = *buckets_.emplace_back(std::make_unique<Bucket>());
        bucket.log = partition.logs[i];
        bucket.keys = table->key_table ? partition.keys[i] : nullptr;
        bucket.schema_id = table->info.schema_id;
        pb::PbBackupBucket& out = *list.add_buckets();
        out.set_table(table->info.id);
        out.set_partition(id);
        out.set_bucket(bucket.log->key().id.bucket);
        out.set_table_uuid(table->uuid);
        out.set_start(bucket.log->local_start_offset());
        out.set_end(bucket.log->durable_offset());
        out.set_repaired_offset(bucket.log->repaired_offset());
        out.set_keyed(bucket.keys != nullptr);
        if (out.start() > out.end() || out.end() < bucket.log->resume_offset()) {
          return Error(Code::kRecovering, "{} is catching up from its lake; try again",
                       table->info.path.ToString());
        }
      }
    }
  }
  return Status::OK();
}

Status BackupSource::ListDeadLetters(const std::vector<TablePtr>& tables, pb::PbBackup& list) {
  const std::string& own = deps_.dead_letters;
  ARROW_ASSIGN_OR_RAISE(const auto paths, backup::FilesUnder(deps_.disk, own));
  for (const std::string& path : paths)
    ARROW_RETURN_NOT_OK(AddFile("set-aside/" + path, fmt::format("{}/{}", own, path), list));
  if (deps_.tables.deps().sharing == nullptr) return Status::OK();
  // In a cluster, the dead letters are in the object store.
  for (const TablePtr& table : tables) {
    if (!Lakes::HasLakeTable(table->info.descriptor)) continue;
    const std::string folder = deps_.tables.deps().lakes.DeadLettersOf(table->info).directory();
    const std::string_view parent = std::string_view(folder).substr(folder.rfind(
        fmt::format("set-aside/{}/{}.", table->info.path.database, table->info.path.table)));
    ARROW_ASSIGN_OR_RAISE(const auto names, deps_.store.List(folder, ""));
    for (const std::string& name : names) {
      ARROW_RETURN_NOT_OK(
          AddFile(fmt::format("{}/{}", parent, name), fmt::format("{}/{}", folder, name), list));
    }
  }
  return Status::OK();
}

Status BackupSource::AddFile(const std::string& path, const std::string& uri, pb::PbBackup& list) {
  const auto file = deps_.store.OpenForRead(uri);
  const Result<int64_t> size = file.ok() ? (*file)->GetSize() : file.status();
  if (CodeOf(size.status()) == Code::kNotFound)
    return Error(Code::kBackupExpired, "{} has been deleted", path);
  ARROW_RETURN_NOT_OK(size);
  files_.push_back({uri, *size});
  pb::PbBackupFile& out = *list.add_files();
  out.set_path(path);
  out.set_size(*size);
  // An object of a store never changes, so its modification time is not needed.
  std::error_code is_remote;
  const auto modified = std::filesystem::last_write_time(uri, is_remote);
  if (!is_remote) out.set_modified(modified.time_since_epoch().count());
  return Status::OK();
}

Result<BackupPage> BackupSource::Read(const BackupRead& request) {
  using enum BackupRead::Source;
  if (request.from < 0) return Error(Code::kInvalid, "a read cannot start before 0");
  const auto index = static_cast<size_t>(request.index);
  if (request.source == kLog && index < buckets_.size()) return ReadLog(*buckets_[index], request);
  if (request.source == kKeys && index < buckets_.size() && buckets_[index]->keys)
    return ReadKeys(*buckets_[index], request.from);
  if (request.source == kFile && index < files_.size())
    return ReadPart(files_[index], request.from);
  return Error(Code::kInvalid, "the backup has no such bucket or file");
}

Result<BackupPage> BackupSource::ReadLog(const Bucket& bucket, const BackupRead& request) const {
  const BucketLog& log = *bucket.log;
  // Another node's log seems to end where it was last seen to.
  if (request.until > log.durable_offset()) ARROW_RETURN_NOT_OK(BucketLog::Refresh({bucket.log}));
  Result<std::string> bytes = std::string();
  if (request.from >= log.local_start_offset())
    bytes = log.Read(Offset(request.from), request.one_batch ? 0 : backup::kPieceBytes);
  // Offsets that expired before the read were served from the lake, as other batches.
  ARROW_RETURN_NOT_OK(BucketLog::Refresh({bucket.log}));
  if (const Offset start = log.local_start_offset(); request.from < start)
    return BackupPage{.log_start = start};
  ARROW_RETURN_NOT_OK(bytes);
  ARROW_ASSIGN_OR_RAISE(const auto batches, SplitBatches(*bytes));
  size_t size = 0;
  for (const BatchView batch : batches) {
    if (batch.next_offset() <= request.until) size += batch.size();
  }
  bytes->resize(size);
  return BackupPage{*std::move(bytes)};
}

Result<BackupPage> BackupSource::ReadKeys(Bucket& bucket, int64_t page) const {
  const MutexLock lock(bucket.mutex);
  if (page == 0) {
    ARROW_ASSIGN_OR_RAISE(bucket.cursor, bucket.keys->OpenCursor());
  } else if (page != bucket.next_page) {
    bucket.cursor.reset();
  }
  if (!bucket.cursor) return Error(Code::kBackupExpired, "that page of keys is not the next");
  bucket.next_page = page + 1;
  std::string bytes;
  ARROW_RETURN_NOT_OK(bucket.cursor->Next([&](std::string_view key, std::string_view value) {
    for (const std::string_view part : {key, value}) {
      PutVarint(bytes, part.size());
      bytes += part;
    }
    return bytes.size() < backup::kPieceBytes;
  }));
  ARROW_ASSIGN_OR_RAISE(const TablePtr now, deps_.tables.Find(bucket.log->key().table));
  const BackupPage::Keys keys{bucket.cursor->offset(), bucket.cursor->rows(),
                              bucket.cursor->AtEnd(), now->info.schema_id != bucket.schema_id};
  if (keys.at_end) bucket.cursor.reset();
  return BackupPage{.data = std::move(bytes), .keys = keys};
}

Result<BackupPage> BackupSource::ReadPart(const SourceFile& file, int64_t position) const {
  const auto input = deps_.store.OpenForRead(file.uri);
  if (CodeOf(input.status()) == Code::kNotFound)
    return Recode(input.status(), Code::kBackupExpired, "a file has been deleted");
  ARROW_RETURN_NOT_OK(input);
  const int64_t size = std::clamp<int64_t>(file.size - position, 0, backup::kPieceBytes);
  ARROW_ASSIGN_OR_RAISE(const auto bytes, (*input)->ReadAt(position, size));
  return BackupPage{bytes->ToString()};
}

}  // namespace tarn
