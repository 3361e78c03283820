#pragma once

// Deleting the files that no snapshot needs. The functions throw on malformed metadata.

#include <atomic>
#include <map>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "tarn/iceberg/live_files.h"

namespace tarn::iceberg {

/// The files of a table's head at one moment, for a thread other than the table's.
class HeadFiles {
 public:
  using Manifests = std::map<std::string, LiveFiles::Manifest>;

  /// `manifests` are those of LiveFiles, once it has caught up.
  explicit HeadFiles(Manifests manifests);

  /// Whether this is one of its manifests, or a file that they list.
  bool Needs(std::string_view uri) const { return uris_.contains(uri); }
  const std::unordered_set<std::string_view>& uris() const { return uris_; }

 private:
  const Manifests manifests_;
  std::unordered_set<std::string_view> uris_;
};

/// Those that `before`, an earlier version of the table's metadata, lists and `metadata` does not.
std::vector<const Json*> LostSnapshots(const Json& before, const Json& metadata);

/// Deletes what only the snapshots needed that the head has lost since `before`. Files outside the
/// table's location stay. Manifest lists go last, so one that is left shows an unfinished expiry.
Status DeleteExpiredFiles(const TableState& table, const HeadFiles& live, const Json& before,
                          const std::atomic<bool>& stop);

/// Does that for the expiries that were cut short, as far as the versions of the metadata before
/// them are left. `stored` is what ListOwnFolders gave.
Status FinishExpiries(const TableState& table, const HeadFiles& live,
                      const std::vector<std::string>& stored, const std::atomic<bool>& stop);

/// Deletes those of `stored` that Tarn began for this table over three days ago, and no snapshot
/// has.
Status DeleteOrphans(const TableState& table, const HeadFiles& live,
                     const std::vector<std::string>& stored, const std::atomic<bool>& stop);

/// All files of a table that is being dropped but for the versions of its metadata: those under its
/// location that a snapshot has, and those that Tarn began for it. Another table may have the same
/// location, so no file counts by its folder alone. Each group names the files of the one before.
Result<std::vector<std::vector<std::string>>> FilesToPurge(const TableState& table);

}  // namespace tarn::iceberg
