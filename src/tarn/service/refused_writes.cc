#include "tarn/service/refused_writes.h"

#include "tarn/base/logging.h"

namespace tarn {
namespace {

/// Empty unless the rows are lost to a writer that does not look at the error.
std::string_view RefusalCauseOf(Code code) {
  switch (code) {
    case Code::kInvalid:
      return "invalid_row";
    case Code::kTooLarge:
      return "too_large";
    case Code::kInvalidTargetColumns:
      return "invalid_columns";
    case Code::kDeletesDisabled:
      return "deletes_disabled";
    case Code::kInvalidTable:
    case Code::kNoPrimaryKey:
    case Code::kUnknown:
      return "other";
    default:
      return "";
  }
}

}  // namespace

void RefusedWrites::Note(const TableInfo& table, const Status& outcome) {
  constexpr int64_t kLogIntervalMs = 10'000;
  if (outcome.ok()) return;
  const std::string cause(RefusalCauseOf(CodeOf(outcome)));
  if (cause.empty()) return;
  const MutexLock lock(mutex_);
  Count& count = counts_[table.id][cause];
  ++count.batches;
  if (const int64_t now = clock_.NowMs(); now - count.logged_ms >= kLogIntervalMs) {
    count.logged_ms = now;
    LogWarning("refused a batch for {}, and stored none of its rows ({} so far): {}",
               table.path.ToString(), count.batches, outcome.message());
  }
}

RefusedWrites::Counts RefusedWrites::CountsOf(TableId table_id) const {
  const MutexLock lock(mutex_);
  const auto found = counts_.find(table_id);
  return found == counts_.end() ? Counts() : found->second;
}

}  // namespace tarn
