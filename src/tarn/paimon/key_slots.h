#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "tarn/lake/keys/key_index.h"
#include "tarn/paimon/contents.h"

namespace tarn::paimon {

/// Which slot (partition and bucket) each key of a cross-partition table is in. It is built from
/// the lake's snapshots, never from a tiering round's own writes, so a commit that fails leaves it
/// right.
class KeySlots {
 public:
  /// By the bytes of KeysOf.
  using Slots = std::unordered_map<std::string, Slot>;

  KeySlots(const TableState& state, RocksDatabase& database);

  /// The whole primary key of each row, from these columns.
  static std::vector<std::string> KeysOf(const Definition& table, const arrow::RecordBatch& rows,
                                         const std::vector<int>& columns);

  /// Catches up with the state's snapshot, and evicts what has outlived the table's TTL.
  Status CatchUp(const std::atomic<bool>& stop);

  /// Adds those of the keys that the index has.
  Status Find(std::span<const std::string> keys, Slots& key_slots);
  /// Adds those of the keys that a partition's files have. `keys` gives each one's sort key too.
  Status Search(const std::string& partition, const std::unordered_map<std::string, Values>& keys,
                Slots& key_slots, const std::atomic<bool>& stop) const;
  /// About how many keys the slot holds.
  int64_t CountOf(const Slot& slot) const;

 private:
  /// False if the snapshots since `position` are not all there, or rewrote rows.
  Result<bool> CatchUp(const std::string& position, const std::atomic<bool>& stop);
  Status Enter(const Entries& files, const std::atomic<bool>& stop);
  Status Evict(const std::atomic<bool>& stop);

  const TableState& state_;
  KeyIndex
      index_;  ///< Its parts are slots, and a key's value is the second at which it was entered.
  int64_t evicted_ms_ = 0;
};

}  // namespace tarn::paimon
