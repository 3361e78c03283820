#pragma once

// The plain values that requests to tables take and give. Front ends build and read them, so this
// header includes nothing of the log, the keys or tiering.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tarn/base/clock.h"
#include "tarn/base/shared_bytes.h"
#include "tarn/lake/reading.h"
#include "tarn/model/table.h"

namespace tarn {

/// One or more batches for a bucket, as a client sent them.
struct BucketRecords {
  BucketId bucket;
  SharedBytes records;
};

struct FetchRequest {
  struct Bucket {
    BucketId id;
    std::optional<Offset> offset;  ///< Nothing for the earliest.
    int64_t max_bytes = 0;
  };

  struct TablePart {
    TableId table_id;
    std::optional<std::vector<int32_t>> projection;
    std::vector<Bucket> buckets;
  };

  std::vector<TablePart> tables;
  int64_t max_bytes = 0;
  int64_t min_bytes = 0;
  Millis max_wait{0};
  /// Whether the reader can take rows. While it cannot, it is answered without any.
  std::function<bool()> has_capacity = [] { return true; };
};

struct FetchedBucket {
  Offset earliest_offset;
  Offset durable_offset;
  ByteParts records;  ///< Each part is whole batches.
};

/// One result for each bucket of each table, in the request's order.
using FetchResults = std::vector<Result<FetchedBucket>>;

struct ScanRequest {
  /// "" for the table's rows, or "lake", "snapshots", "partitions", "changelog" or "untiered".
  /// "count" and "lake_count" give numbers that add up to the rows of "" and of "lake".
  std::string view;
  /// None for all. The table's rows also have the system columns, when they are named.
  std::vector<std::string> columns;
  std::string filter;
  std::optional<int64_t> limit;
  /// Whether to wait for a tiering round if the lake has moved since the last. A caller that runs
  /// no rounds reads the snapshot that the last one saw.
  bool follows_lake = true;
};

struct TableScan {
  std::vector<Field> columns;
  /// It blocks. A batch may be empty, so that no call takes long however little the filter lets
  /// through. Destroying it frees all that the scan holds.
  RowSource next;
};

struct ScanPage {
  std::string rows;  ///< An Arrow IPC message, or nothing.
  bool at_end = false;
};

struct Attachment {
  std::string outcome;  ///< For people to read.
  /// The table has every row that was acknowledged before this time.
  std::optional<int64_t> complete_ms;
  std::optional<Offset> resume_offset;  ///< Where its buckets go on, if their offsets have a gap.
  std::optional<TablePath> kept;        ///< Has the rows that the lake lacked.
  /// After a failure for want of a definition: what the lake itself tells of the table.
  std::optional<TableDescriptor> described;
};

/// A read of something that a backup's manifest lists.
struct BackupRead {
  enum class Source { kLog, kKeys, kFile };

  Source source = Source::kLog;
  int32_t index = -1;  ///< Of the bucket or the file, in the manifest.
  int64_t from = 0;    ///< An offset, the number of a page of keys, or a byte.
  int64_t until = 0;   ///< The offset at which a read of a log ends.
  bool one_batch = false;
};

struct BackupPage {
  struct Keys {
    Offset offset;  ///< Of the changelog, as of which the keys are read.
    int64_t rows = 0;
    bool at_end = false;
    bool has_newer_schema = false;  ///< The keys may have columns that the manifest lacks.
  };

  std::string data;
  /// Set instead of data: the offsets before this one have expired.
  std::optional<Offset> log_start;
  std::optional<Keys> keys;
};

}  // namespace tarn
