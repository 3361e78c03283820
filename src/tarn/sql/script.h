#pragma once

// A script mixes DDL, which Tarn parses, with queries, which DuckDB does.

#include <string>
#include <string_view>
#include <vector>

namespace tarn::sql {

struct ScriptPiece {
  /// One statement. A query has names in double quotes where the script has them in backticks. DDL
  /// starts with blanks, so that its lines and columns are the script's.
  std::string text;
  int line = 1;
  bool is_query = false;
};

/// Cuts at each ';' that is outside quotes and comments, and leaves out what is blank.
std::vector<ScriptPiece> SplitScript(std::string_view text);

/// Whether a shell should run the text, and not wait for more: it ends with such a ';'.
bool EndsWithSemicolon(std::string_view text);

}  // namespace tarn::sql
