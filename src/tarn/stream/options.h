#pragma once

#include <cstddef>
#include <cstdint>

#include "tarn/stream/timing.h"

namespace tarn::stream {

struct WriterOptions {
  int32_t acks = -1;  ///< -1 is answered once the rows are durable; 0 and 1 may be before that.
  /// A bucket's rows are sent when they reach this size before compression, or this age.
  int64_t batch_bytes = 2 << 20;
  Millis linger{100};
  int64_t request_bytes = 10 << 20;
  size_t batches_in_flight = 5;  ///< For each bucket.
  /// A write waits while the writer holds this much, and fails after `buffer_wait`.
  size_t buffer_bytes = size_t{64} << 20;
  Millis buffer_wait = kForever;
  /// Batches then have sequences, so that one that is sent again is stored once.
  bool is_idempotent = true;
  int64_t retries = INT32_MAX;      ///< Of each batch.
  Millis retry_timeout = kForever;  ///< How long it retries without any success.
  /// Rows without a bucket key are dealt out one by one, instead of a batch at a time.
  bool round_robin = false;
};

struct ScannerOptions {
  int32_t max_bytes = 16 << 20;  ///< Of a fetch.
  int32_t max_bucket_bytes = 1 << 20;
  /// A fetch waits for this much, up to `max_wait`.
  int32_t min_bytes = 1;
  Millis max_wait{500};
};

struct Options {
  /// How long to wait for an answer, and how long a read is retried.
  Millis request_timeout{30'000};
  WriterOptions writer;
  ScannerOptions scanner;
};

}  // namespace tarn::stream
