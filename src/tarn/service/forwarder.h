#pragma once

#include <memory>

#include "tarn/model/acl.h"
#include "tarn/stream/bucket_server.h"

namespace tarn::service {

/// Takes a caller's operations on buckets to the other nodes of a cluster. Thread-safe.
class Forwarder {
 public:
  virtual ~Forwarder() = default;

  /// The node runs each call with the rights of `who`. An answer is awaited for `timeout`, beyond
  /// the time for which a fetch asks to wait.
  virtual std::unique_ptr<stream::BucketServer> To(stream::NodeId node, const Principal& who,
                                                   Millis timeout) = 0;
};

}  // namespace tarn::service
