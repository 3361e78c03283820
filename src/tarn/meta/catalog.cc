#include "tarn/meta/catalog.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "tarn/base/text.h"
#include "tarn/meta/metadata_format.h"
#include "tarn/model/secrets.h"
#include "tarn/model/table_json.h"

namespace tarn {
namespace {

// docs/formats/metadata.md describes the keys and their values.
constexpr std::string_view kDatabasePrefix = "database/";
constexpr std::string_view kTablePrefix = "table/";
constexpr std::string_view kPartitionPrefix = "partition/";
constexpr std::string_view kTombstonePrefix = "dropped/";

std::string DatabaseKey(std::string_view name) {
  return fmt::format("{}{}", kDatabasePrefix, name);
}

std::string TableKey(const TablePath& path) {
  return fmt::format("{}{}/{}", kTablePrefix, path.database, path.table);
}

std::string PartitionPrefix(TableId table) { return fmt::format("{}{}/", kPartitionPrefix, table); }
std::string PartitionKey(TableId table, PartitionId id) {
  return PartitionPrefix(table) + fmt::to_string(id);
}
std::string RetiredKey(TableId table, std::string_view name) {
  return fmt::format("retired/{}/{}", table, name);
}
std::string TombstoneKey(int64_t id) { return fmt::format("{}{}", kTombstonePrefix, id); }

std::string TieringKey(TableId id) { return fmt::format("tiering/{}", id); }

template <typename T>
Result<T> DecodeEntry(const MetaStore::Entry& entry, Result<T> (*decode)(const Json&)) {
  const std::string what = fmt::format("the metadata key '{}'", entry.key);
  ARROW_ASSIGN_OR_RAISE(const Json json, ParseJson(entry.value, Code::kCorrupt, what));
  return Catching(Code::kCorrupt, what, [&] { return decode(json); });
}

template <typename T>
Result<std::vector<T>> DecodeAll(MetaStore& store, std::string_view prefix,
                                 Result<T> (*decode)(const Json&)) {
  ARROW_ASSIGN_OR_RAISE(const auto entries, store.List(std::string(prefix)));
  std::vector<T> records;
  for (const MetaStore::Entry& entry : entries) {
    ARROW_ASSIGN_OR_RAISE(records.emplace_back(), DecodeEntry(entry, decode));
  }
  return records;
}

std::string EncodeDatabase(const DatabaseRecord& record) {
  return DumpJson({{"name", record.name},
                   {"descriptor", DatabaseToJson(record.descriptor)},
                   {"created", record.created_ms},
                   {"modified", record.modified_ms}});
}

Result<DatabaseRecord> DecodeDatabase(const Json& json) {
  ARROW_ASSIGN_OR_RAISE(auto descriptor,
                        DatabaseFromJson(json.at("descriptor").get<std::string>()));
  EraseSecrets(descriptor.custom_properties);
  return DatabaseRecord{json.at("name"), std::move(descriptor), json.at("created"),
                        json.at("modified")};
}

std::string EncodeTable(const TableRecord& record) {
  const TableInfo& info = record.info;
  return DumpJson({{"database", info.path.database},
                   {"name", info.path.table},
                   {"id", info.id},
                   {"schema-id", info.schema_id},
                   {"descriptor", TableToJson(info.descriptor)},
                   {"created", info.created_ms},
                   {"modified", info.modified_ms},
                   {"uuid", record.uuid},
                   {"earlier-widths", record.earlier_widths},
                   {"lake-origin", OffsetsToJson(record.lake_record.origin)},
                   {"lake-retired-offsets", record.lake_record.retired_offsets},
                   {"lake-retired-rows", record.lake_record.retired_rows},
                   {"lake-reshaped", record.lake_record.reshaped},
                   {"lake-last-seeded", record.lake_record.last_seeded},
                   {"lake-purged-rows", record.lake_record.purged_rows},
                   {"lake-next-uuid", record.lake_record.next_uuid},
                   {"closing", record.closing},
                   {"resume-offset", record.resume_offset}});
}

Result<TableRecord> DecodeTable(const Json& json) {
  ARROW_ASSIGN_OR_RAISE(auto descriptor, TableFromJson(json.at("descriptor").get<std::string>()));
  EraseSecrets(descriptor.custom_properties);
  ARROW_ASSIGN_OR_RAISE(auto origin, OffsetsFromJson(json.at("lake-origin").get<std::string>()));
  TableRecord record{{{json.at("database"), json.at("name")},
                      json.at("id"),
                      json.at("schema-id"),
                      std::move(descriptor),
                      json.at("created"),
                      json.at("modified")},
                     json.at("uuid"),
                     json.at("earlier-widths"),
                     {std::move(origin), json.at("lake-retired-offsets"),
                      json.at("lake-retired-rows"), json.at("lake-reshaped"),
                      json.at("lake-last-seeded").is_null()
                          ? std::nullopt
                          : std::optional(json.at("lake-last-seeded").get<PartitionId>())}};
  record.lake_record.purged_rows = json.value("lake-purged-rows", int64_t{0});
  record.lake_record.next_uuid = json.value("lake-next-uuid", "");
  record.closing = json.value("closing", false);
  record.resume_offset = json.value("resume-offset", Offset());
  const size_t width = record.info.descriptor.schema.columns.size();
  if (std::ssize(record.earlier_widths) + 1 != record.info.schema_id ||
      std::ranges::any_of(record.earlier_widths, [&](size_t each) { return each > width; }))
    return Error(Code::kCorrupt, "the schemas that the metadata has for {} do not fit each other",
                 record.info.path.ToString());
  return record;
}

std::string EncodePartition(const PartitionRecord& record) {
  Json gaps = Json::array();
  for (const OffsetGap& gap : record.gaps)
    gaps.push_back({{"starts", gap.starts}, {"ends", gap.ends}});
  return DumpJson({{"id", record.id},
                   {"name", record.name},
                   {"first-offsets", record.first_offsets},
                   {"dropped", record.dropped},
                   {"purged", record.purged},
                   {"floors", record.floors},
                   {"gaps", gaps}});
}

Result<PartitionRecord> DecodePartition(const Json& json) {
  PartitionRecord record{json.at("id"),
                         json.at("name"),
                         json.at("first-offsets"),
                         json.at("dropped"),
                         json.value("purged", false),
                         json.value("floors", std::vector<Offset>())};
  for (const Json& gap : json.value("gaps", Json::array()))
    record.gaps.push_back({gap.at("starts"), gap.at("ends")});
  return record;
}

std::string EncodeRetired(const RetiredPartition& retired) {
  return DumpJson({{"ends", retired.ends}, {"id", retired.id}});
}

/// Format 1 stores only the end offsets. The name is in the key.
Result<RetiredPartition> DecodeRetired(const Json& json) {
  if (json.is_array()) return RetiredPartition{.ends = json.get<std::vector<Offset>>()};
  return RetiredPartition{.ends = json.at("ends"), .id = json.at("id")};
}

constexpr std::pair<const char*, std::optional<TieringRecord::Commit> TieringRecord::*>
    kTieringMembers[] = {{"confirmed", &TieringRecord::confirmed},
                         {"pending", &TieringRecord::pending},
                         {"followed", &TieringRecord::followed}};

std::string EncodeTiering(const TieringRecord& record) {
  Json json{{"sent", OffsetsToJson(record.sent)}, {"changed-by-others", record.changed_by_others}};
  if (record.own_since_ms) json["own-since"] = *record.own_since_ms;
  for (const auto& [name, member] : kTieringMembers) {
    if (const auto& commit = record.*member) {
      json[name] = {{"id", commit->id},
                    {"offsets", OffsetsToJson(commit->offsets)},
                    {"absent_rows", commit->absent_rows},
                    {"set_aside_rows", commit->dead_letter_rows},
                    {"sequence", commit->sequence}};
    }
  }
  if (record.has_corrections) json["has-corrections"] = true;
  for (const WriterEpoch& epoch : record.epochs) {
    Json& stored =
        json["epochs"].emplace_back(Json{{"id", epoch.id}, {"position", epoch.position}});
    if (epoch.starts) stored["starts"] = OffsetsToJson(*epoch.starts);
  }
  return DumpJson(json);
}

Result<TieringRecord> DecodeTiering(const Json& json) {
  TieringRecord record{.changed_by_others = json.value("changed-by-others", false)};
  if (json.contains("own-since")) record.own_since_ms = json.at("own-since").get<int64_t>();
  ARROW_ASSIGN_OR_RAISE(record.sent, OffsetsFromJson(json.at("sent").get<std::string>()));
  for (const auto& [name, member] : kTieringMembers) {
    if (!json.contains(name)) continue;
    ARROW_ASSIGN_OR_RAISE(auto offsets,
                          OffsetsFromJson(json[name].at("offsets").get<std::string>()));
    record.*member = TieringRecord::Commit{
        json[name].at("id"), std::move(offsets), json[name].at("absent_rows"),
        json[name].value("set_aside_rows", int64_t{0}), json[name].value("sequence", int64_t{0})};
  }
  record.has_corrections = json.value("has-corrections", false);
  for (const Json& stored : json.value("epochs", Json::array())) {
    record.epochs.push_back({stored.at("id"), stored.at("position")});
    if (!stored.contains("starts")) continue;
    ARROW_ASSIGN_OR_RAISE(record.epochs.back().starts,
                          OffsetsFromJson(stored.at("starts").get<std::string>()));
  }
  return record;
}

}  // namespace

Result<size_t> TableRecord::WidthOf(SchemaId schema_id) const {
  if (schema_id == info.schema_id) return info.descriptor.schema.columns.size();
  if (schema_id >= 1 && schema_id < info.schema_id) return earlier_widths[schema_id - 1];
  return Error(Code::kSchemaNotExist, "table {} has no schema {}; its latest is {}",
               info.path.ToString(), schema_id, info.schema_id);
}

Result<Schema> TableRecord::SchemaOf(SchemaId schema_id) const {
  ARROW_ASSIGN_OR_RAISE(const size_t width, WidthOf(schema_id));
  Schema schema = info.descriptor.schema;
  schema.columns.resize(width);
  return schema;
}

Offset PartitionRecord::ResumeOffset(BucketNumber bucket) const {
  Offset resume;
  for (const OffsetGap& gap : gaps) resume = std::max(resume, gap.ends.at(bucket));
  return resume;
}

Offset PartitionRecord::PastGaps(BucketNumber bucket, Offset offset) const {
  for (const OffsetGap& gap : gaps) {
    if (gap.starts.at(bucket) <= offset && offset < gap.ends.at(bucket))
      return PastGaps(bucket, gap.ends[bucket]);
  }
  return offset;
}

int64_t PartitionRecord::OffsetsBetween(BucketNumber bucket, Offset from, Offset to) const {
  int64_t count = 0;
  // Gaps may overlap, so this goes from the end of one to the nearest start.
  while ((from = PastGaps(bucket, from)) < to) {
    Offset end = to;
    for (const OffsetGap& gap : gaps) {
      if (gap.starts[bucket] > from) end = std::min(end, gap.starts[bucket]);
    }
    count += end - std::exchange(from, Offset(end));
  }
  return count;
}

Status Catalog::Initialize() {
  return store_.Transact([&]() -> Result<MetaStore::Transaction> {
    ARROW_ASSIGN_OR_RAISE(const auto format, store_.Get(kMetadataFormatKey));
    if (!format) {
      const int64_t now = clock_.NowMs();
      const DatabaseRecord database{std::string(kDefaultDatabase), {}, now, now};
      return MetaStore::Transaction{{{kMetadataFormatKey, 0}},
                                    {{kMetadataFormatKey, kMetadataFormat},
                                     {DatabaseKey(database.name), EncodeDatabase(database)}}};
    }
    ARROW_RETURN_NOT_OK(CheckMetadataFormat(format->value));
    if (format->value == kMetadataFormat) return MetaStore::Transaction{};
    return MetaStore::Transaction{{{kMetadataFormatKey, format->revision}},
                                  {{kMetadataFormatKey, kMetadataFormat}}};
  });
}

Status Catalog::CreateDatabase(const std::string& name, const DatabaseDescriptor& descriptor) {
  ARROW_RETURN_NOT_OK(ValidateDatabaseName(name));
  ARROW_RETURN_NOT_OK(CheckHasNoSecrets(descriptor.custom_properties));
  const std::string key = DatabaseKey(name);
  const int64_t now = clock_.NowMs();
  ARROW_ASSIGN_OR_RAISE(
      const bool won,
      store_.Commit({{{key, 0}}, {{key, EncodeDatabase({name, descriptor, now, now})}}}));
  return won ? Status::OK() : Error(Code::kDatabaseExists, "database {} already exists", name);
}

Status Catalog::DropDatabase(const std::string& name) {
  return store_.Transact([&]() -> Result<MetaStore::Transaction> {
    ARROW_ASSIGN_OR_RAISE(const auto entry, DatabaseEntry(name));
    ARROW_ASSIGN_OR_RAISE(const auto tables, store_.List(TableKey({name, ""})));
    if (tables.empty()) return MetaStore::Transaction{{{entry.key, entry.revision}}, {{entry.key}}};
    return Error(Code::kDatabaseNotEmpty,
                 "database {} is not empty; drop its tables first, or use CASCADE", name);
  });
}

Status Catalog::AlterDatabase(const std::string& name,
                              const std::function<void(DatabaseDescriptor&)>& change) {
  return store_.Transact([&]() -> Result<MetaStore::Transaction> {
    ARROW_ASSIGN_OR_RAISE(const auto entry, DatabaseEntry(name));
    ARROW_ASSIGN_OR_RAISE(DatabaseRecord record, DecodeEntry(entry, DecodeDatabase));
    change(record.descriptor);
    ARROW_RETURN_NOT_OK(CheckHasNoSecrets(record.descriptor.custom_properties));
    record.modified_ms = clock_.NowMs();
    return MetaStore::Transaction{{{entry.key, entry.revision}},
                                  {{entry.key, EncodeDatabase(record)}}};
  });
}

Result<DatabaseRecord> Catalog::GetDatabase(const std::string& name) {
  ARROW_ASSIGN_OR_RAISE(const auto entry, DatabaseEntry(name));
  return DecodeEntry(entry, DecodeDatabase);
}

Result<std::vector<DatabaseRecord>> Catalog::ListDatabases() {
  return DecodeAll(store_, kDatabasePrefix, DecodeDatabase);
}

Result<TableRecord> Catalog::CreateTable(const TablePath& path, TableDescriptor descriptor,
                                         std::string uuid) {
  ARROW_RETURN_NOT_OK(ValidateTablePath(path));
  ARROW_ASSIGN_OR_RAISE(const TableId id, NewId<TableId>());
  const int64_t now = clock_.NowMs();
  TableRecord record{{path, id, kFirstSchema, std::move(descriptor), now, now}, std::move(uuid)};
  ARROW_RETURN_NOT_OK(AddTable(record, {}));
  return record;
}

Status Catalog::AddTable(const TableRecord& record, const TieringRecord& tiering) {
  const TablePath& path = record.info.path;
  const std::string key = TableKey(path);
  return store_.Transact([&]() -> Result<MetaStore::Transaction> {
    ARROW_ASSIGN_OR_RAISE(const auto database, DatabaseEntry(path.database));
    ARROW_ASSIGN_OR_RAISE(const auto taken, store_.Get(key));
    if (taken) return Error(Code::kTableExists, "table {} already exists", path.ToString());
    // Rewriting the database's key makes a DropDatabase that saw it empty look again.
    return MetaStore::Transaction{{{database.key, database.revision}, {key, 0}},
                                  {{database.key, database.value},
                                   {key, EncodeTable(record)},
                                   {TieringKey(record.info.id), EncodeTiering(tiering)}}};
  });
}

Result<MetaStore::Transaction> Catalog::TableUpdate(const TableRecord& record,
                                                    const TieringRecord& tiering) {
  ARROW_ASSIGN_OR_RAISE(const auto entry, TableEntry(record.info.path));
  ARROW_ASSIGN_OR_RAISE(const TableRecord stored, DecodeEntry(entry, DecodeTable));
  if (stored.info.id != record.info.id) {
    return Error(Code::kTableNotExist, "table {} has been dropped", record.info.path.ToString());
  }
  MetaStore::Transaction update{{{entry.key, entry.revision}}, {{entry.key, EncodeTable(record)}}};
  if (stored.uuid != record.uuid)
    update.changes.push_back({TieringKey(record.info.id), EncodeTiering(tiering)});
  return update;
}

Status Catalog::PutTable(const TableRecord& record, const TieringRecord& tiering) {
  return store_.Transact([&] { return TableUpdate(record, tiering); });
}

Status Catalog::RenameTable(const TablePath& from, const TableRecord& record) {
  const std::string key = TableKey(record.info.path);
  return store_.Transact([&]() -> Result<MetaStore::Transaction> {
    ARROW_ASSIGN_OR_RAISE(const auto entry, TableEntry(from));
    ARROW_ASSIGN_OR_RAISE(const auto taken, store_.Get(key));
    if (taken)
      return Error(Code::kTableExists, "table {} already exists", record.info.path.ToString());
    return MetaStore::Transaction{{{entry.key, entry.revision}, {key, 0}},
                                  {{entry.key}, {key, EncodeTable(record)}}};
  });
}

Status Catalog::DropTable(const TablePath& path) {
  return store_.Transact([&]() -> Result<MetaStore::Transaction> {
    ARROW_ASSIGN_OR_RAISE(const auto entry, TableEntry(path));
    ARROW_ASSIGN_OR_RAISE(const TableRecord record, DecodeEntry(entry, DecodeTable));
    const TableId id = record.info.id;
    return MetaStore::Transaction{{{entry.key, entry.revision}},
                                  {{entry.key}, {TieringKey(id)}, {TombstoneKey(id), ""}}};
  });
}

Result<TableRecord> Catalog::GetTable(const TablePath& path) {
  ARROW_ASSIGN_OR_RAISE(const auto entry, TableEntry(path));
  return DecodeEntry(entry, DecodeTable);
}

Result<std::vector<TableRecord>> Catalog::ListTables(const std::optional<std::string>& database) {
  if (!database) return DecodeAll(store_, kTablePrefix, DecodeTable);
  ARROW_RETURN_NOT_OK(DatabaseEntry(*database));
  return DecodeAll(store_, TableKey({*database, ""}), DecodeTable);
}

Result<std::map<TablePath, int64_t>> Catalog::ListRevisions() {
  ARROW_ASSIGN_OR_RAISE(const auto tables, store_.List(std::string(kTablePrefix)));
  ARROW_ASSIGN_OR_RAISE(const auto partitions, store_.List(std::string(kPartitionPrefix)));
  std::map<TablePath, int64_t> revisions;
  for (const MetaStore::Entry& table : tables) {
    ARROW_RETURN_NOT_OK(Catching(Code::kCorrupt, table.key, [&] {
      const Json json = Json::parse(table.value);
      // A partition is removed together with a change to its table's record.
      int64_t revision = table.revision;
      const std::string prefix = PartitionPrefix(json.at("id"));
      for (auto at = std::ranges::lower_bound(partitions, prefix, {}, &MetaStore::Entry::key);
           at != partitions.end() && at->key.starts_with(prefix); ++at)
        revision = std::max(revision, at->revision);
      revisions[{json.at("database"), json.at("name")}] = revision;
      return Status::OK();
    }));
  }
  return revisions;
}

std::optional<TablePath> Catalog::TableOfKey(std::string_view key) {
  if (!key.starts_with(kTablePrefix)) return std::nullopt;
  key.remove_prefix(kTablePrefix.size());
  const size_t slash = key.find('/');
  return TablePath{std::string(key.substr(0, slash)), std::string(key.substr(slash + 1))};
}

std::optional<TableId> Catalog::TableOfPartitionKey(std::string_view key) {
  if (!key.starts_with(kPartitionPrefix)) return std::nullopt;
  key.remove_prefix(kPartitionPrefix.size());
  const auto id = ParseNumber<int64_t>(key.substr(0, key.find('/')));
  return id ? std::optional(TableId(*id)) : std::nullopt;
}

Status Catalog::CreatePartition(TableId table_id, PartitionRecord partition) {
  ARROW_ASSIGN_OR_RAISE(partition.id, NewId<PartitionId>());
  return PutPartition(table_id, partition);
}

Status Catalog::PutPartition(TableId table_id, const PartitionRecord& partition) {
  return store_.Apply({PartitionKey(table_id, partition.id), EncodePartition(partition)});
}

Status Catalog::RemovePartition(const TableRecord& table, PartitionId partition_id,
                                const RetiredPartition& retired) {
  return store_.Transact([&]() -> Result<MetaStore::Transaction> {
    ARROW_ASSIGN_OR_RAISE(auto update, TableUpdate(table));
    update.changes.push_back({PartitionKey(table.info.id, partition_id)});
    update.changes.push_back({TombstoneKey(partition_id), ""});
    if (!retired.ends.empty())
      update.changes.push_back({RetiredKey(table.info.id, retired.name), EncodeRetired(retired)});
    return update;
  });
}

Result<std::vector<PartitionRecord>> Catalog::ListPartitions(TableId table_id) {
  ARROW_ASSIGN_OR_RAISE(auto partitions,
                        DecodeAll(store_, PartitionPrefix(table_id), DecodePartition));
  std::erase_if(partitions, [](const PartitionRecord& one) { return one.id == kNoPartition; });
  return partitions;
}

Result<std::vector<PartitionRecord>> Catalog::PartitionsOf(const TableInfo& table) {
  ARROW_ASSIGN_OR_RAISE(auto partitions,
                        DecodeAll(store_, PartitionPrefix(table.id), DecodePartition));
  // Without partition keys there is a record only after a recovery.
  if (table.descriptor.partition_keys.empty()) partitions.resize(1);
  return partitions;
}

Result<RetiredPartition> Catalog::GetRetired(TableId table_id, const std::string& name) {
  ARROW_ASSIGN_OR_RAISE(const auto entry, store_.Get(RetiredKey(table_id, name)));
  RetiredPartition retired;
  if (entry) ARROW_RETURN_NOT_OK(DecodeEntry(*entry, DecodeRetired).Value(&retired));
  retired.name = name;
  return retired;
}

Result<std::vector<RetiredPartition>> Catalog::ListRetired(TableId table_id,
                                                           const std::string& name_prefix) {
  const std::string prefix = RetiredKey(table_id, "");
  ARROW_ASSIGN_OR_RAISE(const auto entries, store_.List(prefix + name_prefix));
  std::vector<RetiredPartition> all;
  for (const MetaStore::Entry& entry : entries) {
    ARROW_ASSIGN_OR_RAISE(all.emplace_back(), DecodeEntry(entry, DecodeRetired));
    all.back().name = entry.key.substr(prefix.size());
  }
  return all;
}

Status Catalog::PutRetired(TableId table_id, const RetiredPartition& retired) {
  return store_.Apply({RetiredKey(table_id, retired.name), EncodeRetired(retired)});
}

Result<std::set<int64_t>> Catalog::ListTombstones() {
  ARROW_ASSIGN_OR_RAISE(const auto entries, store_.List(std::string(kTombstonePrefix)));
  std::set<int64_t> ids;
  for (const MetaStore::Entry& entry : entries) {
    if (const auto id = ParseNumber<int64_t>(entry.key.substr(kTombstonePrefix.size()))) {
      ids.insert(*id);
    }
  }
  return ids;
}

Status Catalog::ClearTombstone(int64_t id) {
  constexpr size_t kMostChanges = 100;  // etcd takes 128 in a transaction.
  MetaStore::Transaction clearing;
  const TableId table(id);  // If it is a partition's id, there is nothing under it.
  for (const std::string& prefix : {PartitionPrefix(table), RetiredKey(table, "")}) {
    ARROW_ASSIGN_OR_RAISE(const auto entries, store_.List(prefix));
    for (const MetaStore::Entry& entry : entries) {
      clearing.changes.push_back({entry.key});
      if (clearing.changes.size() == kMostChanges)
        ARROW_RETURN_NOT_OK(store_.Commit(std::exchange(clearing, {})));
    }
  }
  clearing.changes.push_back({MetaStore::CounterKey(RowCounter(table))});
  clearing.changes.push_back({TombstoneKey(id)});
  return store_.Commit(clearing).status();
}

Result<TieringRecord> Catalog::GetTiering(TableId table_id) {
  ARROW_ASSIGN_OR_RAISE(const auto entry, store_.Get(TieringKey(table_id)));
  return entry ? DecodeEntry(*entry, DecodeTiering) : TieringRecord{};
}

Status Catalog::PutTiering(TableId table_id, const TieringRecord& record) {
  return store_.Transact([&]() -> Result<MetaStore::Transaction> {
    ARROW_ASSIGN_OR_RAISE(const auto entry, store_.Get(TieringKey(table_id)));
    if (!entry) return Error(Code::kCancelled, "the table has been dropped");
    return MetaStore::Transaction{{{entry->key, entry->revision}},
                                  {{entry->key, EncodeTiering(record)}}};
  });
}

Status Catalog::PutTierings(const std::map<TableId, TieringRecord>& records) {
  if (records.empty()) return Status::OK();
  MetaStore::Transaction all;
  for (const auto& [id, record] : records)
    all.changes.push_back({TieringKey(id), EncodeTiering(record)});
  return store_.Commit(all).status();
}

Result<MetaStore::Entry> Catalog::DatabaseEntry(const std::string& name) {
  ARROW_ASSIGN_OR_RAISE(auto entry, store_.Get(DatabaseKey(name)));
  if (!entry) return Error(Code::kDatabaseNotExist, "database {} does not exist", Excerpt(name));
  return *std::move(entry);
}

Result<MetaStore::Entry> Catalog::TableEntry(const TablePath& path) {
  ARROW_ASSIGN_OR_RAISE(auto entry, store_.Get(TableKey(path)));
  if (!entry)
    return Error(Code::kTableNotExist, "table {} does not exist", Excerpt(path.ToString()));
  return *std::move(entry);
}

std::string Catalog::RowCounter(TableId table_id) { return fmt::format("row/{}", table_id); }

Result<int64_t> Catalog::ReserveRowIds(TableId table_id, int64_t count) {
  return store_.AllocateIds(RowCounter(table_id), count);
}

}  // namespace tarn
