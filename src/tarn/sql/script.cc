#include "tarn/sql/script.h"

#include <algorithm>

#include "tarn/base/text.h"

namespace tarn::sql {
namespace {

/// The size of the comment, the quoted text, the word or else the character that `text` starts
/// with.
size_t SizeOfFirst(std::string_view text) {
  const auto through = [&](std::string_view end, size_t from) {
    return std::min(text.find(end, from), text.size() - end.size()) + end.size();
  };
  if (text.starts_with("--")) return through("\n", 2);
  if (text.starts_with("/*")) return through("*/", 2);
  if (std::string_view("'\"`").find(text[0]) == std::string_view::npos)
    return std::max<size_t>(std::ranges::find_if_not(text, IsLetter) - text.begin(), 1);
  size_t size = through(text.substr(0, 1), 1);
  while (size < text.size() && text[size] == text[0]) size = through(text.substr(0, 1), size + 1);
  return size;
}

bool IsFiller(std::string_view token) {
  const bool is_comment = token.starts_with("/*") && token.size() >= 4 && token.ends_with("*/");
  return IsSpace(token[0]) || token.starts_with("--") || is_comment;
}

bool StartsQuery(std::string_view token) {
  constexpr std::string_view kWords[] = {"select",    "with",   "from",   "values", "(",
                                         "insert",    "upsert", "delete", "update", "explain",
                                         "summarize", "pivot",  "unpivot"};
  return std::ranges::count(kWords, ToLower(token)) > 0;
}

std::string InDoubleQuotes(std::string_view backticked) {
  std::string name;
  for (size_t i = 1; i + 1 < backticked.size(); i += backticked[i] == '`' ? 2 : 1)
    name += backticked[i];
  return Quote(name, '"');
}

}  // namespace

std::vector<ScriptPiece> SplitScript(std::string_view text) {
  std::vector<ScriptPiece> pieces;
  bool is_open = false;
  int line = 1;
  size_t line_start = 0;
  for (size_t at = 0; at < text.size();) {
    const std::string_view token = text.substr(at, SizeOfFirst(text.substr(at)));
    if (!is_open && token != ";" && !IsFiller(token)) {
      ScriptPiece& piece = pieces.emplace_back("", line, StartsQuery(token));
      if (!piece.is_query)
        piece.text.append(line - 1, '\n')
            .append(Utf8Length(text.substr(line_start, at - line_start)), ' ');
      is_open = true;
    }
    is_open = is_open && token != ";";
    if (is_open) {
      const bool requotes =
          pieces.back().is_query && token.size() > 1 && token[0] == '`' && token.back() == '`';
      pieces.back().text += requotes ? InDoubleQuotes(token) : token;
    }
    line += static_cast<int>(std::ranges::count(token, '\n'));
    if (const size_t last = token.rfind('\n'); last != std::string_view::npos)
      line_start = at + last + 1;
    at += token.size();
  }
  return pieces;
}

bool EndsWithSemicolon(std::string_view text) {
  bool ends = false;
  while (!text.empty()) {
    const std::string_view token = text.substr(0, SizeOfFirst(text));
    if (!IsFiller(token)) ends = token == ";";
    text.remove_prefix(token.size());
  }
  return ends;
}

}  // namespace tarn::sql
