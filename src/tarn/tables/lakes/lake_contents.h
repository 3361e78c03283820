#pragma once

// What a lake holds of a stream, as a recovery finds it. Calls block.

#include <optional>
#include <string>
#include <vector>

#include "tarn/tables/tables.h"
#include "tarn/tiering/definition.h"

namespace tarn {

/// A lake table, with the texts that Tarn keeps in it decoded.
struct LakeContents : FoundLake {
  static Result<LakeContents> Read(LakeCatalog& catalog, const TablePath& path);

  /// The lake has every row that was acknowledged before this time.
  int64_t CompleteUntil() const;
  /// Whether DROP TABLE has left it, with all of the table's rows.
  bool IsFinal() const;

  std::optional<LakeDefinition> defined;  ///< Format version 1 stored no definition.
  /// From Tarn's newest commit. Format version 1 stored none.
  std::optional<CommittedStream> stream;
};

/// The offset at which all of a table's buckets go on after a recovery. It is past any that the
/// lost server can have given out, and past those of an earlier recovery from the same state.
Offset ResumeOffsetFor(const TableRecord& table, Offset highest_offset, int64_t now_ms);

/// A partition that only the lake knows, whose log starts where the lake ends. With a
/// `resume_offset` above 0 it goes on there, after a gap.
PartitionRecord PartitionFromLake(PartitionRecord known, int32_t buckets,
                                  const BucketOffsets& origins, const BucketOffsets& offsets,
                                  Offset resume_offset);

/// Remembers where each partition ends that has rows in the lake and is not among `kept`, so that a
/// later one of its name goes on from there. `scanned` is from LakeTable::ScanOffsets.
Status RetireOtherPartitions(Catalog& catalog, const TableInfo& table, const NamedOffsets& scanned,
                             const std::vector<PartitionRecord>& kept);

/// Makes later values of the table's auto-increment column differ from those in a snapshot.
Status SkipRowIdsOfLake(Catalog& catalog, const TableInfo& table, LakeReader& lake,
                        std::optional<int64_t> snapshot_id);

}  // namespace tarn
