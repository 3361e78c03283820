#include "tarn/frontend/http/connection.h"

#include <algorithm>
#include <array>
#include <utility>

#include <asio/post.hpp>
#include <asio/write.hpp>

#include "tarn/base/logging.h"
#include "tarn/base/text.h"

namespace tarn {
namespace {

Status WhyBodyEnded(bool is_interrupted) {
  return is_interrupted ? Error(Code::kCancelled, "the server is stopping")
                        : Error(Code::kInvalid, "the request's body broke off");
}

/// Replaces a response that has taken a body by its answer.
void FinishUpload(HttpExchange& exchange, const Status& outcome) {
  HttpResponse answer = exchange.response.finish(outcome);
  exchange.response = std::move(answer);
}

std::string HeadText(const HttpResponse& response, bool closes) {
  std::string text =
      fmt::format("HTTP/1.1 {} {}\r\n", response.status, ReasonOfStatus(response.status));
  for (const auto& [name, value] : response.headers) {
    if (value.find_first_of("\r\n") == std::string::npos)
      text += fmt::format("{}: {}\r\n", name, value);
  }
  if (!response.content_type.empty())
    text += fmt::format("Content-Type: {}\r\n", response.content_type);
  text += response.more ? "Transfer-Encoding: chunked\r\n"
                        : fmt::format("Content-Length: {}\r\n", response.body.size());
  return text + (closes ? "Connection: close\r\n\r\n" : "\r\n");
}

}  // namespace

HttpConnection::HttpConnection(HttpConnectionOwner& owner, asio::ip::tcp::socket socket,
                               asio::ssl::context* tls)
    : owner_(owner),
      socket_(std::move(socket)),
      stream_(socket_, tls),
      pause_(socket_.get_executor()) {}

void HttpConnection::Start() {
  std::error_code ignored;
  socket_.set_option(asio::ip::tcp::no_delay(true), ignored);
  socket_.set_option(asio::ip::tcp::socket::keep_alive(true), ignored);
  peer_ = socket_.remote_endpoint(ignored).address().to_string();
  if (stream_.tls() == nullptr) return ReadHead();
  stream_.tls()->async_handshake(asio::ssl::stream_base::server,
                                 [self = shared_from_this()](std::error_code error) {
                                   error ? self->Close() : self->ReadHead();
                                 });
}

void HttpConnection::Interrupt() {
  if (exchange_ == nullptr) return;
  *is_abandoned_ = true;
  std::error_code ignored;
  if (is_reading_body_) socket_.cancel(ignored);
  pause_.cancel();
}

void HttpConnection::Close() {
  if (std::exchange(is_closed_, true)) return;
  std::error_code ignored;
  socket_.close(ignored);
  pause_.cancel();
  if (!is_in_step_) DropExchange();
  *is_abandoned_ = true;
  owner_.OnClosed(shared_from_this());
}

void HttpConnection::Read(std::function<void(bool)> then) {
  // A large buffer is only for bytes that are there already, so a silent client holds a small one.
  std::error_code ignored;
  const size_t held = input_.size();
  const size_t space =
      std::clamp<size_t>(socket_.available(ignored), stream_.tls() ? 16 << 10 : 2 << 10, 128 << 10);
  if (input_.capacity() > 2 * (held + space)) input_.shrink_to_fit();
  input_.resize(held + space);
  stream_.async_read_some(asio::buffer(&input_[held], space),
                          [self = shared_from_this(), held, then = std::move(then)](
                              std::error_code error, size_t size) {
                            self->input_.resize(held + size);
                            self->moved_at_ = std::chrono::steady_clock::now();
                            if (!self->is_closed_) then(!error);
                          });
}

void HttpConnection::Write(std::string before, std::string bytes, std::string after, Next then) {
  const auto parts = std::make_shared<const std::array<std::string, 3>>(
      std::array{std::move(before), std::move(bytes), std::move(after)});
  const std::array buffers{asio::buffer((*parts)[0]), asio::buffer((*parts)[1]),
                           asio::buffer((*parts)[2])};
  const auto note_progress = [this](std::error_code error, size_t) {
    moved_at_ = std::chrono::steady_clock::now();
    return error ? 0 : SIZE_MAX;
  };
  asio::async_write(
      stream_, buffers, note_progress,
      [self = shared_from_this(), parts, then = std::move(then)](std::error_code error, size_t) {
        error || self->is_closed_ ? self->Close() : then();
      });
}

void HttpConnection::Step(std::function<void(HttpExchange&)> work, Next then) {
  is_in_step_ = true;
  was_woken_ = false;
  exchange_->executor.Post([self = shared_from_this(), network = socket_.get_executor(),
                            work = std::move(work), then = std::move(then)]() mutable {
    const Status status = Catching(Code::kUnknown, "an HTTP request failed", [&] {
      const Waiting waiting;  // Any step may block, so the pool starts a thread for the next.
      std::exchange(work, nullptr)(*self->exchange_);
      return Status::OK();
    });
    if (!status.ok()) LogWarning("{}", status.message());
    asio::post(network, [self = std::move(self), then = std::move(then), ok = status.ok()] {
      self->is_in_step_ = false;
      if (self->is_closed_) return self->DropExchange();
      ok ? then() : self->Close();
    });
  });
}

void HttpConnection::ReadHead() {
  if (auto head = input_.empty() ? std::nullopt : ParseHttpHead(input_)) {
    head_ = *std::move(head);
    return Begin();
  }
  Read([this](bool has_read) { has_read ? ReadHead() : Close(); });
}

void HttpConnection::Begin() {
  HttpResponse answer{.status = head_.refusal};
  if (head_.refusal != 0) {
    head_.closes = true;
    return Respond(answer);
  }
  HttpRequest request = std::exchange(head_.request, {});
  request.peer = peer_;
  request.is_abandoned = [flag = is_abandoned_] { return flag->load(); };
  request.wake = [weak = weak_from_this(), network = socket_.get_executor()] {
    if (weak.expired()) return;
    asio::post(network, [weak] {
      const auto self = weak.lock();
      if (self == nullptr) return;
      self->was_woken_ = true;
      self->pause_.cancel();
    });
  };
  exchange_ = owner_.Admit(std::move(request), answer);
  if (exchange_ == nullptr) return Respond(answer);
  Step([](HttpExchange& exchange) { exchange.response = (*exchange.handler)(exchange.request); },
       [this] {
         if (!exchange_->response.finish) return Respond(exchange_->response);
         if (!head_.expects_continue) return ReadBody();
         Write("HTTP/1.1 100 Continue\r\n\r\n", {}, {}, [this] { ReadBody(); });
       });
}

void HttpConnection::ReadBody() {
  if (*is_abandoned_) return EndBody(WhyBodyEnded(true));
  Result<std::string> bytes = head_.body.Decode(input_);
  if (!bytes.ok()) return EndBody(bytes.status());
  if (head_.body.has_ended()) return EndBody(Status::OK(), *std::move(bytes));
  if (bytes->empty()) {
    is_reading_body_ = true;
    return Read([this](bool has_read) {
      is_reading_body_ = false;
      has_read ? ReadBody() : EndBody(WhyBodyEnded(*is_abandoned_));
    });
  }
  const auto take = [piece = std::make_shared<std::string>(*std::move(bytes))](HttpExchange& to) {
    if (const Status taken = to.response.take(*piece); !taken.ok()) FinishUpload(to, taken);
  };
  Step(take, [this] {
    moved_at_ = std::chrono::steady_clock::now();
    exchange_->response.finish ? ReadBody() : Respond(exchange_->response);
  });
}

void HttpConnection::EndBody(const Status& outcome, std::string last_bytes) {
  Step(
      [outcome, last = std::move(last_bytes)](HttpExchange& exchange) {
        FinishUpload(exchange, last.empty() ? outcome : exchange.response.take(last));
      },
      [this] { Respond(exchange_->response); });
}

void HttpConnection::Respond(HttpResponse& response) {
  // The rest of a body that was refused is not decoded, so no request can follow it.
  head_.closes = head_.closes || !head_.body.has_ended() || *is_abandoned_;
  if (response.more && head_.is_version_1_0) {
    const HttpResponse refusal{505, "text/plain",
                               "this needs HTTP/1.1, in which a body that breaks off shows\n"};
    return Write(HeadText(refusal, true), refusal.body, {}, [this] { EndResponse(); });
  }
  std::string head = HeadText(response, head_.closes);
  std::string body = std::exchange(response.body, {});
  if (head_.wants_no_body) return Write(std::move(head), {}, {}, [this] { EndResponse(); });
  if (!response.more) return Write(std::move(head), std::move(body), {}, [this] { EndResponse(); });
  is_live_ = response.is_live;
  if (is_live_) {
    // A response that may be silent would not otherwise learn that its client has gone.
    head_.closes = true;
    DiscardInput();
  }
  SendChunk(std::move(head), std::move(body));
}

void HttpConnection::SendChunk(std::string before, std::string piece) {
  if (piece.empty()) return Write(std::move(before), {}, {}, [this] { SendMore(); });
  before += fmt::format("{:x}\r\n", piece.size());
  Write(std::move(before), std::move(piece), "\r\n", [this] { SendMore(); });
}

void HttpConnection::SendMore() {
  if (*is_abandoned_) return Close();
  const auto next = std::make_shared<Result<std::optional<std::string>>>();
  Step([next](HttpExchange& exchange) { *next = exchange.response.more(); },
       [this, next] {
         if (!next->ok()) {
           if (!*is_abandoned_) {
             LogWarning("breaking off the response to {}: {}", Excerpt(exchange_->request.path),
                        next->status().message());
           }
           return Close();
         }
         std::optional<std::string>& piece = **next;
         if (!piece) return Write("0\r\n\r\n", {}, {}, [this] { EndResponse(); });
         if (!piece->empty()) return SendChunk({}, *std::move(piece));
         is_live_ ? AwaitMore() : SendMore();
       });
}

void HttpConnection::AwaitMore() {
  if (was_woken_) return SendMore();
  pause_.expires_after(std::chrono::milliseconds(500));
  pause_.async_wait([self = shared_from_this()](std::error_code) { self->SendMore(); });
}

void HttpConnection::EndResponse() {
  DropExchange();
  if (std::exchange(is_live_, false)) return Close();
  if (!head_.closes && !*is_abandoned_) return ReadHead();
  // Closing with input unread would reset the connection, and most clients see no answer until
  // they have sent all of their body.
  std::error_code ignored;
  socket_.shutdown(asio::ip::tcp::socket::shutdown_send, ignored);
  DiscardInput();
}

void HttpConnection::DropExchange() {
  if (exchange_ == nullptr) return;
  Executor& executor = exchange_->executor;
  executor.Post([exchange = std::exchange(exchange_, nullptr)]() mutable {
    const Waiting waiting;
    if (exchange->response.finish) FinishUpload(*exchange, WhyBodyEnded(false));
    exchange.reset();
  });
}

void HttpConnection::DiscardInput() {
  input_.clear();
  Read([this](bool has_read) { has_read ? DiscardInput() : Close(); });
}

}  // namespace tarn
