#pragma once

// The properties by which a snapshot of Tarn's says which offsets it holds. Iceberg keeps
// them in the snapshot's summary, and Paimon in its properties. docs/formats/ describes them.

#include <optional>
#include <string>

#include "tarn/lake/lake.h"
#include "tarn/lake/owners.h"

namespace tarn {

/// A snapshot has committed offsets if it has this key.
inline constexpr char kOffsetsVersionKey[] = "tarn.version";

/// The commit's id is left out if the snapshot has it for its own.
Properties OffsetProperties(int64_t snapshot_id, const std::string& table_uuid,
                            const CommittedOffsets& committed);

/// Nothing if the snapshot has no offsets. It fails if they are damaged, of a newer version, or of
/// a table that never owned the lake.
Result<std::optional<CommittedOffsets>> ParseOffsetProperties(int64_t snapshot_id,
                                                              const Properties& properties,
                                                              const LakeOwners& owners);

}  // namespace tarn
