#pragma once

#include <functional>
#include <span>
#include <string>

#include "tarn/base/status.h"

namespace tarn {

/// Whether the lake table's newest snapshot needs the file at this URI.
using IsLiveFile = std::function<bool(const std::string& uri)>;

/// The last check before files that a format has found unneeded are deleted. If one of them is
/// live, that finding is a fault in Tarn: this fails with kInvariantBroken, and none may go.
inline Status CheckNoneIsLive(std::span<const std::string> uris, const IsLiveFile& is_live) {
  for (const std::string& uri : uris) {
    if (is_live(uri))
      return Error(Code::kInvariantBroken, "{} would be deleted, though the lake needs it", uri);
  }
  return Status::OK();
}

}  // namespace tarn
