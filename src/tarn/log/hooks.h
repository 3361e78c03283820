#pragma once

// What the log needs from the layers above it.

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "tarn/base/status.h"
#include "tarn/model/table.h"

namespace tarn {

/// Says what may leave the log. Thread-safe.
class RetentionHolds {
 public:
  /// A segment goes only if all of it is before both limits. By default nothing is.
  struct Limits {
    int64_t before_time_ms = INT64_MIN;
    Offset before_offset;
  };

  virtual ~RetentionHolds() = default;
  virtual Limits LimitsOf(const BucketKey& bucket) const = 0;
  /// Asked when segments are before both limits. False keeps them until the next check.
  virtual bool MayExpireNow(const BucketKey& /*bucket*/) const { return true; }
  /// Asked just before the log lets go of all before `start`, as a check on the limits and on their
  /// use. Names who still needs some of that, such as "its lake", or nobody.
  virtual std::string_view WhoNeeds(const BucketKey& /*bucket*/, Offset /*start*/) const {
    return {};
  }
};

/// Serves offsets that have left the segments. Thread-safe.
class ColdReader {
 public:
  virtual ~ColdReader() = default;
  /// The earliest offset that Read can serve, given where the segments start. It does not block.
  virtual Offset EarliestOffset(const BucketKey& bucket, Offset segments_start) const = 0;
  /// As BucketLog::Read.
  virtual Result<std::string> Read(const BucketKey& bucket, Offset offset, size_t max_bytes) = 0;
  /// The offset of the first row before `segments_start` that is stamped at `timestamp` or later.
  virtual Result<std::optional<Offset>> OffsetAt(const BucketKey& bucket, int64_t timestamp,
                                                 Offset segments_start) = 0;
};

/// Told when buckets of these tables have new durable rows, on the journal's thread. It must not
/// block.
class DurabilityListener {
 public:
  virtual ~DurabilityListener() = default;
  virtual void OnDurable(const std::set<TableId>& tables) = 0;
};

/// Each is optional, and outlives the log's background work.
struct LogHooks {
  const RetentionHolds* holds = nullptr;
  ColdReader* cold = nullptr;
  DurabilityListener* listener = nullptr;
};

}  // namespace tarn
