#pragma once

// Which of a slot's files to merge next.

#include <optional>
#include <vector>

#include "tarn/paimon/manifest.h"

namespace tarn::paimon {

/// How the files of `tarn lake compact --order` and `--zorder` start. Merging them would undo it.
inline constexpr std::string_view kSortedPrefix = "data-sorted";

struct Pick {
  Entries files;
  int level = 0;         ///< Of what comes out.
  bool has_all = false;  ///< No older version of a key is left beneath.
};

/// Each file at level 0, and each other level, newest first.
std::vector<Entries> SortedRunsOf(const Entries& files);

/// Universal compaction, for a primary-key table. With `full`, all goes to the top level.
std::optional<Pick> PickRuns(const Entries& files, const Properties& options, bool full);

/// Small files of an append table that are to become one. `files` are oldest first, as the pick's
/// are. With `adjacent` it spans no file that it leaves out.
std::optional<Pick> PickSmallFiles(const Entries& files, const Properties& options,
                                   int64_t target_bytes, bool adjacent, bool full);

int64_t FileBytesOf(const Entries& files);
inline bool IsSmall(const DataFile& file, int64_t target_bytes) {
  return file.bytes < target_bytes / 10 * 7;
}

}  // namespace tarn::paimon
