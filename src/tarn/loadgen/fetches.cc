#include "tarn/loadgen/fetches.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "tarn/rpc/cut_field.h"
#include "tarn/stream/scanner.h"

namespace tarn::loadgen {
namespace {

class FetchJob {
 public:
  static constexpr auto kApi = api::kFetchLog;

  struct Part {
    int32_t bucket_id() const { return rest.bucket_id(); }
    int32_t error_code() const { return rest.error_code(); }
    const std::string& error_message() const { return rest.error_message(); }

    pb::PbFetchLogRespForBucket rest;
    int64_t rows = 0, bytes = 0, next_offset = 0;
  };

  FetchJob(const Target& target, const FetchPlan& plan, std::vector<int64_t> starts,
           std::vector<int64_t> ends)
      : target_(target),
        plan_(plan),
        starts_(std::move(starts)),
        ends_(std::move(ends)),
        offsets_(starts_),
        passes_(starts_.size(), 1) {}

  Result<bool> Begin(int32_t bucket) {
    if (offsets_[bucket] >= ends_[bucket] && passes_[bucket]++ < plan_.passes)
      offsets_[bucket] = starts_[bucket];
    return offsets_[bucket] < ends_[bucket];
  }

  const pb::FetchLogRequest& RequestFor(std::span<const int32_t> buckets) {
    return request_ = FetchRequestFor(target_, buckets, offsets_, plan_);
  }

  static Result<std::vector<Part>> Parse(std::string_view body) {
    std::vector<Part> parts;
    std::string of_bucket, of_table, of_response;
    const auto take_bucket = [&](std::string_view message) {
      Part& part = parts.emplace_back();
      return CutField(message, pb::PbFetchLogRespForBucket::kRecordsFieldNumber, of_bucket,
                      [&](std::string_view records) { return Count(records, part); }) &&
             ParseMessage(of_bucket, part.rest).ok();
    };
    const auto take_table = [&](std::string_view message) {
      return CutField(message, pb::PbFetchLogRespForTable::kBucketsRespFieldNumber, of_table,
                      take_bucket);
    };
    if (CutField(body, pb::FetchLogResponse::kTablesRespFieldNumber, of_response, take_table))
      return parts;
    return Error(Code::kInvalid, "the answer to a fetch is malformed");
  }

  Status Finish(const Part& part, Measurement& out) {
    if (part.rest.has_remote_log_fetch_info())
      return Error(Code::kClient, "the log is in remote storage, which this client cannot read");
    out.rows += part.rows;
    out.bytes += part.bytes;
    offsets_[part.bucket_id()] = std::max(offsets_[part.bucket_id()], part.next_offset);
    if (part.bytes > 0) progress_at_ = client::Now();
    if (client::Now() - progress_at_ < target_.table->session().request_timeout())
      return Status::OK();
    return Error(Code::kTimeout, "the server sends no rows after offset {} of bucket {}",
                 offsets_[part.bucket_id()], part.bucket_id());
  }

 private:
  /// Fluss may cut any batch short but the first of its answer.
  static bool Count(std::string_view records, Part& part) {
    while (records.size() >= BatchView::kHeaderSize) {
      const BatchView batch(records);
      if (batch.size() < BatchView::kHeaderSize) return false;
      if (batch.size() > records.size()) break;
      part.rows += batch.count();
      part.bytes += static_cast<int64_t>(batch.size());
      part.next_offset = batch.next_offset();
      records.remove_prefix(batch.size());
    }
    return true;
  }

  const Target& target_;
  const FetchPlan plan_;
  const std::vector<int64_t> starts_, ends_;
  std::vector<int64_t> offsets_, passes_;
  client::Instant progress_at_ = client::Now();
  pb::FetchLogRequest request_;
};

}  // namespace

pb::FetchLogRequest FetchRequestFor(const Target& target, std::span<const int32_t> buckets,
                                    std::span<const int64_t> offsets, const FetchPlan& plan) {
  pb::FetchLogRequest request;
  request.set_follower_server_id(-1);
  request.set_max_bytes(target.table->session().config().scanner_log_fetch_max_bytes);
  request.set_min_bytes(1);
  request.set_max_wait_ms(0);
  pb::PbFetchLogReqForTable& table = *request.add_tables_req();
  table.set_table_id(target.table->info().id);
  table.set_projection_pushdown_enabled(plan.column.has_value());
  if (plan.column) table.add_projected_fields(*plan.column);
  for (const int32_t bucket : buckets) {
    pb::PbFetchLogReqForBucket& part = *table.add_buckets_req();
    part.set_bucket_id(bucket);
    part.set_fetch_offset(offsets[bucket]);
    part.set_max_fetch_bytes(plan.bucket_bytes);
  }
  return request;
}

Result<Measurement> Fetch(const Target& target, const FetchPlan& plan) {
  ARROW_ASSIGN_OR_RAISE(auto starts, target.Offsets(OffsetQuery::kEarliest));
  ARROW_ASSIGN_OR_RAISE(auto ends, target.Offsets(OffsetQuery::kLatest));
  FetchJob job(target, plan, std::move(starts), std::move(ends));
  return LoadDriver<FetchJob>::Run(target, job, plan.pace);
}

Result<Measurement> ReadBack(const Target& target, bool project) {
  ARROW_RETURN_NOT_OK(target.CheckHasKeys(false));
  ARROW_ASSIGN_OR_RAISE(const auto starts, target.Offsets(OffsetQuery::kEarliest));
  ARROW_ASSIGN_OR_RAISE(const auto ends, target.Offsets(OffsetQuery::kLatest));
  stream::Scanner scanner(target.table,
                          project ? std::vector{kEventTimeColumn} : std::vector<int>());
  int64_t expected = 0;
  for (BucketNumber bucket{0}; bucket < target.buckets(); ++bucket) {
    ARROW_RETURN_NOT_OK(scanner.Subscribe({.bucket = bucket}, Offset(starts[bucket])));
    expected += ends[bucket] - starts[bucket];
  }
  Measurement out;
  const Stopwatch watch(target.server_cpu);
  while (out.rows < expected) {
    if (target.interrupted()) return Interrupted();
    ARROW_ASSIGN_OR_RAISE(const auto polled,
                          scanner.Poll(target.table->session().request_timeout(), INT64_MAX));
    if (polled.empty())
      return Error(Code::kTimeout, "only {} of {} rows came back", out.rows, expected);
    for (const stream::ScannedRows& part : polled) {
      const arrow::TimestampArray times(part.rows->column_data(project ? 0 : kEventTimeColumn));
      for (const std::optional<int64_t> time : times) out.checksum += time.value_or(0);
      out.rows += times.length();
    }
  }
  watch.Stop(out);
  return out;
}

}  // namespace tarn::loadgen
