#pragma once

// The `table.*` options. docs/tables.md says what each does.

#include "tarn/base/options.h"

namespace tarn::table_option {

using enum Option::Kind;

inline constexpr Option kReplicationFactor{"table.replication.factor", kCount, "1", "", 1};
inline constexpr Option kLogFormat{"table.log.format", kChoice, "arrow", "arrow,indexed,compacted"};
inline constexpr Option kLogTtl{"table.log.ttl", kDuration, "7d"};
inline constexpr Option kCompression{"table.log.arrow.compression.type", kChoice, "zstd",
                                     "zstd,lz4_frame,none"};
inline constexpr Option kZstdLevel{
    "table.log.arrow.compression.zstd.level", kCount, "3", "", 1, 22};
inline constexpr Option kStatisticsColumns{"table.statistics.columns"};

// What stays on local disk of the segments that are in remote storage.
inline constexpr Option kLocalSegments{"table.log.tiered.local-segments", kCount, "2", "", 1};
inline constexpr Option kLocalTtl{"table.log.local-ttl", kDuration};

inline constexpr Option kKvFormat{"table.kv.format", kChoice, "compacted", "compacted,indexed"};
inline constexpr Option kKvFormatVersion{"table.kv.format-version", kCount, "1", "", 1, 2};
inline constexpr Option kMergeEngine{"table.merge-engine", kChoice, "",
                                     "first_row,versioned,aggregation"};
inline constexpr Option kVersionColumn{"table.merge-engine.versioned.ver-column"};
inline constexpr Option kDeleteBehavior{"table.delete.behavior", kChoice, "allow",
                                        "allow,ignore,disable"};
inline constexpr Option kChangelogImage{"table.changelog.image", kChoice, "full", "full,wal"};
inline constexpr Option kAutoIncrementCache{
    "table.auto-increment.cache-size", kCount, "100000", "", 1, INT32_MAX};
// Fluss keeps a second copy of the keys ready. Tarn has no replicas.
inline constexpr Option kStandbyReplica{"table.kv.standby-replica.enabled", kFlag, "false"};

inline constexpr Option kAutoPartition{"table.auto-partition.enabled", kFlag, "false"};
inline constexpr Option kAutoPartitionKey{"table.auto-partition.key"};
inline constexpr Option kAutoPartitionUnit{"table.auto-partition.time-unit", kChoice, "day",
                                           "year,quarter,month,day,hour"};
inline constexpr Option kAutoPartitionFormat{"table.auto-partition.time-format"};
inline constexpr Option kAutoPartitionZone{"table.auto-partition.time-zone", kText, "UTC"};
inline constexpr Option kAutoPartitionAhead{
    "table.auto-partition.num-precreate", kCount, "2", "", 0, 10'000};
inline constexpr Option kAutoPartitionKept{
    "table.auto-partition.num-retention", kCount, "7", "", INT32_MIN, INT32_MAX};

inline constexpr Option kLakeEnabled{"table.datalake.enabled", kFlag, "false"};
inline constexpr Option kLakeFormat{"table.datalake.format", kChoice, "", "iceberg,paimon"};
inline constexpr Option kLakeFreshness{"table.datalake.freshness", kDuration, "30s", "", 1000};
inline constexpr Option kAutoCompaction{"table.datalake.auto-compaction", kFlag, "true"};
inline constexpr Option kAutoExpiry{"table.datalake.auto-expire-snapshot", kFlag, "true"};
inline constexpr Option kSnapshotTime{"table.datalake.snapshot.time-retained", kDuration, "1h"};
inline constexpr Option kSnapshotCount{
    "table.datalake.snapshot.num-retained", kCount, "10", "", 1, INT32_MAX};
inline constexpr Option kPartitionRetention{"table.datalake.partition-retention", kDuration};
inline constexpr Option kIcebergPartitionSpec{"table.datalake.iceberg.partition-spec"};
// The server sets these three, and connectors find the lake through them.
inline constexpr Option kIcebergCatalogType{"table.datalake.iceberg.type", kChoice, "",
                                            "hadoop,rest"};
inline constexpr Option kIcebergUri{"table.datalake.iceberg.uri"};
inline constexpr Option kIcebergWarehouse{"table.datalake.iceberg.warehouse"};
inline constexpr Option kPaimonPartitionSpec{"table.datalake.paimon.partition-spec"};
// The server sets these two likewise.
inline constexpr Option kPaimonMetastore{"table.datalake.paimon.metastore", kChoice, "",
                                         "filesystem"};
inline constexpr Option kPaimonWarehouse{"table.datalake.paimon.warehouse"};

inline constexpr const Option* kAll[] = {&kReplicationFactor,
                                         &kLogFormat,
                                         &kLogTtl,
                                         &kCompression,
                                         &kZstdLevel,
                                         &kStatisticsColumns,
                                         &kLocalSegments,
                                         &kLocalTtl,
                                         &kKvFormat,
                                         &kKvFormatVersion,
                                         &kMergeEngine,
                                         &kVersionColumn,
                                         &kDeleteBehavior,
                                         &kChangelogImage,
                                         &kAutoIncrementCache,
                                         &kStandbyReplica,
                                         &kAutoPartition,
                                         &kAutoPartitionKey,
                                         &kAutoPartitionUnit,
                                         &kAutoPartitionFormat,
                                         &kAutoPartitionZone,
                                         &kAutoPartitionAhead,
                                         &kAutoPartitionKept,
                                         &kLakeEnabled,
                                         &kLakeFormat,
                                         &kLakeFreshness,
                                         &kAutoCompaction,
                                         &kAutoExpiry,
                                         &kSnapshotTime,
                                         &kSnapshotCount,
                                         &kPartitionRetention,
                                         &kIcebergPartitionSpec,
                                         &kIcebergCatalogType,
                                         &kIcebergUri,
                                         &kIcebergWarehouse,
                                         &kPaimonPartitionSpec,
                                         &kPaimonMetastore,
                                         &kPaimonWarehouse};

/// What ALTER TABLE cannot change: stored rows, keys or partition names depend on these.
inline constexpr const Option* kFixed[] = {
    &kLogFormat,           &kKvFormat,          &kKvFormatVersion,  &kMergeEngine,
    &kVersionColumn,       &kChangelogImage,    &kAutoPartitionKey, &kAutoPartitionUnit,
    &kAutoPartitionFormat, &kAutoPartitionZone, &kLakeFormat,       &kIcebergCatalogType,
    &kIcebergUri,          &kIcebergWarehouse,  &kPaimonMetastore,  &kPaimonWarehouse};

}  // namespace tarn::table_option
