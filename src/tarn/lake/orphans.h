#pragma once

// Orphans are files of Tarn's that no snapshot has, as the commit that they were written for never
// landed. A format lists its files and knows which are needed.

#include <atomic>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tarn/base/clock.h"
#include "tarn/lake/deletion.h"
#include "tarn/store/object_store.h"

namespace tarn {

/// URIs by their base names. Those are unique, while a store may list a folder under another
/// spelling than the metadata has.
using FilesByName = std::map<std::string, std::string>;

/// When to search for orphans. Only a write can leave one, so a table that has gone idle is
/// searched once more, when the files of its last write are old enough.
class OrphanSchedule {
 public:
  /// The process before this one may have written until now.
  OrphanSchedule(const Clock& clock, Millis interval) : clock_(clock), interval_(interval) {
    NoteWrite();
  }

  void NoteWrite();
  /// Whether a table whose snapshots are being expired should be searched too.
  bool IsDue() const;
  /// When an idle table should be.
  int64_t last_due_ms() const { return last_due_ms_; }
  /// `refreshed_ms` is as for OrphanRemoval.
  void NoteSearch(int64_t refreshed_ms);

 private:
  const Clock& clock_;
  const Millis interval_;
  std::optional<int64_t> searched_ms_;
  int64_t last_due_ms_ = INT64_MAX;
};

/// One search for a lake table's orphans: consider its files, spare those in use, delete the rest.
class OrphanRemoval {
 public:
  /// `refreshed_ms` is when the table's head was read.
  explicit OrphanRemoval(int64_t refreshed_ms) : refreshed_ms_(refreshed_ms) {}

  /// Makes a file a candidate if no commit can still add it. `begun_ms` is when Tarn began to write
  /// it, and nothing for a file of another engine's.
  void Consider(const std::string& uri, std::optional<int64_t> begun_ms);
  void Spare(std::string_view uri);
  FilesByName& candidates() { return candidates_; }

  /// Deletes the candidates, and returns their URIs. `table` is for the server's log.
  Result<std::vector<std::string>> Delete(ObjectStore& store, std::string_view table,
                                          const IsLiveFile& is_live,
                                          const std::atomic<bool>& stop) const;

 private:
  int64_t refreshed_ms_;
  FilesByName candidates_;
};

}  // namespace tarn
