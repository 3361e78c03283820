#pragma once

// A bucket's log or keys as lake rows, for readers other than tiering.

#include <functional>
#include <memory>

#include "tarn/tiering/stream.h"

namespace tarn {

/// The log from offset `from` to `to`, piece by piece, and null rows after the last. A piece's
/// change types last until the next call.
std::function<Result<LakeRows>()> ReadChanges(std::shared_ptr<const TieredStream> stream,
                                              BucketId bucket, Offset from, Offset to);

/// The rows that a primary-key table's bucket holds now, stamped with `now_ms`.
Result<RowSource> ReadKeys(std::shared_ptr<const TieredStream> stream, BucketId bucket,
                           int64_t now_ms);
/// Likewise, for those that a cursor gives.
RowSource ReadKeys(std::shared_ptr<const TieredStream> stream, BucketId bucket, KeyCursor keys,
                   int64_t now_ms);

}  // namespace tarn
