#pragma once

// Asio is costly to compile, so only the client's and the server's network files include this.

#include <optional>
#include <utility>

#include <asio/ip/tcp.hpp>
#include <asio/ssl/context.hpp>
#include <asio/ssl/error.hpp>
#include <asio/ssl/stream.hpp>

namespace tarn {

/// A socket's bytes, through TLS if there is a context. It is a stream in Asio's sense.
class SocketStream {
 public:
  using Tls = asio::ssl::stream<asio::ip::tcp::socket&>;
  using executor_type = asio::ip::tcp::socket::executor_type;

  SocketStream(asio::ip::tcp::socket& socket, asio::ssl::context* context) : socket_(socket) {
    if (context != nullptr) tls_.emplace(socket, *context);
  }

  /// Null without TLS. The handshake is the caller's to make.
  Tls* tls() { return tls_ ? &*tls_ : nullptr; }
  executor_type get_executor() { return socket_.get_executor(); }

  template <typename Buffers, typename Done>
  void async_read_some(const Buffers& buffers, Done&& done) {
    tls_ ? tls_->async_read_some(buffers, std::forward<Done>(done))
         : socket_.async_read_some(buffers, std::forward<Done>(done));
  }

  template <typename Buffers, typename Done>
  void async_write_some(const Buffers& buffers, Done&& done) {
    tls_ ? tls_->async_write_some(buffers, std::forward<Done>(done))
         : socket_.async_write_some(buffers, std::forward<Done>(done));
  }

 private:
  asio::ip::tcp::socket& socket_;
  std::optional<Tls> tls_;
};

}  // namespace tarn
