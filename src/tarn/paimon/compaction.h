#pragma once

#include "tarn/paimon/contents.h"

namespace tarn::paimon {

// As LakeTable's. The state outlives the compaction.
Result<std::unique_ptr<LakeCompaction>> PlanCompaction(const TableState& state,
                                                       const CompactionRequest& request);
bool AwaitsCompaction(const TableState& state);

}  // namespace tarn::paimon
