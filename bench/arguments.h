#pragma once

#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "tarn/base/status.h"
#include "tarn/base/text.h"

namespace tarn::bench {

/// A command line of words and `--name value` pairs. Each is taken once. It throws
/// std::invalid_argument.
class Arguments {
 public:
  explicit Arguments(const std::vector<std::string>& all) {
    for (size_t i = 0; i < all.size(); ++i) {
      if (all[i].starts_with("--") && i + 1 < all.size()) {
        flags_.emplace(all[i].substr(2), all[i + 1]);
        ++i;
      } else {
        words_.push_back(all[i]);
      }
    }
  }

  std::string Word(std::string_view what) {
    if (taken_ == words_.size()) throw std::invalid_argument(fmt::format("{} is missing", what));
    return words_[taken_++];
  }
  int64_t NumberWord(std::string_view what) { return ToNumber(what, Word(what), 0); }

  std::optional<std::string> Text(const std::string& name) {
    const auto found = flags_.find(name);
    if (found == flags_.end()) return std::nullopt;
    return std::move(flags_.extract(found).mapped());
  }
  template <typename T>
  T Number(const std::string& name, T fallback, int64_t least = 1) {
    const auto text = Text(name);
    return text ? static_cast<T>(ToNumber("--" + name, *text, least)) : fallback;
  }

  /// Refuses what has not been taken.
  void Finish() const {
    if (taken_ < words_.size()) throw std::invalid_argument("unexpected " + words_[taken_]);
    if (!flags_.empty()) throw std::invalid_argument("unexpected --" + flags_.begin()->first);
  }

 private:
  static int64_t ToNumber(std::string_view what, const std::string& text, int64_t least) {
    const auto number = ParseNumber<int64_t>(text);
    if (number && *number >= least) return *number;
    throw std::invalid_argument(fmt::format("{} must be a number from {} up", what, least));
  }

  std::vector<std::string> words_;
  size_t taken_ = 0;
  std::multimap<std::string, std::string> flags_;
};

}  // namespace tarn::bench
