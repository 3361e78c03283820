#pragma once

#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "tarn/cluster/view.h"
#include "tarn/kv/key_bucket.h"

namespace tarn {

struct HostedBucket {
  std::shared_ptr<BucketLog> log;
  Offset first_offset;
  std::shared_ptr<KeyBucket> keys;  ///< This and the next are set only for a primary-key table.
  KeyTablePtr key_table;
};

/// What the cluster needs of a node's tables. Thread-safe.
class ClusterHost {
 public:
  virtual ~ClusterHost() = default;

  /// Makes the tables agree with the catalog, if that may have changed, and tiers those of `tiered`
  /// alone. No row of `held_table` expires afterwards. It blocks.
  virtual Status Reconcile(bool catalog_changed, const std::set<TableId>& tiered,
                           TableId held_table) = 0;
  /// Whether the last tiering round of a table that is no longer tiered here has ended.
  virtual bool IsTieringIdle(TableId table) = 0;
  /// Every placement that needs a node, with empty slots.
  virtual std::vector<Placement> Wanted() const = 0;
  /// It also finds the buckets of a dropped partition whose rows are not all in the lake yet.
  virtual std::optional<HostedBucket> Find(const BucketKey& bucket) const = 0;
};

}  // namespace tarn
