#pragma once

#include <memory>

#include "tarn/paimon/folder.h"

namespace tarn::paimon {

std::shared_ptr<LakeReader> OpenReader(Folder folder, LakeSource source);

}  // namespace tarn::paimon
