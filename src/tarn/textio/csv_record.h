#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tarn/base/status.h"
#include "tarn/base/text.h"

namespace tarn {

inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
/// The comma is last, as it also stands in numbers and text.
inline constexpr char kUsualDelimiters[] = {'\t', ';', '|', ','};

constexpr bool IsLineEnd(char c) { return c == '\n' || c == '\r'; }

/// One record of RFC 4180 text.
///
/// Arrow's CSV reader waits for whole blocks and counts rows, not lines, so it can neither follow a
/// slow pipe nor say where a bad value is.
struct CsvRecord {
  struct Cell {
    std::string text;
    bool quoted = false;

    /// Nothing between the delimiters is NULL; "" is the empty string.
    bool IsNull() const { return text.empty() && !quoted; }
    bool IsBlank() const { return !quoted && Trim(text).empty(); }
  };

  /// Reads the record that `bytes` start with, and returns its size without the line end. Nothing
  /// if it may go on in bytes that have not arrived; with `at_end` there are none.
  std::optional<size_t> Read(std::string_view bytes, char delimiter, bool at_end);

  bool has_quotes = true;
  std::vector<Cell> cells;
  Status error;  ///< Of a record whose extent is known, but whose quotes are wrong.
};

}  // namespace tarn
