#include "tarn/textio/csv_record.h"

#include <algorithm>

namespace tarn {

std::optional<size_t> CsvRecord::Read(std::string_view bytes, char delimiter, bool at_end) {
  constexpr std::string_view kIfText = "if quotes are text here, use --quotes none";
  error = Status::OK();
  size_t at = 0;
  for (size_t count = 1;; ++count, ++at) {
    if (cells.size() < count) cells.emplace_back();  // Old cells keep their memory.
    Cell& cell = cells[count - 1];
    cell.text.clear();
    // Some writers put a space after the delimiter, before the quote.
    const size_t first = bytes.find_first_not_of(' ', at);
    cell.quoted = has_quotes && first != std::string_view::npos && bytes[first] == '"';
    if (cell.quoted) at = first;
    while (cell.quoted && at < bytes.size() && bytes[at] == '"') {
      if (at != first) cell.text.push_back('"');
      const size_t close = bytes.find('"', at + 1);
      if (close == std::string_view::npos) {
        error = Error(Code::kInvalid, "the quote that opens value {} is never closed; {}", count,
                      kIfText);
        return at_end ? std::optional(bytes.size()) : std::nullopt;
      }
      cell.text += bytes.substr(at + 1, close - at - 1);
      at = close + 1;
    }
    const auto ends = [&](char c) { return c == delimiter || IsLineEnd(c); };
    const std::string_view bare(bytes.begin() + at,
                                std::find_if(bytes.begin() + at, bytes.end(), ends));
    at += bare.size();
    if (!cell.quoted) {
      cell.text = bare;
    } else if (bare.find_first_not_of(' ') != std::string_view::npos) {
      error &= Error(
          Code::kInvalid,
          "value {} goes on after its closing quote; write a quote inside a value twice or, {}",
          count, kIfText);
    }
    if (at == bytes.size() && !at_end) return std::nullopt;
    if (at == bytes.size() || bytes[at] != delimiter) {
      cells.resize(count);
      return at;
    }
  }
}

}  // namespace tarn
