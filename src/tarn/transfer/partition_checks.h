#pragma once

#include <map>
#include <optional>
#include <string>

#include "tarn/model/auto_partition.h"
#include "tarn/transfer/key_finder.h"

namespace tarn::transfer {

/// What a load must know of a row's partition before it writes the row. Calls may block.
class PartitionChecks {
 public:
  explicit PartitionChecks(const std::shared_ptr<stream::Table>& table);

  /// kInvalid if the partition is missing and cannot be made, as it is too old or misnamed.
  Status CheckWritable(const Row& row);
  /// False if the table has no row in this one's partition, so that a delete need not make it.
  Result<bool> MayHaveRows(const Row& row);
  /// Makes a dropped partition again if the lake has rows of it, so that lookups find those.
  Status Restore(const Row& row);
  /// The answers are remembered until this is called. All rows that were checked must be sent.
  void Forget() { known_.clear(); }

 private:
  struct Known {
    std::optional<Status> writable;
    std::optional<bool> may_have_rows;
  };

  Result<bool> Exists(const std::string& name);
  bool MayBeInLake(const Row& row);

  const std::shared_ptr<stream::Table> table_;
  const PartitionNamer namer_;
  const std::optional<AutoPartitioning> calendar_;
  std::map<std::string, Known> known_;
};

}  // namespace tarn::transfer
