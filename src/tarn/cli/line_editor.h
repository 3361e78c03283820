#pragma once

#include <memory>
#include <string>

namespace tarn::cli {

/// Reads a terminal's lines, with editing and a history that is kept in a file.
class LineEditor {
 public:
  enum class Outcome { kLine, kInterrupted, kEnd };

  /// An empty path keeps no file.
  explicit LineEditor(std::string history_path);
  ~LineEditor();

  /// A signal whose handler does not restart calls interrupts it. The line has no line break.
  Outcome Read(std::string prompt, std::string& line);
  void Remember(const std::string& statement);

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace tarn::cli
