#pragma once

#include <functional>
#include <memory>

#include "tarn/cluster/api.h"
#include "tarn/cluster/host.h"
#include "tarn/frontend/fluss/call.h"
#include "tarn/kv/key_scans.h"
#include "tarn/net/tcp_server.h"
#include "tarn/service/context.h"
#include "tarn/tables/tables.h"

namespace tarn {

/// Answers the other nodes of a cluster, on a port and threads of its own: their callers are
/// workers, so sharing those could deadlock. A connection must first show the cluster's secret.
class PeerServer {
 public:
  struct Dependencies {
    Tables& tables;
    const ClusterHost& host;
    service::Backend& backend;
    std::function<Status(const pb::PeerHealthRequest&, pb::PeerHealthResponse&)> health;
  };

  /// `rpc` is bound, and not yet started.
  PeerServer(std::unique_ptr<TcpServer> rpc, std::string secret, Dependencies dependencies);
  ~PeerServer();

 private:
  void Dispatch(const RequestFrame& frame, const Call& call);
  template <typename Request, typename Response>
  bool Route(Api<Request, Response> api, const RequestFrame& frame, const Call& call);

  Result<HostedBucket> Served(const pb::PbBucketKey& key) const;
  Status Fill(const pb::PeerReadRequest& request, pb::PeerReadResponse& response);
  Status Fill(const pb::PeerExtentsRequest& request, pb::PeerExtentsResponse& response);
  Status Fill(const pb::PeerKeysRequest& request, pb::PeerKeysResponse& response);
  Status Fill(const pb::PeerCorrectKeysRequest& request, pb::PeerCorrectKeysResponse& response);
  Status Fill(const pb::PeerLookupRequest& request, pb::PeerLookupResponse& response);
  Status Fill(const pb::PeerLastRoundRequest& request, pb::PeerLastRoundResponse& response);
  Status Fill(const pb::PeerHealthRequest& request, pb::PeerHealthResponse& response);
  void AskTiering(const RequestFrame& frame, const Call& call);
  /// It runs on the network thread, which keeps writes in order.
  void RunForwarded(const RequestFrame& frame, const Call& call);

  const std::unique_ptr<TcpServer> rpc_;
  const std::string secret_;
  const Dependencies deps_;
  ThreadPool threads_{"peers", 8};
  KeyScans scans_;
  FlussCodec codec_{std::bind_front(&PeerServer::Dispatch, this)};
};

}  // namespace tarn
