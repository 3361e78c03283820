#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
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

/// What a view asks of a node's tables.
struct TableUpdate {
  /// If the catalog has changed: the revision of etcd up to which its changes have been applied.
  std::optional<int64_t> catalog_since;
  /// The keys that have changed since then, if they are known.
  std::optional<std::set<std::string>> catalog_keys;
  /// Whether this node is to tier each of these. For the others, it stays as it was.
  std::map<TableId, bool> tiers;
  TableId held_table = kNoTable;  ///< None of its rows may expire.
};

/// What the cluster needs of a node's tables. Thread-safe.
class ClusterHost {
 public:
  virtual ~ClusterHost() = default;

  /// Makes the tables agree with the catalog and the view. It blocks.
  virtual Status Reconcile(const TableUpdate& update) = 0;
  /// Whether the last tiering round of a table that is no longer tiered here has ended.
  virtual bool IsTieringIdle(TableId table) = 0;
  /// For each table that has changed since the last call, and at first for all, every placement
  /// that needs a node, with empty slots.
  virtual std::map<TableId, std::vector<Placement>> TakeWanted() = 0;
  /// See Tables::WatchDefinitionsAndLogs.
  virtual std::shared_ptr<ChangedTables> WatchTables() const = 0;
  /// None unless the table has a primary key.
  virtual std::vector<BucketKey> KeyBucketsOf(TableId table) const = 0;
  /// It also finds the buckets of a dropped partition whose rows are not all in the lake yet.
  virtual std::optional<HostedBucket> Find(const BucketKey& bucket) const = 0;
};

}  // namespace tarn
