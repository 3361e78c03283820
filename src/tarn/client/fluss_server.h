#pragma once

#include <utility>
#include <vector>

#include "tarn/client/session.h"
#include "tarn/stream/bucket_server.h"

namespace tarn::client {

/// A server that is asked by Fluss's protocol. The session must outlive it.
class FlussServer final : public stream::BucketServer {
 public:
  FlussServer(Session& session, Address address)
      : session_(session), address_(std::move(address)) {}

  void Write(const stream::WriteRequest& request, Done<stream::WriteOutcomes> done) override;
  void Fetch(const stream::FetchRequest& request, Done<std::vector<stream::Fetched>> done) override;
  void Lookup(const stream::LookupRequest& request, Done<stream::Values> done) override;
  void ListOffsets(const stream::OffsetsRequest& request, Done<stream::Offsets> done) override;

 private:
  /// `decode` takes the response, which it may move from, and gives what `done` gets.
  template <typename Request, typename Response, typename T, typename Decode>
  void Send(Api<Request, Response> api, const Request& request, Done<T> done, Decode decode,
            Millis server_wait = {});
  /// Sends a ProduceLog or a PutKv, which may have fields of its own set already.
  template <typename Request, typename Response>
  void SendBatches(Api<Request, Response> api, Request message, const stream::WriteRequest& request,
                   Done<stream::WriteOutcomes> done);

  Session& session_;
  const Address address_;
};

}  // namespace tarn::client
