#pragma once

#include <memory>

#include "tarn/iceberg/metadata_source.h"

namespace tarn::iceberg {

/// Reads a table of format version 2 or 3, whoever wrote its files.
std::shared_ptr<LakeReader> MakeReader(std::unique_ptr<MetadataSource> metadata, LakeSource source);

}  // namespace tarn::iceberg
