#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "tarn/log/writer_table.h"
#include "tarn/model/table.h"
#include "tarn/store/disk.h"

namespace tarn {

/// The valid part of a segment and of its index. The files may be longer after a crash.
struct SegmentInfo {
  Offset base_offset;
  uint64_t size = 0;
  uint64_t index_entries = 0;
  int64_t last_timestamp = 0;
  bool closed = false;  ///< It takes no more batches, though it may be the last and not be full.
  bool local = true;
  bool remote = false;
};

/// What a bucket's segments hold.
struct StoredBucket {
  std::vector<SegmentInfo> segments;
  Offset end_offset;
  int64_t last_timestamp = 0;
  WriterTable writers;
  Offset repaired_offset;  ///< A repair may have left out batches before it.

  Offset start_offset() const { return segments.empty() ? end_offset : segments[0].base_offset; }
  Offset EndOf(size_t segment) const {
    return segment + 1 < segments.size() ? segments[segment + 1].base_offset : end_offset;
  }
  /// Every offset of the segments before this one is in remote storage.
  Offset remote_end() const;

  void Encode(std::string& out) const;
  static StoredBucket Decode(ByteReader& reader);
};

/// The synced state of every bucket. It covers the journal up to `journal_sequence`, at least.
struct Checkpoint {
  uint64_t journal_sequence = 0;
  std::map<BucketKey, StoredBucket> buckets;

  std::string Encode() const;
  static Result<Checkpoint> Decode(std::string_view bytes, std::string_view path);
};

/// An empty checkpoint if there is no file.
Result<Checkpoint> ReadCheckpoint(Disk& disk, const std::string& path);
Status WriteCheckpoint(Disk& disk, const std::string& path, const Checkpoint& checkpoint);

}  // namespace tarn
