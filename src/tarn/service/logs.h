#pragma once

// Writing and reading the logs of buckets.

#include <functional>
#include <string>
#include <vector>

#include "tarn/service/context.h"
#include "tarn/stream/bucket_server.h"
#include "tarn/tables/requests.h"

namespace tarn::service {

/// An id for an idempotent writer. It serves all of a client's tables, and each write is checked
/// too, so the right to write any of `tables` is enough.
Job<Result<int64_t>> NewWriterId(const Context& context, std::vector<TablePath> tables);

/// Appends to a log table, in the order of the calls. `done` gets each bucket's first offset. It
/// does not block.
void Append(const Context& context, TableId table_id, const std::vector<BucketRecords>& buckets,
            bool wait_for_sync, std::function<void(PerBucket<Offset>)> done);

/// Reads batches, and may wait for some to come. It does not block.
void Fetch(const Context& context, FetchRequest request, std::function<void(FetchResults)> done);

using stream::OffsetSpec;

Job<Result<PerBucket<Offset>>> ListOffsets(const Context& context, TableId table_id,
                                           std::vector<BucketId> buckets, OffsetSpec spec);

/// The rows of each bucket, as far as they can be counted without reading them.
Job<Result<PerBucket<int64_t>>> CountRows(const Context& context, TableId table_id,
                                          std::vector<BucketId> buckets);

struct BucketSample {
  bool is_log = false;
  std::string records;  ///< A log's last batches, or a batch with the rows of the first keys.
};

Job<Result<BucketSample>> SampleBucket(const Context& context, TableId table_id, BucketId bucket,
                                       int64_t rows);

}  // namespace tarn::service
