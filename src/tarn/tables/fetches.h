#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tarn/base/executor.h"
#include "tarn/base/mutex.h"
#include "tarn/tables/lakes/cold_tier.h"
#include "tarn/tables/requests.h"

namespace tarn {

/// The whole batches that hold the last `rows` rows. It blocks.
Result<std::string> ReadLastRows(const Table& table, const BucketLog& log, int64_t rows);

/// Reads of the log that can wait for rows. A waiting fetch holds no thread. Thread-safe.
class Fetches final : public DurabilityListener {
 public:
  /// Reads run on `readers`, but those of old offsets on `cold_readers`, so that a store that hangs
  /// holds up nobody else.
  Fetches(const Tables& tables, ColdTier& cold, Executor& readers, Executor& cold_readers)
      : tables_(tables), cold_(cold), readers_(readers), cold_readers_(cold_readers) {}

  /// Calls `done` once there are `min_bytes` to return, a bucket has failed, or `max_wait` is over.
  /// The first bucket with rows gives at least one batch, whatever the limits. It does not block.
  void Fetch(FetchRequest request, std::function<void(FetchResults)> done);

  void OnDurable(const std::set<TableId>& tables) override;

 private:
  struct Pending {
    FetchRequest request;
    std::function<void(FetchResults)> done;
    std::optional<Executor::Timer> timer;
    // Under mutex_:
    bool parked = false;
    bool expired = false;
  };
  using PendingPtr = std::shared_ptr<Pending>;

  void Dispatch(const PendingPtr& pending);
  void Attempt(const PendingPtr& pending);
  void Wake(const PendingPtr& pending) REQUIRES(mutex_);

  const Tables& tables_;
  ColdTier& cold_;
  Executor& readers_;
  Executor& cold_readers_;
  Mutex mutex_;
  std::map<TableId, std::set<PendingPtr>> parked_ GUARDED_BY(mutex_);  ///< By table.
};

}  // namespace tarn
