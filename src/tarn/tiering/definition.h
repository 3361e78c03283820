#pragma once

// What a lake carries of its stream table, so that the table can be made again from the lake alone.
// docs/formats/definition.md describes the texts.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tarn/tiering/stream.h"

namespace tarn {

/// What DDL has made of the table. The lake keeps the latest.
struct LakeDefinition {
  /// It has no path and no UUID, and nothing that changes with the lake's offsets.
  TableRecord table;
  /// Set by DROP TABLE: the sum of the lake's offsets once it had the table's last row.
  std::optional<int64_t> final_offsets;

  std::string Encode() const;
  static Result<LakeDefinition> Decode(std::string_view text);
};

/// What a commit's offsets refer to. Each commit carries it.
struct CommittedStream {
  /// With their ids, their names and whether they are dropped, and nothing else.
  std::vector<PartitionRecord> partitions;
  BucketOffsets origins;  ///< The first offset of each bucket that was to be tiered.
  int64_t retired_rows = 0, purged_rows = 0;  ///< See LakeRecord.
  /// The lake has every row that was acknowledged before this time. 0 if that is not known.
  int64_t complete_ms = 0;
  std::vector<WriterEpoch> epochs;  ///< Without their starts. See epochs.h.

  static CommittedStream Of(const TieredStream& stream, int64_t complete_ms,
                            std::vector<WriterEpoch> epochs);
  std::string Encode() const;
  static Result<CommittedStream> Decode(std::string_view text);
};

int64_t SumOf(const BucketOffsets& offsets);

}  // namespace tarn
