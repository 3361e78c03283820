#pragma once

// What the handlers of Fluss's calls share. A handler runs on the network thread, which keeps a
// connection's writes in order. It decodes its request, calls the service, and encodes the outcome.

#include <span>
#include <string>
#include <vector>

#include "tarn/frontend/fluss/call.h"
#include "tarn/frontend/fluss/request_limits.h"
#include "tarn/frontend/fluss/write_requests.h"
#include "tarn/model/table_change.h"
#include "tarn/rpc/api.h"
#include "tarn/service/monitoring.h"

namespace tarn {

using service::Context;

struct Route {
  int16_t api_key;
  int16_t max_version;
  void (*serve)(const Context& context, std::string_view body, const Call& call);
};

/// Every call that the server has.
std::span<const Route> Routes();

// Its parts, each from the file of that name.
std::vector<Route> AclRoutes();
std::vector<Route> BackupRoutes();
std::vector<Route> CatalogRoutes();
std::vector<Route> ClusterRoutes();
std::vector<Route> ConnectionRoutes();
std::vector<Route> KeyRoutes();
std::vector<Route> LakeRoutes();
std::vector<Route> LogRoutes();
std::vector<Route> PartitionRoutes();
std::vector<Route> ScanRoutes();
std::vector<Route> SnapshotRoutes();

/// "ProduceLog" for the message "fluss.ProduceLogRequest".
std::string CallNameOf(std::string_view request_type);

/// `kHandle` takes the context, the request, which it may move from, and the call. That of a write
/// takes the buckets' records too, in place of the request's list of them.
template <auto kHandle, typename Request, typename Response>
Route RouteOf(Api<Request, Response> api) {
  return {api.key, api.max_version,
          [](const Context& context, std::string_view body, const Call& unmetered) {
            static const std::string kName = CallNameOf(Request().GetTypeName());
            const Call call = unmetered.Metered(service::MeterOf(context.backend, kName));
            Request request;
            if constexpr (requires { request.buckets_req(0).records(); }) {
              auto records = ParseWrite(call.peer()->Keep(body), request);
              records.ok() ? kHandle(context, request, *std::move(records), call)
                           : call.Fail(records.status());
            } else {
              const Status parsed = ParseRequest(body, request);
              parsed.ok() ? kHandle(context, request, call) : call.Fail(parsed);
            }
          }};
}

/// What answers a call with an empty response, or with the error.
template <typename Response>
std::function<void(const Status&)> Acknowledging(const Call& call) {
  return [call](const Status& status) { status.ok() ? call.Reply(Response()) : call.Fail(status); };
}

template <typename Response>
void Answer(const Call& call, service::Job<Status> job) {
  std::move(job).Start(Acknowledging<Response>(call));
}

/// `encode` takes the job's value, which it may move from, and fills in the response.
template <typename Response, typename T, typename Encode>
void Answer(const Call& call, service::Job<Result<T>> job, Encode encode) {
  std::move(job).Start([call, encode = std::move(encode)](Result<T> outcome) {
    if (!outcome.ok()) return call.Fail(outcome.status());
    Response response;
    encode(*outcome, response);
    call.Reply(response);
  });
}

/// For a response that has fields for an error. As in Fluss, a missing right fails the whole call.
template <typename Response>
void ReplyWithError(const Call& call, const Status& error) {
  if (CodeOf(error) == Code::kAuthorization) return call.Fail(error);
  Response response;
  SetError(response, error);
  call.Reply(response);
}

/// For a field that a message may lack.
template <typename T>
std::optional<T> IfSet(bool is_set, const T& value) {
  return is_set ? std::optional(value) : std::nullopt;
}

/// The buckets that a request's parts name.
template <typename Parts>
std::vector<BucketId> BucketsOf(const Parts& parts) {
  std::vector<BucketId> buckets;
  buckets.reserve(parts.size());
  for (const auto& part : parts) buckets.push_back(BucketOf(part));
  return buckets;
}

/// Gives the response an entry for each bucket, with its error or else with what `encode` makes of
/// its value. Errors go there because some clients take an error for the whole request as a network
/// fault, and retry it for ever.
template <typename Response, typename T, typename Encode>
void EncodeBuckets(const std::vector<BucketId>& buckets, service::PerBucket<T>& outcomes,
                   Response& response, const Encode& encode) {
  for (size_t i = 0; i < buckets.size(); ++i) {
    auto& out = *response.add_buckets_resp();
    SetBucket(out, buckets[i]);
    outcomes[i].ok() ? encode(*outcomes[i], out) : SetError(out, outcomes[i].status());
  }
}

inline Status CheckAcks(int32_t acks) {
  return acks >= -1 && acks <= 1
             ? Status::OK()
             : Error(Code::kInvalidAcks, "acks must be -1, 0 or 1, not {}", acks);
}

Result<OptionChanges> OptionChangesOf(
    const google::protobuf::RepeatedPtrField<pb::PbAlterConfig>& asked);

/// The JSON that Fluss's clients are sent for a table.
std::string JsonForClients(service::TableDefinition table);

/// For the two messages that describe a table.
template <typename Description>
void EncodeTable(service::TableDefinition table, Description& out) {
  out.set_table_id(table.info->id);
  out.set_schema_id(table.info->schema_id);
  out.set_created_time(table.info->created_ms);
  out.set_modified_time(table.info->modified_ms);
  out.set_table_json(JsonForClients(std::move(table)));
}

}  // namespace tarn
