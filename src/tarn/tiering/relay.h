#pragma once

#include <functional>
#include <optional>

#include "tarn/tiering/table_tiering.h"

namespace tarn {

/// The way to whichever node of a cluster tiers a table, which may be this one. Thread-safe.
class TieringRelay {
 public:
  /// With neither, it asks for the state alone, and does not wait for a node to be there.
  struct Request {
    bool sync = false;
    std::optional<CompactionRequest> compaction;
  };
  /// It gets the state after the request, if a node answered. It must not block.
  using Done = std::function<void(const Status&, std::optional<TableTiering::State>)>;

  virtual ~TieringRelay() = default;
  virtual void Ask(const TableRecord& table, const Request& request, Done done) = 0;
};

}  // namespace tarn
