#include "tarn/node/peer_server.h"

#include <openssl/crypto.h>

#include "tarn/node/peer_forwarder.h"
#include "tarn/node/peer_relay.h"

namespace tarn {

PeerServer::PeerServer(std::unique_ptr<TcpServer> rpc, std::string secret,
                       Dependencies dependencies)
    : rpc_(std::move(rpc)),
      secret_(std::move(secret)),
      deps_(std::move(dependencies)),
      scans_(deps_.tables.deps().random, threads_, KeyScans::Reader::kNode) {
  rpc_->Start(codec_);
}

PeerServer::~PeerServer() {
  threads_.Stop();
  rpc_->Stop();
}

template <typename Request, typename Response>
bool PeerServer::Route(Api<Request, Response> api, const RequestFrame& frame, const Call& call) {
  if (frame.api_key != api.key) return false;
  Request request;
  const Status parsed = ParseMessage(frame.body, request);
  auto answer = [this, call, parsed, request = std::move(request)] {
    Response response;
    const Status status = Catching(Code::kUnknown, "the request failed",
                                   [&] { return parsed.ok() ? Fill(request, response) : parsed; });
    status.ok() ? call.Reply(response) : call.Fail(status);
  };
  PostWithCapacity(threads_, call.peer(), std::make_shared<Task>(std::move(answer)));
  return true;
}

void PeerServer::Dispatch(const RequestFrame& frame, const Call& call) {
  if (frame.api_key == api::kApiVersions.key) {
    pb::ApiVersionsResponse response;
    for (int32_t key = api::kPeerRead.key; key <= api::kPeerForward.key; ++key) {
      pb::PbApiVersion& version = *response.add_api_versions();
      version.set_api_key(key);
      version.set_min_version(0);
      version.set_max_version(0);
    }
    return call.Reply(response);
  }
  if (pb::AuthenticateRequest login;
      frame.api_key == api::kAuthenticate.key && ParseMessage(frame.body, login).ok() &&
      login.token().size() == secret_.size() &&
      CRYPTO_memcmp(login.token().data(), secret_.data(), secret_.size()) == 0) {
    call.caller().user = "node";
    return call.Reply(pb::AuthenticateResponse());
  }
  if (!call.caller().user) {
    return call.Fail(Error(Code::kAuthentication,
                           "this port is for the other nodes of its cluster, and not for clients"));
  }
  if (frame.api_key == api::kPeerTiering.key) return AskTiering(frame, call);
  if (frame.api_key == api::kPeerForward.key) return RunForwarded(frame, call);
  if (!Route(api::kPeerRead, frame, call) && !Route(api::kPeerExtents, frame, call) &&
      !Route(api::kPeerKeys, frame, call) && !Route(api::kPeerLastRound, frame, call) &&
      !Route(api::kPeerHealth, frame, call) && !Route(api::kPeerCorrectKeys, frame, call) &&
      !Route(api::kPeerLookup, frame, call))
    call.Fail(Error(Code::kUnsupportedVersion, "unknown API key {}", frame.api_key));
}

Result<HostedBucket> PeerServer::Served(const pb::PbBucketKey& key) const {
  auto bucket = deps_.host.Find(FromMessage(key));
  if (!bucket)
    return Error(Code::kUnknownTableOrBucket, "{} has been dropped", FromMessage(key).ToString());
  ARROW_RETURN_NOT_OK(bucket->log->CheckServed());
  return *std::move(bucket);
}

Status PeerServer::Fill(const pb::PeerReadRequest& request, pb::PeerReadResponse& response) {
  ARROW_ASSIGN_OR_RAISE(const HostedBucket bucket, Served(request.bucket()));
  if (!request.has_timestamp())
    return bucket.log->Read(Offset(request.offset()), request.max_bytes())
        .Value(response.mutable_batches());
  ARROW_ASSIGN_OR_RAISE(const Offset offset, bucket.log->OffsetAt(request.timestamp()));
  response.set_offset(offset);
  return Status::OK();
}

Status PeerServer::Fill(const pb::PeerExtentsRequest& request, pb::PeerExtentsResponse& response) {
  for (const pb::PbBucketKey& key : request.buckets()) {
    const auto bucket = Served(key);
    if (!bucket.ok()) continue;
    pb::PbExtent& extent = *response.add_extents();
    *extent.mutable_bucket() = key;
    extent.set_start(bucket->log->local_start_offset());
    extent.set_durable(bucket->log->durable_offset());
    extent.set_end(bucket->log->end_offset());
  }
  return Status::OK();
}

Status PeerServer::Fill(const pb::PeerKeysRequest& request, pb::PeerKeysResponse& response) {
  constexpr int64_t kPageBytes = 2 << 20;
  if (request.has_bucket()) {
    ARROW_ASSIGN_OR_RAISE(const HostedBucket bucket, Served(request.bucket()));
    if (bucket.keys == nullptr) return Error(Code::kNoPrimaryKey, "the table has no primary key");
    ARROW_ASSIGN_OR_RAISE(KeyCursor cursor, bucket.keys->OpenOwnCursor());
    response.set_offset(cursor.offset());
    response.set_rows(cursor.rows());
    return scans_.Open(std::move(cursor), INT64_MAX).Value(response.mutable_cursor());
  }
  const std::string& id = request.cursor();
  if (request.close()) {
    scans_.Close(id);
    return Status::OK();
  }
  ARROW_ASSIGN_OR_RAISE(KeyScans::Page page, scans_.Next(id, request.page(), kPageBytes));
  for (std::string& key : page.keys) response.add_keys(std::move(key));
  for (std::string& value : page.values) response.add_values(std::move(value));
  response.set_has_more(page.has_more);
  return Status::OK();
}

Status PeerServer::Fill(const pb::PeerCorrectKeysRequest& request, pb::PeerCorrectKeysResponse&) {
  ARROW_ASSIGN_OR_RAISE(const HostedBucket bucket, Served(request.bucket()));
  if (bucket.keys == nullptr) return Error(Code::kNoPrimaryKey, "the table has no primary key");
  KeyValues values;
  for (const pb::PbKeyCorrection& correction : request.corrections()) {
    std::optional<std::string>& value = values[std::string(correction.key())];
    if (correction.has_value()) value = correction.value();
  }
  return bucket.keys->CorrectOwn(bucket.key_table, Offset(request.since()), std::move(values));
}

Status PeerServer::Fill(const pb::PeerLookupRequest& request, pb::PeerLookupResponse& response) {
  ARROW_ASSIGN_OR_RAISE(const HostedBucket bucket, Served(request.bucket()));
  if (bucket.keys == nullptr) return Error(Code::kNoPrimaryKey, "the table has no primary key");
  size_t capacity = request.max_bytes();
  if (request.has_prefix()) {
    ARROW_ASSIGN_OR_RAISE(auto values,
                          bucket.keys->GetByPrefix(request.prefix(), INT64_MAX, capacity));
    for (std::string& value : values) response.add_values(std::move(value));
    return Status::OK();
  }
  const std::vector<std::string_view> keys(request.keys().begin(), request.keys().end());
  ARROW_ASSIGN_OR_RAISE(FoundValues values, bucket.keys->Get(keys, capacity));
  for (auto& value : values) response.add_values(std::move(value).value_or(""));
  return Status::OK();
}

Status PeerServer::Fill(const pb::PeerLastRoundRequest& request, pb::PeerLastRoundResponse&) {
  const TablePath path{std::string(request.database()), std::string(request.table())};
  if (deps_.tables.AwaitStoppedRounds(path, std::chrono::seconds(10))) return Status::OK();
  return Error(Code::kTimeout, "the last commit to the lake of {} has not ended yet; try again",
               path.ToString());
}

Status PeerServer::Fill(const pb::PeerHealthRequest& request, pb::PeerHealthResponse& response) {
  return deps_.health(request, response);
}

void PeerServer::AskTiering(const RequestFrame& frame, const Call& call) {
  pb::PeerTieringRequest request;
  if (const Status parsed = ParseMessage(frame.body, request); !parsed.ok())
    return call.Fail(parsed);
  const TablePtr table = deps_.tables.Find(TableId(request.table())).ValueOr(nullptr);
  if (table == nullptr || !table->lake || !table->lake->tiering->is_here())
    return call.Fail(Error(Code::kNotLeader, "its tiering has stopped or is moving"));
  PeerRelay::Answer(table->lake->tiering, table->uuid, request,
                    [call](const pb::PeerTieringResponse& response) { call.Reply(response); });
}

void PeerServer::RunForwarded(const RequestFrame& frame, const Call& call) {
  pb::PeerForwardRequest request;
  if (const Status parsed = ParseMessage(frame.body, request); !parsed.ok())
    return call.Fail(parsed);
  PeerForwarder::Answer({deps_.backend, {request.user(), request.host()}, call.peer()}, request,
                        [call](const pb::PeerForwardResponse& response) { call.Reply(response); });
}

}  // namespace tarn
