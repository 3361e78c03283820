#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "tarn/base/options.h"

namespace tarn {

enum class InputFormat { kCsv, kJson, kDebeziumJson, kParquet, kArrow };

/// Where a backslash in CSV changes the meaning of the character after it.
enum class Escape {
  kNone,
  kInQuotes,   ///< Before a quote or a backslash in a quoted value, as Spark writes.
  kEverywhere  ///< As MySQL and Postgres write: \t is a tab, and \N is NULL.
};

/// What a user has said about an input. Whatever is left out, the input itself must tell.
struct InputOptions {
  /// A row that cannot be written. `text` is the row, and `header` what a file of such rows needs
  /// before them; neither has a line end.
  using DeadLetters =
      std::function<Status(std::string_view header, std::string_view text, const Status& why)>;

  /// From the flags of `tarn produce`, by the keys of InputFlags. Fails with kInvalid.
  static Result<InputOptions> From(const Properties& flags);

  std::optional<InputFormat> format;
  int64_t skip = 0;       ///< This many rows are passed over, unchecked.
  bool deleting = false;  ///< Every row deletes its key.
  bool partial = false;   ///< A row leaves the columns that it lacks as they are.
  bool ignore_unknown = false;
  std::string encoding;
  std::optional<char> delimiter;
  std::optional<bool> has_quotes;  ///< False makes a quote text like any other.
  std::optional<Escape> escape;
  std::optional<bool> decimal_comma;
  std::optional<bool> month_first;
  std::optional<int> epoch_digits;  ///< Timestamps may be counts of 10^-digits seconds since 1970.
  std::optional<std::string> null_text;
  DeadLetters dead_letter;  ///< Without it, a bad row ends the input.
};

/// The flags that describe an input, which are also the parameters of the HTTP route.
std::span<const Option* const> InputFlags();

}  // namespace tarn
