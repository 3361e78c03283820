#pragma once

#include <atomic>
#include <chrono>
#include <future>
#include <memory>
#include <optional>
#include <vector>

#include <thread>
#include "fluss.hpp"
#include "tarn/base/mutex.h"
#include "tarn/client/network.h"
#include "tarn/rpc/api.h"
#include "tarn/stream/timing.h"

namespace tarn::client {

using stream::Bounded;
using stream::Instant;
using stream::kRetryPause;
using stream::Now;

bool IsRetriable(const Status& status);
/// Whether a read's failure is worth a retry. Tarn reports damage on its disk as kCorrupt, and
/// asking again will not fix that.
inline bool IsPassing(const Status& status) {
  return IsRetriable(status) && CodeOf(status) != Code::kCorrupt;
}

Address AddressOf(const pb::PbServerNode& node);

/// A client's way to a server or cluster. Thread-safe.
class Session {
 public:
  /// Without a network, it takes the one that the configuration describes.
  static Result<std::shared_ptr<Session>> Open(const fluss::Configuration& config,
                                               std::unique_ptr<Network> network = nullptr);
  static Result<std::unique_ptr<Network>> NetworkOf(const fluss::Configuration& config);

  const fluss::Configuration& config() const { return config_; }
  Millis request_timeout() const { return Bounded(config_.request_timeout_ms); }

  /// `done` takes a Result of the response, on the network's thread. It must not hold the session.
  template <typename Request, typename Response, typename Done>
  void Send(const Address& address, Api<Request, Response> api, const Request& request,
            Millis timeout, Done done) {
    network_->Send(address, api.key, api.max_version, request, timeout,
                   [done = std::move(done)](const Result<std::string_view>& body) {
                     Response response;
                     const Status status =
                         body.ok() ? ParseMessage(*body, response) : body.status();
                     done(status.ok() ? Result<Response>(std::move(response)) : status);
                   });
  }

  /// As Send, but `done` takes the response's bytes, which live until it returns.
  template <typename Request, typename Response>
  void SendUnparsed(const Address& address, Api<Request, Response> api, const Request& request,
                    Millis timeout, Network::Done done) {
    network_->Send(address, api.key, api.max_version, request, timeout, std::move(done));
  }

  /// Blocks. Without an address it asks the coordinator. It is not retried.
  template <typename Request, typename Response>
  Result<Response> Call(Api<Request, Response> api, const Request& request,
                        const std::optional<Address>& address = {},
                        std::optional<Millis> timeout = {}) {
    if (!address && lost_coordinator_) ARROW_RETURN_NOT_OK(Metadata({}));
    const auto promise = std::make_shared<std::promise<Result<Response>>>();
    auto answer = promise->get_future();
    Send(address ? *address : coordinator(), api, request, timeout.value_or(request_timeout()),
         [promise](Result<Response> response) { promise->set_value(std::move(response)); });
    Result<Response> response = answer.get();
    if (!address) NoteCoordinator(response.status());
    return response;
  }

  /// Asks the server that last answered, and then each other that is known, until one answers. It
  /// blocks.
  Result<pb::MetadataResponse> Metadata(const pb::MetadataRequest& request);
  Result<TableInfo> Describe(const TablePath& path);
  Address coordinator() const;

 private:
  Session(const fluss::Configuration& config, std::vector<Address> bootstrap,
          std::unique_ptr<Network> network);

  void NoteCoordinator(const Status& answer);

  const fluss::Configuration config_;
  const std::vector<Address> bootstrap_;
  mutable Mutex mutex_;
  Address coordinator_ GUARDED_BY(mutex_);
  std::atomic<bool> lost_coordinator_ = false;
  std::vector<Address> servers_ GUARDED_BY(mutex_);  ///< In the order in which they are asked.
  const std::unique_ptr<Network> network_;
};

}  // namespace tarn::client
