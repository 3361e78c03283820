#pragma once

#include <optional>
#include <string_view>

#include "tarn/base/status.h"

namespace tarn {

/// Finds the rows in JSON text: lines, the elements of an array, or objects over several lines.
class JsonFrames {
 public:
  /// `start` is the input up to its first line end, or all of it.
  explicit JsonFrames(std::string_view start);

  /// How many bytes at the front of `bytes` stand between rows, up to a line end.
  size_t SkipPunctuation(std::string_view bytes);
  /// The size of the row that `bytes` start with. Nothing if it may go on in later bytes.
  std::optional<size_t> RowSize(std::string_view bytes, bool at_end) const;
  /// Fails if an array is still open, as it is in a file that was cut short.
  Status CheckEnd() const;

 private:
  bool by_lines_ = true;
  bool in_array_ = false;
};

}  // namespace tarn
