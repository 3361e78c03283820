#pragma once

// HTTP/1.1's syntax, for bytes as they arrive. cpp-httplib does the parsing, and does no I/O.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tarn/frontend/http/server.h"

namespace tarn {

/// Takes a request's body out of its framing.
class HttpBodyDecoder {
 public:
  /// With no length, the body is in chunks.
  explicit HttpBodyDecoder(std::optional<uint64_t> length)
      : is_chunked_(!length), left_(length.value_or(0)), has_ended_(length == 0) {}

  /// Removes what it can from the front of `input`, and gives the body's bytes in that.
  Result<std::string> Decode(std::string& input);
  bool has_ended() const { return has_ended_; }

 private:
  Result<std::string> DecodeChunks(std::string& input);

  bool is_chunked_;
  uint64_t left_;  ///< Of the body, or of its present chunk.
  bool has_ended_;
  bool is_at_trailers_ = false;
};

/// A request's first line and headers.
struct HttpHead {
  int refusal = 0;  ///< The status for a head that is malformed. Nothing else is set then.
  HttpRequest request;
  HttpBodyDecoder body = HttpBodyDecoder(uint64_t{0});
  bool wants_no_body = false;  ///< The method was HEAD.
  bool is_version_1_0 = false;
  bool closes = false;  ///< The client sends no further request.
  bool expects_continue = false;
};

/// Removes a head from the front of `input`. Nothing if it has not all arrived.
std::optional<HttpHead> ParseHttpHead(std::string& input);

/// Such as "Not Found".
std::string_view ReasonOfStatus(int status);

}  // namespace tarn
