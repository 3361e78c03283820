#include "tarn/service/cluster.h"

#include <set>

#include "tarn/service/authorization.h"
#include "tarn/tables/lookups.h"

namespace tarn::service {
namespace {

Topology::Owners OwnersOf(const Partition& partition, const Ownership& ownership) {
  Topology::Owners owners;
  owners.reserve(partition.logs.size());
  for (const auto& log : partition.logs) owners.push_back(ownership.OwnerOf(log->key()));
  return owners;
}

}  // namespace

Result<Topology> GetTopology(const Context& context, const TopologyRequest& request) {
  const Ownership& ownership = context.backend.ownership;
  ARROW_RETURN_NOT_OK(ownership.CheckCurrent());
  Topology topology{ownership.Self(), ownership.Nodes()};
  std::set<TableId> seen_tables;
  for (const TablePath& path : request.tables) {
    ARROW_ASSIGN_OR_RAISE(const TablePtr table,
                          AuthorizedTable(context, Operation::kDescribe, path));
    if (!seen_tables.insert(table->info.id).second) continue;
    topology.tables.push_back({{{table, &table->info}, table->json},
                               table->IsPartitioned()
                                   ? Topology::Owners()
                                   : OwnersOf(table->partitions.at(kNoPartition), ownership)});
  }
  std::set<std::pair<PartitionId, std::string>> seen_partitions;
  const auto add = [&](const Table& table, const Partition& partition, const std::string& name) {
    if (!seen_partitions.emplace(partition.id, name).second) return;
    topology.partitions.push_back(
        {table.info.id, partition.id, name, OwnersOf(partition, ownership)});
  };
  for (const auto& [path, name] : request.partitions) {
    ARROW_ASSIGN_OR_RAISE(const TablePtr table,
                          AuthorizedTable(context, Operation::kDescribe, path));
    if (!name) continue;
    ARROW_ASSIGN_OR_RAISE(const Partition* partition,
                          table->FindPartition(StoredPartitionName(*table, *name)));
    add(*table, *partition, *name);
  }
  for (const PartitionId id : request.partition_ids) {
    ARROW_ASSIGN_OR_RAISE(const TablePtr table, context.backend.tables.FindByPartition(id));
    ARROW_RETURN_NOT_OK(Authorize(context, Operation::kDescribe, table->info.path));
    const Partition& partition = table->partitions.at(id);
    add(*table, partition, partition.name);
  }
  return topology;
}

NodeInfo ThisNode(const Context& context) { return context.backend.ownership.Self(); }

Job<Result<ClusterStatus>> GetClusterStatus(const Context& context, bool with_owners) {
  return {context, context.backend.workers, [=](const Context& c) -> Result<ClusterStatus> {
            ARROW_RETURN_NOT_OK(Authorize(c, Operation::kDescribe));
            return c.backend.describe_cluster(with_owners);
          }};
}

}  // namespace tarn::service
