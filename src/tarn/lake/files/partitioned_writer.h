#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tarn/lake/files/parquet_file.h"
#include "tarn/lake/files/partition_groups.h"
#include "tarn/lake/rows/spill_file.h"

namespace tarn {

struct PartitionFile {
  PartitionValues partition;
  WrittenFile file;
};

/// Splits rows by partition and writes Parquet files, each in the order that its rows came.
///
/// Memory is bounded however many partitions there are. A partition's rows wait as Arrow until
/// there are enough to pay for an encoder. If the waiting rows outgrow memory they go to a spill
/// file, and their partitions are written one at a time in the end. Otherwise, or with no disk
/// space to spill, the largest holders are written out: as a row group if they are still getting
/// rows, and else as a whole file.
class PartitionedWriter {
 public:
  struct Limits {
    int64_t chunk_bytes = 4 << 20;     ///< Rows are split this many bytes at a time.
    int64_t encode_bytes = 1 << 20;    ///< What a partition must have waiting to get a file.
    int64_t memory_bytes = 128 << 20;  ///< For waiting rows and encoders together.
    int64_t row_group_bytes = 64 << 20;
    int64_t file_bytes = 512 << 20;
    size_t open_files = 32;
    /// The tiering round should end once this much has been spilled.
    uint64_t spill_bytes = uint64_t{2} << 30;
  };

  /// An array for each partition field, with a value for each row.
  using KeyFunction = std::function<Result<arrow::ArrayVector>(const arrow::RecordBatch&)>;

  /// Names a partition's next file, or says why there should be none.
  using UriFunction = std::function<Result<std::string>(const PartitionValues&)>;

  PartitionedWriter(Uploads& uploads, KeyFunction keys_of, UriFunction next_uri,
                    const Limits& limits, Scratch scratch);

  /// Told the rows of each file, in order, as they are written.
  using Observer = std::function<Status(const std::string& uri, const arrow::RecordBatch& rows)>;

  void Observe(Observer observer) { observer_ = std::move(observer); }
  Status Write(RowsPtr rows);
  /// Ends the files of all rows so far, for when their partitions will get no more.
  Status EndFiles();
  /// The files are durable once Uploads::Wait has succeeded after this.
  Result<std::vector<PartitionFile>> Finish();
  /// Gives up the files that have not ended. It comes before Uploads::Discard.
  void Discard();

  /// As TaskWriter's, for one of `tasks` writers of files with that many columns.
  bool IsFull(size_t tasks, size_t columns) const;

 private:
  struct Partition {
    std::vector<SpillTicket> spilled;  ///< They precede the waiting rows.
    /// With a file that is not flat, never empty between calls, so that an ended row group is
    /// followed by more rows.
    arrow::RecordBatchVector waiting;
    int64_t waiting_bytes = 0;
    std::unique_ptr<ParquetWriter> file;
    int64_t last_chunk = 0;  ///< The last that had rows for it.
    int64_t charged = 0;     ///< Its part of memory_bytes_.
  };

  struct ValuesLess {
    bool operator()(const PartitionValues& a, const PartitionValues& b) const;
  };

  using Partitions = std::map<PartitionValues, Partition, ValuesLess>;
  using PartitionEntry = Partitions::iterator;

  /// Each piece of a spill has a fixed cost, so the chunks are then as large as memory allows.
  int64_t SpilledChunkBytes() const { return limits_.memory_bytes / 3; }
  int64_t Capacity() const { return limits_.memory_bytes - (spill_ ? SpilledChunkBytes() : 0); }
  Status SplitChunk();
  /// Encodes the rows of partitions that have a file from where they lie, if those are most of the
  /// rows. It leaves the others in `pieces` and `group_of_row`.
  Status EncodeInPlace(const std::vector<PartitionValues>& groups, arrow::RecordBatchVector& pieces,
                       std::vector<uint32_t>& group_of_row);
  Status Add(PartitionValues values, RowsPtr rows);
  bool IsIdle(PartitionEntry entry) const { return entry->second.last_chunk < chunks_ - 1; }
  /// Whether another file may be opened, after closing an idle one if need be.
  Result<bool> CloseFilesForOneMore();
  Status Encode(PartitionEntry entry);
  Status EncodeRows(PartitionEntry entry, arrow::RecordBatchVector pieces);
  Status WriteToFile(ParquetWriter& file, const arrow::RecordBatch& rows, Selection selection);
  bool HasFullFile(const Partition& partition) const;
  Status EndFile(PartitionEntry entry);
  /// Writes all that the partition holds, ends its file, and forgets it.
  Status Close(PartitionEntry entry);
  void Recharge(Partition& partition);
  Status RelieveMemory();
  /// Moves the rows of all partitions that have no file out of memory, if the disk takes them.
  void SpillWaiting();

  Uploads& uploads_;
  const KeyFunction keys_of_;
  const UriFunction next_uri_;
  const Limits limits_;
  const Scratch scratch_;

  Observer observer_;
  ParquetSettings settings_;
  arrow::RecordBatchVector chunk_;
  int64_t chunk_bytes_ = 0;
  int64_t chunks_ = 0;
  Partitions partitions_;
  std::vector<PartitionEntry> open_;  ///< The partitions that have a file.
  int64_t memory_bytes_ = 0;
  std::unique_ptr<SpillFile> spill_;
  bool may_spill_ = scratch_.disk != nullptr;
  std::vector<PartitionFile> finished_;
};

}  // namespace tarn
