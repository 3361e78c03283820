#pragma once

#include "tarn/log/offloader.h"
#include "tarn/tables/tables.h"

namespace tarn {

/// What a bucket keeps on disk of the segments that are in remote storage, by its table's options.
Offloader::LocalLimits LocalLimitsOf(const Tables& tables, const BucketKey& bucket);

}  // namespace tarn
