#include "tarn/client/network.h"

#include <atomic>
#include <map>
#include <thread>

#include <asio/connect.hpp>
#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <asio/write.hpp>

#include "tarn/rpc/api.h"
#include "tarn/rpc/socket_stream.h"
#include "tarn/rpc/tls.h"

namespace tarn::client {
namespace {

using asio::ip::tcp;

constexpr size_t kMaxResponseBytes = 1 << 30;
constexpr int32_t kHandshakeId = 0;

struct Outgoing {
  int32_t id;
  int16_t api_key;
  int16_t max_version;
  std::string frame;
};
/// One connection. Only the network's thread touches it, and it is not used again once it fails.
class Channel : public std::enable_shared_from_this<Channel> {
 public:
  Channel(asio::io_context& io, Address address, std::optional<std::string> sasl_token,
          asio::ssl::context* tls)
      : address_(std::move(address)),
        sasl_token_(std::move(sasl_token)),
        resolver_(io),
        socket_(io),
        stream_(socket_, tls) {}

  bool failed() const { return failed_; }

  void Connect(Millis timeout) {
    pb::ApiVersionsRequest hello;
    hello.set_client_software_name("tarn");
    hello.set_client_software_version(TARN_VERSION);
    Greet(api::kApiVersions, hello, timeout, &Channel::OnVersions);
    resolver_.async_resolve(address_.host, std::to_string(address_.port),
                            [self = shared_from_this()](std::error_code error,
                                                        const tcp::resolver::results_type& found) {
                              if (error || self->failed_) return self->Fail(error.message());
                              asio::async_connect(self->socket_, found,
                                                  [self](std::error_code refused, const auto&) {
                                                    self->OnConnected(refused);
                                                  });
                            });
  }

  void Send(Outgoing request, Millis timeout, Network::Done done) {
    Await(request.id, timeout, std::move(done));
    held_.push_back(std::move(request));
    if (ready_) Release();
  }

 private:
  struct Waiting {
    Network::Done done;
    asio::steady_timer deadline;
  };

  /// A step of the handshake, which other requests wait for.
  template <typename Request, typename Response>
  void Greet(Api<Request, Response> api, const Request& request, Millis timeout,
             void (Channel::*next)(const Response&, Millis)) {
    Await(kHandshakeId, timeout, [this, timeout, next](const Result<std::string_view>& body) {
      Response response;
      const Status status = body.ok() ? ParseMessage(*body, response) : body.status();
      if (status.ok()) return (this->*next)(response, timeout);
      CodeOf(status) == Code::kAuthentication ? FailWith(status) : Fail(status.message());
    });
    output_.push_back(EncodeRequest(api.key, kHandshakeId, request));
    Write();
  }

  void OnVersions(const pb::ApiVersionsResponse& response, Millis timeout) {
    for (const pb::PbApiVersion& api : response.api_versions())
      versions_[api.api_key()] = api.max_version();
    if (!sasl_token_) return Release();
    pb::AuthenticateRequest login;
    login.set_protocol("PLAIN");
    login.set_token(*sasl_token_);
    Greet(api::kAuthenticate, login, timeout, &Channel::OnLoggedIn);
  }

  void OnLoggedIn(const pb::AuthenticateResponse&, Millis) { Release(); }

  void Release() {
    ready_ = true;
    for (Outgoing& request : std::exchange(held_, {})) {
      if (const auto version = versions_.find(request.api_key); version != versions_.end()) {
        SetRequestVersion(request.frame, static_cast<int16_t>(std::min<int32_t>(
                                             version->second, request.max_version)));
        output_.push_back(std::move(request.frame));
      } else if (const auto call = calls_.extract(request.id)) {
        call.mapped().done(Error(Code::kUnsupportedVersion,
                                 "the server at {} does not have API key {}", address_.ToString(),
                                 request.api_key));
      }
    }
    Write();
  }

  void Await(int32_t id, Millis timeout, Network::Done done) {
    Waiting waiting{std::move(done), asio::steady_timer(socket_.get_executor(), timeout)};
    Waiting& call = calls_.emplace(id, std::move(waiting)).first->second;
    call.deadline.async_wait([self = shared_from_this(), id, timeout](std::error_code cancelled) {
      if (cancelled) return;
      const auto late = self->calls_.extract(id);
      if (!late) return;
      const std::string cause = fmt::format("no answer within {} ms", timeout.count());
      self->Fail(cause);
      late.mapped().done(
          Error(Code::kTimeout, "the server at {} gave {}", self->address_.ToString(), cause));
    });
  }

  void OnConnected(std::error_code error) {
    if (!error) socket_.set_option(tcp::no_delay(true), error);
    if (error) return Fail(error.message());
    if (stream_.tls() == nullptr) return Begin();
    SSL* const ssl = stream_.tls()->native_handle();
    const char* const host = address_.host.c_str();
    if (::X509_VERIFY_PARAM_set1_ip_asc(::SSL_get0_param(ssl), host) != 1 &&
        (::SSL_set1_host(ssl, host) != 1 || SSL_set_tlsext_host_name(ssl, host) != 1))
      return Fail("TLS cannot check that name");
    stream_.tls()->async_handshake(
        asio::ssl::stream_base::client, [self = shared_from_this(), ssl](std::error_code refused) {
          if (!refused) return self->Begin();
          const auto verdict = ::SSL_get_verify_result(ssl);
          if (verdict == X509_V_OK)
            return self->Fail(fmt::format("no TLS handshake ({}); does its listener have TLS?",
                                          refused.message()));
          self->FailWith(
              Error(Code::kInvalidConfig, "the certificate of the server at {} is not trusted: {}",
                    self->address_.ToString(), ::X509_verify_cert_error_string(verdict)));
        });
  }

  void Begin() {
    connected_ = true;
    Write();
    Read();
  }

  void Write() {
    if (!connected_ || failed_ || !writing_.empty() || output_.empty()) return;
    writing_.swap(output_);
    std::vector<asio::const_buffer> buffers;
    buffers.reserve(writing_.size());
    for (const std::string& frame : writing_) buffers.push_back(asio::buffer(frame));
    // Asio's default writes 64 KiB at a time.
    const auto all_at_once = [](std::error_code error, size_t) { return error ? 0 : SIZE_MAX; };
    asio::async_write(stream_, buffers, all_at_once,
                      [self = shared_from_this()](std::error_code error, size_t) {
                        if (error) return self->Fail(error.message());
                        self->writing_.clear();
                        self->Write();
                      });
  }

  void Read() {
    const std::span<char> space = input_.Space();
    stream_.async_read_some(asio::buffer(space.data(), space.size()),
                            [self = shared_from_this()](std::error_code error, size_t size) {
                              if (error) return self->Fail(self->CauseOf(error));
                              self->input_.Received(size);
                              const Status status = self->Deliver();
                              status.ok() ? self->Read() : self->Fail(status.message());
                            });
  }

  std::string CauseOf(std::error_code error) {
    const bool hung_up = error == asio::error::eof || error == asio::ssl::error::stream_truncated;
    const bool at_once = versions_.empty() && stream_.tls() == nullptr;
    return (hung_up ? "it hung up" : error.message()) +
           (at_once ? " (does its listener need TLS?)" : "");
  }

  Status Deliver() {
    while (true) {
      const auto frame = input_.Next();
      if (!frame.ok()) return Error(Code::kCorrupt, "the reply is not in the Fluss protocol");
      if (!*frame) return Status::OK();
      ARROW_ASSIGN_OR_RAISE(const ResponseFrame response, DecodeResponse(**frame));
      if (const auto call = calls_.extract(response.id)) {
        call.mapped().done(response.status.ok() ? Result<std::string_view>(response.body)
                                                : response.status);
      } else {
        ARROW_RETURN_NOT_OK(response.status);
      }
    }
  }

  void Fail(const std::string& cause) {
    FailWith(Error(Code::kNetwork, "{} the server at {}: {}",
                   connected_ ? "lost the connection to" : "cannot connect to", address_.ToString(),
                   cause));
  }

  void FailWith(const Status& error) {
    if (std::exchange(failed_, true)) return;
    std::error_code ignored;
    socket_.close(ignored);
    for (const auto& [id, call] : std::exchange(calls_, {})) call.done(error);
  }

  const Address address_;
  const std::optional<std::string> sasl_token_;
  tcp::resolver resolver_;
  tcp::socket socket_;
  SocketStream stream_;
  FrameBuffer input_{kMaxResponseBytes};
  std::vector<std::string> output_, writing_;
  std::map<int32_t, Waiting> calls_;
  std::vector<Outgoing> held_;
  std::map<int32_t, int32_t> versions_;  ///< The highest of each call that the server has.
  bool ready_ = false;
  bool connected_ = false;
  bool failed_ = false;
};

class AsioNetwork final : public Network {
 public:
  AsioNetwork(Millis connect_timeout, std::optional<std::string> sasl_token,
              std::unique_ptr<asio::ssl::context> tls)
      : connect_timeout_(connect_timeout),
        sasl_token_(std::move(sasl_token)),
        tls_(std::move(tls)) {}

  ~AsioNetwork() override {
    io_.stop();
    thread_.join();
  }

  void Send(const Address& address, int16_t api_key, int16_t max_version, const Message& request,
            Millis timeout, Done done) override {
    const auto id = static_cast<int32_t>(sent_++ % INT32_MAX) + 1;
    asio::post(io_,
               [this, address, timeout,
                outgoing = Outgoing{id, api_key, max_version, EncodeRequest(api_key, id, request)},
                done = std::move(done)]() mutable {
                 std::shared_ptr<Channel>& channel = channels_[address];
                 if (channel == nullptr || channel->failed()) {
                   channel = std::make_shared<Channel>(io_, address, sasl_token_, tls_.get());
                   channel->Connect(connect_timeout_);
                 }
                 channel->Send(std::move(outgoing), timeout, std::move(done));
               });
  }

 private:
  const Millis connect_timeout_;
  const std::optional<std::string> sasl_token_;
  const std::unique_ptr<asio::ssl::context> tls_;
  std::atomic<uint64_t> sent_ = 0;
  asio::io_context io_{1};
  asio::executor_work_guard<asio::io_context::executor_type> work_{io_.get_executor()};
  std::map<Address, std::shared_ptr<Channel>> channels_;
  std::thread thread_{[this] { io_.run(); }};
};

}  // namespace

std::unique_ptr<Network> Network::Make(Millis connect_timeout,
                                       std::optional<std::string> sasl_token) {
  return std::make_unique<AsioNetwork>(connect_timeout, std::move(sasl_token), nullptr);
}

Result<std::unique_ptr<Network>> Network::MakeWithTls(Millis connect_timeout,
                                                      std::optional<std::string> sasl_token,
                                                      const std::string& ca_file) {
  auto tls = std::make_unique<asio::ssl::context>(asio::ssl::context::tls_client);
  ARROW_RETURN_NOT_OK(TrustOnly(ca_file, tls->native_handle()));
  return std::make_unique<AsioNetwork>(connect_timeout, std::move(sasl_token), std::move(tls));
}

}  // namespace tarn::client
