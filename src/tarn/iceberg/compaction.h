#pragma once

#include <memory>

#include "tarn/iceberg/compaction_plan.h"

namespace tarn::iceberg {

/// The plan was made from the table's head. `pin` is held for as long as the compaction lives.
std::unique_ptr<LakeCompaction> MakeCompaction(TableState& table, LiveFiles& live,
                                               CompactionPlan plan,
                                               std::shared_ptr<const void> pin);

}  // namespace tarn::iceberg
