#include "tarn/server/http_server.h"

#include <condition_variable>
#include <filesystem>
#include <thread>

// Responses are not compressed, and a request's compression is found from its bytes.
#undef CPPHTTPLIB_ZSTD_SUPPORT
#include <httplib.h>

#include "tarn/base/logging.h"
#include "tarn/base/text.h"

namespace tarn {
namespace {

constexpr time_t kPatienceSeconds = 120;

/// Wakes the threads that wait for a client. The library does not show its connections, so they are
/// found among the process's descriptors.
void ShutDownConnections(int listener) {
  const auto port_of = [](int fd) {
    sockaddr_in6 address{};
    socklen_t size = sizeof address;
    const bool named = ::getsockname(fd, reinterpret_cast<sockaddr*>(&address), &size) == 0;
    const bool is_ip = address.sin6_family == AF_INET || address.sin6_family == AF_INET6;
    return named && is_ip ? address.sin6_port : 0;
  };
  const auto port = port_of(listener);
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
    const int fd = ParseNumber<int>(entry.path().filename().string()).value_or(listener);
    if (port != 0 && fd != listener && port_of(fd) == port) ::shutdown(fd, SHUT_RDWR);
  }
}

HttpRequest RequestOf(const httplib::Request& from) {
  HttpRequest request{.method = from.method == "HEAD" ? "GET" : from.method,
                      .path = from.path,
                      .query = from.params,
                      .peer = from.remote_addr};
  for (const auto& [name, value] : from.headers) request.headers.emplace(ToLower(name), value);
  return request;
}

class LibraryHttpServer final : public HttpServer {
 public:
  ~LibraryHttpServer() override {
    if (!thread_.joinable()) return;
    server_->wait_until_ready();
    ShutDownConnections(listener_);
    server_->stop();
    thread_.join();
  }

  Status Listen(Address address, const std::optional<TlsIdentity>& tls) {
    Status secured;
    const httplib::tls::ContextSetupCallback secure = [&](httplib::tls::ctx_t context) {
      secured = ServeAs(*tls, static_cast<SSL_CTX*>(context));
      return secured.ok();
    };
    server_ =
        tls ? std::make_unique<httplib::SSLServer>(secure) : std::make_unique<httplib::Server>();
    ARROW_RETURN_NOT_OK(secured);
    Configure();
    address_ = std::move(address);
    const int port = address_.port == 0 ? server_->bind_to_any_port(address_.host)
                     : server_->bind_to_port(address_.host, address_.port) ? address_.port
                                                                           : -1;
    if (port < 0) {
      return Error(Code::kNetwork, "cannot listen for HTTP on {}; choose another --http-port",
                   address_.ToString());
    }
    address_.port = port;
    ::listen(listener_, SOMAXCONN);
    thread_ = std::thread([this] { server_->listen_after_bind(); });
    return Status::OK();
  }

  Address address() const override { return address_; }

  void Serve(Handler handler, std::function<bool()> is_ready) override {
    is_ready_ = std::move(is_ready);
    const std::scoped_lock lock(mutex_);
    handler_ = std::move(handler);
    serving_ = true;
  }

  void Drain() override {
    std::unique_lock lock(mutex_);
    serving_ = false;
    while (!idle_.wait_for(lock, std::chrono::seconds(2), [this] { return active_ == 0; }))
      ShutDownConnections(listener_);
    handler_ = nullptr;
  }

 private:
  /// A response, which Drain waits for.
  using Answer = std::shared_ptr<HttpResponse>;

  void Configure() {
    constexpr size_t kIdleThreads = 4;
    constexpr size_t kMaxQueued = 256;
    server_->new_task_queue = [] {
      return new httplib::ThreadPool(kIdleThreads, kMaxThreads, kMaxQueued);
    };
    // The library's default also sets SO_REUSEPORT, which lets two servers share a port unawares.
    server_->set_socket_options([this](socket_t socket) {
      const int on = 1;
      ::setsockopt(listener_ = socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    });
    server_->set_tcp_nodelay(true);
    server_->set_keep_alive_timeout(1);
    server_->set_read_timeout(kPatienceSeconds);
    server_->set_write_timeout(kPatienceSeconds);
    server_->set_payload_max_length(SIZE_MAX);
    // The library would hold the body of any other request in memory.
    server_->set_pre_routing_handler([this](const httplib::Request& from, httplib::Response& to) {
      const_cast<httplib::Request&>(from).ranges.clear();
      const bool has_body =
          from.has_header("Content-Length") || from.has_header("Transfer-Encoding");
      if (from.method == "POST" && has_body && from.path.find_first_of("\r\n") == std::string::npos)
        return httplib::Server::HandlerResponse::Unhandled;
      Respond(from, nullptr, to);
      return httplib::Server::HandlerResponse::Handled;
    });
    server_->Post(".*", [this](const httplib::Request& from, httplib::Response& to,
                               const httplib::ContentReader& body) { Respond(from, &body, to); });
  }

  /// Null unless the node serves.
  Answer Admit() {
    const std::scoped_lock lock(mutex_);
    if (!serving_) return nullptr;
    ++active_;
    return {new HttpResponse(), [this](HttpResponse* response) {
              delete response;
              const std::scoped_lock done(mutex_);
              --active_;
              idle_.notify_all();
            }};
  }

  Status ReadBody(const httplib::Request& from, const httplib::ContentReader& body,
                  const HttpRequest::Take& take) const {
    if (from.is_multipart_form_data())
      return Error(Code::kInvalid, "send the file as the body, not in a form");
    const_cast<httplib::Request&>(from).headers.erase("Content-Encoding");
    Status status;
    // After an error the rest is read all the same: most clients see no answer until it has gone.
    const bool is_whole = body([&](const char* bytes, size_t size) {
      if (status.ok() && size > 0) status = take({bytes, size});
      return serving_.load();
    });
    if (is_whole || !status.ok()) return status;
    return serving_ ? Error(Code::kInvalid, "the request's body broke off")
                    : Error(Code::kCancelled, "the server is stopping");
  }

  void Respond(const httplib::Request& from, const httplib::ContentReader* body,
               httplib::Response& to) {
    HttpRequest request = RequestOf(from);
    const Answer answer = Admit();
    const bool asks_health = request.method == "GET" && request.path == "/healthz";
    if (asks_health || !answer || (request.method == "GET" && request.path == "/readyz")) {
      const bool is_ready = answer && is_ready_();
      to.status = asks_health || is_ready ? httplib::OK_200 : httplib::ServiceUnavailable_503;
      return to.set_content(asks_health ? "ok\n"
                            : is_ready  ? "ready\n"
                                        : "not ready\n",
                            "text/plain");
    }
    request.read_body = [&](const HttpRequest::Take& take) {
      return body == nullptr ? Status::OK() : ReadBody(from, *body, take);
    };
    *answer = handler_(request);
    to.status = answer->status;
    for (const auto& [name, value] : answer->headers) to.set_header(name, value);
    if (!answer->more) return to.set_content(std::move(answer->body), answer->content_type);
    if (from.version == "HTTP/1.0") {
      to.status = httplib::HttpVersionNotSupported_505;
      return to.set_content("this needs HTTP/1.1, in which a body that breaks off shows\n",
                            "text/plain");
    }
    to.set_chunked_content_provider(
        answer->content_type, [this, answer, &from](size_t, httplib::DataSink& sink) {
          return serving_ && !from.is_connection_closed() && SendMore(*answer, from.path, sink);
        });
  }

  static bool SendMore(HttpResponse& response, std::string_view path, httplib::DataSink& sink) {
    const auto piece = response.body.empty()
                           ? Catching(Code::kUnknown, "the response failed", response.more)
                           : std::optional(std::exchange(response.body, {}));
    if (!piece.ok()) {
      LogWarning("breaking off the response to {}: {}", Excerpt(path), piece.status().message());
      return false;
    }
    if (!*piece) sink.done();
    return !*piece || (*piece)->empty() || sink.write((*piece)->data(), (*piece)->size());
  }

  std::unique_ptr<httplib::Server> server_;
  Address address_;
  int listener_ = -1;
  std::thread thread_;

  std::mutex mutex_;
  std::condition_variable idle_;
  std::atomic<bool> serving_ = false;
  size_t active_ = 0;
  std::function<bool()> is_ready_;
  Handler handler_;
};

}  // namespace

Result<std::unique_ptr<HttpServer>> HttpServer::Start(const Address& address,
                                                      const std::optional<TlsIdentity>& tls) {
  auto server = std::make_unique<LibraryHttpServer>();
  ARROW_RETURN_NOT_OK(server->Listen(address, tls));
  return server;
}

}  // namespace tarn
