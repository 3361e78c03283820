#include "tarn/frontend/http/message_parser.h"

#include <algorithm>
#include <utility>

// Only the library's parsers are used.
#undef CPPHTTPLIB_OPENSSL_SUPPORT
#undef CPPHTTPLIB_ZSTD_SUPPORT
#include <httplib.h>

#include "tarn/base/text.h"

namespace tarn {
namespace {

/// Of a head, and of the trailers after a body.
constexpr size_t kMostHeadBytes = 64 << 10;

/// The bytes that have arrived so far. The library's parsers expect to block for more. They fail
/// here instead, and are run again from the same place once more has come.
class ArrivedBytes final : public httplib::Stream {
 public:
  explicit ArrivedBytes(std::string_view bytes) : unread(bytes) {}

  ssize_t read(char* to, size_t size) override {
    has_run_out = unread.empty();
    const size_t count = unread.copy(to, size);
    unread.remove_prefix(count);
    return has_run_out ? -1 : static_cast<ssize_t>(count);
  }
  using Stream::write;
  ssize_t write(const char*, size_t size) override { return static_cast<ssize_t>(size); }

  bool is_readable() const override { return !unread.empty(); }
  bool wait_readable() const override { return is_readable(); }
  bool wait_writable() const override { return true; }
  void get_remote_ip_and_port(std::string&, int&) const override {}
  void get_local_ip_and_port(std::string&, int&) const override {}
  socket_t socket() const override { return INVALID_SOCKET; }
  time_t duration() const override { return 0; }

  std::string_view unread;
  bool has_run_out = false;
};

/// Nothing if the headers leave in doubt where the body ends.
std::optional<HttpBodyDecoder> BodyOf(const httplib::Request& from) {
  if (from.get_header_value_count("Content-Length") > 1) return std::nullopt;
  if (from.has_header("Transfer-Encoding")) {
    if (from.get_header_value_count("Transfer-Encoding") > 1 ||
        !EqualsIgnoreCase(from.get_header_value("Transfer-Encoding"), "chunked"))
      return std::nullopt;
    return HttpBodyDecoder(std::nullopt);
  }
  const auto length = ParseNumber<uint64_t>(from.get_header_value("Content-Length", "0"));
  return length ? std::optional(HttpBodyDecoder(length)) : std::nullopt;
}

HttpHead HeadOf(const httplib::Request& from) {
  const auto body = BodyOf(from);
  if (!body) return {.refusal = httplib::BadRequest_400};
  HttpHead head{.body = *body,
                .wants_no_body = from.method == "HEAD",
                .is_version_1_0 = from.version == "HTTP/1.0"};
  HttpRequest& request = head.request;
  request.method = head.wants_no_body ? "GET" : from.method;
  request.path = from.path;
  request.query = from.params;
  for (const auto& [name, value] : from.headers) request.headers.emplace(ToLower(name), value);
  head.closes = head.is_version_1_0 || EqualsIgnoreCase(request.Header("connection"), "close");
  head.expects_continue =
      !head.is_version_1_0 && EqualsIgnoreCase(request.Header("expect"), "100-continue");
  return head;
}

/// The library parses a head only as part of serving it. Its answer goes nowhere.
class HeadParser final : private httplib::Server {
 public:
  HeadParser() {
    set_pre_routing_handler(
        [](const httplib::Request&, httplib::Response&) { return HandlerResponse::Handled; });
    set_post_routing_handler(
        [this](const httplib::Request&, httplib::Response& answer) { status_ = answer.status; });
  }

  std::optional<HttpHead> Parse(std::string& input) {
    ArrivedBytes stream(std::string_view(input).substr(0, kMostHeadBytes));
    const size_t given = stream.unread.size();
    std::optional<HttpHead> head;
    size_t used = 0;
    bool closes = false;
    status_ = httplib::UriTooLong_414;  // It does not answer a first line that has no end.
    process_request(stream, "", 0, "", 0, true, closes, [&](httplib::Request& request) {
      head = HeadOf(request);
      used = given - std::exchange(stream.unread, {}).size();
    });
    input.erase(0, used);
    if (head || (stream.has_run_out && given < kMostHeadBytes)) return head;
    return HttpHead{.refusal = status_};
  }

 private:
  int status_ = 0;
};

}  // namespace

Result<std::string> HttpBodyDecoder::Decode(std::string& input) {
  if (is_chunked_) return DecodeChunks(input);
  std::string bytes = input.substr(0, left_);
  input.erase(0, bytes.size());
  left_ -= bytes.size();
  has_ended_ = left_ == 0;
  return bytes;
}

Result<std::string> HttpBodyDecoder::DecodeChunks(std::string& input) {
  ArrivedBytes stream(input);
  httplib::detail::ChunkedDecoder decoder(stream);
  decoder.chunk_remaining = left_;
  std::string bytes(input.size() + 1, '\0');
  size_t size = 0, used = 0, unused = 0;
  while (!has_ended_) {
    if (is_at_trailers_) {
      httplib::Headers trailers;
      has_ended_ = decoder.parse_trailers_into(trailers, {});
      if (!has_ended_) break;
    } else {
      const ssize_t count = decoder.read_payload(&bytes[size], bytes.size() - size, unused, unused);
      if (count < 0) break;
      size += count;
      left_ = decoder.chunk_remaining;
      is_at_trailers_ = decoder.finished;
    }
    used = input.size() - stream.unread.size();
  }
  if (!has_ended_ &&
      (!stream.has_run_out || (is_at_trailers_ && input.size() - used > kMostHeadBytes)))
    return Error(Code::kInvalid, "the chunks of the request's body are malformed");
  input.erase(0, used);
  bytes.resize(size);
  return bytes;
}

std::optional<HttpHead> ParseHttpHead(std::string& input) {
  thread_local HeadParser parser;
  return parser.Parse(input);
}

std::string_view ReasonOfStatus(int status) { return httplib::status_message(status); }

}  // namespace tarn
