#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tarn/rocks/row_cache.h"

namespace tarn {

/// Which part of a lake table each key is in, on disk. A part is a data file in Iceberg, and a
/// bucket of a partition in Paimon. Keys and the names of parts are bytes of the format's choosing.
///
/// The index is derived from the lake's files, so it may be lost at any time. An entry may be
/// stale: its row deleted, or its part gone. For one thread at a time, except that any number may
/// call Find, ForEachUnder and Add together.
class KeyIndex {
 public:
  struct Entry {
    uint64_t part;
    uint64_t value;  ///< What the format keeps with the key, such as the position of its row.
  };

  struct Part {
    uint64_t number = 0;  ///< Never used again.
    bool whole = false;   ///< EndPart has said that all of its keys are entered.
    /// How many keys Move has left in it. Keys that are removed in another way still count.
    int64_t keys = 0;
  };

  KeyIndex(RocksDatabase& database, TableId table_id);

  /// Reads what is on disk, unless that is known. A damaged index is emptied.
  Status Load();
  /// What SetPosition last said of how far the index has followed the lake. Clear empties it.
  const std::string& position() const { return position_; }
  const std::map<std::string, Part>& parts() const { return parts_; }
  /// Null if the part is no longer listed.
  const std::string* NameOf(uint64_t part) const;

  Result<std::vector<std::optional<Entry>>> Find(std::span<const std::string_view> keys);
  Status ForEachUnder(std::string_view prefix, const std::function<void(Entry)>& visit);

  Status Clear();
  Status SetPosition(const std::string& position);
  /// Lists the part, unless it is listed, and returns its number.
  Result<uint64_t> StartPart(const std::string& name);
  Status EndPart(const std::string& name);
  Status RemovePart(const std::string& name);

  /// `entries` has one for each key. Calls that run together must have different keys.
  Status Add(std::span<const std::string_view> keys, std::span<const Entry> entries);
  /// Each key, given once, has come to the part, or else left it. Leaving a part that it is not in
  /// changes nothing, so the parts of one commit can be entered in any order, and twice. A part is
  /// listed while it has keys.
  Status Move(const std::string& name, std::span<const std::string_view> keys,
              const std::function<bool(size_t key)>& has_left, uint64_t value);
  Status Remove(std::span<const std::string_view> keys);
  /// Returns how many entries it has removed. It ends early once `stop` is set.
  Result<int64_t> RemoveIf(const std::function<bool(Entry)>& goes, const std::atomic<bool>& stop);

 private:
  Status Read();
  void PutState(RocksDatabase::Batch& batch) const;
  // These change the list in memory at once, and add the change to `batch`.
  void PutPart(RocksDatabase::Batch& batch, const std::string& name, Part part);
  void ErasePart(RocksDatabase::Batch& batch, const std::string& name);
  /// Writes `batch` with these changes of keys added.
  Status Write(RocksDatabase::Batch& batch, std::span<const RowCache::Change> changes);
  /// After a failure, memory may differ from the disk, and is read again.
  Status Noting(const Status& status);

  RocksDatabase& database_;
  const std::string root_, state_key_, part_prefix_, key_prefix_;
  RowCache cache_{database_, key_prefix_};
  std::atomic<bool> loaded_ = false;
  std::atomic<bool> damaged_ = false;
  std::string position_;
  uint64_t next_part_ = 0;
  std::map<std::string, Part> parts_;
  std::map<uint64_t, std::string> names_;
};

}  // namespace tarn
