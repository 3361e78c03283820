#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tarn/base/clock.h"
#include "tarn/model/table.h"

namespace tarn::stream {

using NodeId = int32_t;

/// A batch for each of some buckets.
struct WriteRequest {
  TableId table;
  bool has_keys = false;         ///< They are batches of upserts and deletes.
  std::vector<int32_t> targets;  ///< The columns of a partial update.
  int32_t acks = -1;
  std::vector<std::pair<BucketId, std::string_view>> batches;
};

using WriteOutcomes = std::map<BucketId, Status>;

struct FetchRequest {
  struct Bucket {
    BucketId id;
    Offset offset;
    int32_t max_bytes = 0;
  };

  TableId table;
  std::vector<int32_t> projection;  ///< Empty for whole rows.
  std::vector<Bucket> buckets;
  int32_t max_bytes = 0;
  int32_t min_bytes = 0;
  Millis max_wait{0};
};

struct Fetched {
  BucketId bucket;
  Status status;
  Offset end;           ///< How far the bucket is durable.
  std::string records;  ///< The last batch may be cut short.
};

struct LookupRequest {
  TableId table;
  BucketId bucket;
  std::vector<std::string_view> keys;
};

/// For each key, its stored value if it has one.
using Values = std::vector<std::optional<std::string>>;

struct OffsetSpec {
  enum class Kind { kEarliest, kLatest, kByTime };

  Kind kind = Kind::kEarliest;
  int64_t time_ms = 0;
};

struct OffsetsRequest {
  TableId table;
  PartitionId partition = kNoPartition;
  std::vector<BucketNumber> buckets;
  OffsetSpec spec;
};

using Offsets = std::map<BucketNumber, Offset>;

/// A way to the node that serves some buckets: a client's connection, the node's own service, or
/// the connection between two nodes of a cluster.
///
/// A call makes one attempt, and does not block. Writes reach the node in the order of their calls.
/// A request need only live until its call returns, and so need this object. `done` is called once,
/// on any thread, and must not block. It gets an error if there was no answer in time.
class BucketServer {
 public:
  template <typename T>
  using Done = std::function<void(Result<T>)>;

  virtual ~BucketServer() = default;

  virtual void Write(const WriteRequest& request, Done<WriteOutcomes> done) = 0;
  virtual void Fetch(const FetchRequest& request, Done<std::vector<Fetched>> done) = 0;
  virtual void Lookup(const LookupRequest& request, Done<Values> done) = 0;
  virtual void ListOffsets(const OffsetsRequest& request, Done<Offsets> done) = 0;
};

}  // namespace tarn::stream
