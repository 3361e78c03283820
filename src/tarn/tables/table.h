#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tarn/kv/key_bucket.h"
#include "tarn/lake/lake.h"
#include "tarn/log/bucket_log.h"
#include "tarn/model/auto_partition.h"
#include "tarn/record/arrow_layout.h"
#include "tarn/record/row_format.h"
#include "tarn/tiering/table_tiering.h"

namespace tarn {

/// A log for each bucket. A table without partition keys has one, with no id and no name.
struct Partition : PartitionRecord {
  std::vector<std::shared_ptr<BucketLog>> logs;
  std::vector<std::shared_ptr<KeyBucket>> keys;  ///< Of a primary-key table.
};

/// A table that this node serves. It does not change, though what it points to does: DDL replaces
/// it.
struct Table : TableRecord {
  struct Lake {
    std::string location;
    std::string dead_letter_directory;
    LakeLayout layout;
    std::shared_ptr<const TieredStream> stream;
    std::shared_ptr<TableTiering> tiering;
    std::shared_ptr<LakeReader> reader;
    bool replays = false;  ///< It serves the offsets that have left the segments.
  };

  std::string json;  ///< The descriptor, as clients are sent it.
  ArrowLayout layout;
  std::optional<RowFormat> log_row_format;  ///< Nothing for Arrow.
  std::optional<AutoPartitioning> auto_partitioning;
  KeyTablePtr key_table;  ///< Null for a log table.
  /// By id, with the dropped ones whose rows are not all tiered yet.
  std::map<PartitionId, Partition> partitions;
  /// By name, those that clients see.
  std::map<std::string, PartitionId, std::less<>> partition_ids;
  /// While the table is tiered.
  std::optional<Lake> lake;

  bool IsPartitioned() const { return !info.descriptor.partition_keys.empty(); }
  bool HasPrimaryKey() const { return !info.descriptor.schema.primary_key.empty(); }
  /// kTableNotPartitioned unless it is.
  Status CheckPartitioned() const;
  /// The name that the values of a partition's rows give, by which a lake finds them. In format 1,
  /// a partition was named as its client spelled it. If a table has both, each keeps its own.
  std::string NameInLake(const Partition& partition) const;
  /// kLakeNotConfigured unless it is being tiered.
  Status CheckHasLake() const;

  /// Fails, in a way that clients retry, while the table is known to be older than its lake.
  Status CheckCaughtUp() const;

  /// In a cluster, learns from other nodes how far the lake and each bucket are. It blocks.
  Status Refresh() const;

  /// kPartitionNotExist if clients cannot see it.
  Result<const Partition*> FindPartition(std::string_view name) const;
  /// kUnknownTableOrBucket if there is no such bucket, upon which clients refresh their metadata.
  Result<std::shared_ptr<BucketLog>> LogOf(BucketId bucket) const;
  /// Also of a dropped partition, for as long as its log is kept for the lake's sake.
  Result<std::shared_ptr<BucketLog>> ReadableLogOf(BucketId bucket) const;
  /// For a client, who must ask the bucket's owner: also kNotLeader.
  Result<std::shared_ptr<BucketLog>> ServedLogOf(BucketId bucket) const;
  /// As LogOf, or kNoPrimaryKey.
  Result<std::shared_ptr<KeyBucket>> KeysOf(BucketId bucket) const;
  /// The first offset of a bucket that is to be tiered.
  Offset LakeOriginOf(const Partition& partition, BucketNumber bucket) const;
};

/// The buckets that tiering and scans read.
std::shared_ptr<const TieredStream> StreamOf(const Table& table);

/// How many rows Tarn has left in a log table's lake, as of `progress`.
int64_t RowsLeftInLake(const Table& table, const LakeProgress& progress);

/// Whether the lake has rows of a partition that has been dropped, and that clients cannot list.
bool HasUnlistedRows(const Table& table);

/// How many acknowledged rows, or changes of keys, the lake of a tiered table lacks.
int64_t UntieredRowsOf(const Table& table);

struct LakeStatus {
  std::optional<int64_t> snapshot_id;
  int64_t lag_rows = 0;           ///< Durable, but not in the lake yet.
  int64_t rows_only_in_lake = 0;  ///< Expired from the log, or dropped with their partition.
  int64_t dead_letter_rows = 0;
  Status error;  ///< Why tiering is stuck, or else that there are dead letters.
  std::string warning;
};

/// Needs a table with a lake.
LakeStatus LakeStatusOf(const Table& table);

/// The snapshot and offsets with which a stock connector reads the lake and then the log.
///
/// kLakeSnapshotNotExist makes a connector read the log alone. It is the answer when there is no
/// snapshot, and when a connector's union read would lose rows: with an independent layout, or with
/// dead letters; but only while the log is whole, or the table has key snapshots. Otherwise the
/// error is one that stops the connector.
Result<LakeProgress> SnapshotForConnectors(const Table& table);

}  // namespace tarn
