#include "tarn/cli/line_editor.h"

#include <histedit.h>
#include <unistd.h>

#include <cerrno>
#include <clocale>
#include <cstdio>

namespace tarn::cli {

struct LineEditor::State {
  std::string history_path;
  std::string prompt;
  EditLine* editor = nullptr;
  History* lines = nullptr;
  HistEvent event{};
};

LineEditor::LineEditor(std::string history_path) : state_(new State{std::move(history_path)}) {
  constexpr int kRemembered = 1000;
  (void)std::setlocale(LC_CTYPE, "");
  // Prompts go to standard error, as results alone go to standard output.
  state_->editor = el_init("tarn", stdin, stderr, stderr);
  state_->lines = history_init();
  history(state_->lines, &state_->event, H_SETSIZE, kRemembered);
  history(state_->lines, &state_->event, H_SETUNIQUE, 1);
  history(state_->lines, &state_->event, H_LOAD, state_->history_path.c_str());
  const auto prompt = +[](EditLine* editor) {
    void* state = nullptr;
    el_get(editor, EL_CLIENTDATA, &state);
    return static_cast<State*>(state)->prompt.data();
  };
  el_set(state_->editor, EL_CLIENTDATA, state_.get());
  el_set(state_->editor, EL_PROMPT, prompt);
  el_set(state_->editor, EL_EDITOR, "emacs");
  el_set(state_->editor, EL_HIST, history, state_->lines);
  el_set(state_->editor, EL_BIND, "^R", "em-inc-search-prev", nullptr);
  el_source(state_->editor, nullptr);
}

LineEditor::~LineEditor() {
  el_end(state_->editor);
  history_end(state_->lines);
}

LineEditor::Outcome LineEditor::Read(std::string prompt, std::string& line) {
  state_->prompt = std::move(prompt);
  int count = 0;
  errno = 0;
  const char* read = el_gets(state_->editor, &count);
  if (read == nullptr) return errno == EINTR ? Outcome::kInterrupted : Outcome::kEnd;
  line = read;
  if (line.ends_with('\n')) line.pop_back();
  return Outcome::kLine;
}

void LineEditor::Remember(const std::string& statement) {
  history(state_->lines, &state_->event, H_ENTER, statement.c_str());
  if (!state_->history_path.empty())
    history(state_->lines, &state_->event, H_SAVE, state_->history_path.c_str());
}

}  // namespace tarn::cli
