#include "tarn/sql/lexer.h"

#include <algorithm>

#include "tarn/base/text.h"

namespace tarn::sql {
namespace {

bool IsWordPart(char c) {
  return IsLetter(c) || IsDigit(c) || c == '_' || c == '$' || static_cast<uint8_t>(c) >= 0x80;
}

class Lexer {
 public:
  explicit Lexer(std::string_view text) : rest_(text) {
    if (rest_.starts_with("\xef\xbb\xbf")) rest_.remove_prefix(3);
  }

  Result<Token> Next() {
    ARROW_RETURN_NOT_OK(SkipBlanks());
    Token token = here_;
    if (rest_.empty()) return token;
    if (rest_[0] == '\'' || rest_[0] == '`') return Quoted();
    const size_t word = std::ranges::find_if_not(rest_, IsWordPart) - rest_.begin();
    token.text = Take(std::max<size_t>(word, 1));
    token.kind = word == 0                                  ? Token::Kind::kSymbol
                 : std::ranges::all_of(token.text, IsDigit) ? Token::Kind::kNumber
                                                            : Token::Kind::kWord;
    return token;
  }

 private:
  std::string_view Take(size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    for (const char& c : taken) {
      here_.line += c == '\n' ? 1 : 0;
      here_.column = c == '\n' ? 1 : here_.column + static_cast<int>(Utf8Length({&c, 1}));
    }
    return taken;
  }

  Status SkipBlanks() {
    while (true) {
      if (rest_.starts_with("--")) {
        Take(rest_.find('\n'));
      } else if (rest_.starts_with("/*")) {
        const size_t end = rest_.find("*/", 2);
        if (end == std::string_view::npos) return here_.ErrorHere("the comment is never closed");
        Take(end + 2);
      } else if (!rest_.empty() && IsSpace(rest_[0])) {
        Take(1);
      } else {
        return Status::OK();
      }
    }
  }

  Result<Token> Quoted() {
    Token token = here_;
    const char quote = rest_[0];
    token.kind = quote == '`' ? Token::Kind::kQuotedName : Token::Kind::kString;
    // A doubled quote looks like two quoted parts with nothing between them.
    while (rest_.starts_with(quote)) {
      const size_t close = rest_.find(quote, 1);
      if (close == std::string_view::npos) return token.ErrorHere("the quote is never closed");
      token.text += Take(close + 1).substr(1);
    }
    token.text.pop_back();
    return token;
  }

  std::string_view rest_;
  Token here_;
};

}  // namespace

Status Token::ErrorHere(std::string_view message) const {
  return Error(Code::kInvalid, "line {}, column {}: {}", line, column, message);
}

Result<std::vector<Token>> Tokenize(std::string_view text) {
  Lexer lexer(text);
  std::vector<Token> tokens;
  do {
    ARROW_ASSIGN_OR_RAISE(tokens.emplace_back(), lexer.Next());
    if (!IsUtf8(tokens.back().text)) return tokens.back().ErrorHere("the text is not UTF-8");
  } while (tokens.back().kind != Token::Kind::kEnd);
  return tokens;
}

bool TokenCursor::LookingAt(std::string_view words) const {
  size_t at = next_;
  return std::ranges::all_of(SplitList(words, ' '), [&](const std::string& word) {
    const Token& token = tokens_[at++];
    return (token.kind == Token::Kind::kWord || token.kind == Token::Kind::kSymbol) &&
           EqualsIgnoreCase(token.text, word);
  });
}

bool TokenCursor::Accept(std::string_view words) {
  if (!LookingAt(words)) return false;
  next_ += std::ranges::count(words, ' ') + 1;
  return true;
}

Status TokenCursor::Expect(std::string_view words) {
  return Accept(words) ? Status::OK()
                       : Expected(IsLetter(words[0]) ? std::string(words) : Quote(words, '\''));
}

Result<std::string> TokenCursor::Name(std::string_view what) {
  if (Peek().kind != Token::Kind::kWord && Peek().kind != Token::Kind::kQuotedName)
    return Expected(what);
  return tokens_[next_++].text;
}

Result<std::string> TokenCursor::String(std::string_view what) {
  if (Peek().kind != Token::Kind::kString)
    return Expected(fmt::format("{} in single quotes", what));
  return tokens_[next_++].text;
}

Result<int> TokenCursor::Number(std::string_view what) {
  const auto value =
      Peek().kind == Token::Kind::kNumber ? ParseNumber<int>(Peek().text) : std::nullopt;
  if (!value) return Expected(what);
  ++next_;
  return *value;
}

Result<std::string> TokenCursor::Literal() {
  if (LookingAt("TRUE") || LookingAt("FALSE")) return ToLower(tokens_[next_++].text);
  if (Accept("DATE")) return String("a date");
  const std::string sign = Accept("-") ? "-" : "";
  if (Peek().kind == Token::Kind::kNumber) return sign + tokens_[next_++].text;
  return sign.empty() ? String("a value") : Expected("a number");
}

Status TokenCursor::Expected(std::string_view what) const {
  const Token& found = Peek();
  return found.ErrorHere(
      fmt::format("expected {}, but found {}", what,
                  found.kind == Token::Kind::kEnd ? "the end" : Excerpt(found.text)));
}

}  // namespace tarn::sql
