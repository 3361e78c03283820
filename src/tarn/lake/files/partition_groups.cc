#include "tarn/lake/files/partition_groups.h"

#include <algorithm>
#include <optional>

#include <arrow/array.h>
#include <arrow/compute/exec.h>
#include <arrow/compute/row/grouper.h>

namespace tarn {
namespace {

std::span<const int32_t> IntegersOf(const arrow::Array& array) {
  return {array.data()->GetValues<int32_t>(1), static_cast<size_t>(array.length())};
}

/// Days, hours and buckets are integers that lie close together, and need no hash table.
std::optional<PartitionGroups> GroupCloseIntegers(std::span<const arrow::ArrayVector> keys) {
  constexpr int64_t kWidestRange = 4096;
  int32_t least = INT32_MAX, greatest = INT32_MIN;
  size_t rows = 0;
  for (const arrow::ArrayVector& fields : keys) {
    const arrow::Type::type type = fields[0]->type_id();
    if (fields.size() > 1 || (type != arrow::Type::INT32 && type != arrow::Type::DATE32) ||
        fields[0]->null_count() > 0)
      return std::nullopt;
    for (const int32_t value : IntegersOf(*fields[0])) {
      least = std::min(least, value);
      greatest = std::max(greatest, value);
    }
    rows += fields[0]->length();
  }
  if (rows == 0 || int64_t{greatest} - least >= kWidestRange) return std::nullopt;
  if (least == greatest) return PartitionGroups{{{Datum(int64_t{least})}}};

  PartitionGroups groups{.group_of_row = std::vector<uint32_t>(rows)};
  std::vector<uint32_t> group_of_value(greatest - least + 1, UINT32_MAX);
  uint32_t* next = groups.group_of_row.data();
  for (const arrow::ArrayVector& fields : keys) {
    for (const int32_t value : IntegersOf(*fields[0])) {
      uint32_t& group = group_of_value[value - least];
      if (group == UINT32_MAX) {
        group = groups.partitions.size();
        groups.partitions.push_back({Datum(int64_t{value})});
      }
      *next++ = group;
    }
  }
  return groups;
}

}  // namespace

Result<PartitionGroups> PartitionGroups::Of(std::span<const arrow::ArrayVector> keys) {
  if (keys[0].empty()) return PartitionGroups{std::vector<PartitionValues>(1)};
  if (auto close = GroupCloseIntegers(keys)) return *std::move(close);

  PartitionGroups groups;
  std::unique_ptr<arrow::compute::Grouper> grouper;
  for (const arrow::ArrayVector& fields : keys) {
    const arrow::compute::ExecBatch batch({fields.begin(), fields.end()}, fields[0]->length());
    if (grouper == nullptr)
      ARROW_RETURN_NOT_OK(arrow::compute::Grouper::Make(batch.GetTypes()).Value(&grouper));
    ARROW_ASSIGN_OR_RAISE(const arrow::Datum ids,
                          grouper->Consume(arrow::compute::ExecSpan(batch)));
    const auto* first = ids.array()->GetValues<uint32_t>(1);
    groups.group_of_row.insert(groups.group_of_row.end(), first, first + batch.length);
  }
  groups.partitions.resize(grouper->num_groups());
  ARROW_ASSIGN_OR_RAISE(const arrow::compute::ExecBatch distinct, grouper->GetUniques());
  for (const arrow::Datum& key : distinct.values) {
    const auto values = key.make_array();
    for (int64_t i = 0; i < values->length(); ++i)
      groups.partitions[i].push_back(DatumAt(*values, i));
  }
  return groups;
}

}  // namespace tarn
