#include "tarn/textio/json_frames.h"

#include <algorithm>

#include "tarn/base/text.h"
#include "tarn/textio/csv_record.h"

namespace tarn {
namespace {

/// The size of the value that `bytes` start with, by its brackets alone.
std::optional<size_t> JsonValueSize(std::string_view bytes) {
  int64_t depth = 0;
  bool in_string = false;
  for (size_t at = 0; at < bytes.size(); ++at) {
    const char c = bytes[at];
    if (in_string) {
      if (c == '\\') ++at;
      in_string = c != '"';
    } else if (c == '"') {
      in_string = true;
    } else if (c == '{' || c == '[') {
      ++depth;
    } else if (depth == 0 && (c == ',' || c == ']' || c == '}' || IsLineEnd(c))) {
      return std::max<size_t>(at, 1);
    } else if ((c == '}' || c == ']') && --depth == 0) {
      return at + 1;
    }
  }
  return std::nullopt;
}

}  // namespace

JsonFrames::JsonFrames(std::string_view start) {
  start = Trim(start);
  const std::string_view line = Trim(start.substr(0, start.find_first_of("\r\n")));
  // A line that breaks off after a value or a colon is more likely a damaged row.
  by_lines_ = !line.starts_with('[') && !line.ends_with('{') && !line.ends_with(',');
}

size_t JsonFrames::SkipPunctuation(std::string_view bytes) {
  size_t at = 0;
  for (; !by_lines_ && at < bytes.size(); ++at) {
    if (bytes[at] == (in_array_ ? ']' : '[')) {
      in_array_ = !in_array_;
    } else if (bytes[at] != ',' && bytes[at] != ' ' && bytes[at] != '\t') {
      break;
    }
  }
  return at;
}

std::optional<size_t> JsonFrames::RowSize(std::string_view bytes, bool at_end) const {
  const size_t size = by_lines_ ? std::ranges::find_if(bytes, IsLineEnd) - bytes.begin()
                                : JsonValueSize(bytes).value_or(SIZE_MAX);
  if (size < bytes.size() || (size == bytes.size() && !by_lines_)) return size;
  return at_end ? std::optional(bytes.size()) : std::nullopt;
}

Status JsonFrames::CheckEnd() const {
  return in_array_
             ? Error(Code::kInvalid, "the JSON array is never closed; was the file cut short?")
             : Status::OK();
}

}  // namespace tarn
