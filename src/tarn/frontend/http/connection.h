#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include <asio/ip/tcp.hpp>
#include <asio/steady_timer.hpp>

#include "tarn/base/executor.h"
#include "tarn/frontend/http/message_parser.h"
#include "tarn/rpc/socket_stream.h"

namespace tarn {

class HttpConnection;

/// A request that is being answered. Its steps block, so they run on `executor`, one at a time. It
/// is destroyed there too.
struct HttpExchange {
  Executor& executor;
  std::shared_ptr<const HttpServer::Handler> handler;  ///< It outlives the response.
  HttpRequest request;
  HttpResponse response;
};

/// What connections need of their server, on the network thread.
class HttpConnectionOwner {
 public:
  virtual ~HttpConnectionOwner() = default;
  /// Null if the server answers by itself, with `answer`.
  virtual std::shared_ptr<HttpExchange> Admit(HttpRequest request, HttpResponse& answer) = 0;
  virtual void OnClosed(const std::shared_ptr<HttpConnection>& connection) = 0;
};

/// One client's requests, in turn. While it waits for the client it holds no thread. Only the
/// network thread calls it.
class HttpConnection : public std::enable_shared_from_this<HttpConnection> {
 public:
  using Time = std::chrono::steady_clock::time_point;

  /// `tls` is null for a port without it.
  HttpConnection(HttpConnectionOwner& owner, asio::ip::tcp::socket socket, asio::ssl::context* tls);

  void Start();
  /// Ends the upload or the stream that is under way, as the server is stopping.
  void Interrupt();
  void Close();

  /// Since when no byte has moved. Nothing while the server works for it.
  std::optional<Time> silent_since() const {
    return is_in_step_ ? std::nullopt : std::optional(moved_at_);
  }
  /// Whether its response may rightly be silent for long.
  bool is_live() const { return is_live_; }

 private:
  using Next = std::function<void()>;

  /// Adds to `input_`, and tells whether it could.
  void Read(std::function<void(bool)> then);
  /// Sends `before`, `bytes` and `after`, or closes.
  void Write(std::string before, std::string bytes, std::string after, Next then);
  /// Runs `work` on the exchange's executor, and `then` here unless the connection has closed.
  void Step(std::function<void(HttpExchange&)> work, Next then);

  void ReadHead();
  void Begin();
  void ReadBody();
  void EndBody(const Status& outcome, std::string last_bytes = {});
  void Respond(HttpResponse& response);
  void SendMore();
  void SendChunk(std::string before, std::string piece);
  void AwaitMore();
  void EndResponse();
  void DropExchange();
  /// Reads until the client hangs up, and then closes.
  void DiscardInput();

  HttpConnectionOwner& owner_;
  asio::ip::tcp::socket socket_;
  SocketStream stream_;
  asio::steady_timer pause_;
  std::string peer_;
  std::string input_;
  HttpHead head_;
  std::shared_ptr<HttpExchange> exchange_;
  Time moved_at_ = std::chrono::steady_clock::now();
  bool is_in_step_ = false;
  bool is_reading_body_ = false;
  bool is_live_ = false;
  bool was_woken_ = false;  ///< Since the last step began.
  bool is_closed_ = false;
  const std::shared_ptr<std::atomic<bool>> is_abandoned_ = std::make_shared<std::atomic<bool>>();
};

}  // namespace tarn
