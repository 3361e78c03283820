// `tarn cluster status`.

#include <algorithm>

#include "tarn/base/parallel.h"
#include "tarn/cluster/planner.h"
#include "tarn/server/cluster_node.h"
#include "tarn/server/handlers.h"

namespace tarn {
namespace {

void DescribeOwners(const Tables& tables, const Placement& placement,
                    pb::GetClusterStatusResponse& out) {
  const TablePtr table = tables.Find(placement.table).ValueOr(nullptr);
  if (table == nullptr) return;
  const auto partition = table->partitions.find(placement.partition);
  for (int32_t bucket = 0; const Slot& slot : placement.slots) {
    pb::PbOwner& owner = *out.add_owners();
    owner.set_table(table->info.path.ToString());
    if (placement.partition != kNoPartition && partition != table->partitions.end())
      owner.set_partition(partition->second.name);
    if (placement.kind == Placement::Kind::kBuckets) owner.set_bucket(bucket++);
    owner.set_node(slot.holder);
    owner.set_epoch(slot.epoch);
    if (slot.target != slot.holder) owner.set_moving_to(slot.target);
  }
}

int64_t CountHeld(const std::map<int64_t, Placement>& placements, int32_t node) {
  int64_t held = 0;
  for (const auto& [id, placement] : placements)
    held += std::ranges::count(placement.slots, node, &Slot::holder);
  return held;
}

/// Of all that needs a node, how much has none, or is to move.
int64_t CountUnsettled(const ClusterView& view, const std::vector<Placement>& wanted) {
  int64_t unsettled = 0;
  for (const Placement& placement : wanted) {
    const auto& stored = placement.kind == Placement::Kind::kTiering ? view.tiering : view.buckets;
    const auto found = stored.find(placement.id());
    unsettled += std::ranges::count_if(
        (found == stored.end() ? placement : found->second).slots,
        [&](const Slot& slot) { return view.IsClaimable(slot) || view.IsWantedElsewhere(slot); });
  }
  return unsettled;
}

}  // namespace

void ClusterNode::Describe(const Tables& tables, bool with_owners,
                           pb::GetClusterStatusResponse& out) {
  const CurrentView::Ptr view = view_.Get();
  for (const auto& [id, member] : view->members) {
    pb::PbNodeStatus& node = *out.add_nodes();
    node.set_id(id);
    node.set_address(member.addresses.begin()->second.ToString());
    node.set_roles(!member.tiers ? "storage" : member.stores ? "storage,tiering" : "tiering");
    node.set_state(member.leaving ? "leaving" : "up");
    node.set_buckets(CountHeld(view->buckets, id));
    node.set_tiered_tables(CountHeld(view->tiering, id));
  }
  (void)InParallel(&helpers_, 8, view->members.size(), [&](size_t i) {
    pb::PbNodeStatus& node = *out.mutable_nodes(static_cast<int>(i));
    const auto health =
        peers_->Call(view->members.at(node.id()), api::kPeerHealth, {}, std::chrono::seconds(3));
    if (!health.ok()) node.set_state("silent");
    if (!health.ok()) node.set_error(health.status().message());
    if (health.ok()) node.set_served_buckets(health->served_buckets());
    if (health.ok() && health->has_error()) node.set_error(health->error());
    return Status::OK();
  });

  const std::vector<Placement> wanted = tables_->Wanted();
  if (const int64_t unsettled = CountUnsettled(*view, wanted); unsettled > 0) {
    out.set_problem(
        fmt::format("{} buckets or tiered tables have no node, or are moving", unsettled));
  } else if (!Plan(*view, wanted).empty()) {
    out.set_problem("buckets are about to move");
  }
  for (const pb::PbNodeStatus& node : out.nodes()) {
    if (node.has_error()) {
      out.set_problem(fmt::format("node {}: {}", node.id(), node.error()));
    } else if (node.served_buckets() != node.buckets() && !out.has_problem()) {
      out.set_problem(fmt::format("node {} is restoring buckets", node.id()));
    }
  }
  if (!with_owners) return;
  for (const auto* placements : {&view->buckets, &view->tiering}) {
    for (const auto& [id, placement] : *placements) DescribeOwners(tables, placement, out);
  }
}

Status Handle(Services& services, const pb::GetClusterStatusRequest& request,
              pb::GetClusterStatusResponse& response) {
  if (services.cluster != nullptr) {
    services.cluster->Describe(services.tables, request.with_owners(), response);
    return Status::OK();
  }
  pb::PbNodeStatus& node = *response.add_nodes();
  node.set_id(0);
  node.set_address(services.ownership.Self().addresses.at(services.listeners[0].name).ToString());
  node.set_roles("storage,tiering");
  node.set_state("single");
  for (const Placement& placement : SharedTables::PlacementsOf(services.tables)) {
    if (placement.kind == Placement::Kind::kTiering) {
      node.set_tiered_tables(node.tiered_tables() + 1);
    } else {
      node.set_buckets(node.buckets() + std::ssize(placement.slots));
    }
    if (request.with_owners()) DescribeOwners(services.tables, placement, response);
  }
  node.set_served_buckets(node.buckets());
  return Status::OK();
}

}  // namespace tarn
