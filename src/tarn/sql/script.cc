#include "tarn/sql/script.h"

#include <algorithm>

#include "tarn/base/text.h"

namespace tarn::sql {
namespace {

bool IsInWord(char c) { return IsLetter(c) || IsDigit(c) || c == '_' || (c & 0x80) != 0; }

/// As in E'a\'b' and X'ab'.
bool StartsTextAfter(char letter, std::string_view text) {
  return ToLower(text.substr(0, 2)) == std::string{letter, '\''};
}

/// The size of the comment, the quoted text, the word or else the character that `text` starts
/// with.
size_t SizeOfFirst(std::string_view text) {
  const auto through = [&](std::string_view end, size_t from) {
    return std::min(text.find(end, from), text.size() - end.size()) + end.size();
  };
  if (text.starts_with("--")) return through("\n", 2);
  if (text.starts_with("/*")) return through("*/", 2);
  if (StartsTextAfter('x', text)) return through("'", 2);
  if (StartsTextAfter('e', text)) {
    size_t at = 2;
    while (at < text.size() && (text[at] != '\'' || text.substr(at, 2) == "''"))
      at += text[at] == '\\' || text[at] == '\'' ? 2 : 1;
    return std::min(at + 1, text.size());
  }
  if (IsInWord(text[0]))
    return std::ranges::find_if(text, [](char c) { return !IsInWord(c) && c != '$'; }) -
           text.begin();
  if (text[0] == '$') {
    const size_t tag = std::find_if_not(text.begin() + 1, text.end(), IsInWord) - text.begin();
    return text.substr(tag).starts_with('$') ? through(text.substr(0, tag + 1), tag + 1) : 1;
  }
  if (std::string_view("'\"`").find(text[0]) == std::string_view::npos) return 1;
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

/// DuckDB has no backticks, and would take X'ab' for the text 'xab'.
std::string ForDuckDb(std::string_view token) {
  if (StartsTextAfter('x', token)) return "unhex(" + std::string(token.substr(1)) + ")";
  if (token.size() < 2 || token[0] != '`' || token.back() != '`') return std::string(token);
  std::string name;
  for (size_t i = 1; i + 1 < token.size(); i += token[i] == '`' ? 2 : 1) name += token[i];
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
    if (is_open) pieces.back().text += pieces.back().is_query ? ForDuckDb(token) : token;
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
