#pragma once

#include "fluss.hpp"
#include "tarn/server/http_call.h"

namespace tarn {

/// The client library, connected to this node without a socket and to any others by the network.
/// Its requests are the caller's, so the usual rights apply to each.
Result<fluss::Connection> ConnectAsCaller(const HttpCall& call, fluss::Configuration config);

}  // namespace tarn
