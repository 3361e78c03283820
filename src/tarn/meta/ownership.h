#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <map>
#include "tarn/base/address.h"
#include "tarn/model/table.h"

namespace tarn {

struct NodeInfo {
  int32_t id = 0;
  std::map<std::string, Address> addresses;  ///< Where clients reach it, by listener.
};

/// Which node serves each bucket. Thread-safe, and it does not block.
class Ownership {
 public:
  struct Owner {
    int32_t node = 0;
    int32_t epoch = 0;  ///< Rises each time the bucket moves.
  };

  virtual ~Ownership() = default;
  virtual NodeInfo Self() const = 0;
  virtual std::vector<NodeInfo> Nodes() const = 0;
  /// Fails while the answers may be stale, so that clients ask another node.
  virtual Status CheckCurrent() const { return Status::OK(); }
  /// Nothing while no node can take the bucket.
  virtual std::optional<Owner> OwnerOf(const BucketKey& bucket) const = 0;
};

/// One node that owns everything.
class SoleOwnership final : public Ownership {
 public:
  explicit SoleOwnership(NodeInfo self) : self_(std::move(self)) {}

  NodeInfo Self() const override { return self_; }
  std::vector<NodeInfo> Nodes() const override { return {self_}; }
  std::optional<Owner> OwnerOf(const BucketKey&) const override { return Owner{self_.id}; }

 private:
  const NodeInfo self_;
};

}  // namespace tarn
