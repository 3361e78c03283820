#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "tarn/record/split.h"
#include "tarn/store/disk.h"

namespace tarn {

/// A folder on local disk for files that last no longer than a job.
struct Scratch {
  Disk* disk = nullptr;  ///< Null if there is none.
  std::string directory;
};

/// Batches of one schema, put aside on disk to be read back in any order. Its file has no name, is
/// never synced, and ends with it.
class RowSpill {
 public:
  struct Ticket {
    uint64_t position;
    uint32_t size;
    uint32_t crc;
  };

  static Result<std::unique_ptr<RowSpill>> Open(const Scratch& scratch);

  /// Fails rather than take more than a quarter of the disk's room, which the log and the files
  /// that these rows become need too. After a failure, the earlier batches can still be read.
  Result<Ticket> Put(const arrow::RecordBatch& rows);
  /// kCorrupt if the disk gives back other bytes.
  Result<RowsPtr> Get(const Ticket& ticket) const;

  uint64_t bytes() const { return written_ + held_.size(); }

 private:
  RowSpill(Scratch scratch, std::shared_ptr<File> file)
      : scratch_(std::move(scratch)), file_(std::move(file)) {}

  const Scratch scratch_;
  const std::shared_ptr<File> file_;
  std::shared_ptr<arrow::Schema> schema_;
  uint64_t written_ = 0;
  std::string held_;  ///< What follows the written bytes.
};

}  // namespace tarn
