#pragma once

#include "tarn/base/clock.h"

namespace tarn::cli {

/// Readies the process to run a server, and from now on takes SIGTERM and SIGINT as requests to
/// stop.
void PrepareToServe();

/// Whether such a request has come, at once or within `wait`.
bool AwaitStop(Millis wait);

}  // namespace tarn::cli
