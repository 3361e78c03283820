#include "tarn/tables/lakes/lake_contents.h"

#include <arrow/record_batch.h>

#include "tarn/lake/rows/row_filter.h"
#include "tarn/model/table_options.h"
#include "tarn/scan/union_scan.h"

namespace tarn {

Result<LakeContents> LakeContents::Read(LakeCatalog& catalog, const TablePath& path) {
  ARROW_ASSIGN_OR_RAISE(FoundLake found, catalog.Inspect(path));
  LakeContents lake{std::move(found)};
  if (!lake.definition.empty()) {
    ARROW_ASSIGN_OR_RAISE(lake.defined, LakeDefinition::Decode(lake.definition));
    lake.defined->table.info.path = path;
  }
  if (lake.committed && !lake.committed->stream.empty()) {
    ARROW_ASSIGN_OR_RAISE(lake.stream, CommittedStream::Decode(lake.committed->stream));
  }
  return lake;
}

int64_t LakeContents::CompleteUntil() const { return stream ? stream->complete_ms : committed_ms; }

bool LakeContents::IsFinal() const {
  return defined && defined->final_offsets == (committed ? SumOf(committed->offsets) : 0);
}

Offset ResumeOffsetFor(const TableRecord& table, Offset highest_offset, int64_t now_ms) {
  // No bucket takes ten million rows a second for long. The least gap is for clocks that differ.
  constexpr int64_t kMostRowsPerMs = 10'000;
  constexpr int64_t kLeastGap = 10'000'000'000;
  constexpr int64_t kRound = 1'000'000;
  const int64_t elapsed_ms = std::max<int64_t>(now_ms - table.info.modified_ms, 0);
  const Offset offset =
      std::max(highest_offset, table.resume_offset) + kLeastGap + elapsed_ms * kMostRowsPerMs;
  return Offset(offset.value() / kRound * kRound);
}

PartitionRecord PartitionFromLake(PartitionRecord known, int32_t buckets,
                                  const BucketOffsets& origins, const BucketOffsets& offsets,
                                  Offset resume_offset) {
  for (BucketNumber bucket{0}; bucket < buckets; ++bucket) {
    const Offset origin = known.first_offsets.emplace_back(OffsetOf(origins, {known.id, bucket}));
    known.floors.push_back(std::max(origin, OffsetOf(offsets, {known.id, bucket})));
  }
  if (resume_offset > 0) known.gaps = {{known.floors, std::vector(buckets, resume_offset)}};
  return known;
}

Status RetireOtherPartitions(Catalog& catalog, const TableInfo& table, const NamedOffsets& scanned,
                             const std::vector<PartitionRecord>& kept) {
  std::map<std::string, std::vector<Offset>> ends;
  for (const auto& [location_options, end] : scanned) {
    if (location_options.second >= table.descriptor.bucket_count) continue;
    ends.try_emplace(location_options.first, table.descriptor.bucket_count)
        .first->second[location_options.second] = end;
  }
  for (const PartitionRecord& partition : kept) ends.erase(partition.name);
  for (const auto& [name, offsets] : ends)
    ARROW_RETURN_NOT_OK(catalog.PutRetired(table.id, {name, offsets}));
  return Status::OK();
}

Status SkipRowIdsOfLake(Catalog& catalog, const TableInfo& table, LakeReader& lake,
                        std::optional<int64_t> snapshot_id) {
  const Schema& schema = table.descriptor.schema;
  if (schema.auto_increment.empty()) return Status::OK();
  UnionScan scan{table.descriptor};
  ARROW_ASSIGN_OR_RAISE(scan.columns,
                        FindFields(schema.columns, schema.auto_increment, Code::kInvalidTable));
  if (snapshot_id) ARROW_RETURN_NOT_OK(lake.Plan(*snapshot_id, {}).Value(&scan.splits));
  Offset highest;
  ARROW_RETURN_NOT_OK(ForEachBatch(ReadUnion(std::move(scan)), [&](const RowsPtr& rows) {
    for (int64_t row = 0; row < rows->num_rows(); ++row) {
      const Datum value = DatumAt(*rows->column(0), row);
      if (!value.IsNull()) highest = std::max(highest, Offset(std::get<int64_t>(value)));
    }
    return Status::OK();
  }));
  // As after any restart, the values that the server had reserved are passed over too.
  return catalog.SkipRowIds(
      table.id, highest + table_option::kAutoIncrementCache.Number(table.descriptor.properties));
}

}  // namespace tarn
