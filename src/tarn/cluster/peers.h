#pragma once

#include <atomic>
#include <future>
#include <memory>

#include "tarn/base/mutex.h"
#include "tarn/client/network.h"
#include "tarn/cluster/api.h"
#include "tarn/cluster/node_session.h"
#include "tarn/cluster/view.h"
#include "tarn/kv/key_bucket.h"
#include "tarn/log/log_peers.h"

namespace tarn {

/// A node's calls to the members of its cluster, itself included. Thread-safe.
class Peers final : public LogPeers, public KeyPeers {
 public:
  static constexpr Millis kTimeout = std::chrono::seconds(30);

  /// `max_wait` is how long a call waits for a bucket to have an owner that answers.
  Peers(NodeSession& session, const CurrentView& view, std::shared_ptr<client::Network> network,
        Millis max_wait);

  bool HasLease() const override { return session_.HasLease(); }
  Result<std::string> Read(const BucketKey& bucket, Offset offset, size_t max_bytes) override;
  Result<Offset> OffsetAt(const BucketKey& bucket, int64_t timestamp) override;
  Result<std::map<BucketKey, LogExtent>> ExtentsOf(std::vector<BucketKey> buckets) override;
  Result<KeyCursor> OpenCursor(const BucketKey& bucket) override;
  Status Correct(const BucketKey& bucket, Offset since, const KeyValues& values) override;
  Result<FoundValues> Get(const BucketKey& bucket, std::span<const std::string_view> keys,
                          size_t& capacity) override;
  Result<std::vector<std::string>> GetByPrefix(const BucketKey& bucket, std::string_view prefix,
                                               size_t max_bytes) override;
  Status KeepTogether(const BucketKey& bucket) override;

  /// `done` takes a Result of the response, on the network's thread.
  template <typename Request, typename Response, typename Done>
  void Send(const Member& node, Api<Request, Response> api, const Request& request, Millis timeout,
            Done done) {
    const auto network = Network();
    if (network == nullptr)
      return done(Result<Response>(Error(Code::kCancelled, "the server is stopping")));
    network->Send(node.peer_address, api.key, api.max_version, request, timeout,
                  [done = std::move(done)](const Result<std::string_view>& body) {
                    Response response;
                    const Status status = body.ok() ? ParseMessage(*body, response) : body.status();
                    done(status.ok() ? Result<Response>(std::move(response)) : status);
                  });
  }

  /// Blocks, but not for a node that has left the cluster meanwhile.
  template <typename Request, typename Response>
  Result<Response> Call(const Member& node, Api<Request, Response> api, const Request& request,
                        Millis timeout = kTimeout) {
    const auto promise = std::make_shared<std::promise<Result<Response>>>();
    auto answer = promise->get_future();
    Send(node, api, request, timeout,
         [promise](Result<Response> response) { promise->set_value(std::move(response)); });
    while (answer.wait_for(Millis(100)) != std::future_status::ready)
      ARROW_RETURN_NOT_OK(CheckWorthWaiting(node.id));
    return answer.get();
  }

  /// Whether a failure may pass once the view has changed.
  static bool IsAboutOwnership(const Status& status);
  Millis timeout() const { return timeout_; }
  /// Calls that wait fail soon.
  void Stop() { stop_ = true; }
  /// Drops the calls in flight, with no answer.
  void Close();

 private:
  /// Null after Close.
  std::shared_ptr<client::Network> Network() const;
  Status CheckWorthWaiting(int32_t node) const;
  /// Retries `attempt`, with the latest view, for as long as its failure may pass.
  Status Persist(const std::function<Status(const ClusterView&)>& attempt);
  /// Retries a call to a bucket's owner, and tells who answered.
  template <typename Request, typename Response>
  Result<Response> CallOwner(const BucketKey& bucket, Api<Request, Response> api, Request request,
                             Member* owner = nullptr);

  NodeSession& session_;
  const CurrentView& view_;
  const Millis timeout_;
  std::atomic<bool> stop_ = false;
  mutable Mutex mutex_;
  std::shared_ptr<client::Network> network_ GUARDED_BY(mutex_);
};

}  // namespace tarn
