#pragma once

#include <set>

#include "tarn/tiering/table_tiering.h"

namespace tarn {

/// What a node's tables need of the cluster that shares them. Thread-safe.
class TableSharing {
 public:
  virtual ~TableSharing() = default;

  /// Keeps other nodes from changing the catalog, and waits until all have loaded its latest state.
  /// Call Unlock whatever the outcome. The next three are for in between, and block too.
  virtual Status Lock() = 0;
  virtual void Unlock() = 0;
  /// Waits until all nodes have loaded the catalog again.
  virtual Status Announce() = 0;
  /// As those of Tables::DdlTransaction, on every node.
  virtual Status HoldLog(TableId table) = 0;
  virtual Status AwaitLastRound(const TablePath& path) = 0;

  /// The tables whose logs have changed on other nodes since the last call. It blocks, and is for
  /// one thread.
  virtual std::set<TableId> TakeChangedElsewhere() = 0;

  /// Whether this is the node that does the chores which one node is enough for.
  virtual bool Leads() const = 0;
  virtual TieringOwner TieringOwnerOf(TableId table) = 0;
  /// Fails if another node may have taken this one's work.
  virtual Status CheckLease() const = 0;
};

}  // namespace tarn
