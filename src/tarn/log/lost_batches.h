#pragma once

// What stands in a log for batches that damage has taken, so that later ones keep their offsets.

#include <cstdint>
#include <string>
#include <vector>

#include "tarn/log/journal.h"
#include "tarn/record/batch.h"

namespace tarn {

/// A lost batch has a sound header and a damaged body. It is stored and moved as others are, but
/// a read that reaches it fails.
bool IsLost(BatchView batch);
void MarkLost(std::string& batch);
/// Cuts whole batches before the first that is lost. kCorrupt if that leaves none.
Status KeepUntilLost(ByteParts& batches, const BucketKey& bucket);

/// Adds empty batches over the offsets from `from` up to `to`, which readers then pass over.
void AddHoles(Offset from, Offset to, int64_t timestamp, std::vector<SharedBytes>& out);

}  // namespace tarn
