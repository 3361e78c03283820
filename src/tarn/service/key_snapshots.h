#pragma once

// What a Flink job keeps on the server: key snapshots, their leases, and where it started.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tarn/meta/producer_offsets.h"
#include "tarn/service/context.h"

namespace tarn::service {

struct LatestSnapshots {
  struct Snapshot {
    int64_t id = 0;
    Offset offset;  ///< Where the changelog goes on from it.
  };

  TableId table_id;
  PartitionId partition_id = kNoPartition;
  std::vector<std::optional<Snapshot>> buckets;  ///< Nothing for one that was never written.
};

/// It makes those that are missing or old.
Job<Result<LatestSnapshots>> GetLatestSnapshots(const Context& context, const TablePath& path,
                                                const std::optional<std::string>& partition);

struct SnapshotFiles {
  Offset offset;
  std::string folder;  ///< A URI.
  std::vector<std::string> names;
};

Job<Result<SnapshotFiles>> GetSnapshotFiles(const Context& context, const BucketKey& bucket,
                                            int64_t snapshot_id);

/// By bucket, a snapshot's id.
using SnapshotIds = std::map<BucketKey, int64_t>;

/// Makes or renews a lease, adds the snapshots to it, and gives those that have gone.
Job<Result<SnapshotIds>> AcquireLease(const Context& context, const std::string& lease,
                                      Millis duration, SnapshotIds snapshots);
Job<Status> ReleaseLease(const Context& context, const std::string& lease,
                         std::vector<BucketKey> buckets);
Job<Status> DropLease(const Context& context, const std::string& lease);

/// False, with nothing changed, if the producer has offsets already.
Job<Result<bool>> RegisterProducerOffsets(const Context& context, const std::string& producer,
                                          std::map<BucketKey, Offset> offsets, Millis ttl);
Job<Result<std::optional<ProducerOffsets::Record>>> GetProducerOffsets(const Context& context,
                                                                       const std::string& producer);
Job<Status> DeleteProducerOffsets(const Context& context, const std::string& producer);

}  // namespace tarn::service
