#pragma once

#include <span>

#include "tarn/base/shared_bytes.h"
#include "tarn/rpc/api.h"

namespace tarn {

/// The frame of EncodeResponse, without a copy of the large parts of the records. `records` has
/// those of each of the response's buckets in turn, which a bucket with an error is not given. The
/// response is left without its buckets.
ByteParts EncodeFetchResponse(int32_t id, pb::FetchLogResponse& response,
                              std::span<const ByteParts> records);

}  // namespace tarn
