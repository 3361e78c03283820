#pragma once

#include <set>
#include <string>

#include "tarn/iceberg/live_files.h"
#include "tarn/iceberg/snapshot_writer.h"

namespace tarn::iceberg {

/// The paths of the small manifests that are due to be merged, or with `all` that can be.
std::set<std::string> ManifestsToMerge(const LiveFiles& live, bool all);

/// Takes the named files out of the snapshot. Their manifests and `merged` are written anew, as
/// few.
Status RewriteManifests(const TableState& table, const LiveFiles& live,
                        const std::set<std::string>& removed, std::set<std::string> merged,
                        SnapshotWriter& snapshot);

}  // namespace tarn::iceberg
