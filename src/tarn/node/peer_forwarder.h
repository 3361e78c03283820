#pragma once

#include <functional>
#include <memory>

#include "tarn/cluster/peers.h"
#include "tarn/service/context.h"
#include "tarn/service/forwarder.h"

namespace tarn {

/// Forwards over the cluster's own port. It never sends a request twice: a batch without a sequence
/// would be stored twice, so retries are the writer's.
class PeerForwarder final : public service::Forwarder {
 public:
  using Reply = std::function<void(const pb::PeerForwardResponse&)>;

  PeerForwarder(Peers& peers, const CurrentView& view, size_t max_request_bytes)
      : peers_(peers), view_(view), max_request_bytes_(max_request_bytes) {}

  std::unique_ptr<stream::BucketServer> To(stream::NodeId node, const Principal& who,
                                           Millis timeout) override;

  /// The other end: starts the operation on this node. It does not block.
  static void Answer(const service::Context& context, const pb::PeerForwardRequest& request,
                     Reply reply);

 private:
  class OtherNode;

  Peers& peers_;
  const CurrentView& view_;
  const size_t max_request_bytes_;
};

}  // namespace tarn
