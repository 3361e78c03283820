#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tarn/rocks/database.h"

namespace tarn {

/// Where each key's row lies in a lake table, on disk. It is derived from the lake's files, so it
/// may be lost at any time. An entry may be stale: its row deleted, or its file gone. For one
/// thread at a time, except that any number may call Find, ForEachUnder and Add together.
class KeyIndex {
 public:
  struct Position {
    uint64_t file;
    uint64_t row;
  };

  struct File {
    uint64_t number = 0;  ///< Never used again.
    bool whole = false;   ///< All of its rows have been entered.
  };

  KeyIndex(RocksDatabase& database, TableId table_id);

  /// Reads what is on disk, unless that is known. A damaged index is emptied.
  Status Load();
  /// The last snapshot that any entry came from. They all hold for its descendants.
  std::optional<int64_t> snapshot() const { return snapshot_; }
  const std::map<std::string, File>& files() const { return files_; }
  /// Null if the file is no longer listed.
  const std::string* PathOf(uint64_t file) const;

  Result<std::vector<std::optional<Position>>> Find(std::span<const std::string_view> keys);
  Status ForEachUnder(std::string_view prefix, const std::function<void(Position)>& visit);

  Status Clear();
  Status SetSnapshot(int64_t id);
  /// Returns the file's number.
  Result<uint64_t> StartFile(const std::string& path);
  /// `positions` has one for each key.
  Status Add(std::span<const std::string_view> keys, std::span<const Position> positions);
  Status EndFile(const std::string& path);
  Status RemoveFile(const std::string& path);
  Status Remove(std::span<const std::string_view> keys);
  /// Removes the entries of files that are no longer listed.
  Status Sweep();

 private:
  Status Read();
  void PutState(RocksDatabase::Batch& batch) const;
  Status PutFile(const std::string& path, File file);
  /// After a failure, memory may differ from the disk, and is read again.
  Status Noting(const Status& status);

  RocksDatabase& database_;
  const std::string root_, state_key_, file_prefix_, key_prefix_;
  std::atomic<bool> loaded_ = false;
  std::atomic<bool> damaged_ = false;
  std::optional<int64_t> snapshot_;
  uint64_t next_file_ = 0;
  std::map<std::string, File> files_;
  std::map<uint64_t, std::string> paths_;
};

}  // namespace tarn
