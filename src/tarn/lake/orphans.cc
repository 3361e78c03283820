#include "tarn/lake/orphans.h"

#include <chrono>

#include "tarn/base/logging.h"
#include "tarn/lake/stopping.h"
#include "tarn/lake/uris.h"

namespace tarn {

void OrphanRemoval::Consider(const std::string& uri, std::optional<int64_t> begun_ms) {
  // Twice the age at which a round is abandoned.
  constexpr std::chrono::milliseconds kSafeAge = std::chrono::days(3);
  if (begun_ms && *begun_ms < refreshed_ms_ - kSafeAge.count())
    candidates_.emplace(BaseName(uri), uri);
}

void OrphanRemoval::Spare(std::string_view uri) { candidates_.erase(std::string(BaseName(uri))); }

Result<std::vector<std::string>> OrphanRemoval::Delete(ObjectStore& store, std::string_view table,
                                                       const IsLiveFile& is_live,
                                                       const std::atomic<bool>& stop) const {
  std::vector<std::string> uris;
  uris.reserve(candidates_.size());
  for (const auto& [name, uri] : candidates_) uris.push_back(uri);
  ARROW_RETURN_NOT_OK(CheckNoneIsLive(uris, is_live));
  for (const std::string& uri : uris) {
    ARROW_RETURN_NOT_OK(CheckNotStopped(stop));
    ARROW_RETURN_NOT_OK(store.Delete(uri));
  }
  if (!uris.empty()) LogInfo("deleted {} files of {} that no snapshot has", uris.size(), table);
  return uris;
}

}  // namespace tarn
