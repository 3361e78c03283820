#pragma once

#include <atomic>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "tarn/base/memory_budget.h"
#include "tarn/iceberg/deletes.h"
#include "tarn/iceberg/live_files.h"
#include "tarn/iceberg/projection.h"
#include "tarn/lake/keys/key_index.h"
#include "tarn/lake/keys/row_keys.h"

namespace tarn::iceberg {

/// Finds the rows of a primary-key table's keys in the lake's head.
///
/// The index follows the lake, never a tiering round: a data file is entered once it appears there,
/// whoever wrote it. It is read for that, unless its round has left its keys. So a failed round, a
/// crash or another engine's compaction costs only the files that are new, and only a rollback
/// makes it start again.
class RowFinder {
 public:
  RowFinder(const TableState& table, LiveFiles& live, RocksDatabase& database)
      : table_(table), live_(live), index_(database, table.source.table_id) {}

  /// Catches up with the table's last Refresh. It throws on malformed metadata.
  Status CatchUp(const std::atomic<bool>& stop);

  // These add to `found`, which may get rows that are deleted already. Threads may call them
  // together.
  Status Find(std::span<const std::string_view> sorted_keys, Positions& found);
  Status FindAll(std::string_view prefix, Positions& found);

  /// Drops the entries of files that have gone. A kill can leave some for keys that were deleted.
  Status Sweep(const std::atomic<bool>& stop);

  /// What a round has done to keys. It counts if its snapshot turns out to be the next.
  struct Round {
    int64_t snapshot = 0;
    KeyList deleted;
    /// The key of each row of some of its files, by path.
    std::map<std::string, KeyList> files;
    std::vector<MemoryReservation> memory;  ///< Of those keys.
  };
  void Expect(Round round) { expected_ = std::move(round); }

  const LiveFiles& live() const { return live_; }
  const FileEntry& DataFile(const std::string& path) const { return *live_.files().at(path).entry; }
  /// Adds the rows that are deleted in these files.
  Status AddDeleted(Positions& positions) const;

 private:
  /// Brings the index in line with the files of all manifests but `known`, which it has.
  Status EnterNewFiles(const std::set<std::string>& known, const Round& own,
                       const std::atomic<bool>& stop);
  /// `keys` are those of the file's rows from `first` on.
  Status EnterKeys(const KeyList& keys, uint64_t file, uint64_t first,
                   const roaring::Roaring64Map& deleted);
  Status Enter(const Projection& projection, const std::string& path, uint64_t file,
               const roaring::Roaring64Map& deleted, const std::atomic<bool>& stop);

  const TableState& table_;
  LiveFiles& live_;
  KeyIndex index_;
  Round expected_;
  /// The manifests of data whose files are all in the index, as of this position of it.
  std::set<std::string> entered_;
  std::string entered_position_;
};

}  // namespace tarn::iceberg
