#pragma once

#include <atomic>

#include "tarn/base/status.h"

namespace tarn {

/// For work on a lake that is to end soon once `stop` is set.
inline Status CheckNotStopped(const std::atomic<bool>& stop) {
  return stop ? Error(Code::kCancelled, "tiering has stopped") : Status::OK();
}

}  // namespace tarn
