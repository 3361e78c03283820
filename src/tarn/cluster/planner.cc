#include "tarn/cluster/planner.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <utility>

namespace tarn {
namespace {

/// Chooses a node for each slot of one kind: buckets or tiering.
class Spreader {
 public:
  /// `totals` has the nodes, each with the number of its slots in other placements.
  Spreader(std::vector<Placement>& placements, std::map<int32_t, int64_t> totals)
      : placements_(placements), totals_(std::move(totals)), shares_(placements.size()) {
    for (size_t i = 0; i < placements.size(); ++i) {
      for (Slot& slot : placements[i].slots) {
        if (!totals_.contains(slot.target) && totals_.contains(slot.holder))
          slot.target = slot.holder;
        if (totals_.contains(slot.target)) Count(i, slot.target, 1);
      }
    }
  }

  void AssignUnowned() {
    for (size_t i = 0; i < placements_.size(); ++i) {
      for (Slot& slot : placements_[i].slots) {
        if (totals_.contains(slot.target)) continue;
        slot.target = std::ranges::min_element(totals_, {}, [&](const auto& total) {
                        return std::pair(total.second, ShareOf(i, total.first));
                      })->first;
        Count(i, slot.target, 1);
      }
    }
  }

  void EvenOut() {
    while (true) {
      const auto [least, most] =
          std::ranges::minmax_element(totals_, {}, [](const auto& total) { return total.second; });
      if (most->second - least->second <= 1) return;
      MoveOne(most->first, least->first);
    }
  }

 private:
  struct Search {
    size_t at = 0;
    int64_t gap = INT64_MAX;
  };

  int64_t ShareOf(size_t placement, int32_t node) const {
    const auto found = shares_[placement].find(node);
    return found == shares_[placement].end() ? 0 : found->second;
  }

  void Count(size_t placement, int32_t node, int64_t change) {
    shares_[placement][node] += change;
    totals_[node] += change;
  }

  /// Moves a slot of the table that is most uneven between the two, as a table's buckets are busy
  /// together.
  void MoveOne(int32_t from, int32_t to) {
    const auto gap_of = [&](size_t i) { return ShareOf(i, from) - ShareOf(i, to); };
    // Moves only narrow these gaps, so the search goes on from the last while it finds one as wide.
    Search& search = searches_[{from, to}];
    while (search.at < placements_.size() && gap_of(search.at) < search.gap) ++search.at;
    if (search.at == placements_.size()) {
      search.at = std::ranges::max(std::views::iota(size_t{0}, placements_.size()), {}, gap_of);
      search.gap = gap_of(search.at);
    }
    const size_t best = search.at;
    // One that has not arrived yet costs no further move.
    Slot& moved = *std::ranges::max_element(placements_[best].slots, {}, [&](const Slot& slot) {
      return std::tuple(slot.target == from, slot.holder == to, slot.holder != from);
    });
    moved.target = to;
    Count(best, from, -1);
    Count(best, to, 1);
  }

  std::vector<Placement>& placements_;
  std::map<int32_t, int64_t> totals_;                       ///< By node.
  std::vector<std::map<int32_t, int64_t>> shares_;          ///< By placement and node.
  std::map<std::pair<int32_t, int32_t>, Search> searches_;  ///< By the nodes of a move.
};

/// Gives all slots of each placement one target. One that has such a target already keeps it, and
/// the others go to the nodes that have the fewest such slots.
void GatherEach(std::vector<Placement>& placements, const std::vector<int32_t>& nodes) {
  std::map<int32_t, size_t> totals;
  for (const int32_t node : nodes) totals[node] = 0;
  std::vector<Placement*> scattered;
  for (Placement& placement : placements) {
    const auto node = totals.find(placement.slots[0].target);
    if (node != totals.end() && std::ranges::count(placement.slots, node->first, &Slot::target) ==
                                    std::ssize(placement.slots)) {
      node->second += placement.slots.size();
    } else {
      scattered.push_back(&placement);
    }
  }
  for (Placement* placement : scattered) {
    const auto node =
        std::ranges::min_element(totals, {}, [](const auto& total) { return total.second; });
    node->second += placement->slots.size();
    for (Slot& slot : placement->slots) slot.target = node->first;
  }
}

/// What is new holds nothing, so it needs no claim.
void HoldNewSlots(Placement& placement) {
  for (Slot& slot : placement.slots) {
    if (slot.holder == 0) slot.holder = slot.target;
  }
}

std::map<int32_t, int64_t> NoSlotsFor(const std::vector<int32_t>& nodes) {
  std::map<int32_t, int64_t> totals;
  for (const int32_t node : nodes) totals[node] = 0;
  return totals;
}

/// By candidate, the slots that Spreader has given it. Nothing if any of this kind has to move.
std::optional<std::map<int32_t, int64_t>> EvenTotals(const ClusterView& view,
                                                     Placement::Kind kind) {
  std::map<int32_t, int64_t> totals = NoSlotsFor(CandidatesFor(view, kind));
  if (totals.empty()) return totals;
  for (const auto& [node, count] : view.Of(kind).targets()) {
    if (!totals.contains(node)) return std::nullopt;
    totals[node] = count;
  }
  for (const int64_t id : view.together) {
    const Placement* placement = view.buckets.Find(id);
    if (kind != Placement::Kind::kBuckets || placement == nullptr) continue;
    const int32_t node = placement->slots[0].target;
    const int64_t count = std::ranges::count(placement->slots, node, &Slot::target);
    if (count != std::ssize(placement->slots)) return std::nullopt;
    totals[node] -= count;
  }
  const auto [least, most] = std::ranges::minmax(totals | std::views::values);
  if (most - least > 1) return std::nullopt;
  return totals;
}

void PlanKind(const ClusterView& view, const std::vector<Placement>& wanted, Placement::Kind kind,
              std::vector<Placement>& changed) {
  const Placements& stored = view.Of(kind);
  std::map<int64_t, Placement> unwanted;
  for (const Placement& placement : stored.All()) unwanted[placement.id()] = placement;
  std::vector<Placement> placements, together;
  for (const Placement& placement : wanted) {
    if (placement.kind != kind) continue;
    auto known = unwanted.extract(placement.id());
    const bool is_together =
        kind == Placement::Kind::kBuckets && view.together.contains(placement.id());
    (is_together ? together : placements).push_back(known ? known.mapped() : placement);
  }
  for (auto& [id, placement] : unwanted) {
    placement.slots.clear();
    changed.push_back(std::move(placement));
  }
  const std::vector<int32_t> nodes = CandidatesFor(view, kind);
  if (nodes.empty()) return;
  Spreader spreader(placements, NoSlotsFor(nodes));
  spreader.AssignUnowned();
  spreader.EvenOut();
  GatherEach(together, nodes);
  placements.insert(placements.end(), together.begin(), together.end());
  for (Placement& placement : placements) {
    const Placement* before = stored.Find(placement.id());
    if (before != nullptr && before->slots == placement.slots) continue;
    HoldNewSlots(placement);
    changed.push_back(std::move(placement));
  }
}

}  // namespace

std::vector<int32_t> CandidatesFor(const ClusterView& view, Placement::Kind kind) {
  std::vector<int32_t> nodes, workers;
  for (const auto& [id, member] : view.members) {
    if (member.leaving || !(kind == Placement::Kind::kTiering ? member.tiers : member.stores))
      continue;
    (member.stores ? nodes : workers).push_back(id);
  }
  return workers.empty() ? nodes : workers;
}

std::vector<Placement> Plan(const ClusterView& view, const std::vector<Placement>& wanted) {
  std::vector<Placement> changed;
  PlanKind(view, wanted, Placement::Kind::kBuckets, changed);
  PlanKind(view, wanted, Placement::Kind::kTiering, changed);
  return changed;
}

void PlacementPlanner::Want(TableId table, const std::vector<Placement>& placements) {
  auto old = wanted_.lower_bound({table, Placement::Kind::kBuckets, INT64_MIN});
  for (; old != wanted_.end() && old->second.table == table; old = wanted_.erase(old))
    differing_.insert(old->first);
  for (const Placement& placement : placements) {
    const Key key{table, placement.kind, placement.id()};
    wanted_[key] = placement;
    differing_.insert(key);
  }
}

void PlacementPlanner::Follow(const ClusterView& view, const ClusterView& before) {
  for (const Placement::Kind kind : {Placement::Kind::kBuckets, Placement::Kind::kTiering}) {
    for (const int64_t id : view.Of(kind).ChangedSince(before.Of(kind))) {
      const Placement* placement = view.Of(kind).Find(id);
      if (placement == nullptr) placement = before.Of(kind).Find(id);
      differing_.emplace(placement->table, kind, id);
    }
  }
  std::erase_if(differing_, [&](const Key& key) {
    const auto& [table, kind, id] = key;
    return wanted_.contains(key) == (view.Of(kind).Find(id) != nullptr);
  });
}

bool PlacementPlanner::IsAllPlaced(const ClusterView& view) const {
  return std::ranges::none_of(differing_, [&](const Key& key) {
    return wanted_.contains(key) && !CandidatesFor(view, std::get<Placement::Kind>(key)).empty();
  });
}

std::vector<Placement> PlacementPlanner::Next(const ClusterView& view) const {
  std::vector<Placement> changed;
  for (const Placement::Kind kind : {Placement::Kind::kBuckets, Placement::Kind::kTiering}) {
    std::vector<Placement> placements;
    auto totals = EvenTotals(view, kind);
    if (!totals) {
      placements.reserve(wanted_.size());
      for (const auto& [key, placement] : wanted_) placements.push_back(placement);
      PlanKind(view, placements, kind, changed);
      continue;
    }
    for (const Key& key : differing_) {
      if (std::get<Placement::Kind>(key) != kind) continue;
      if (const auto wanted = wanted_.find(key); wanted != wanted_.end()) {
        placements.push_back(wanted->second);
      } else {
        changed.emplace_back(*view.Of(kind).Find(std::get<int64_t>(key))).slots.clear();
      }
    }
    if (totals->empty()) continue;
    Spreader(placements, *std::move(totals)).AssignUnowned();
    for (Placement& placement : placements)
      HoldNewSlots(changed.emplace_back(std::move(placement)));
  }
  return changed;
}

}  // namespace tarn
