#pragma once

// Writing and reading primary-key tables. Keys and rows are in their stored encodings.

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tarn/service/context.h"
#include "tarn/tables/requests.h"

namespace tarn::service {

struct PutRequest {
  TableId table_id;
  int key_version = 0;           ///< Of the client's encoding of keys, which must be the table's.
  std::vector<int32_t> targets;  ///< The columns of a partial update.
  bool overwrites = false;       ///< As the default merge engine would, whichever the table has.
  std::vector<BucketRecords> buckets;
};

/// Applies upserts and deletes, in the order of the calls. `done` gets the end of each bucket's
/// changelog once that is synced, since only then do lookups show the rows. It does not block.
void Put(const Context& context, PutRequest request, std::function<void(PerBucket<Offset>)> done);

struct LookupRequest {
  struct Bucket {
    BucketId id;
    std::vector<std::string_view> keys;
  };

  TableId table_id;
  int key_version = 0;
  std::vector<Bucket> buckets;
  std::shared_ptr<const void> key_storage;  ///< Holds the bytes that `keys` point to.
};

/// For each key, its row if it has one.
using FoundRows = std::vector<std::optional<std::string>>;

/// With `inserts`, a key that has no row is given one first. It does not block.
void Lookup(const Context& context, LookupRequest request, bool inserts,
            std::function<void(PerBucket<FoundRows>)> done);

/// For each bucket key, the rows whose primary key starts with it.
using RowsByPrefix = std::vector<std::vector<std::string>>;

Job<Result<PerBucket<RowsByPrefix>>> LookupByPrefix(const Context& context, LookupRequest request);

struct KeyScanRequest {
  struct Start {
    BucketKey bucket;
    int64_t max_rows = INT64_MAX;
  };

  std::optional<Start> start;
  /// Otherwise, the scan to go on with. Only the caller who started it knows this random id, so it
  /// needs no right.
  std::string scan_id;
  std::optional<int32_t> sequence;  ///< Counts a scan's pages from 0.
  int64_t max_bytes = INT32_MAX;
};

struct KeyScanPage {
  std::string scan_id;
  std::optional<Offset> log_offset;  ///< On the first page: where the changelog goes on.
  std::string records;               ///< A batch of rows, or nothing.
  bool has_more = false;             ///< Otherwise the scan has been closed.
};

/// Reads all rows of a bucket as of one moment, a page at a time.
Job<Result<KeyScanPage>> ScanKeys(const Context& context, const KeyScanRequest& request);
Job<Status> CloseKeyScan(const Context& context, const std::string& scan_id);

}  // namespace tarn::service
