#pragma once

#include <memory>

#include "tarn/service/context.h"
#include "tarn/stream/bucket_server.h"

namespace tarn::service {

/// Append, Put, Fetch, Lookup and ListOffsets on this node, as writers and scanners call them: its
/// own, and those of the nodes that forward to it. An answer is awaited for `timeout`, beyond the
/// time for which a fetch asks to wait.
std::unique_ptr<stream::BucketServer> OwnBuckets(Context context, Millis timeout);

}  // namespace tarn::service
