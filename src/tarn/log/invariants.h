#pragma once

// The log checks the rules that keep Tarn's promises as it runs, in every build. A broken one is a
// fault in Tarn, so its table stops before a wrong byte is stored or served.

#include <atomic>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "tarn/base/mutex.h"
#include "tarn/base/status.h"
#include "tarn/record/batch.h"

namespace tarn {

/// The tables that have been stopped since the process started. Thread-safe.
class StoppedTables {
 public:
  /// Logs what was found, and returns the error that Check gives from now on.
  Status Stop(TableId table, std::string_view finding);
  /// kInvariantBroken for a stopped table. It takes no lock while there is none.
  Status Check(TableId table) const;

 private:
  std::atomic<bool> has_any_ = false;
  mutable Mutex mutex_;
  std::map<TableId, Status> errors_ GUARDED_BY(mutex_);
};

/// What is wrong with whole batches that are about to be served for a read from `offset`, or
/// nothing. Clients pass over a hole in the offsets without a word, and must not see a row that a
/// crash could take back.
std::string FindFaultInRead(std::span<const BatchView> batches, Offset offset,
                            Offset durable_offset);

}  // namespace tarn
