#pragma once

// Parquet and Arrow files, which are read from their end.

#include <functional>
#include <memory>

#include <arrow/io/type_fwd.h>
#include <arrow/type_fwd.h>

#include "tarn/base/memory_cap.h"
#include "tarn/base/status.h"

namespace tarn {

/// The first batch has no rows. `progress` is from 0 to 1.
using TakeBatch = std::function<Status(const arrow::RecordBatch& batch, double progress)>;

/// Unlike Arrow's own, it takes an extension type, such as a UUID, inside a nested one.
Result<std::shared_ptr<arrow::RecordBatch>> EmptyBatchOf(
    const std::shared_ptr<arrow::Schema>& schema);

/// For decoding Parquet and Arrow. A few KiB of them can ask for any amount, so all of a process's
/// inputs share 1 GiB, past which an allocation fails.
arrow::MemoryPool* InputMemory();
MemoryCap InputMemoryCap();

// These may throw, as Parquet's library does.
Status ReadParquetFile(const std::shared_ptr<arrow::io::RandomAccessFile>& file,
                       const TakeBatch& take);
Status ReadArrowFile(const std::shared_ptr<arrow::io::RandomAccessFile>& file,
                     const TakeBatch& take);

}  // namespace tarn
