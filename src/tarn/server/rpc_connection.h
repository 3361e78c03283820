#pragma once

#include <chrono>
#include <memory>
#include <set>
#include <thread>

#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/ssl/context.hpp>
#include <asio/steady_timer.hpp>

#include "tarn/server/call.h"
#include "tarn/server/rpc_budget.h"

namespace tarn {

/// One client's frames, within the limits of an RpcBudget. These calls are for its loop's thread.
class RpcConnection : public Call::Peer {
 public:
  using Time = std::chrono::steady_clock::time_point;

  /// Joins its loop, which holds it until it closes.
  virtual void Start() = 0;
  /// Sees whether others have made room, and closes if it has stalled in their way.
  virtual void Tick(Time now) = 0;
  /// Takes no more requests, and closes once the output has left.
  virtual void Drain() = 0;
};

/// A network thread, and the connections that only it touches.
struct NetworkLoop {
  asio::io_context io{1};
  asio::executor_work_guard<asio::io_context::executor_type> work{io.get_executor()};
  std::set<std::shared_ptr<RpcConnection>> connections;
  asio::steady_timer ticker{io};
  bool stopping = false;
  std::thread thread;
};

/// `tls` is null for a listener without it.
std::shared_ptr<RpcConnection> MakeRpcConnection(NetworkLoop& loop, asio::ip::tcp::socket socket,
                                                 asio::ssl::context* tls, size_t listener,
                                                 const RequestHandler& handler, RpcBudget& budget);

}  // namespace tarn
