#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "tarn/base/clock.h"
#include "tarn/base/status.h"

namespace tarn {

using Properties = std::map<std::string, std::string, std::less<>>;

/// A number and a unit, such as "30s", "3 min" or "7d". A bare number is milliseconds.
Result<Millis> ParseDuration(std::string_view text);

/// A number and a unit, such as "64mb" or "1 GiB", in powers of 1024. A bare number is bytes.
Result<int64_t> ParseByteSize(std::string_view text);

/// One key of the server's configuration or of a table's options.
struct Option {
  enum class Kind { kText, kSecret, kFlag, kCount, kDuration, kBytes, kChoice };

  std::string_view key;
  Kind kind = Kind::kText;
  std::string_view fallback = "";  ///< The value when the key is not set.
  std::string_view choices = "";   ///< For kChoice: lower case, between commas.
  int64_t min = 0;                 ///< For kCount, kDuration (ms) and kBytes.
  int64_t max = INT64_MAX;
  std::string_view help = "";  ///< Markdown, for the keys that docs/configuration.md lists.

  constexpr Option Meaning(std::string_view text) const {
    Option described = *this;
    described.help = text;
    return described;
  }

  /// Fails with kInvalidConfig, naming the key, the value and what was expected.
  Status Check(std::string_view value) const;

  bool IsSet(const Properties& values) const { return values.contains(key); }

  // The getters need values that passed Check.
  std::string Text(const Properties& values) const;  ///< A choice is given in lower case.
  bool Flag(const Properties& values) const;
  int64_t Number(const Properties& values) const;
  Millis Duration(const Properties& values) const { return Millis(Number(values)); }
};

/// Checks every value. An unknown key is refused as a `what`, with the nearest known key.
Status CheckOptions(std::span<const Option* const> known, const Properties& values,
                    std::string_view what);

}  // namespace tarn
