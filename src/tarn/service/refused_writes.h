#pragma once

#include <map>
#include <string>

#include "tarn/base/clock.h"
#include "tarn/base/mutex.h"
#include "tarn/model/table.h"

namespace tarn {

/// Counts and logs the batches that are refused for good. Some clients do not report such a failure
/// from their `flush`, and then this is its only trace. Thread-safe.
class RefusedWrites {
 public:
  struct Count {
    int64_t batches = 0;
    int64_t logged_ms = 0;
  };
  /// By cause, which is one of a few fixed words.
  using Counts = std::map<std::string, Count>;

  explicit RefusedWrites(const Clock& clock) : clock_(clock) {}

  /// It passes over success, and over errors after which clients send the batch again.
  void Note(const TableInfo& table, const Status& outcome);
  Counts CountsOf(TableId table_id) const;

 private:
  const Clock& clock_;
  mutable Mutex mutex_;
  std::map<TableId, Counts> counts_ GUARDED_BY(mutex_);  ///< By table id.
};

}  // namespace tarn
