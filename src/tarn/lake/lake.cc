#include "tarn/lake/lake.h"

#include <algorithm>

#include "tarn/base/memory_budget.h"
#include "tarn/base/text.h"

namespace tarn {

std::vector<Field> LakeColumns(const Schema& schema) {
  std::vector<Field> columns = schema.columns;
  columns.push_back({std::string(kBucketColumn), {TypeKind::kInt, false}});
  columns.push_back({std::string(kOffsetColumn), {TypeKind::kBigInt, false}});
  columns.push_back({std::string(kTimestampColumn), {TypeKind::kTimestampLtz, false, 6}});
  return columns;
}

Status NewerOffsetsVersion(int64_t snapshot_id, std::string_view version) {
  return Error(Code::kInvalidTable, "its snapshot {} is in Tarn's format {}, so upgrade Tarn",
               snapshot_id, Excerpt(version));
}

int64_t TaskMemoryBytes(size_t tasks) {
  // With less, the files of a few dozen partitions would get very small row groups.
  const int64_t wanted = tasks == 1 ? 96 << 20 : 48 << 20;
  // A primary-key table's task holds that twice, and there are the buffers of its reads.
  const int64_t share = MemoryShareOf(MemoryUse::kRounds) / (3 * static_cast<int64_t>(tasks));
  return std::clamp<int64_t>(share, 4 << 20, wanted);
}

bool IsCommitFull(size_t files, size_t columns) {
  // The statistics of each column of each file stay in memory until the manifest is written.
  return files * columns >= 100'000;
}

}  // namespace tarn
