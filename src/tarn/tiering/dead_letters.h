#pragma once

#include <cstdint>
#include <string>

#include "tarn/meta/catalog.h"
#include "tarn/record/batch.h"
#include "tarn/store/object_store.h"

namespace tarn {

/// A table's dead letters: the batches that its lake cannot take, until a person deletes them.
///
/// The server does not decompress what it acknowledges, so a batch can turn out to be undecodable,
/// or to hold a value with no form in the lake. Stopping there would keep all later rows from the
/// lake, and the log from expiring.
class DeadLetters {
 public:
  DeadLetters(ObjectStore& store, std::string directory)
      : store_(store), directory_(std::move(directory)) {}

  /// Durably stores the whole batch, whose rows from offset `from` on will not reach the lake, as
  /// an Arrow IPC stream with `cause` in its schema's metadata. Doing it again changes nothing.
  Status Save(const TableRecord& table, BucketId bucket, BatchView batch, Offset from,
              const Status& cause);

  /// How many rows the dead letters hold now.
  Result<int64_t> CountRows();
  /// Checks each file's checksum, and returns how many there are.
  Result<size_t> Verify();

  const std::string& directory() const { return directory_; }

 private:
  ObjectStore& store_;
  const std::string directory_;
};

}  // namespace tarn
