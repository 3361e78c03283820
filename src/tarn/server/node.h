#pragma once

#include <memory>

#include "tarn/server/config.h"
#include "tarn/tables/table_check.h"

namespace tarn {

/// A whole server: it makes the parts, wires them together, and stops them in order.
class Node {
 public:
  /// Whether Check first gives up what is damaged. kForced also gives up what is out of reach.
  enum class Repair { kNone, kCareful, kForced };

  /// Recovers the data directory, or joins the cluster, and serves.
  static Result<std::unique_ptr<Node>> Start(const ServerConfig& config);
  /// Moves the single node's data directory into the cluster, both of which `config` names.
  static Status Import(const ServerConfig& config);
  /// Recovers a stopped single node's data directory, and checks each table. It neither tiers nor
  /// expires anything, so a copy can be checked while the original runs.
  static Status Check(const ServerConfig& config, Repair repair, const CheckReport& report);
  ~Node();

  /// Fails once the node has lost its place in its cluster. It serves nothing from then on, and a
  /// new one must take its place.
  Status Membership() const;

  /// Of the first listener and of HTTP, with the real ports.
  Address address() const;
  Address http_address() const;

  /// Answers the writes that were accepted, and leaves nothing for the next start to replay. If
  /// that fails, the journal still holds every acknowledged write. In a cluster, it first hands its
  /// work to the other nodes.
  Status Stop();

 private:
  struct Parts;

  Node();

  std::unique_ptr<Parts> parts_;
};

}  // namespace tarn
