#pragma once

#include <cstdint>

#include "tarn/frontend/http/call.h"

namespace tarn {

/// Makes the pieces of a response within the memory budget. One that its client may be slow to
/// read waits in a file, if there is no memory to keep it in. Until it has seen a piece, it expects
/// the making of one to take `first_bytes`.
HttpResponse::More Paced(const HttpCall& call, int64_t first_bytes, HttpResponse::More more);

}  // namespace tarn
