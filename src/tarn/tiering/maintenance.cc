#include "tarn/tiering/maintenance.h"

#include <algorithm>

#include "tarn/base/logging.h"
#include "tarn/base/memory_budget.h"
#include "tarn/lake/stopping.h"
#include "tarn/model/table_options.h"
#include "tarn/store/request_scope.h"

namespace tarn {

Maintenance::Maintenance(TieringRounds& rounds, const Clock& clock,
                         CompactionContext compaction_context, const std::atomic<bool>& stop)
    : rounds_(rounds),
      clock_(clock),
      compaction_context_(std::move(compaction_context)),
      stop_(stop) {}

void Maintenance::Ask(CompactionRequest request, Done done) {
  const MutexLock lock(mutex_);
  waiting_.push_back({std::move(request), std::move(done)});
}

void Maintenance::Abandon(const Status& cause) {
  MutexLock lock(mutex_);
  const auto waiting = std::exchange(waiting_, {});
  lock.unlock();
  for (const Asked& asked : waiting) asked.done(cause);
}

Task Maintenance::Begin() {
  const RequestScope scope(Purpose::kRound, &stop_);
  while (!IsUnderWay() && !stop_) {
    if (const MutexLock lock(mutex_); !serving_ && !waiting_.empty()) {
      serving_ = std::move(waiting_.front());
      waiting_.pop_front();
      serving_since_ms_ = clock_.NowMs();
    }
    const bool asked = serving_.has_value();
    begun_ms_ = clock_.NowMs();
    const Properties& options = rounds_.table().descriptor.properties;
    CompactionRequest request =
        asked ? serving_->request : CompactionRequest{table_option::kAutoCompaction.Flag(options)};
    // Partitions grow old without any change.
    const bool has_work =
        (request.merges && !is_compacted_) || table_option::kPartitionRetention.IsSet(options);
    if (!asked && (!has_work || IsPaused())) return nullptr;
    request.scratch = compaction_context_.scratch;
    auto planned = Catching(Code::kUnknown, "planning failed",
                            [&] { return rounds_.lake().PlanCompaction(request); });
    is_compacted_ = !asked && planned.ok() && *planned == nullptr;
    if (!planned.ok() || *planned == nullptr) {
      Note(planned.status(), true);
      if (asked) continue;
      return nullptr;
    }
    compaction_ = *std::move(planned);
    return [this] {
      Status status = Rewrite(*compaction_);
      const MutexLock lock(mutex_);
      rewritten_ = std::move(status);
    };
  }
  return nullptr;
}

Status Maintenance::Rewrite(LakeCompaction& compaction) const {
  constexpr int64_t kMostBytes = 256 << 20;
  const RequestScope scope(Purpose::kMaintenance, &stop_);
  // Rows grow as they are decompressed. Those of a large rewrite pass through, or spill.
  const int64_t bytes = std::min({(2 << 20) + 8 * std::min(compaction.input_bytes(), kMostBytes),
                                  kMostBytes, MemoryShareOf(MemoryUse::kCompaction)});
  const auto memory =
      MemoryReservation::Wait(MemoryUse::kCompaction, bytes, [this] { return stop_.load(); });
  ARROW_RETURN_NOT_OK(CheckNotStopped(stop_));
  return Catching(Code::kUnknown, "a rewrite failed", [&] { return compaction.Rewrite(stop_); });
}

void Maintenance::Conclude() {
  MutexLock lock(mutex_);
  const std::optional<Status> rewritten = std::exchange(rewritten_, std::nullopt);
  const std::optional<Status> cleaned = std::exchange(cleaned_, std::nullopt);
  lock.unlock();
  if (cleaned) NoteExpiry(*cleaned);
  if (rewritten) ConcludeCompaction(*rewritten);
}

void Maintenance::ConcludeCompaction(const Status& rewritten) {
  // The next round waits for this, so its requests are as urgent.
  const RequestScope scope(Purpose::kRound, &stop_);
  NoteChange();
  Status status = CheckNotStopped(stop_) & rewritten;
  if (status.ok()) {
    status = Catching(Code::kUnknown, "a commit failed",
                      [&] { return rounds_.CommitCompaction(*compaction_, begun_ms_); });
  } else {
    compaction_->Discard();
  }
  compaction_.reset();
  Note(status, status.ok() && serving_ && !serving_->request.sort_by.empty());
}

Result<bool> Maintenance::Purge(const std::string& partition) {
  if (IsUnderWay()) return false;
  CompactionRequest request{.merges = false};
  request.scratch = compaction_context_.scratch;
  request.purged_partition = partition;
  while (true) {
    const int64_t begun_ms = clock_.NowMs();
    ARROW_ASSIGN_OR_RAISE(const auto piece, rounds_.lake().PlanCompaction(request));
    if (piece == nullptr) return true;
    const Status rewritten = Rewrite(*piece);
    if (!rewritten.ok()) piece->Discard();
    const Status status = rewritten.ok() ? rounds_.CommitCompaction(*piece, begun_ms) : rewritten;
    if (CodeOf(status) == Code::kStale) return false;
    ARROW_RETURN_NOT_OK(WithContext(status, fmt::format("cannot purge partition '{}'", partition)));
  }
}

void Maintenance::Suspend(const Status& cause) {
  if (serving_) std::exchange(serving_, std::nullopt)->done(cause);
  for (const Done& done : std::exchange(served_, {})) done(cause);
  Abandon(cause);
}

void Maintenance::Note(const Status& status, bool finished) {
  constexpr int kMostStalePieces = 5;
  if (serving_) {
    serving_->stale = CodeOf(status) == Code::kStale ? serving_->stale + 1 : 0;
    if (serving_->stale > 0 && serving_->stale < kMostStalePieces) return;
    if (status.ok() && finished) served_.push_back(std::move(serving_->done));
    if (!status.ok()) serving_->done(status);
    if (!status.ok() || finished) serving_.reset();
    if (status.ok()) compaction_error_ = status;
    return;
  }
  if (!status.ok()) failed_ms_ = clock_.NowMs();
  if (stop_ || CodeOf(status) == Code::kStale) return;
  if (!status.ok() && status.message() != compaction_error_.message())
    LogWarning("cannot compact the lake of {}: {}", rounds_.table().path.ToString(),
               status.message());
  compaction_error_ = status;
}

bool Maintenance::IsExpiryDue(const std::set<int64_t>& kept_snapshots) {
  if (!expiry_error_.ok()) return true;
  if (clock_.NowMs() < expiry_due_ms_) return false;
  // If the metadata is malformed, the expiry says so.
  expiry_due_ms_ = Catching(Code::kUnknown, "", [&] {
                     return Result<int64_t>(rounds_.lake().ExpiryDueMs(kept_snapshots));
                   }).ValueOr(0);
  return clock_.NowMs() >= expiry_due_ms_;
}

Maintenance::Expiry Maintenance::Expire(const std::set<int64_t>& kept_snapshots,
                                        bool follows_round) {
  using namespace table_option;
  const Properties& options = rounds_.table().descriptor.properties;
  const Millis interval =
      std::min<Millis>(kSnapshotTime.Duration(options) / 10, std::chrono::minutes(1));
  const Millis rest = std::min<Millis>(10 * expiry_took_, std::chrono::minutes(10));
  const int64_t now = clock_.NowMs();
  const Millis since = expired_ms_ ? clock_.Since(*expired_ms_) : Millis::max();
  if (is_cleaning_) return {};
  if (!kAutoExpiry.Flag(options) || stop_) {
    for (const Done& done : std::exchange(served_, {})) done(Status::OK());
    return {};
  }
  if (served_.empty()) {
    if (since < interval || !(follows_round || IsExpiryDue(kept_snapshots))) return {};
    if (since < rest) return {.delay = rest - since};
  }

  const RequestScope scope(Purpose::kRound, &stop_);
  expired_ms_ = now;
  expiring_ = std::exchange(served_, {});
  auto begun = Catching(Code::kUnknown, "expiry failed",
                        [&] { return rounds_.Expire(kept_snapshots, follows_round, stop_); });
  expiry_took_ = Millis(clock_.NowMs() - now);
  if (!begun.ok() || *begun == nullptr) {
    NoteExpiry(begun.status());
    return {};
  }
  is_cleaning_ = true;
  return {[this, cleanup = *std::move(begun)] {
    const RequestScope background(Purpose::kMaintenance, &stop_);
    Status status = CheckNotStopped(stop_);
    if (status.ok())
      status = Catching(Code::kUnknown, "expiry failed", [&] { return cleanup(stop_); });
    const MutexLock lock(mutex_);
    cleaned_ = std::move(status);
  }};
}

void Maintenance::NoteExpiry(const Status& outcome) {
  const Status status = rounds_.StopIfBroken(outcome);
  if (!status.ok() && !stop_ && status.message() != expiry_error_.message()) {
    LogWarning("cannot expire snapshots of {}: {}", rounds_.table().path.ToString(),
               status.message());
  }
  expiry_error_ = status;
  is_cleaning_ = false;
  expiry_due_ms_ = 0;
  for (const Done& done : std::exchange(expiring_, {})) done(status);
}

bool Maintenance::IsPaused() const {
  constexpr Millis kPause = std::chrono::seconds(30);
  return failed_ms_ && clock_.Since(*failed_ms_) < kPause;
}

bool Maintenance::WantsQuiet() const {
  constexpr Millis kLongestQuiet = std::chrono::minutes(5);
  return serving_ && serving_->request.sort_by.empty() &&
         clock_.Since(serving_since_ms_) < kLongestQuiet;
}

std::string Maintenance::Warning() const {
  if (!compaction_error_.ok()) return "compaction fails: " + compaction_error_.message();
  return expiry_error_.ok() ? "" : "snapshots cannot be expired: " + expiry_error_.message();
}

}  // namespace tarn
