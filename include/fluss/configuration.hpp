// The settings of a connection. Programs include <fluss.hpp>.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>

namespace fluss {

struct Configuration {
  /// HOST:PORT, or several between commas. The first that answers is used.
  std::string bootstrap_servers = "127.0.0.1:9123";

  int32_t writer_request_max_size = 10 << 20;
  /// "all" or "-1" is answered once the rows are durable; "1" and "0" before that.
  std::string writer_acks = "all";
  int32_t writer_retries = std::numeric_limits<int32_t>::max();
  /// A bucket's rows are sent when they reach this size before compression, or this age.
  int32_t writer_batch_size = 2 << 20;
  int64_t writer_batch_timeout_ms = 100;
  /// With it, a retried batch is stored once.
  bool writer_enable_idempotence = true;
  size_t writer_max_inflight_requests_per_bucket = 5;
  /// An append waits while a writer holds this much.
  size_t writer_buffer_memory_size = size_t{64} << 20;
  /// How long it waits, before it fails.
  uint64_t writer_buffer_wait_timeout_ms = std::numeric_limits<uint64_t>::max();
  /// Without a bucket key, "sticky" fills one batch at a time; "round_robin" deals each row out.
  std::string writer_bucket_no_key_assigner = "sticky";

  size_t scanner_log_max_poll_records = 500;  ///< For Poll; PollRecordBatch has no such limit.
  int32_t scanner_log_fetch_max_bytes = 16 << 20;
  int32_t scanner_log_fetch_max_bytes_for_bucket = 1 << 20;
  int32_t scanner_log_fetch_min_bytes = 1;
  int32_t scanner_log_fetch_wait_max_time_ms = 500;

  uint64_t connect_timeout_ms = 120000;
  /// Tarn only. How long to wait for an answer, and how long a scanner or a lookup retries.
  uint64_t request_timeout_ms = 30000;
  /// Tarn only. How long a writer retries without any success before it gives up.
  uint64_t writer_retry_timeout_ms = std::numeric_limits<uint64_t>::max();
  int32_t lookup_max_retries = std::numeric_limits<int32_t>::max();

  /// "PLAINTEXT", or "sasl" to log in. PLAIN, the one mechanism, sends the password as it is.
  std::string security_protocol = "PLAINTEXT";
  std::string security_sasl_mechanism = "PLAIN";
  std::string security_sasl_username;
  std::string security_sasl_password;
  /// Tarn only. The server's certificate must be for its name or address, and lead to one in the
  /// PEM file or, without a file, to one of the system's authorities.
  bool security_tls = false;
  std::string security_tls_ca_file;

  // These tune parts that this client does not have. They are here so that programs compile.
  bool writer_dynamic_batch_size_enabled = true;
  int32_t writer_dynamic_batch_size_min = 256 << 10;
  uint64_t writer_kv_backpressure_max_throttle_ms = 3000;
  size_t scanner_remote_log_prefetch_num = 4;
  size_t scanner_remote_log_read_concurrency = 4;
  size_t remote_file_download_thread_num = 3;
  size_t lookup_queue_size = 25600;
  size_t lookup_max_batch_size = 128;
  uint64_t lookup_batch_timeout_ms = 100;
  size_t lookup_max_inflight_requests = 128;
};

}  // namespace fluss
