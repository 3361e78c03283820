#pragma once

// Writing and reading a table's rows, for a front end whose clients know nothing of buckets. The
// writers and the scanner of stream/ route, batch and decode the rows. They end in the operations
// of logs.h and keys.h, on whichever node owns each bucket, and each of those checks the caller's
// rights again.

#include <memory>

#include "tarn/service/context.h"
#include "tarn/stream/table.h"

namespace tarn::service {

/// What a writer does with a batch that has failed in a way that may pass.
enum class Retries {
  /// It sends it again, and the bucket stores it once. For that, each bucket that it writes
  /// remembers the writer for days.
  kIdempotent,
  kNone,  ///< It reports the failure. The batch may have been stored.
};

// The calls of these tables block, so they are for threads of the front end's own.

/// A write is acknowledged once it is durable. Each writer holds at most 16 MiB, and then waits.
Job<Result<std::shared_ptr<stream::Table>>> OpenForWriting(const Context& context,
                                                           const TablePath& path, Retries retries);
Job<Result<std::shared_ptr<stream::Table>>> OpenForReading(const Context& context,
                                                           const TablePath& path);

}  // namespace tarn::service
