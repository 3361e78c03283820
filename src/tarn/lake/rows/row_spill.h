#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include <arrow/util/type_fwd.h>

#include "tarn/record/split.h"
#include "tarn/store/disk.h"

namespace tarn {

/// A folder on local disk for files that last no longer than a job.
struct Scratch {
  Disk* disk = nullptr;  ///< Null if there is none.
  std::string directory;
};

/// Where a batch lies in a spill file. It stays in memory.
struct SpillTicket {
  uint64_t position;
  uint32_t size;
  uint32_t crc;

  /// Adds the rows to `out`, which will be written at `position`. `codec` may be null.
  static Result<SpillTicket> Pack(const arrow::RecordBatch& rows,
                                  const std::shared_ptr<arrow::util::Codec>& codec,
                                  uint64_t position, std::string& out);
  /// kCorrupt, naming `path`, unless these are the bytes that were packed.
  Result<RowsPtr> Unpack(std::shared_ptr<arrow::Buffer> bytes,
                         const std::shared_ptr<arrow::Schema>& schema, std::string_view path) const;
};

/// Batches of one schema, spilled to disk to be read back in any order. Its file has no name, is
/// never synced, and ends with it.
class RowSpill {
 public:
  static Result<std::unique_ptr<RowSpill>> Open(const Scratch& scratch);

  /// Fails rather than take more than a quarter of the disk's free space, which the log and the
  /// files that these rows become need too. After a failure, the earlier batches can still be read.
  Result<SpillTicket> Put(const arrow::RecordBatch& rows);
  /// kCorrupt if the disk gives back other bytes.
  Result<RowsPtr> Get(const SpillTicket& ticket) const;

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
