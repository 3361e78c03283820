#pragma once

// What the connections of one TcpServer may hold, each and together. docs/limits.md states these.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>

#include "tarn/base/memory_budget.h"

namespace tarn {

/// A counting semaphore that never waits. Thread-safe.
struct Semaphore {
  bool TryAcquire() {
    size_t count = taken;
    while (count < limit && !taken.compare_exchange_weak(count, count + 1)) {
    }
    return count < limit;
  }
  void Release() { --taken; }

  const size_t limit;
  std::atomic<size_t> taken = 0;
};

/// Thread-safe.
struct NetworkBudget {
  static constexpr size_t kCallsOfOne = 1024;  ///< Past which a connection is not read from.
  static constexpr size_t kConnections = 20'000;
  /// A connection may always hold this much, so that small calls get through to a busy node.
  static constexpr size_t kAlwaysAllowedBytes = 16 << 10;

  /// While others wait for memory, a connection that holds some is closed if it moves fewer than
  /// kProgressBytes in this time.
  static constexpr std::chrono::seconds kStallTimeout{5};
  static constexpr size_t kProgressBytes = 256 << 10;

  bool HasCapacityForRequests() const {
    return arriving_bytes + request_bytes < most_request_bytes;
  }
  bool HasCapacityForResponses() const { return unsent_bytes < most_unsent_bytes; }

  /// Half-received requests could fill the budget with none able to end. So one connection at a
  /// time may exceed the budget to finish its request.
  bool MayFinish(const void* connection) {
    const void* holder = nullptr;
    if (request_bytes >= most_request_bytes) return finisher == connection;
    return finisher.compare_exchange_strong(holder, connection) || holder == connection;
  }

  void Finished(const void* connection) {
    if (finisher == connection) finisher = nullptr;
  }

  const size_t max_request_bytes;
  Semaphore connections;

  // Of all connections together. One is not read from while it has a quarter of either.
  const size_t most_request_bytes = static_cast<size_t>(MemoryShareOf(MemoryUse::kRequests));
  const size_t most_unsent_bytes =
      std::min<size_t>(MemoryShareOf(MemoryUse::kResponses), 256 << 20);

  /// How many of the connections past the limit can be told why at the same time.
  Semaphore refusals{64};
  /// How many busy connections may keep a roomy buffer between their requests.
  Semaphore kept_buffers{most_request_bytes / (1 << 20)};
  std::atomic<size_t> arriving_bytes = 0;  ///< Received, and not yet part of a call.
  std::atomic<size_t> request_bytes = 0;   ///< Of the calls that have no answer yet.
  std::atomic<size_t> unsent_bytes = 0;
  std::atomic<const void*> finisher = nullptr;

  const MemoryGauge requests_gauge{MemoryUse::kRequests, [this] {
                                     return static_cast<int64_t>(arriving_bytes + request_bytes);
                                   }};
  const MemoryGauge responses_gauge{MemoryUse::kResponses,
                                    [this] { return static_cast<int64_t>(unsent_bytes); }};
};

}  // namespace tarn
