#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include <arrow/util/type_fwd.h>

#include "tarn/record/split.h"
#include "tarn/store/disk.h"

namespace tarn {

/// A folder on local disk for files that last no longer than the process.
struct Scratch {
  Disk* disk = nullptr;  ///< Null if there is none.
  std::string directory;
};

/// Where a batch lies in a spill file, and its checksum. It stays in memory.
struct SpillTicket {
  uint64_t position;
  uint32_t size;
  uint32_t crc;
};

struct SpillOptions {
  bool compresses = false;
  /// Makes Put fail rather than take more than a quarter of the disk's free space.
  bool leaves_free_space = false;
  /// Syncs in small steps, so that a large file never holds up a sync of the journal.
  bool paces_writes = false;
};

/// Batches of one schema, spilled to disk to be read back in any order. The file is removed with
/// the object. Its const methods are thread-safe.
class SpillFile {
 public:
  static Result<std::unique_ptr<SpillFile>> Create(const Scratch& scratch, SpillOptions options);
  /// In an empty file that has no name. Messages say that it is in `directory`.
  SpillFile(std::shared_ptr<File> file, std::string directory);
  SpillFile(const SpillFile&) = delete;
  SpillFile& operator=(const SpillFile&) = delete;
  ~SpillFile();

  /// After a failure, the earlier batches can still be read.
  Result<SpillTicket> Put(const arrow::RecordBatch& rows);
  /// Ends the writing of a file that Create made. From then on it holds no buffer and no file
  /// descriptor, so that there can be any number of such files.
  Status Close();
  /// kCorrupt if the disk gives back other bytes.
  Result<RowsPtr> Get(const SpillTicket& ticket) const;

  /// As Put and Get, for what a caller has encoded itself.
  Result<SpillTicket> PutBytes(std::string_view bytes);
  Result<std::shared_ptr<arrow::Buffer>> GetBytes(const SpillTicket& ticket) const;

  uint64_t bytes() const { return written_ + held_.size(); }

 private:
  Status WriteHeldIfLarge();
  Status WriteHeld();
  /// For the held bytes from `start` on.
  Result<SpillTicket> TicketFrom(size_t start);

  Scratch scratch_;
  std::string path_;  ///< Empty if the file has no name.
  SpillOptions options_;
  std::shared_ptr<File> file_;  ///< Null once it is closed.
  std::shared_ptr<arrow::util::Codec> codec_;
  std::shared_ptr<arrow::Schema> schema_;
  uint64_t written_ = 0;
  uint64_t unsynced_ = 0;
  std::string held_;  ///< What follows the written bytes.
};

}  // namespace tarn
