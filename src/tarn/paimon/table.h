#pragma once

#include <memory>

#include "tarn/paimon/folder.h"

namespace tarn::paimon {

std::unique_ptr<LakeTable> OpenTable(Folder folder, LakeSource source);

}  // namespace tarn::paimon
