#pragma once

#include <string>

#include "tarn/base/status.h"

namespace tarn::bench {

/// Keeps trying to reach a server that is starting, create the table and append one batch. Returns
/// when that was acknowledged, in seconds of the monotonic clock.
Result<double> AwaitFirstWrite(const std::string& server, const std::string& table);

}  // namespace tarn::bench
