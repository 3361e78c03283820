#include "tarn/lake/orphans.h"

#include <chrono>

#include "tarn/base/logging.h"
#include "tarn/lake/uris.h"

namespace tarn {
namespace {

/// Twice the age at which a round is abandoned.
constexpr Millis kSafeAge = std::chrono::days(3);

}  // namespace

void OrphanSchedule::NoteWrite() {
  last_due_ms_ = clock_.NowMs() + (kSafeAge + std::chrono::hours(1)).count();
}

bool OrphanSchedule::IsDue() const {
  return !searched_ms_ || clock_.Since(*searched_ms_) >= interval_ ||
         clock_.NowMs() >= last_due_ms_;
}

void OrphanSchedule::NoteSearch(int64_t refreshed_ms) {
  searched_ms_ = clock_.NowMs();
  if (refreshed_ms >= last_due_ms_) last_due_ms_ = INT64_MAX;
}

void OrphanRemoval::Consider(const std::string& uri, std::optional<int64_t> begun_ms) {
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
  ARROW_RETURN_NOT_OK(DeleteUntilStopped(store, uris, stop));
  if (!uris.empty()) LogInfo("deleted {} files of {} that no snapshot has", uris.size(), table);
  return uris;
}

}  // namespace tarn
