#pragma once

#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tarn/base/mutex.h"
#include "tarn/lake/reading.h"
#include "tarn/lake/rows/partition_buckets.h"
#include "tarn/lake/rows/spill_file.h"

namespace tarn {

/// A row group of a log table's lake, sorted by stream bucket into a local file, so that each
/// bucket's reader takes its rows without reading the others'. Thread-safe.
class SortedPart {
 public:
  /// Rows of one bucket, in order of offset. Times are in microseconds.
  struct Chunk {
    Offset first_offset, last_offset;
    int64_t first_time, last_time;
    int64_t rows, decoded_bytes;
    SpillTicket ticket;
  };

  /// `rows` have the columns of LakeColumns. Its file ends with it.
  static Result<std::shared_ptr<const SortedPart>> Make(const Scratch& scratch,
                                                        const TableDescriptor& table,
                                                        const RowSource& rows);

  std::span<const Chunk> ChunksOf(const PartitionBucket& stream_bucket) const;
  /// Its checksum is checked.
  Result<RowsPtr> Read(const Chunk& chunk) const;
  /// What it counts for in a cache: its file, and enough for its memory to be bounded too.
  uint64_t weight() const { return weight_; }

 private:
  SortedPart() = default;

  Status Append(const TableDescriptor& table, const RowsPtr& rows);

  std::unique_ptr<SpillFile> file_;
  std::map<PartitionBucket, std::vector<Chunk>> chunks_;
  uint64_t weight_ = 64 << 10;
};

using SortedPartPtr = std::shared_ptr<const SortedPart>;

/// The parts that were used last, up to a number of bytes of local disk. Thread-safe.
class PartCache {
 public:
  PartCache(Disk& disk, std::string directory, uint64_t capacity)
      : scratch_{&disk, std::move(directory)}, capacity_(capacity) {}

  /// Calls `read` unless the part of this name is there.
  Result<SortedPartPtr> Get(const std::string& name, const TableDescriptor& table,
                            const std::function<Result<RowSource>()>& read);
  bool Has(const std::string& name);
  /// Lets go of the parts whose names start so.
  void Forget(const std::string& prefix);

 private:
  using Entry = std::pair<std::string, SortedPartPtr>;

  const Scratch scratch_;
  const uint64_t capacity_;

  Mutex mutex_;
  std::list<Entry> recent_ GUARDED_BY(mutex_);  ///< Newest first.
  std::map<std::string, std::list<Entry>::iterator> by_name_ GUARDED_BY(mutex_);
  uint64_t weight_ GUARDED_BY(mutex_) = 0;
};

}  // namespace tarn
