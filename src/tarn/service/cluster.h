#pragma once

// The nodes, and which of them serves each bucket.

#include <optional>
#include <string>
#include <vector>

#include "tarn/meta/ownership.h"
#include "tarn/service/tables.h"

namespace tarn::service {

struct TopologyRequest {
  struct NamedPartition {
    TablePath table;
    std::optional<std::string> name;  ///< Without it, only the table is looked for.
  };

  std::vector<TablePath> tables;
  std::vector<NamedPartition> partitions;
  std::vector<PartitionId> partition_ids;
};

struct Topology {
  /// By bucket. Nothing while no node can take it.
  using Owners = std::vector<std::optional<Ownership::Owner>>;

  struct OfTable {
    TableDefinition definition;
    Owners owners;  ///< Empty for a partitioned table.
  };

  struct OfPartition {
    TableId table_id;
    PartitionId id;
    std::string name;  ///< As the request has spelled it, if it gave a name.
    Owners owners;
  };

  NodeInfo self;
  std::vector<NodeInfo> nodes;
  /// Each once, however often the request names it.
  std::vector<OfTable> tables;
  std::vector<OfPartition> partitions;
};

/// Fails if any of what is asked for is missing. It does not block.
Result<Topology> GetTopology(const Context& context, const TopologyRequest& request);

/// The node that runs this operation. It does not block.
NodeInfo ThisNode(const Context& context);

/// What `tarn cluster status` shows.
struct ClusterStatus {
  struct Node {
    int32_t id = 0;
    std::string address, roles, state;
    int64_t buckets = 0, served_buckets = 0, tiered_tables = 0;
    std::optional<std::string> error;
  };

  struct Owner {
    std::string table;
    std::optional<std::string> partition;
    std::optional<BucketNumber> bucket;  ///< Nothing for the table's tiering.
    int32_t node = 0, epoch = 0;
    std::optional<int32_t> moving_to;
  };

  std::vector<Node> nodes;
  std::vector<Owner> owners;
  std::optional<std::string> problem;  ///< Why the cluster is not settled.
};

/// It asks every node how it is.
Job<Result<ClusterStatus>> GetClusterStatus(const Context& context, bool with_owners);

}  // namespace tarn::service
