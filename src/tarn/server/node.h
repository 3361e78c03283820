#pragma once

#include <memory>

#include "tarn/server/config.h"

namespace tarn {

/// A whole server: it makes the parts, wires them together, and stops them in order.
class Node {
 public:
  /// Recovers the data directory, and serves.
  static Result<std::unique_ptr<Node>> Start(const ServerConfig& config);
  ~Node();

  /// Of the first listener and of HTTP, with the real ports.
  Address address() const;
  Address http_address() const;

  /// Answers the writes that were accepted, and leaves nothing for the next start to replay. If
  /// that fails, the journal still holds every acknowledged write.
  Status Stop();

 private:
  struct Parts;

  Node();

  std::unique_ptr<Parts> parts_;
};

}  // namespace tarn
