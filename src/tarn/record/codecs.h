#pragma once

// The two ways to compress the buffers of an Arrow batch. Both codecs are thread-safe.

#include <memory>

#include <arrow/util/compression.h>

#include "tarn/base/status.h"

namespace tarn {

Result<std::shared_ptr<arrow::util::Codec>> ZstdCodec(int level);

/// Unlike Arrow's own, it makes frames of independent blocks: Fluss's Java reader takes no other.
Result<std::shared_ptr<arrow::util::Codec>> Lz4Codec();

}  // namespace tarn
