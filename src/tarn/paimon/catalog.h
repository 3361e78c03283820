#pragma once

#include <memory>
#include <string>

#include "tarn/paimon/folder.h"

namespace tarn::paimon {

/// Paimon's filesystem catalog. `warehouse` is a URI with no last '/'.
std::unique_ptr<LakeCatalog> MakeCatalog(Dependencies dependencies, std::string warehouse);

}  // namespace tarn::paimon
