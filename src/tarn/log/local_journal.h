#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "tarn/base/executor.h"
#include "tarn/log/journal.h"
#include "tarn/store/disk.h"

namespace tarn {

inline constexpr uint64_t kJournalFileBytes = 64 << 20;

/// What Replay does about durable groups of which nothing is left.
enum class MissingGroups { kFail, kGiveUp };

/// A journal of files in `directory`, with one sync a group, done on `executor`.
std::unique_ptr<Journal> MakeLocalJournal(Disk& disk, std::string directory, Executor& executor,
                                          uint64_t file_bytes = kJournalFileBytes,
                                          MissingGroups missing = MissingGroups::kFail);

}  // namespace tarn
