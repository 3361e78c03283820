#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "tarn/log/checkpoint.h"
#include "tarn/log/file_cache.h"
#include "tarn/log/journal.h"

namespace tarn {

struct OffsetRange {
  Offset start;
  Offset end;  ///< Not included.
};

/// One segment file, with its sparse index and its block checksums, as far as `info` says they are
/// valid. A cheap value.
class Segment {
 public:
  /// An index entry is made for the first batch after each run of this many bytes.
  static constexpr uint64_t kIndexInterval = 16 << 10;

  /// The position in a log that a scan starts from: the batch that holds `offset`, or the first
  /// batch after it whose time is `timestamp` or later.
  struct Target {
    Offset offset;
    int64_t timestamp = INT64_MIN;

    bool IsReachedBy(BatchView batch) const {
      return batch.next_offset() > offset && batch.timestamp() >= timestamp;
    }
  };

  Segment(FileCache& files, const std::string& log_directory, const BucketKey& bucket,
          SegmentInfo info);

  /// The directory of a table or partition (a BucketKey::owner).
  static std::string DirectoryOf(const std::string& log_directory, int64_t owner);

  const BucketKey& bucket() const { return bucket_; }
  const SegmentInfo& info() const { return info_; }
  std::string data_path() const { return stem_ + ".log"; }
  std::string index_path() const { return stem_ + ".index"; }
  std::string checksums_path() const { return stem_ + ".sums"; }

  /// Writes batches at the end, without a sync, and moves `info` past them. A failure leaves `info`
  /// as it was. With a size of 0 the files are created.
  Status Append(std::span<const SharedBytes> batches);

  // segment_placing.cc. A large batch is placed in its segment before it is durable, and the
  // segment adopts it afterwards.

  /// Where a batch goes in the segment with this base offset, once that has `size` bytes.
  static SegmentPlace PlacementOf(std::string_view batch, Offset segment, uint64_t size);
  /// The size of the segment once it has adopted the batch.
  static uint64_t EndOf(const SegmentPlace& placement, size_t batch_size);
  /// Writes the batch past the page cache, without a sync. Returns the file, which it creates for a
  /// batch that begins it.
  Result<std::shared_ptr<File>> Place(std::string_view batch, const SegmentPlace& placement) const;
  /// Reads back the batch that has this header. One that is damaged or missing comes as a lost one.
  Result<SharedBytes> ReadPlaced(BatchView header, const SegmentPlace& placement) const;
  /// Whether that batch is the next of this segment.
  bool IsFollowedBy(const SegmentPlace& placement) const;
  /// As Append, for a batch that follows and has been placed.
  Status Adopt(std::string_view batch, const SegmentPlace& placement, const PageCrcs& known);

  /// The data file, if it is there with a sound header.
  Result<std::shared_ptr<File>> Open() const { return files_->Open(data_path(), kSegmentFormat); }
  /// Syncs the open data file, and the index.
  Status Sync(File& data) const;
  Status Remove() const;

  /// Whole batches from the target on, as they go on the wire: as many as fit `max_bytes`, and at
  /// least one. Each is verified. kCorrupt names the damage, also if the target is not here.
  Result<ByteParts> Read(Target target, size_t max_bytes) const;
  /// Likewise, from copies of the files. `index` may be null, and `name` goes into messages.
  Result<ByteParts> ReadCopy(File& data, File* index, std::string_view name, Target target,
                             size_t max_bytes) const;

  /// Takes a batch of which only the header has been read, and tells whether it wants the next.
  using PartsVisit = std::function<Result<bool>(BatchView, const PartLoader&)>;
  /// Visits the batches from the one that holds `offset`, for as long as they are large and all
  /// goes well. Returns the offset after the last that `visit` took, or `offset`.
  Offset VisitInParts(Offset offset, const PartsVisit& visit) const;

  /// The valid length of the index file, which is 0 if it has no entry.
  uint64_t index_size() const;
  /// Verifies the batches, which end at `end_offset`. Then gives `take` the valid part of the data
  /// file and of the index, piece by piece.
  Status Copy(Offset end_offset, const std::function<Status(std::string_view)>& take) const;

  struct Salvage {
    std::vector<SharedBytes> batches;  ///< The sound ones, and holes for the rest.
    std::vector<OffsetRange> lost;
    bool is_whole = true;
  };
  /// What is left in the bytes of a copy of the data file, whose batches ended at `end_offset`.
  Result<Salvage> SalvageFrom(std::string bytes, Offset end_offset, std::string_view name) const;

 private:
  /// The start of a batch, which differs between its stored form and the one that is sent.
  static constexpr size_t kSealedBytes = BatchView::kSchemaIdAt;

  struct IndexEntry {
    Offset offset;
    int64_t timestamp;
    uint64_t position;
  };

  /// The last entry that is not past the target. The index is only a hint, so where it is damaged
  /// the result is an earlier entry.
  IndexEntry Seek(File* index, Target target) const;
  /// Moves `info` to `end`, past the batch, and adds to `index` the entry that is then due.
  static void Advance(SegmentInfo& info, BatchView batch, uint64_t end, std::string& index);
  Status AppendIndex(std::string_view entries, SegmentInfo& info) const;
  Status AppendChecksums(uint64_t position, std::span<const std::string_view> heads_and_rests,
                         const PageCrcs& known = {}) const;
  uint32_t ChecksumsSeed() const {
    return seal_seed_ + static_cast<uint32_t>(info_.base_offset.value());
  }
  /// Turns a batch's CRC field from its wire form into its stored form, or back.
  void ToggleSeal(char* header) const;

  FileCache* files_;
  BucketKey bucket_;
  std::string stem_;
  uint32_t seal_seed_;
  SegmentInfo info_;
};

}  // namespace tarn
