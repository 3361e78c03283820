#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tarn/kv/key_table.h"
#include "tarn/model/predicate.h"
#include "tarn/tiering/stream.h"

namespace tarn {

/// The stored keys, or the starts of them, that every row which passes a filter has.
struct WantedKeys {
  std::vector<std::string> keys;  ///< Distinct.
  bool are_prefixes = false;
};

/// Nothing unless the filter gives the values of the primary key, or of its first columns.
std::optional<WantedKeys> KeysWantedBy(const Filter& filter, const KeyTable& table);

/// As ReadKeys, but it looks these keys up. If their rows are very many it reads all.
Result<RowSource> LookUpKeys(const std::shared_ptr<const TieredStream>& stream, BucketId bucket,
                             const WantedKeys& wanted, int64_t now_ms);

}  // namespace tarn
