#include "tarn/client/fluss_server.h"

#include <algorithm>

namespace tarn::client {
namespace {

std::vector<stream::Fetched> TakeFetched(pb::FetchLogResponse& response,
                                         const std::vector<stream::FetchRequest::Bucket>& asked) {
  std::vector<stream::Fetched> fetched;
  for (pb::PbFetchLogRespForTable& table : *response.mutable_tables_resp()) {
    for (pb::PbFetchLogRespForBucket& part : *table.mutable_buckets_resp()) {
      const BucketId bucket = BucketOf(part);
      Status status = ErrorOf(part);
      if (status.ok() && part.has_remote_log_fetch_info()) {
        const auto from = std::ranges::find(asked, bucket, &stream::FetchRequest::Bucket::id);
        status = Error(Code::kClient,
                       "offset {} of {} is in remote storage, which this client cannot read",
                       from == asked.end() ? Offset() : from->offset, bucket.ToString());
      }
      fetched.push_back({bucket, std::move(status), Offset(part.high_watermark()),
                         std::move(*part.mutable_records())});
    }
  }
  return fetched;
}

Result<stream::Values> TakeValues(pb::LookupResponse& response) {
  if (response.buckets_resp_size() != 1)
    return Error(Code::kNetwork, "the server left a bucket out of its answer");
  ARROW_RETURN_NOT_OK(ErrorOf(response.buckets_resp(0)));
  stream::Values values;
  for (pb::PbValue& value : *response.mutable_buckets_resp(0)->mutable_values()) {
    std::optional<std::string>& found = values.emplace_back();
    if (value.has_values()) found = std::move(*value.mutable_values());
  }
  return values;
}

Result<stream::Offsets> OffsetsIn(const pb::ListOffsetsResponse& response) {
  stream::Offsets offsets;
  for (const pb::PbListOffsetsRespForBucket& part : response.buckets_resp()) {
    ARROW_RETURN_NOT_OK(ErrorOf(part));
    offsets[BucketNumber(part.bucket_id())] = Offset(part.offset());
  }
  return offsets;
}

}  // namespace

template <typename Request, typename Response, typename T, typename Decode>
void FlussServer::Send(Api<Request, Response> api, const Request& request, Done<T> done,
                       Decode decode, Millis server_wait) {
  session_.Send(address_, api, request, session_.request_timeout() + server_wait,
                [done = std::move(done), decode = std::move(decode)](Result<Response> response) {
                  done(response.ok() ? Result<T>(decode(*response)) : response.status());
                });
}

template <typename Request, typename Response>
void FlussServer::SendBatches(Api<Request, Response> api, Request message,
                              const stream::WriteRequest& request,
                              Done<stream::WriteOutcomes> done) {
  message.set_acks(request.acks);
  message.set_table_id(request.table);
  message.set_timeout_ms(
      static_cast<int32_t>(std::min<int64_t>(session_.request_timeout().count(), INT32_MAX)));
  for (const auto& [bucket, bytes] : request.batches) {
    auto& part = *message.add_buckets_req();
    SetBucket(part, bucket);
    part.set_records(bytes);
  }
  Send(api, message, std::move(done), [](const Response& response) {
    stream::WriteOutcomes outcomes;
    for (const auto& part : response.buckets_resp()) outcomes[BucketOf(part)] = ErrorOf(part);
    return outcomes;
  });
}

void FlussServer::Write(const stream::WriteRequest& request, Done<stream::WriteOutcomes> done) {
  if (!request.has_keys) return SendBatches(api::kProduceLog, {}, request, std::move(done));
  pb::PutKvRequest message;
  message.mutable_target_columns()->Add(request.targets.begin(), request.targets.end());
  SendBatches(api::kPutKv, std::move(message), request, std::move(done));
}

void FlussServer::Fetch(const stream::FetchRequest& request,
                        Done<std::vector<stream::Fetched>> done) {
  pb::FetchLogRequest message;
  message.set_follower_server_id(-1);
  message.set_max_bytes(request.max_bytes);
  message.set_min_bytes(request.min_bytes);
  message.set_max_wait_ms(static_cast<int32_t>(request.max_wait.count()));
  pb::PbFetchLogReqForTable& table = *message.add_tables_req();
  table.set_table_id(request.table);
  table.set_projection_pushdown_enabled(!request.projection.empty());
  table.mutable_projected_fields()->Add(request.projection.begin(), request.projection.end());
  for (const stream::FetchRequest::Bucket& bucket : request.buckets) {
    pb::PbFetchLogReqForBucket& part = *table.add_buckets_req();
    SetBucket(part, bucket.id);
    part.set_fetch_offset(bucket.offset);
    part.set_max_fetch_bytes(bucket.max_bytes);
  }
  const auto decode = [asked = request.buckets](pb::FetchLogResponse& response) {
    return TakeFetched(response, asked);
  };
  Send(api::kFetchLog, message, std::move(done), decode, request.max_wait);
}

void FlussServer::Lookup(const stream::LookupRequest& request, Done<stream::Values> done) {
  pb::LookupRequest message;
  message.set_table_id(request.table);
  auto& part = *message.add_buckets_req();
  SetBucket(part, request.bucket);
  for (const std::string_view key : request.keys) part.add_keys(key);
  Send(api::kLookup, message, std::move(done), TakeValues);
}

void FlussServer::ListOffsets(const stream::OffsetsRequest& request, Done<stream::Offsets> done) {
  pb::ListOffsetsRequest message;
  message.set_follower_server_id(-1);
  message.set_table_id(request.table);
  if (request.partition != kNoPartition) message.set_partition_id(request.partition);
  for (const BucketNumber bucket : request.buckets) message.add_bucket_id(bucket);
  // The kinds are in the order of the protocol's numbers.
  message.set_offset_type(static_cast<int32_t>(request.spec.kind));
  if (request.spec.kind == stream::OffsetSpec::Kind::kByTime)
    message.set_starttimestamp(request.spec.time_ms);
  Send(api::kListOffsets, message, std::move(done), OffsetsIn);
}

}  // namespace tarn::client
