#include "tarn/net/tcp_server.h"

#include <sys/resource.h>

#include <algorithm>
#include <deque>

#include <asio/post.hpp>

#include "tarn/base/logging.h"
#include "tarn/base/memory_cap.h"
#include "tarn/net/connection.h"

namespace tarn {
namespace {

using asio::ip::tcp;

/// How often connections see whether others have freed memory, and are checked for progress.
constexpr std::chrono::milliseconds kTick(100);

/// Half of the process's descriptors stay free for its files.
size_t ConnectionLimit() {
  rlimit files{RLIM_INFINITY};
  ::getrlimit(RLIMIT_NOFILE, &files);
  constexpr int64_t kBytesOfEach = 20 << 10;
  const MemoryCap memory(int64_t{NetworkBudget::kConnections} * kBytesOfEach, 8);
  return std::min<size_t>(memory.bytes() / kBytesOfEach, files.rlim_cur / 2);
}

void KeepTicking(NetworkLoop& loop) {
  loop.ticker.expires_after(kTick);
  loop.ticker.async_wait([&loop](std::error_code) {
    if (loop.stopping) return;
    IsMemoryShort();  // It has the allocators give pages back, also when no work reserves memory.
    const auto now = std::chrono::steady_clock::now();
    for (const auto& connection : std::vector(loop.connections.begin(), loop.connections.end()))
      connection->Tick(now);
    KeepTicking(loop);
  });
}

class AsioServer final : public TcpServer {
 public:
  AsioServer(int threads, size_t max_request_bytes)
      : budget_{max_request_bytes, {ConnectionLimit()}}, loops_(threads) {}
  ~AsioServer() override { AsioServer::Stop(); }

  /// Throws if the address cannot be had.
  Status Bind(const Listener& listener) {
    const Address& address = listener.bind;
    const auto found =
        tcp::resolver(loops_[0].io).resolve(address.host, std::to_string(address.port));
    const auto v4 = std::find_if(found.begin(), found.end(), [](const auto& entry) {
      return entry.endpoint().address().is_v4();
    });
    Port& port = ports_.emplace_back(
        tcp::acceptor(loops_[0].io, (v4 != found.end() ? v4 : found.begin())->endpoint()),
        asio::steady_timer(loops_[0].io), listener);
    port.address = {address.host, port.acceptor.local_endpoint().port()};
    if (!listener.tls) return Status::OK();
    port.tls = std::make_unique<asio::ssl::context>(asio::ssl::context::tls_server);
    return ServeAs(*listener.tls, port.tls->native_handle());
  }

  Address address(size_t listener) const override { return ports_[listener].address; }

  void Start(Codec& codec) override {
    codec_ = &codec;
    for (size_t listener = 0; listener < ports_.size(); ++listener) Accept(listener);
    for (NetworkLoop& loop : loops_) {
      KeepTicking(loop);
      loop.thread = std::thread([&loop] { loop.io.run(); });
      pthread_setname_np(loop.thread.native_handle(), "network");
    }
  }

  void Stop() override {
    for (NetworkLoop& loop : loops_) {
      if (!loop.thread.joinable()) continue;
      asio::post(loop.io, [this, &loop] {
        loop.stopping = true;
        loop.ticker.cancel();
        if (&loop == &loops_[0]) {
          for (Port& port : ports_) {
            port.acceptor.close();
            port.pause.cancel();
          }
        }
        for (const auto& connection : std::set(loop.connections)) connection->Drain();
      });
      loop.work.reset();
      loop.thread.join();
    }
  }

 private:
  struct Port {
    tcp::acceptor acceptor;
    asio::steady_timer pause;
    Listener listener;
    Address address;
    std::unique_ptr<asio::ssl::context> tls;
  };

  void Accept(size_t listener) {
    Port& port = ports_[listener];
    if (!port.acceptor.is_open()) return;
    NetworkLoop& loop = loops_[accepted_++ % loops_.size()];
    port.acceptor.async_accept(
        loop.io, [this, &loop, &port, listener](std::error_code error, tcp::socket socket) {
          if (!error) {
            auto connection = MakeConnection(loop, std::move(socket), port.tls.get(), port.listener,
                                             *codec_, budget_);
            asio::post(loop.io, [connection] { connection->Start(); });
            return Accept(listener);
          }
          if (!port.acceptor.is_open()) return;
          LogWarning("cannot accept a connection: {}", error.message());
          port.pause.expires_after(std::chrono::seconds(1));
          port.pause.async_wait([this, listener](std::error_code) { Accept(listener); });
        });
  }

  NetworkBudget budget_;
  std::deque<NetworkLoop> loops_;
  std::deque<Port> ports_;
  Codec* codec_ = nullptr;
  size_t accepted_ = 0;
};

}  // namespace

Result<std::unique_ptr<TcpServer>> TcpServer::Listen(const std::vector<Listener>& listeners,
                                                     int threads, size_t max_request_bytes) {
  auto server = std::make_unique<AsioServer>(threads, max_request_bytes);
  for (const Listener& listener : listeners) {
    try {
      ARROW_RETURN_NOT_OK(server->Bind(listener));
    } catch (const std::system_error& error) {
      return Error(Code::kNetwork, "cannot listen on {}: {}; choose another --port",
                   listener.bind.ToString(), error.code().message());
    }
  }
  return server;
}

}  // namespace tarn
