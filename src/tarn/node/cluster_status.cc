// `tarn cluster status`.

#include <algorithm>

#include "tarn/base/parallel.h"
#include "tarn/cluster/planner.h"
#include "tarn/node/cluster_node.h"

namespace tarn {
namespace {

using service::ClusterStatus;

void DescribeOwners(const Tables& tables, const Placement& placement, ClusterStatus& out) {
  const TablePtr table = tables.Find(placement.table).ValueOr(nullptr);
  if (table == nullptr) return;
  const auto partition = table->partitions.find(placement.partition);
  for (BucketNumber bucket{0}; const Slot& slot : placement.slots) {
    ClusterStatus::Owner& owner = out.owners.emplace_back();
    owner.table = table->info.path.ToString();
    if (placement.partition != kNoPartition && partition != table->partitions.end())
      owner.partition = partition->second.name;
    if (placement.kind == Placement::Kind::kBuckets) owner.bucket = bucket++;
    owner.node = slot.holder;
    owner.epoch = slot.epoch;
    if (slot.target != slot.holder) owner.moving_to = slot.target;
  }
}

int64_t CountHeld(const Placements& placements, int32_t node) {
  int64_t held = 0;
  for (const Placement& placement : placements.All())
    held += std::ranges::count(placement.slots, node, &Slot::holder);
  return held;
}

/// Of all that needs a node, how much has none, or is to move.
int64_t CountUnsettled(const ClusterView& view, const std::vector<Placement>& wanted) {
  int64_t unsettled = 0;
  for (const Placement& placement : wanted) {
    const Placement* found = view.Of(placement.kind).Find(placement.id());
    unsettled += std::ranges::count_if(
        (found == nullptr ? placement : *found).slots,
        [&](const Slot& slot) { return view.IsClaimable(slot) || view.IsWantedElsewhere(slot); });
  }
  return unsettled;
}

}  // namespace

ClusterStatus ClusterNode::Describe(const Tables& tables, bool with_owners) {
  ClusterStatus out;
  const CurrentView::Ptr view = view_.Get();
  for (const auto& [id, member] : view->members) {
    ClusterStatus::Node& node = out.nodes.emplace_back();
    node.id = id;
    node.address = member.addresses.begin()->second.ToString();
    node.roles = !member.tiers ? "storage" : member.stores ? "storage,tiering" : "tiering";
    node.state = member.leaving ? "leaving" : "up";
    node.buckets = CountHeld(view->buckets, id);
    node.tiered_tables = CountHeld(view->tiering, id);
  }
  constexpr int kCallsAtOnce = 8;
  ThreadPool helpers("cluster status", kCallsAtOnce - 1);
  (void)InParallel(&helpers, kCallsAtOnce, view->members.size(), [&](size_t i) {
    ClusterStatus::Node& node = out.nodes[i];
    const auto health =
        peers_->Call(view->members.at(node.id), api::kPeerHealth, {}, std::chrono::seconds(3));
    if (!health.ok()) node.state = "silent";
    if (!health.ok()) node.error = health.status().message();
    if (health.ok()) node.served_buckets = health->served_buckets();
    if (health.ok() && health->has_error()) node.error = health->error();
    return Status::OK();
  });

  const std::vector<Placement> wanted = SharedTables::PlacementsOf(tables);
  if (const int64_t unsettled = CountUnsettled(*view, wanted); unsettled > 0) {
    out.problem = fmt::format("{} buckets or tiered tables have no node, or are moving", unsettled);
  } else if (!Plan(*view, wanted).empty()) {
    out.problem = "buckets are about to move";
  }
  for (const ClusterStatus::Node& node : out.nodes) {
    if (node.error) {
      out.problem = fmt::format("node {}: {}", node.id, *node.error);
    } else if (node.served_buckets != node.buckets && !out.problem) {
      out.problem = fmt::format("node {} is restoring buckets", node.id);
    }
  }
  if (!with_owners) return out;
  for (const auto* placements : {&view->buckets, &view->tiering}) {
    for (const Placement& placement : placements->All()) DescribeOwners(tables, placement, out);
  }
  return out;
}

ClusterStatus DescribeSingleNode(const Tables& tables, const Address& address, bool with_owners) {
  ClusterStatus out;
  ClusterStatus::Node node{
      .address = address.ToString(), .roles = "storage,tiering", .state = "single"};
  for (const Placement& placement : SharedTables::PlacementsOf(tables)) {
    if (placement.kind == Placement::Kind::kTiering) {
      ++node.tiered_tables;
    } else {
      node.buckets += std::ssize(placement.slots);
    }
    if (with_owners) DescribeOwners(tables, placement, out);
  }
  node.served_buckets = node.buckets;
  out.nodes.push_back(std::move(node));
  return out;
}

}  // namespace tarn
