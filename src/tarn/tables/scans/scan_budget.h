#pragma once

#include <cstdint>
#include <memory>

#include "tarn/lake/reading.h"
#include "tarn/lake/rows/spill_file.h"

namespace tarn {

/// Keeps a scan within the memory budget. Each call waits for memory to read in. A scan that then
/// finds none to keep its readers in, until its client asks again, is read on into a spill file.
/// kTooManyScanners if that is too long too.
///
/// `rows` notes in `largest_bytes` the largest batch that it has read, before any filter.
RowSource WithinScanBudget(RowSource rows, std::shared_ptr<const int64_t> largest_bytes,
                           Scratch scratch);

}  // namespace tarn
