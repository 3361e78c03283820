// Writing and reading logs.

#include "tarn/frontend/fluss/fetch_frame.h"
#include "tarn/frontend/fluss/routes.h"
#include "tarn/service/logs.h"

namespace tarn {
namespace {

void OnInitWriter(const Context& context, const pb::InitWriterRequest& request, const Call& call) {
  std::vector<TablePath> tables;
  for (const pb::PbTablePath& path : request.table_path()) tables.push_back(FromMessage(path));
  Answer<pb::InitWriterResponse>(call, service::NewWriterId(context, std::move(tables)),
                                 [](int64_t id, auto& response) { response.set_writer_id(id); });
}

void OnProduceLog(const Context& context, const pb::ProduceLogRequest& request,
                  const std::vector<BucketRecords>& records, const Call& call) {
  auto reply = [call, buckets = BucketsOf(records)](service::PerBucket<Offset> offsets) {
    pb::ProduceLogResponse response;
    EncodeBuckets(buckets, offsets, response,
                  [](Offset offset, auto& out) { out.set_base_offset(offset); });
    call.Reply(response);
  };
  if (const Status valid = CheckAcks(request.acks()); !valid.ok())
    return reply(service::PerBucket<Offset>(records.size(), valid));
  service::Append(context, TableId(request.table_id()), records, request.acks() == -1,
                  std::move(reply));
}

void OnFetchLog(const Context& context, const pb::FetchLogRequest& request, const Call& call) {
  FetchRequest fetch{.max_bytes = request.max_bytes(),
                     .min_bytes = request.min_bytes(),
                     .max_wait = Millis(request.max_wait_ms())};
  const auto response = std::make_shared<pb::FetchLogResponse>();
  for (const pb::PbFetchLogReqForTable& table : request.tables_req()) {
    FetchRequest::TablePart& part = fetch.tables.emplace_back(TableId(table.table_id()));
    if (table.projection_pushdown_enabled()) {
      part.projection.emplace(table.projected_fields().begin(), table.projected_fields().end());
    }
    pb::PbFetchLogRespForTable& out = *response->add_tables_resp();
    out.set_table_id(table.table_id());
    for (const pb::PbFetchLogReqForBucket& bucket : table.buckets_req()) {
      const Offset offset = Offset(bucket.fetch_offset());
      part.buckets.push_back(
          {BucketOf(bucket), IfSet(offset != kEarliestOffset, offset), bucket.max_fetch_bytes()});
      SetBucket(*out.add_buckets_resp(), BucketOf(bucket));
    }
  }
  service::Fetch(context, std::move(fetch), [call, response](FetchResults results) {
    auto next = results.begin();
    std::vector<ByteParts> records;
    records.reserve(results.size());
    for (pb::PbFetchLogRespForTable& table : *response->mutable_tables_resp()) {
      for (pb::PbFetchLogRespForBucket& out : *table.mutable_buckets_resp()) {
        Result<FetchedBucket>& result = *next++;
        SetError(out, result.status());
        records.push_back(result.ok() ? std::move(result->records) : ByteParts());
        if (!result.ok()) continue;
        out.set_high_watermark(result->durable_offset);
        out.set_log_start_offset(result->earliest_offset);
      }
    }
    call.ReplyInParts(*response, [&](int32_t id, pb::FetchLogResponse& all) {
      return EncodeFetchResponse(id, all, records);
    });
  });
}

Result<service::OffsetSpec> OffsetSpecOf(const pb::ListOffsetsRequest& request) {
  using Spec = service::OffsetSpec;
  const auto query = static_cast<OffsetQuery>(request.offset_type());
  if (query == OffsetQuery::kEarliest) return Spec{Spec::Kind::kEarliest};
  if (query == OffsetQuery::kLatest) return Spec{Spec::Kind::kLatest};
  if (query == OffsetQuery::kByTime && request.has_starttimestamp())
    return Spec{Spec::Kind::kByTime, request.starttimestamp()};
  return Error(Code::kInvalid, "the offset type must be 0, 1, or 2 with a time, not {}",
               request.offset_type());
}

void OnListOffsets(const Context& context, const pb::ListOffsetsRequest& request,
                   const Call& call) {
  std::vector<BucketId> buckets;
  for (const int32_t bucket : request.bucket_id())
    buckets.push_back(
        {request.has_partition_id() ? PartitionId(request.partition_id()) : kNoPartition,
         BucketNumber(bucket)});
  // These entries name no partition.
  const auto encode = [buckets](const service::PerBucket<Offset>& offsets, auto& response) {
    for (size_t i = 0; i < buckets.size(); ++i) {
      pb::PbListOffsetsRespForBucket& out = *response.add_buckets_resp();
      out.set_bucket_id(buckets[i].bucket);
      offsets[i].ok() ? out.set_offset(*offsets[i]) : SetError(out, offsets[i].status());
    }
  };
  const Result<service::OffsetSpec> spec = OffsetSpecOf(request);
  if (!spec.ok()) {
    pb::ListOffsetsResponse response;
    encode(service::PerBucket<Offset>(buckets.size(), spec.status()), response);
    return call.Reply(response);
  }
  Answer<pb::ListOffsetsResponse>(
      call, service::ListOffsets(context, TableId(request.table_id()), std::move(buckets), *spec),
      encode);
}

void OnLimitScan(const Context& context, const pb::LimitScanRequest& request, const Call& call) {
  service::SampleBucket(context, TableId(request.table_id()), BucketOf(request), request.limit())
      .Start([call](Result<service::BucketSample> sample) {
        if (!sample.ok()) return ReplyWithError<pb::LimitScanResponse>(call, sample.status());
        pb::LimitScanResponse response;
        response.set_is_log_table(sample->is_log);
        response.set_records(std::move(sample->records));
        call.Reply(response);
      });
}

void OnGetTableStats(const Context& context, const pb::GetTableStatsRequest& request,
                     const Call& call) {
  const std::vector<BucketId> buckets = BucketsOf(request.buckets_req());
  Answer<pb::GetTableStatsResponse>(
      call, service::CountRows(context, TableId(request.table_id()), buckets),
      [buckets](service::PerBucket<int64_t>& counts, auto& response) {
        EncodeBuckets(buckets, counts, response,
                      [](int64_t rows, auto& out) { out.set_row_count(rows); });
      });
}

}  // namespace

std::vector<Route> LogRoutes() {
  return {RouteOf<OnInitWriter>(api::kInitWriter), RouteOf<OnProduceLog>(api::kProduceLog),
          RouteOf<OnFetchLog>(api::kFetchLog),     RouteOf<OnListOffsets>(api::kListOffsets),
          RouteOf<OnLimitScan>(api::kLimitScan),   RouteOf<OnGetTableStats>(api::kGetTableStats)};
}

}  // namespace tarn
