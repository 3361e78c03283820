#include "tarn/net/connection.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include <asio/post.hpp>
#include <asio/write.hpp>

#include "tarn/base/logging.h"
#include "tarn/base/mutex.h"
#include "tarn/rpc/frame.h"
#include "tarn/rpc/socket_stream.h"

namespace tarn {
namespace {

using asio::ip::tcp;

/// How long a closing connection may take to deliver what it has been sent.
constexpr std::chrono::seconds kLinger(1);
constexpr std::chrono::seconds kHandshakeTime(30);

/// An idle allocator keeps freed pages, while the buffers of other half-received requests fill.
void GiveBackPages(std::string_view unwanted) {
  const auto page = static_cast<size_t>(::sysconf(_SC_PAGESIZE));
  void* start = const_cast<char*>(&*unwanted.begin());
  size_t size = unwanted.size();
  if (std::align(page, page, start, size) != nullptr)
    ::madvise(start, size / page * page, MADV_DONTNEED);
}

class TcpConnection final : public Connection, public std::enable_shared_from_this<TcpConnection> {
 public:
  TcpConnection(NetworkLoop& loop, tcp::socket socket, asio::ssl::context* tls,
                const Listener& listener, Codec& codec, NetworkBudget& budget)
      : loop_(loop),
        socket_(std::move(socket)),
        stream_(socket_, tls),
        linger_(loop.io),
        codec_(codec),
        budget_(budget),
        input_(budget.max_request_bytes),
        caller_{&listener} {}
  ~TcpConnection() override {
    if (arriving_bytes_ > NetworkBudget::kProgressBytes) GiveBackPages(input_.Partial());
    budget_.arriving_bytes -= arriving_bytes_;
    if (keeps_buffer_) budget_.kept_buffers.Release();
  }

  void Start() override {
    if (loop_.stopping) return;
    is_refused_ = !budget_.connections.TryAcquire();
    if (is_refused_ && !budget_.refusals.TryAcquire()) return;
    std::error_code ignored;
    socket_.set_option(tcp::no_delay(true), ignored);
    socket_.set_option(tcp::socket::keep_alive(true), ignored);
    loop_.connections.insert(shared_from_this());
    caller_.host = socket_.remote_endpoint(ignored).address().to_string();
    stream_.tls() != nullptr ? ShakeHands() : Advance();
  }

  void Send(ByteParts parts, size_t request_bytes) override {
    const size_t size = SizeOf(parts);
    unsent_bytes_ += size;
    budget_.unsent_bytes += size;
    MutexLock lock(answers_mutex_);
    std::ranges::move(parts, std::back_inserter(answers_.parts));
    answers_.request_bytes += request_bytes;
    if (answers_.calls++ > 0) return;
    lock.unlock();
    asio::post(loop_.io, [self = shared_from_this()] { self->TakeAnswers(); });
  }

  SharedBytes Keep(std::string_view part) override { return input_.Keep(part); }
  bool HasCapacity() const override { return IsReading() && budget_.HasCapacityForResponses(); }
  Caller& caller() override { return caller_; }

  bool Defer(const Task& again) override {
    if (closed_) return false;
    asio::post(loop_.io, [self = shared_from_this(), again] {
      self->deferred_.push_back(again);
      self->Resume();
    });
    return true;
  }

  void Tick(Time now) override {
    const bool is_receiving = reading_ && arriving_bytes_ > 0;
    const bool is_sending = unsent_bytes_ > NetworkBudget::kAlwaysAllowedBytes;
    const bool moves =
        !(is_receiving || is_sending) || moved_bytes_ >= NetworkBudget::kProgressBytes;
    if (moves && !is_refused_) {
      moved_bytes_ = 0;
      moved_at_ = now;
    }
    if (now - moved_at_ < NetworkBudget::kStallTimeout) return Advance();
    if (is_refused_) return Close();
    if ((!is_receiving || budget_.HasCapacityForRequests()) &&
        (!is_sending || budget_.HasCapacityForResponses()))
      return Advance();
    LogWarning(
        "closing the connection from {}: it has stalled, and others need the memory that it holds",
        caller_.host);
    Close();
  }

  void Drain() override {
    if (std::exchange(draining_, true)) return;
    linger_.expires_after(kLinger);
    linger_.async_wait([self = shared_from_this()](std::error_code) { self->Close(); });
    Write();
  }

 private:
  /// Those that come before the network thread has woken leave in one write.
  struct Answers {
    ByteParts parts;
    size_t calls = 0;
    size_t request_bytes = 0;
  };

  void TakeAnswers() {
    MutexLock lock(answers_mutex_);
    Answers answers = std::exchange(answers_, {});
    lock.unlock();
    calls_ -= answers.calls;
    request_bytes_ -= answers.request_bytes;
    budget_.request_bytes -= answers.request_bytes;
    std::ranges::move(answers.parts, std::back_inserter(output_));
    if (closed_) return Release(output_);
    Write();
    Advance();
  }

  void ShakeHands() {
    reading_ = true;
    linger_.expires_after(kHandshakeTime);
    linger_.async_wait([self = shared_from_this()](std::error_code cancelled) {
      if (!cancelled) self->Close();
    });
    stream_.tls()->async_handshake(
        asio::ssl::stream_base::server, [self = shared_from_this()](std::error_code error) {
          self->reading_ = false;
          if (self->draining_) return self->Close();
          self->linger_.cancel();
          if (!error) return self->Advance();
          if (error.category() == asio::error::get_ssl_category())
            LogWarning("no TLS handshake with {}: {}", self->caller_.host, error.message());
          self->Close();
        });
  }

  /// Whether the client takes what it is sent.
  bool IsReading() const { return !closed_ && unsent_bytes_ < budget_.most_unsent_bytes / 4; }

  void Resume() {
    if (deferred_.empty() || !(closed_ || HasCapacity())) return;
    for (const Task& again : std::exchange(deferred_, {})) again();
  }

  void Advance() {
    Resume();
    HandOver();
    if (!reading_) budget_.Finished(this);
  }

  /// Hands over the frames that have arrived, and reads more, as far as the limits allow.
  void HandOver() {
    while (!reading_ && !draining_ && calls_ < NetworkBudget::kCallsOfOne &&
           request_bytes_ < budget_.most_request_bytes / 4 && IsReading()) {
      if (is_refused_) return RefuseFirstRequest();
      const auto frame = input_.Next();
      if (!frame.ok()) {
        return Refuse(Accept(0), input_.Partial(),
                      Error(CodeOf(frame.status()),
                            "{} (netty.server.max-request-size, or a sixteenth of memory.limit); "
                            "is this a Fluss client?",
                            frame.status().message()));
      }
      if (!*frame) return MayRead() ? Read() : void();
      budget_.Finished(this);
      arriving_bytes_ -= sizeof(int32_t) + (*frame)->size();
      budget_.arriving_bytes -= sizeof(int32_t) + (*frame)->size();
      const Responder responder = Accept((*frame)->size());
      if (const Status status = codec_.Dispatch(**frame, responder); !status.ok())
        return Refuse(responder, **frame, status);
    }
  }

  /// Counts a request against the limits until it is answered.
  Responder Accept(size_t bytes) {
    ++calls_;
    request_bytes_ += bytes;
    budget_.request_bytes += bytes;
    return {shared_from_this(), bytes};
  }

  void RefuseFirstRequest() {
    if (!codec_.HasHeader(input_.Partial()))
      return input_.Next().ValueOr(std::string_view()) ? Close() : Read();
    Refuse(Accept(0), input_.Partial(),
           Error(Code::kTooManyConnections,
                 "the node has its limit of {} connections; close some, or see docs/limits.md",
                 budget_.connections.limit));
  }

  bool MayRead() {
    return arriving_bytes_ + request_bytes_ < NetworkBudget::kAlwaysAllowedBytes ||
           budget_.HasCapacityForRequests() || (arriving_bytes_ > 0 && budget_.MayFinish(this));
  }

  void Read() {
    reading_ = true;
    if (!keeps_buffer_ && arriving_bytes_ >= NetworkBudget::kAlwaysAllowedBytes)
      keeps_buffer_ = budget_.kept_buffers.TryAcquire();
    const std::span<char> space = input_.Space(keeps_buffer_ ? FrameBuffer::kRoomyBytes : 0);
    // Many connections may have begun a read before any of them has filled the budget.
    stream_.async_read_some(
        asio::buffer(space.data(), std::min(space.size(), budget_.most_request_bytes / 64)),
        [self = shared_from_this()](std::error_code error, size_t size) {
          self->reading_ = false;
          if (error) return self->Close();
          self->input_.Received(size);
          self->moved_bytes_ += size;
          self->arriving_bytes_ += size;
          self->budget_.arriving_bytes += size;
          self->Advance();
        });
  }

  void Write() {
    if (!writing_.empty() || closed_) return;
    if (output_.empty()) {
      if (draining_ && (loop_.stopping || calls_ == 0)) Hangup();
      return;
    }
    writing_.swap(output_);
    std::vector<asio::const_buffer> buffers;
    buffers.reserve(writing_.size());
    for (const SharedBytes& part : writing_) buffers.emplace_back(part.data(), part.size());
    // Asio's default writes 64 KiB at a time.
    const auto all_at_once = [this, before = size_t{0}](std::error_code error,
                                                        size_t size) mutable {
      moved_bytes_ += size - std::exchange(before, size);
      return error ? 0 : SIZE_MAX;
    };
    asio::async_write(stream_, buffers, all_at_once,
                      [self = shared_from_this()](std::error_code error, size_t size) {
                        self->Release(self->writing_);
                        if (error) return self->Close();
                        self->moved_bytes_ += size;
                        self->Write();
                        self->Advance();
                      });
  }

  void Release(ByteParts& parts) {
    const size_t size = SizeOf(parts);
    unsent_bytes_ -= size;
    budget_.unsent_bytes -= size;
    parts.clear();
  }

  /// The stream cannot be followed past a broken frame. Says why, and closes.
  void Refuse(const Responder& responder, std::string_view start, const Status& error) {
    LogWarning("closing the connection from {}: {}", caller_.host, error.message());
    responder.Send(codec_.EncodeRefusal(start, error));
    Drain();
  }

  /// Closing with input unread would reset the connection and could destroy the last responses, so
  /// the client gets until the linger ends to hang up first.
  void Hangup() {
    std::error_code ignored;
    socket_.shutdown(tcp::socket::shutdown_send, ignored);
    if (reading_ && socket_.available(ignored) == 0) Close();
  }

  void Close() {
    if (closed_.exchange(true)) return;
    std::error_code ignored;
    socket_.close(ignored);
    linger_.cancel();
    Release(output_);
    Resume();
    budget_.Finished(this);
    (is_refused_ ? budget_.refusals : budget_.connections).Release();
    loop_.connections.erase(shared_from_this());
  }

  NetworkLoop& loop_;
  tcp::socket socket_;
  SocketStream stream_;
  asio::steady_timer linger_;
  Codec& codec_;
  NetworkBudget& budget_;
  FrameBuffer input_;
  Caller caller_;
  Mutex answers_mutex_;
  Answers answers_ GUARDED_BY(answers_mutex_);
  ByteParts output_, writing_;
  std::vector<Task> deferred_;
  size_t calls_ = 0;
  size_t arriving_bytes_ = 0;
  size_t request_bytes_ = 0;
  size_t moved_bytes_ = 0;  ///< The bytes sent or received since `moved_at_`.
  Time moved_at_ = std::chrono::steady_clock::now();
  bool is_refused_ = false;  ///< It came when the node had all the connections that it takes.
  bool keeps_buffer_ = false;
  bool reading_ = false;
  bool draining_ = false;
  std::atomic<size_t> unsent_bytes_ = 0;
  std::atomic<bool> closed_ = false;
};

}  // namespace

std::shared_ptr<Connection> MakeConnection(NetworkLoop& loop, tcp::socket socket,
                                           asio::ssl::context* tls, const Listener& listener,
                                           Codec& codec, NetworkBudget& budget) {
  return std::make_shared<TcpConnection>(loop, std::move(socket), tls, listener, codec, budget);
}

}  // namespace tarn
