#pragma once

// Tables' lakes. An operation that takes an optional table works on all that have a lake if none is
// named.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tarn/service/context.h"
#include "tarn/tables/requests.h"

namespace tarn::service {

/// How the lake of a tiered table stands.
struct LakeReport {
  TablePath path;
  std::string format, location, partition_spec, mode;
  bool mirrored = false;  ///< Whether it is laid out as the stream is.
  std::optional<int64_t> snapshot_id;
  int64_t lag_rows = 0;           ///< Durable, but not in the lake yet.
  int64_t rows_only_in_lake = 0;  ///< Expired from the log, or dropped with their partition.
  int64_t dead_letter_rows = 0;
  Status error;  ///< Why tiering is stuck, or else that there are dead letters.
  std::string warning;
};

Job<Result<std::vector<LakeReport>>> GetLakeStatus(const Context& context,
                                                   const std::optional<TablePath>& table);

/// Calls `done` once all rows that were written before this call are in the lake, or with every
/// table's failure. It does not block.
void SyncLakes(const Context& context, const std::optional<TablePath>& table,
               const std::function<void(const Status&)>& done);
/// Syncs, merges all files that can be merged, and then calls `done`. It does not block.
void CompactLakes(const Context& context, const std::optional<TablePath>& table,
                  std::vector<std::string> sort_by, bool z_order,
                  const std::function<void(const Status&)>& done);

/// With `with_stream` the table goes too.
Job<Status> DropLake(const Context& context, const TablePath& path, bool with_stream);

struct AttachedLake {
  TablePath path;
  Attachment attachment;
  Status status;
};

/// Makes the table again from its lake, or each table of the warehouse. `definition` is for a lake
/// that carries none.
Job<Result<std::vector<AttachedLake>>> AttachLakes(const Context& context,
                                                   const std::optional<TablePath>& table,
                                                   Lazy<std::optional<TableDescriptor>> definition);

/// The snapshot and the offsets with which a connector reads the lake and then the log.
struct ConnectorSnapshot {
  struct Bucket {
    BucketId id;
    std::string partition_name;
    Offset offset;
  };

  TableId table_id;
  int64_t snapshot_id = 0;
  std::vector<Bucket> buckets;
};

/// Only the latest snapshot has offsets, so `snapshot_id` must name that one, if it is given.
Job<Result<ConnectorSnapshot>> GetConnectorSnapshot(const Context& context, const TablePath& path,
                                                    std::optional<int64_t> snapshot_id);

// These two are for the Iceberg tables of a Hadoop catalog, whose readers can use Tarn as their
// catalog.

/// kDatabaseNotExist also if the database is not visible to the caller.
Job<Result<std::vector<std::string>>> ListIcebergTables(const Context& context,
                                                        const std::string& database);

struct IcebergMetadata {
  std::string file;
  std::string json;
};

Job<Result<IcebergMetadata>> GetIcebergMetadata(const Context& context, const TablePath& path);

}  // namespace tarn::service
