// Writing and reading primary-key tables.

#include "tarn/frontend/fluss/routes.h"
#include "tarn/service/keys.h"

namespace tarn {
namespace {

// Whatever the acks, the answer waits for the sync.
void OnPutKv(const Context& context, const pb::PutKvRequest& request,
             std::vector<BucketRecords> records, const Call& call) {
  auto reply = [call, buckets = BucketsOf(records)](service::PerBucket<Offset> ends) {
    pb::PutKvResponse response;
    EncodeBuckets(buckets, ends, response,
                  [](Offset end, auto& out) { out.set_log_end_offset(end); });
    call.Reply(response);
  };
  if (const Status valid = CheckAcks(request.acks()); !valid.ok())
    return reply(service::PerBucket<Offset>(records.size(), valid));
  service::Put(context,
               {.table_id = TableId(request.table_id()),
                .key_version = call.version(),
                .targets = {request.target_columns().begin(), request.target_columns().end()},
                .overwrites = request.agg_mode() == 1,
                .buckets = std::move(records)},
               std::move(reply));
}

template <typename Request>
service::LookupRequest LookupRequestOf(const std::shared_ptr<const Request>& request,
                                       const Call& call) {
  service::LookupRequest asked{TableId(request->table_id()), call.version(), {}, request};
  for (const auto& part : request->buckets_req())
    asked.buckets.push_back({BucketOf(part), {part.keys().begin(), part.keys().end()}});
  return asked;
}

void EncodeFoundRows(service::FoundRows& rows, pb::PbLookupRespForBucket& out) {
  for (std::optional<std::string>& row : rows) {
    pb::PbValue& value = *out.add_values();
    if (row) value.set_values(*std::move(row));
  }
}

void OnLookup(const Context& context, pb::LookupRequest& request, const Call& call) {
  // A part with an original partition name asks for a partition that has expired. It gets an error,
  // and must insert nothing.
  for (pb::PbLookupReqForBucket& part : *request.mutable_buckets_req()) {
    if (part.has_original_partition_name()) part.clear_keys();
  }
  const auto asked = std::make_shared<const pb::LookupRequest>(std::move(request));
  service::Lookup(context, LookupRequestOf(asked, call), asked->insert_if_not_exists(),
                  [call, asked](service::PerBucket<service::FoundRows> found) {
                    pb::LookupResponse response;
                    EncodeBuckets(BucketsOf(asked->buckets_req()), found, response,
                                  EncodeFoundRows);
                    for (int i = 0; i < asked->buckets_req_size(); ++i) {
                      const pb::PbLookupReqForBucket& part = asked->buckets_req(i);
                      if (!part.has_original_partition_name()) continue;
                      pb::PbLookupRespForBucket& out = *response.mutable_buckets_resp(i);
                      out.set_original_partition_name(part.original_partition_name());
                      if (CodeOf(found[i].status()) == Code::kAuthorization) continue;
                      SetError(out, Error(Code::kPartitionNotExist,
                                          "partitions that have expired cannot be looked up"));
                    }
                    call.Reply(response);
                  });
}

void EncodeRowsByPrefix(service::RowsByPrefix& lists, pb::PbPrefixLookupRespForBucket& out) {
  for (std::vector<std::string>& rows : lists) {
    pb::PbValueList& list = *out.add_value_lists();
    for (std::string& row : rows) list.add_values(std::move(row));
  }
}

void OnPrefixLookup(const Context& context, pb::PrefixLookupRequest& request, const Call& call) {
  const auto asked = std::make_shared<const pb::PrefixLookupRequest>(std::move(request));
  Answer<pb::PrefixLookupResponse>(
      call, service::LookupByPrefix(context, LookupRequestOf(asked, call)),
      [asked](service::PerBucket<service::RowsByPrefix>& found, auto& response) {
        EncodeBuckets(BucketsOf(asked->buckets_req()), found, response, EncodeRowsByPrefix);
      });
}

void OnScanKv(const Context& context, const pb::ScanKvRequest& request, const Call& call) {
  using Response = pb::ScanKvResponse;
  if (request.has_scanner_id() == request.has_bucket_scan_req()) {
    return ReplyWithError<Response>(
        call, Error(Code::kInvalidScan, "a scan names either a bucket or a scanner"));
  }
  if (request.close_scanner())
    return Answer<Response>(call, service::CloseKeyScan(context, request.scanner_id()));
  service::KeyScanRequest asked{
      .scan_id = request.scanner_id(),
      .sequence = IfSet(request.has_call_seq_id(), request.call_seq_id())};
  if (request.has_batch_size_bytes()) asked.max_bytes = request.batch_size_bytes();
  if (request.has_bucket_scan_req()) {
    const pb::PbScanReqForBucket& start = request.bucket_scan_req();
    asked.start = {{TableId(start.table_id()), BucketOf(start)},
                   start.limit() > 0 ? start.limit() : INT64_MAX};
  }
  service::ScanKeys(context, asked).Start([call](Result<service::KeyScanPage> page) {
    if (!page.ok()) return ReplyWithError<Response>(call, page.status());
    Response response;
    response.set_scanner_id(page->scan_id);
    if (page->log_offset) response.set_log_offset(*page->log_offset);
    response.set_has_more_results(page->has_more);
    if (!page->records.empty()) response.set_records(std::move(page->records));
    call.Reply(response);
  });
}

}  // namespace

std::vector<Route> KeyRoutes() {
  return {RouteOf<OnPutKv>(api::kPutKv), RouteOf<OnLookup>(api::kLookup),
          RouteOf<OnPrefixLookup>(api::kPrefixLookup), RouteOf<OnScanKv>(api::kScanKv)};
}

}  // namespace tarn
