#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tarn/rocks/database.h"

namespace tarn {

/// Which part of a lake table each key is in, on disk. A `bucket` names that part, such as a
/// partition and a bucket. Keys and buckets are bytes of the format's choosing. It is derived from
/// the lake's files, so it may be lost at any time. For one thread at a time.
class BucketIndex {
 public:
  BucketIndex(RocksDatabase& database, TableId table_id);

  /// What SetPosition last said, or "" if the index must be cleared and built again.
  Result<std::string> Position();
  Status SetPosition(std::string_view position);
  Status Clear();

  Result<std::vector<std::optional<std::string>>> Find(std::span<const std::string> keys);
  /// Each key, given once, has come to the bucket, or else left it. Leaving a bucket that it is not
  /// in changes nothing, so the buckets of one commit can be entered in any order, and twice.
  Status Enter(const std::string& bucket, std::span<const std::string> keys,
               const std::function<bool(size_t key)>& has_left, int64_t now_ms);
  /// How many keys are in the bucket. One that was evicted and entered again counts twice.
  Result<int64_t> CountOf(const std::string& bucket);
  /// Forgets the keys that were last entered before that time, and returns how many.
  Result<int64_t> Evict(int64_t before_ms, const std::function<bool()>& stops);

 private:
  /// Remembers damage, after which the index has no position.
  Status Noting(const Status& status);

  RocksDatabase& database_;
  const std::string root_, position_key_, count_prefix_, key_prefix_;
  bool damaged_ = false;
};

}  // namespace tarn
