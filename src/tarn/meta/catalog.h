#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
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
  /// Where each log started when the lake table was made. The rows from there on are to be tiered.
  BucketOffsets origin;
  /// The sum of the end offsets of the tiered buckets that have since been deleted.
  int64_t retired_offsets = 0;
  int64_t retired_rows = 0;  ///< How many rows those buckets had to tier.
  /// Its partition spec has changed, so its files are not all laid out alike.
  bool reshaped = false;
  /// Of a primary-key table whose lake was turned on later: the highest id that a partition had
  /// then, or kNoPartition. The buckets up to there start from their keys, not their changelog.
  std::optional<PartitionId> last_seeded;
  int64_t purged_rows = 0;  ///< Those of `retired_rows` that PURGE has deleted from the lake.
  /// Set while the table has yet to catch up from its lake, which it then takes over by this UUID.
  std::string next_uuid;
};

struct TableRecord {
  TableInfo info;
  std::string uuid;  ///< Ties the table to its lake, since ids repeat between servers.
  /// How many columns each earlier schema had, from schema 1 on. Columns are only ever added.
  std::vector<size_t> earlier_widths;
  LakeRecord lake_record;
  /// DROP TABLE is tiering its last rows, and it takes no more.
  bool closing = false;
  /// The offset at which its buckets resumed after the last recovery, or 0.
  Offset resume_offset;

  /// kSchemaNotExist if the table never had this schema.
  Result<size_t> WidthOf(SchemaId schema_id) const;
  Result<Schema> SchemaOf(SchemaId schema_id) const;
};

/// Offsets that a partition's buckets have passed over on purpose, by bucket.
struct OffsetGap {
  std::vector<Offset> starts, ends;
};

/// A table without partition keys has one too, with no id and no name.
struct PartitionRecord {
  PartitionId id = kNoPartition;
  std::string name;
  /// By bucket, or none for zeros. They follow those of an earlier partition of this name.
  std::vector<Offset> first_offsets;
  /// Clients no longer see it. Its log stays until the lake has its rows.
  bool dropped = false;
  /// It is dropped, and its rows are to be deleted from the lake.
  bool purged = false;
  /// By bucket, or none for zeros. What came before these offsets is in the lake alone, and a
  /// primary-key table's keys start from there.
  std::vector<Offset> floors;
  std::vector<OffsetGap> gaps;  ///< The oldest first.

  Offset FirstOffset(BucketNumber bucket) const {
    return first_offsets.empty() ? Offset() : first_offsets.at(bucket);
  }
  Offset Floor(BucketNumber bucket) const { return floors.empty() ? Offset() : floors.at(bucket); }
  /// Where the last gap ends, or 0.
  Offset ResumeOffset(BucketNumber bucket) const;
  /// The end of the gaps that hold `offset`, or else `offset`.
  Offset PastGaps(BucketNumber bucket, Offset offset) const;
  /// How many of the offsets from `from` up to `to` lie in no gap.
  int64_t OffsetsBetween(BucketNumber bucket, Offset from, Offset to) const;
};

/// What is remembered of the last partition of a name, once its log has been deleted.
struct RetiredPartition {
  std::string name;
  std::vector<Offset> ends;       ///< By bucket.
  PartitionId id = kNoPartition;  ///< Set if the partition's readers can continue in the lake.
};

/// What one server has written to a table's logs, from the time that it opened the table.
/// tiering/epochs.h says what it is for.
struct WriterEpoch {
  int64_t id = 0;        ///< Random.
  int64_t position = 0;  ///< How many offsets the table had to tier when the epoch began.
  /// Where each log ended then. It is forgotten once the lake has shown rows of the epoch.
  std::optional<BucketOffsets> starts;
};

/// How far a table has been tiered. The lake is the truth; this copy proves progress when another
/// engine has expired Tarn's snapshots.
struct TieringRecord {
  struct Commit {
    int64_t id = 0;
    BucketOffsets offsets;
    int64_t absent_rows = 0;       ///< See CommittedOffsets.
    int64_t dead_letter_rows = 0;  ///< The number of dead-letter rows when they were last counted.
    int64_t sequence = 0;          ///< See LakeHistory. 0 if it is not known.

    bool operator==(const Commit&) const = default;
  };

  /// A lake snapshot that was seen to hold exactly the rows before these offsets.
  std::optional<Commit> confirmed;
  /// A commit that may have been sent.
  std::optional<Commit> pending;
  /// The furthest that any commit from this log has gone. A lake that is further on holds rows that
  /// this log never had.
  BucketOffsets sent;
  /// Another engine has committed to the lake, so the stream alone may show rows that are gone. It
  /// is cleared once a primary-key table's keys have taken those changes.
  bool changed_by_others = false;
  /// While the lake is further on than `sent`: when the server that first saw this had opened the
  /// table. Another writer cannot have the rows that came since, however late it has committed.
  std::optional<int64_t> own_since_ms;
  /// While a primary-key table is `changed_by_others`: the last snapshot whose changes its keys
  /// have. An id of 0 stands for the empty lake.
  std::optional<Commit> followed;
  /// The changelog may have changes that were taken from the lake, and have not been tiered yet.
  bool has_corrections = false;
  std::vector<WriterEpoch> epochs;  ///< The oldest first. A cluster keeps none.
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
  /// Adds a table that has its id already.
  Status AddTable(const TableRecord& record, const TieringRecord& tiering);
  /// Replaces a table's record. One with a new UUID starts its progress from `tiering`.
  Status PutTable(const TableRecord& record, const TieringRecord& tiering = {});
  /// Likewise, for the table that has been called `from`, under a name that is free.
  Status RenameTable(const TablePath& from, const TableRecord& record);
  /// Leaves a tombstone, which is what allows the table's data to be deleted.
  Status DropTable(const TablePath& path);
  Result<TableRecord> GetTable(const TablePath& path);
  /// The tables of one database, which must exist, or of all.
  Result<std::vector<TableRecord>> ListTables(const std::optional<std::string>& database = {});

  /// For each table, the revision of the last change to it or to one of its partitions.
  Result<std::map<TablePath, int64_t>> ListRevisions();
  /// The table whose record has this key of the store, if it is such a key.
  static std::optional<TablePath> TableOfKey(std::string_view key);
  /// Likewise, for the record of one of a table's partitions.
  static std::optional<TableId> TableOfPartitionKey(std::string_view key);

  /// Gives the partition its id.
  Status CreatePartition(TableId table_id, PartitionRecord partition);
  Status PutPartition(TableId table_id, const PartitionRecord& partition);
  /// Leaves a tombstone, and replaces the table's record. `retired` is kept if it has any ends.
  Status RemovePartition(const TableRecord& table, PartitionId partition_id,
                         const RetiredPartition& retired);
  /// Those of a dropped table are listed until its tombstone is cleared.
  Result<std::vector<PartitionRecord>> ListPartitions(TableId table_id);
  /// Likewise, or the one of a table without partition keys.
  Result<std::vector<PartitionRecord>> PartitionsOf(const TableInfo& table);
  /// It has no ends if no partition of this name is remembered.
  Result<RetiredPartition> GetRetired(TableId table_id, const std::string& name);
  /// Those whose names start with `name_prefix`.
  Result<std::vector<RetiredPartition>> ListRetired(TableId table_id,
                                                    const std::string& name_prefix = "");
  Status PutRetired(TableId table_id, const RetiredPartition& retired);

  /// The ids of dropped tables and partitions whose data may still be on disk.
  Result<std::set<int64_t>> ListTombstones();
  Status ClearTombstone(int64_t id);

  /// The first of `count` numbers, from 0, that the table has never been given.
  Result<int64_t> ReserveRowIds(TableId table_id, int64_t count);

  // catalog_ids.cc: what a recovery does about the ids that a lost server may have given out.

  /// The first of `count` new ids for tables and partitions.
  Result<int64_t> NewIds(int64_t count) { return store_.AllocateIds("table", count); }
  template <class Id>
  Result<Id> NewId() {
    return NewIds(1).Map([](int64_t id) { return Id(id); });
  }
  /// Passes over so many ids that clients of the lost server cannot mistake a new table for theirs.
  Status SkipIds();
  /// Takes all of these ids for tables and partitions, or none if one has been used here.
  Result<bool> TakeIds(const std::set<int64_t>& ids);
  /// Later values of the table's auto-increment column are above `value`.
  Status SkipRowIds(TableId table_id, int64_t value);
  /// Makes later writers' ids higher than those of any earlier server. Call it at the start.
  Status SkipWriterIds();
  /// The highest id of a writer from before that call.
  int64_t last_old_writer() const { return last_old_writer_; }
  /// Whether this metadata has come from a backup, and no server has made the offset gaps that a
  /// restore needs yet.
  Result<bool> IsRestored();
  Status ClearRestored();

  Result<TieringRecord> GetTiering(TableId table_id);
  /// kCancelled if the table has been dropped.
  Status PutTiering(TableId table_id, const TieringRecord& record);
  /// Likewise in one write, for a single node's tables while nothing can drop them.
  Status PutTierings(const std::map<TableId, TieringRecord>& records);

 private:
  Result<MetaStore::Entry> DatabaseEntry(const std::string& name);
  Result<MetaStore::Entry> TableEntry(const TablePath& path);
  Result<MetaStore::Transaction> TableUpdate(const TableRecord& record,
                                             const TieringRecord& tiering = {});
  /// Returns the number that the counter gives next.
  Result<int64_t> RaiseCounter(const std::string& counter, int64_t at_least);
  static std::string RowCounter(TableId table_id);

  MetaStore& store_;
  const Clock& clock_;
  int64_t last_old_writer_ = -1;
};

}  // namespace tarn
