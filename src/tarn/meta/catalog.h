#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tarn/base/clock.h"
#include "tarn/meta/meta_store.h"
#include "tarn/model/table.h"

namespace tarn {

struct DatabaseRecord {
  std::string name;
  DatabaseDescriptor descriptor;
  int64_t created_ms = 0;
  int64_t modified_ms = 0;
};

/// What must be remembered about a table's lake, beside its options.
struct LakeRecord {
  /// Where each log started when the lake table was made. The lake is owed the rows from there on.
  BucketOffsets origin;
  /// The sum of the end offsets of the buckets that owed the lake rows, and have been deleted.
  int64_t retired_offsets = 0;
  int64_t retired_rows = 0;  ///< How many rows those buckets owed.
  /// Its partition spec has changed, so its files are not all laid out alike.
  bool reshaped = false;
  /// Of a primary-key table whose lake was turned on later: the highest id that a partition had
  /// then, or kNoPartition. The buckets up to there start from their keys, not their changelog.
  std::optional<int64_t> last_seeded;
};

struct TableRecord {
  TableInfo info;
  std::string uuid;  ///< Ties the table to its lake, since ids repeat between servers.
  /// How many columns each earlier schema had, from schema 1 on. Columns are only ever added.
  std::vector<size_t> earlier_widths;
  LakeRecord lake_record;

  /// kSchemaNotExist if the table never had this schema.
  Result<size_t> WidthOf(int schema_id) const;
  Result<Schema> SchemaOf(int schema_id) const;
};

struct PartitionRecord {
  int64_t id = kNoPartition;
  std::string name;
  /// By bucket, or none for zeros. They follow those of an earlier partition of this name.
  std::vector<int64_t> first_offsets;
  /// Clients no longer see it. Its log stays until the lake has its rows.
  bool dropped = false;

  int64_t FirstOffset(int32_t bucket) const {
    return first_offsets.empty() ? 0 : first_offsets.at(bucket);
  }
};

/// How far a table has been tiered. The lake is the truth; this copy proves progress when another
/// engine has expired Tarn's snapshots.
struct TieringRecord {
  struct Commit {
    int64_t id = 0;
    BucketOffsets offsets;
    int64_t absent_rows = 0;     ///< See LakeMark.
    int64_t set_aside_rows = 0;  ///< When it was last seen.

    bool operator==(const Commit&) const = default;
  };

  /// A lake snapshot that was seen to hold exactly the rows before these offsets.
  std::optional<Commit> confirmed;
  /// A commit that may have been sent.
  std::optional<Commit> pending;
  /// The furthest that any commit from this log has gone. A lake that is further on holds rows that
  /// this log never had.
  BucketOffsets sent;
};

/// Databases and tables, kept in a MetaStore. Thread-safe. Calls block, and are durable when they
/// return. Errors carry the protocol's codes.
class Catalog {
 public:
  Catalog(MetaStore& store, const Clock& clock) : store_(store), clock_(clock) {}

  /// On first use, records the format version and creates the default database. Refuses a newer
  /// format.
  Status Initialize();

  Status CreateDatabase(const std::string& name, const DatabaseDescriptor& descriptor);
  /// The database must hold no table.
  Status DropDatabase(const std::string& name);
  Status AlterDatabase(const std::string& name,
                       const std::function<void(DatabaseDescriptor&)>& change);
  Result<DatabaseRecord> GetDatabase(const std::string& name);
  Result<std::vector<DatabaseRecord>> ListDatabases();

  /// Gives the table its id and its times.
  Result<TableRecord> CreateTable(const TablePath& path, TableDescriptor descriptor,
                                  std::string uuid);
  /// Replaces a table's record. One with a new UUID has a new lake, and so no progress.
  Status PutTable(const TableRecord& record);
  /// Leaves a tombstone, which is what allows the table's data to be deleted.
  Status DropTable(const TablePath& path);
  Result<TableRecord> GetTable(const TablePath& path);
  /// The tables of one database, which must exist, or of all.
  Result<std::vector<TableRecord>> ListTables(const std::optional<std::string>& database = {});

  /// For each table, a text that differs whenever the table or one of its partitions has changed.
  Result<std::map<TablePath, std::string>> ListVersions();

  /// Gives the partition its id.
  Status CreatePartition(int64_t table_id, PartitionRecord partition);
  Status PutPartition(int64_t table_id, const PartitionRecord& partition);
  /// Leaves a tombstone, and replaces the table's record. Any `ends`, by bucket, are kept under the
  /// partition's name.
  Status RemovePartition(const TableRecord& table, const PartitionRecord& partition,
                         const std::vector<int64_t>& ends);
  /// Those of a dropped table are listed until its tombstone is cleared.
  Result<std::vector<PartitionRecord>> ListPartitions(int64_t table_id);
  /// The `ends` that were last kept under this name, or none.
  Result<std::vector<int64_t>> GetRetiredEnds(int64_t table_id, const std::string& name);

  /// The ids of dropped tables and partitions whose data may still be on disk.
  Result<std::set<int64_t>> ListTombstones();
  Status ClearTombstone(int64_t id);

  /// The first of `count` numbers, from 0, that the table has never been given.
  Result<int64_t> ReserveRowIds(int64_t table_id, int64_t count);

  Result<TieringRecord> GetTiering(int64_t table_id);
  /// kCancelled if the table has been dropped.
  Status PutTiering(int64_t table_id, const TieringRecord& record);

 private:
  Result<MetaStore::Entry> DatabaseEntry(const std::string& name);
  Result<MetaStore::Entry> TableEntry(const TablePath& path);
  Result<MetaStore::Transaction> TableUpdate(const TableRecord& record);

  MetaStore& store_;
  const Clock& clock_;
};

}  // namespace tarn
