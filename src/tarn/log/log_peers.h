#pragma once

#include <map>
#include <string>
#include <vector>

#include "tarn/base/status.h"
#include "tarn/model/table.h"

namespace tarn {

struct LogExtent {
  Offset start;  ///< Where the segments start.
  Offset durable;
  Offset end;
};

/// The nodes of a cluster, as a log sees them. Thread-safe. Calls wait for a bucket that is between
/// owners, up to a point.
class LogPeers {
 public:
  virtual ~LogPeers() = default;

  /// Whether it is certain that no node has taken this one's buckets. It does not block.
  virtual bool HasLease() const = 0;
  /// As BucketLog::Read, on the bucket's owner.
  virtual Result<std::string> Read(const BucketKey& bucket, Offset offset, size_t max_bytes) = 0;
  virtual Result<Offset> OffsetAt(const BucketKey& bucket, int64_t timestamp) = 0;
  /// As of some moment during the call.
  virtual Result<std::map<BucketKey, LogExtent>> ExtentsOf(std::vector<BucketKey> buckets) = 0;
};

}  // namespace tarn
