#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <string>

#include "tarn/base/status.h"
#include "tarn/lake/stopping.h"
#include "tarn/store/object_store.h"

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

/// Deletes files in bulk, and in no order.
inline Status DeleteUntilStopped(ObjectStore& store, std::span<const std::string> uris,
                                 const std::atomic<bool>& stop) {
  constexpr size_t kAtOnce = 2000;
  for (size_t done = 0; done < uris.size(); done += kAtOnce) {
    ARROW_RETURN_NOT_OK(CheckNotStopped(stop));
    ARROW_RETURN_NOT_OK(
        store.DeleteMany(uris.subspan(done, std::min(kAtOnce, uris.size() - done))));
  }
  return Status::OK();
}

/// For the metadata of a table that is being dropped. An earlier attempt may have deleted a file,
/// and a damaged one must not keep the table for ever.
template <typename T>
Result<T> EmptyIfUnreadable(Result<T> read) {
  const Code code = CodeOf(read.status());
  if (code == Code::kNotFound || code == Code::kCorrupt || code == Code::kInvalidTable) return T();
  return read;
}

}  // namespace tarn
