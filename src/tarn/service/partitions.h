#pragma once

// A `spec` has the text of each partition key's value, in any spelling that clients use.

#include <string>
#include <utility>
#include <vector>

#include "tarn/service/context.h"

namespace tarn::service {

struct PartitionSummary {
  PartitionId id;
  std::vector<std::pair<std::string, std::string>> values;  ///< In the order of the table's keys.
};

/// Those that have the values of `spec`, which may lack some keys or all.
Job<Result<std::vector<PartitionSummary>>> ListPartitions(const Context& context,
                                                          const TablePath& path,
                                                          const Properties& spec);
/// These two need only the right to write, as writers make their partitions.
Job<Status> CreatePartition(const Context& context, const TablePath& path, const Properties& spec,
                            bool if_not_exists);
Job<Status> DropPartition(const Context& context, const TablePath& path, const Properties& spec,
                          bool if_exists);
/// Deletes the partition's rows from the lake too.
Job<Status> PurgePartition(const Context& context, const TablePath& path, const Properties& spec);

}  // namespace tarn::service
