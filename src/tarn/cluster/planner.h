#pragma once

#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "tarn/cluster/view.h"

namespace tarn {

/// The nodes that slots of this kind can go to. Tiering goes to the nodes that own no buckets, if
/// there are any.
std::vector<int32_t> CandidatesFor(const ClusterView& view, Placement::Kind kind);

/// The placements that must change so that all of `wanted`, and nothing else, is spread evenly over
/// the members, with as few moves as that takes. Of `wanted` only the number of slots counts.
std::vector<Placement> Plan(const ClusterView& view, const std::vector<Placement>& wanted);

/// Keeps what the tables need, and where the view differs from that. So while the slots are spread
/// evenly, a plan costs only as much as what has changed.
class PlacementPlanner {
 public:
  /// Replaces all that a table needs.
  void Want(TableId table, const std::vector<Placement>& placements);
  /// Call it with each view, after Want has been told of the tables that the view knows.
  void Follow(const ClusterView& view, const ClusterView& before);

  /// Whether the view has all that is wanted, as far as there are nodes for it.
  bool IsAllPlaced(const ClusterView& view) const;
  /// The placements that must change. After a removal, the next view may ask for more.
  std::vector<Placement> Next(const ClusterView& view) const;

 private:
  /// The last is Placement::id.
  using Key = std::tuple<TableId, Placement::Kind, int64_t>;

  std::map<Key, Placement> wanted_;
  std::set<Key> differing_;  ///< They are wanted or in the view, but not both.
};

}  // namespace tarn
