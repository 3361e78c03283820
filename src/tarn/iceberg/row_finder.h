#pragma once

#include <atomic>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "tarn/iceberg/deletes.h"
#include "tarn/iceberg/live_files.h"
#include "tarn/iceberg/projection.h"
#include "tarn/lake/keys/key_index.h"
#include "tarn/lake/keys/row_keys.h"

namespace tarn::iceberg {

/// Finds the rows of a primary-key table's keys in the lake's head.
///
/// The index is built from the lake, never from a tiering round's own writes: each data file that
/// appears is read and entered, whoever wrote it. So a failed round, a crash or another engine's
/// compaction costs only the files that are new, and only a rollback makes it start again.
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

  /// Their entries are dropped if this snapshot turns out to be the next.
  void ExpectDeleted(int64_t snapshot, KeyList keys) { deleted_ = {snapshot, std::move(keys)}; }

  const LiveFiles& live() const { return live_; }
  const FileEntry& DataFile(const std::string& path) const { return *live_.files().at(path).entry; }
  /// Adds the rows that are deleted in these files.
  Status AddDeleted(Positions& positions) const;

 private:
  /// Brings the index in line with the files of all manifests but `known`, which it has.
  Status EnterNewFiles(const std::set<std::string>& known, const std::atomic<bool>& stop);
  Status Enter(const Projection& projection, const std::string& path, uint64_t file,
               const roaring::Roaring64Map& deleted, const std::atomic<bool>& stop);

  const TableState& table_;
  LiveFiles& live_;
  KeyIndex index_;
  std::pair<int64_t, KeyList> deleted_;
  /// The manifests of data whose files are all in the index, as of this position of it.
  std::set<std::string> entered_;
  std::string entered_position_;
};

}  // namespace tarn::iceberg
