#pragma once

#include "tarn/frontend/http/call.h"

namespace tarn {

enum class PieceSizes {
  kSteady,  ///< The last pieces tell about the next.
  kAny,
};

/// Makes the pieces of a response within the memory budget. One that its client may be slow to
/// read waits in a file, if there is no memory to keep it in.
HttpResponse::More Paced(const HttpCall& call, PieceSizes sizes, HttpResponse::More more);

}  // namespace tarn
