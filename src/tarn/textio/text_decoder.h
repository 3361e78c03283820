#pragma once

#include <iconv.h>

#include <memory>
#include <string>
#include <string_view>

#include "tarn/base/status.h"

namespace tarn {

/// Turns text of some encoding into UTF-8, as its bytes arrive.
class TextDecoder {
 public:
  /// By its byte-order mark or its zero bytes, the UTF-16 or UTF-32 that text starts in; or "".
  static std::string EncodingOf(std::string_view start);

  /// Takes the names that iconv does. Fails with kInvalid.
  static Result<std::unique_ptr<TextDecoder>> Make(const std::string& encoding);
  TextDecoder(const TextDecoder&) = delete;
  ~TextDecoder() { ::iconv_close(converter_); }

  /// Replaces `out` with the text, up to an error. No bytes end the input.
  Status Decode(std::string_view bytes, std::string& out);

 private:
  TextDecoder(iconv_t converter, std::string encoding)
      : converter_(converter), encoding_(std::move(encoding)) {}

  iconv_t converter_;
  const std::string encoding_;
  std::string held_;  ///< The start of a character.
  int64_t line_ = 1;
};

}  // namespace tarn
