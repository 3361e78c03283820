#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tarn/rocks/database.h"

namespace tarn {

/// The value of each of some keys, or nothing for one that is missing.
using FoundValues = std::vector<std::optional<std::string>>;

/// A hash table of the hot keys under one prefix of a database, with their values. Thread-safe.
///
/// All of a process's caches share MemoryUse::kHotRows. When that is full the oldest rows of any of
/// them go, except those that have been read since they were last the oldest.
class RowCache {
 public:
  /// A key and its new value. Nothing deletes the key.
  using Change = std::pair<std::string_view, std::optional<std::string_view>>;

  RowCache(const RocksDatabase& database, std::string prefix);
  ~RowCache();

  /// As RocksDatabase::GetAll.
  Result<FoundValues> GetAll(std::span<const std::string_view> keys, size_t& capacity);
  /// Call it after these changes have been written to the database, and before later changes of the
  /// same keys are.
  void Update(std::span<const Change> changes);
  /// Call it after any other change under the prefix.
  void Clear();

 private:
  class Table;

  const RocksDatabase& database_;
  const std::string prefix_;
  const std::shared_ptr<Table> table_;
};

}  // namespace tarn
