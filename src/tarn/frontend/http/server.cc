#include "tarn/frontend/http/server.h"

#include <pthread.h>
#include <sys/resource.h>

#include <algorithm>
#include <condition_variable>
#include <set>
#include <thread>
#include <vector>

#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/post.hpp>

#include "tarn/base/logging.h"
#include "tarn/base/memory_cap.h"
#include "tarn/base/mutex.h"
#include "tarn/frontend/http/connection.h"

namespace tarn {
namespace {

/// A connection may need a file to spill to as well, and the Fluss port has half of all
/// descriptors.
size_t HttpConnectionLimit() {
  constexpr int64_t kLeast = 256, kMost = 10'000, kBytesOfEach = 64 << 10;
  rlimit files{RLIM_INFINITY};
  ::getrlimit(RLIMIT_NOFILE, &files);
  const int64_t by_memory = MemoryCap(kMost * kBytesOfEach, 8).bytes() / kBytesOfEach;
  return std::max<size_t>(std::min<size_t>(by_memory, files.rlim_cur / 8), kLeast);
}

class AsioHttpServer final : public HttpServer, private HttpConnectionOwner {
 public:
  ~AsioHttpServer() override {
    if (!thread_.joinable()) return;
    AsioHttpServer::Drain();
    asio::post(io_, [this] {
      std::error_code ignored;
      acceptor_.close(ignored);
      ticker_.cancel();
      accept_pause_.cancel();
      ForEach(&HttpConnection::Close);
    });
    work_.reset();
    thread_.join();
  }

  Status Listen(const Address& address, const std::optional<TlsIdentity>& tls) {
    using asio::ip::tcp;
    if (tls) {
      tls_.emplace(asio::ssl::context::tls_server);
      ARROW_RETURN_NOT_OK(ServeAs(*tls, tls_->native_handle()));
    }
    try {
      const auto found = tcp::resolver(io_).resolve(address.host, std::to_string(address.port));
      const auto v4 = std::find_if(found.begin(), found.end(), [](const auto& entry) {
        return entry.endpoint().address().is_v4();
      });
      acceptor_ = tcp::acceptor(io_, (v4 != found.end() ? v4 : found.begin())->endpoint());
    } catch (const std::system_error&) {
      return Error(Code::kNetwork, "cannot listen for HTTP on {}; choose another --http-port",
                   address.ToString());
    }
    address_ = {address.host, acceptor_.local_endpoint().port()};
    Accept();
    CloseSilentConnections();
    thread_ = std::thread([this] { io_.run(); });
    pthread_setname_np(thread_.native_handle(), "http network");
    return Status::OK();
  }

  Address address() const override { return address_; }

  void Serve(Handler handler, std::function<bool()> is_ready) override {
    const MutexLock lock(mutex_);
    is_ready_ = std::move(is_ready);
    handler_ = std::make_shared<const Handler>(std::move(handler));
  }

  void Drain() override {
    MutexLock lock(mutex_);
    handler_ = nullptr;
    asio::post(io_, [this] { ForEach(&HttpConnection::Interrupt); });
    while (!idle_.wait_for(lock, std::chrono::seconds(2),
                           [this]() REQUIRES(mutex_) { return active_ == 0; }))
      asio::post(io_, [this] { ForEach(&HttpConnection::Close); });
  }

 private:
  using ConnectionPtr = std::shared_ptr<HttpConnection>;

  std::shared_ptr<HttpExchange> Admit(HttpRequest request, HttpResponse& answer) override {
    const bool asks_health = request.method == "GET" && request.path == "/healthz";
    const bool is_probe = asks_health || (request.method == "GET" && request.path == "/readyz");
    const MutexLock lock(mutex_);
    if (is_probe || handler_ == nullptr) {
      answer = asks_health ? HttpResponse{200, "text/plain", "ok\n"}
               : handler_ != nullptr && is_ready_()
                   ? HttpResponse{200, "text/plain", "ready\n"}
                   : HttpResponse{503, "text/plain", "not ready\n"};
      return nullptr;
    }
    ++active_;
    ThreadPool& pool = PoolFor(request);
    return {new HttpExchange{pool, handler_, std::move(request)}, [this](HttpExchange* exchange) {
              delete exchange;
              const MutexLock done(mutex_);
              --active_;
              idle_.notify_all();
            }};
  }

  /// Kinds are apart, so that reads that wait for a store hold up neither writes nor the metrics.
  ThreadPool& PoolFor(const HttpRequest& request) {
    if (request.method == "POST") return writes_;
    if (request.path.starts_with("/iceberg/")) return catalog_;
    if (request.path.ends_with("/tail")) return tails_;
    return request.path.ends_with("/rows") ? scans_ : calls_;
  }

  void OnClosed(const ConnectionPtr& connection) override { connections_.erase(connection); }

  void ForEach(void (HttpConnection::*action)()) {
    for (const auto& connection : std::vector(connections_.begin(), connections_.end()))
      (*connection.*action)();
  }

  void Accept() {
    if (!acceptor_.is_open()) return;
    if (connections_.size() > most_connections_ && !CloseLongestSilent())
      return AcceptAfter(std::chrono::milliseconds(100));
    acceptor_.async_accept([this](std::error_code error, asio::ip::tcp::socket socket) {
      if (!acceptor_.is_open()) return;
      if (error) {
        LogWarning("cannot accept an HTTP connection: {}", error.message());
        return AcceptAfter(std::chrono::seconds(1));
      }
      const auto connection = std::make_shared<HttpConnection>(
          static_cast<HttpConnectionOwner&>(*this), std::move(socket), tls_ ? &*tls_ : nullptr);
      connections_.insert(connection);
      connection->Start();
      Accept();
    });
  }

  void AcceptAfter(Millis pause) {
    accept_pause_.expires_after(pause);
    accept_pause_.async_wait([this](std::error_code) { Accept(); });
  }

  /// At the limit on connections, so that clients that stall cannot shut others out.
  bool CloseLongestSilent() {
    // Time enough for a client that has just connected to send its request.
    constexpr std::chrono::seconds kGrace(1);
    const auto since = [](const ConnectionPtr& connection) {
      return connection->silent_since().value_or(HttpConnection::Time::max());
    };
    const ConnectionPtr oldest = *std::ranges::min_element(connections_, {}, since);
    if (since(oldest) > std::chrono::steady_clock::now() - kGrace) return false;
    oldest->Close();
    return true;
  }

  void CloseSilentConnections() {
    constexpr std::chrono::minutes kLongestSilence(2);
    if (!acceptor_.is_open()) return;
    const auto now = std::chrono::steady_clock::now();
    for (const auto& connection : std::vector(connections_.begin(), connections_.end())) {
      if (!connection->is_live() &&
          now - connection->silent_since().value_or(now) > kLongestSilence)
        connection->Close();
    }
    ticker_.expires_after(std::chrono::seconds(5));
    ticker_.async_wait([this](std::error_code) { CloseSilentConnections(); });
  }

  asio::io_context io_{1};
  asio::executor_work_guard<asio::io_context::executor_type> work_{io_.get_executor()};
  asio::ip::tcp::acceptor acceptor_{io_};
  asio::steady_timer ticker_{io_}, accept_pause_{io_};
  std::optional<asio::ssl::context> tls_;
  Address address_;
  const size_t most_connections_ = HttpConnectionLimit();
  std::set<ConnectionPtr> connections_;  ///< Only the network thread touches them.
  std::thread thread_;

  Mutex mutex_;
  std::condition_variable idle_;
  size_t active_ GUARDED_BY(mutex_) = 0;  ///< Exchanges.
  std::function<bool()> is_ready_ GUARDED_BY(mutex_);
  std::shared_ptr<const Handler> handler_ GUARDED_BY(mutex_);  ///< Null unless the node serves.

  // Each grows to 64 threads while its steps block.
  ThreadPool writes_{"http writes", 4, ThreadPool::Priority::kNormal, 60};
  ThreadPool scans_{"http scans", 3, ThreadPool::Priority::kNormal, 61};
  ThreadPool tails_{"http tails", 2, ThreadPool::Priority::kNormal, 62};
  ThreadPool catalog_{"http catalog", 1, ThreadPool::Priority::kNormal, 63};
  ThreadPool calls_{"http calls", 2, ThreadPool::Priority::kNormal, 62};
};

}  // namespace

Result<std::unique_ptr<HttpServer>> HttpServer::Start(const Address& address,
                                                      const std::optional<TlsIdentity>& tls) {
  auto server = std::make_unique<AsioHttpServer>();
  ARROW_RETURN_NOT_OK(server->Listen(address, tls));
  return server;
}

}  // namespace tarn
