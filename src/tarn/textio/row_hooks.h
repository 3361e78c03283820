#pragma once

// What the readers of text and of batches share.

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "tarn/base/status.h"
#include "tarn/model/datum.h"

namespace tarn {

/// For a caller that knows more about the rows than their types. Each may be left out. An error
/// with the code kInvalid is about its row alone, and any other ends the input.
struct RowHooks {
  /// How many of the last columns the input may have, but is never told that it lacks.
  size_t extra_columns = 0;
  /// Reads a row of kDebeziumJson. The reader's own row is then not filled in.
  std::function<Status(std::string_view line)> parse;
  /// Runs on each row of another format. `given` says which columns the input has for it.
  std::function<Status(const std::vector<Datum>& row, const std::vector<bool>& given)> check;
  /// Runs when the input has a column that the reader lacks. True if it has called SetColumns.
  std::function<Result<bool>()> on_unknown;
};

/// A row as a file of bad rows holds it; see InputOptions::DeadLetters.
struct RowText {
  std::string header, text;
  std::string location;  ///< Such as "line 7".
};

/// Gives a row's text, also after its reader has moved on.
using LazyRowText = std::function<RowText()>;

}  // namespace tarn
