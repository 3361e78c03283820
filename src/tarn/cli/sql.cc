#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <ctime>

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "tarn/base/text.h"
#include "tarn/cli/connect.h"
#include "tarn/cli/line_editor.h"
#include "tarn/cli/terminal.h"
#include "tarn/sql/duckdb/engine.h"
#include "tarn/sql/runner.h"
#include "tarn/sql/script.h"

namespace tarn::cli {
namespace {

std::atomic<sql::QueryEngine*> running_query = nullptr;

std::atomic<bool> is_running = false;
std::atomic<int64_t> interrupted_at_s = -1;  ///< Of the statement that is running.

/// A statement that waits for a server which hangs does not notice the first Ctrl-C.
void OnInterrupt(int signal) {
  constexpr int64_t kTimeoutSeconds = 2;
  if (sql::QueryEngine* engine = running_query) engine->Interrupt();
  if (!is_running) return;
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC, &now);
  if (interrupted_at_s < 0) interrupted_at_s = now.tv_sec;
  if (now.tv_sec - interrupted_at_s < kTimeoutSeconds) return;
  (void)std::signal(signal, SIG_DFL);
  (void)std::raise(signal);
}

/// Until it goes, Ctrl-C ends a running query or a read of the terminal, and not the program.
class InterruptScope {
 public:
  InterruptScope() {
    struct sigaction action = {};
    action.sa_handler = OnInterrupt;
    ::sigaction(SIGINT, &action, &before_);
  }
  ~InterruptScope() { ::sigaction(SIGINT, &before_, nullptr); }

 private:
  struct sigaction before_ = {};
};

class SqlSession {
 public:
  SqlSession(Client& server, OutputFormat format)
      : server_(server), runner_(server.admin), format_(format) {}

  /// Runs nothing unless all of the text parses, and stops at the first statement that fails.
  Status RunScript(std::string_view text) {
    const std::vector<sql::ScriptPiece> pieces = sql::SplitScript(text);
    const auto placed = [&](const sql::ScriptPiece& piece, const Status& status) {
      return pieces.size() > 1
                 ? WithContext(status, fmt::format("the statement at line {}", piece.line))
                 : status;
    };
    std::vector<std::vector<sql::Statement>> parsed(pieces.size());
    for (size_t i = 0; i < pieces.size(); ++i) {
      ARROW_RETURN_NOT_OK(pieces[i].is_query
                              ? placed(pieces[i], sql::QueryEngine::Check(pieces[i].text))
                              : sql::ParseScript(pieces[i].text).Value(&parsed[i]));
    }
    for (size_t i = 0; i < pieces.size(); ++i) {
      interrupted_at_s = -1;
      is_running = true;
      const Status status = pieces[i].is_query ? RunQuery(pieces[i].text) : RunDdl(parsed[i].at(0));
      is_running = false;
      ARROW_RETURN_NOT_OK(placed(pieces[i], status));
      // One that ended all the same must not let the next begin.
      if (interrupted_at_s >= 0 && i + 1 < pieces.size())
        return placed(pieces[i + 1], Error(Code::kCancelled, "interrupted before it began"));
    }
    return Status::OK();
  }

 private:
  Status RunDdl(const sql::Statement& statement) {
    ARROW_ASSIGN_OR_RAISE(const sql::Outcome outcome, runner_.Run(statement));
    if (outcome.columns.empty()) {
      PrintNote(outcome.message);
      return Status::OK();
    }
    return outcome.verbatim && format_ == OutputFormat::kTable
               ? PrintResult(std::get<std::string>(outcome.rows[0][0]) + ";\n")
               : PrintRows(format_, outcome.columns, outcome.rows);
  }

  Status RunQuery(const std::string& text) {
    if (engine_ == nullptr)
      ARROW_RETURN_NOT_OK(sql::QueryEngine::Start(server_.connection).Value(&engine_));
    std::optional<RowPrinter> printer;
    const auto print = [&](const arrow::RecordBatch& rows) {
      if (format_ == OutputFormat::kTable && rows.schema()->GetFieldIndex("explain_value") == 1)
        return PrintResult(std::get<std::string>(DatumAt(*rows.column(1), 0)));
      if (!printer) printer.emplace(format_, rows.schema()->field_names());
      return PrintResult(printer->Print(rows));
    };
    const InterruptScope interrupts;
    running_query = engine_.get();
    const Result<std::string> wrote = engine_->Run(text, runner_.database(), print);
    running_query = nullptr;
    ARROW_RETURN_NOT_OK(wrote);
    if (!wrote->empty()) PrintNote(*wrote);
    return printer ? PrintResult(printer->Flush()) : Status::OK();
  }

  Client& server_;
  sql::Runner runner_;
  const OutputFormat format_;
  std::unique_ptr<sql::QueryEngine> engine_;  ///< From the first query on.
};

std::string HistoryPath() {
  if (const char* path = std::getenv("TARN_HISTORY")) return path;
  const char* home = std::getenv("HOME");
  return home == nullptr ? "" : std::string(home) + "/.tarn_history";
}

void RunShell(SqlSession& session) {
  using enum LineEditor::Outcome;
  PrintNote("End a statement with ';'. Ctrl-C stops one. Leave with quit or Ctrl-D.");
  const InterruptScope interrupts;
  LineEditor editor(HistoryPath());
  std::string text, line;
  for (auto outcome = kLine; outcome != kEnd;) {
    outcome = editor.Read(text.empty() ? "tarn> " : "   -> ", line);
    if (outcome != kLine) {
      PrintNote("");
      text.clear();
      continue;
    }
    const std::string word = ToLower(Trim(line.substr(0, line.find(';'))));
    if (text.empty() && (word == "quit" || word == "exit")) return;
    if (!text.empty() || !Trim(line).empty()) text += line + '\n';
    if (!sql::EndsWithSemicolon(text)) continue;
    editor.Remember(std::string(Trim(text)));
    if (const Status status = session.RunScript(std::exchange(text, {})); !status.ok())
      PrintError(status);
  }
}

}  // namespace

Status Sql(const ClientArgs& client, const SqlArgs& args) {
  ARROW_ASSIGN_OR_RAISE(Client server, Client::Connect(client));
  SqlSession session(server, OutputFormatOf(client.format, OutputFormat::kTable));
  if (args.text) return session.RunScript(*args.text);
  if (!args.file && ::isatty(STDIN_FILENO) != 0) {
    RunShell(session);
    return Status::OK();
  }
  ARROW_ASSIGN_OR_RAISE(Input input, Input::Open(args.file.value_or("-")));
  ARROW_ASSIGN_OR_RAISE(const std::string text, input.ReadAll());
  return session.RunScript(text);
}

}  // namespace tarn::cli
