#pragma once

#include "tarn/paimon/folder.h"

namespace tarn::paimon {

/// Deletes a table's metadata, the files in its folder that the metadata names, and those that have
/// Tarn's tag. Any other file stays. It can be called again until the last schema has gone, and it
/// throws if that schema is malformed.
Status DeleteTable(const Folder& folder, const DropGuard& guard);

}  // namespace tarn::paimon
