#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tarn/base/mutex.h"
#include "tarn/log/log_store.h"
#include "tarn/meta/meta_store.h"
#include "tarn/tables/requests.h"
#include "tarn/tables/table.h"

namespace tarn {

/// Checks the records against the table and appends them, without blocking. `done` gets, for each
/// bucket, the first offset or the first error; see LogStore::Append. Bad records fail their own
/// bucket only, and nothing of them is stored.
void AppendRecords(LogStore& log, const Table& table, const std::vector<BucketRecords>& buckets,
                   bool wait_for_sync, LogStore::AppendDone done);

/// Ids for idempotent writers, never the same twice, even across restarts. Thread-safe.
class WriterIds {
 public:
  /// Logs count on a later writer having a higher id, so nodes that share a store reserve just 1.
  explicit WriterIds(MetaStore& store, int64_t reserve = 1000) : store_(store), reserve_(reserve) {}

  /// It blocks now and then, to reserve more.
  Result<int64_t> Next();

 private:
  MetaStore& store_;
  const int64_t reserve_;
  Mutex mutex_;
  int64_t next_ GUARDED_BY(mutex_) = 0;
  int64_t end_ GUARDED_BY(mutex_) = 0;
};

}  // namespace tarn
