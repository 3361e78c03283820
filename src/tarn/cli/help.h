#pragma once

// What the command line says about itself, apart from how it is parsed.

#include <string>
#include <string_view>
#include <vector>

namespace tarn::cli {

/// The end of `--help` for a command such as "tarn lake sync". Empty if it has no examples.
std::string ExamplesOf(std::string_view command);

/// What can follow a command.
struct CommandWords {
  std::string command;             ///< Such as "tarn lake".
  std::vector<std::string> words;  ///< Its subcommands and flags.
};

/// A script for bash, zsh or fish.
std::string CompletionScript(std::string_view shell, const std::vector<CommandWords>& commands);

}  // namespace tarn::cli
