#pragma once

// Which files a compaction takes.

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "tarn/iceberg/live_files.h"

namespace tarn::iceberg {

/// Files never leave their spec and partition.
struct PartitionPlan {
  PartitionKey key;
  /// The partition's files, oldest first. If it has no deletes, only those that are replaced.
  std::vector<FileEntry> data, deletes;
  std::set<std::string> replaced;  ///< Data files.
  /// Position delete files that go. What they say of other files than `replaced` is written anew.
  std::set<std::string> merged;
  /// If it is set, files that have lost this share of their rows are replaced too.
  std::optional<double> deleted_share;
};

struct CompactionPlan {
  enum Kind { kMerge, kSort, kDrop };

  Kind kind = kMerge;
  std::vector<PartitionPlan> partitions;
  CompactionRequest request;
  std::vector<int> sort_by;
  int64_t file_bytes = 0;  ///< At which an output file ends.
  /// Partitions whose rewrite has failed, to which a failing one adds itself.
  std::shared_ptr<std::set<PartitionKey>> troubled;
};

/// For the table's thread.
class CompactionPlanner {
 public:
  CompactionPlanner(const TableState& table, LiveFiles& live) : table_(table), live_(live) {}

  /// The files have followed the head. It does no I/O, and throws on malformed metadata.
  Result<std::optional<CompactionPlan>> Next(const CompactionRequest& request);

 private:
  Status PlanDrop(CompactionPlan& plan) const;
  Status PlanSort(CompactionPlan& plan) const;
  void PlanMerges(CompactionPlan& plan);
  std::optional<PartitionPlan> PlanMerge(const PartitionKey& key, const CompactionPlan& plan) const;
  /// Fills in the files.
  PartitionPlan Completed(PartitionPlan plan) const;
  bool CanRewrite(const FileEntry& data) const;

  const TableState& table_;
  LiveFiles& live_;
  bool has_foreign_columns_ = false;
  const std::shared_ptr<std::set<PartitionKey>> troubled_ =
      std::make_shared<std::set<PartitionKey>>();
};

}  // namespace tarn::iceberg
