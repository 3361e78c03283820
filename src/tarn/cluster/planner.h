#pragma once

#include <vector>

#include "tarn/cluster/view.h"

namespace tarn {

/// The nodes that slots of this kind can go to. Tiering goes to the nodes that own no buckets, if
/// there are any.
std::vector<int32_t> CandidatesFor(const ClusterView& view, Placement::Kind kind);

/// The placements that must change so that all of `wanted`, and nothing else, is spread evenly over
/// the members, with as few moves as that takes. Of `wanted` only the number of slots counts.
std::vector<Placement> Plan(const ClusterView& view, const std::vector<Placement>& wanted);

}  // namespace tarn
