#include "tarn/cli/terminal.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <system_error>

namespace tarn::cli {
namespace {

Status IoError(std::string_view action, std::string_view name) {
  return Error(Code::kStorage, "cannot {} {}: {}", action, name,
               std::generic_category().message(errno));
}

}  // namespace

Input::Input(int fd, std::string name) : fd_(fd), name_(std::move(name)), buffer_(1 << 20, '\0') {}

Input::Input(Input&& other) noexcept
    : fd_(std::exchange(other.fd_, -1)),
      name_(std::move(other.name_)),
      buffer_(std::move(other.buffer_)) {}

Input::~Input() {
  if (fd_ > STDIN_FILENO) ::close(fd_);
}

Result<Input> Input::Open(const std::string& path) {
  if (path == "-") return Input(STDIN_FILENO, "standard input");
  const int fd = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return IoError("open", path);
  return Input(fd, path);
}

Result<std::optional<std::string_view>> Input::Read(Millis wait) {
  pollfd readable{fd_, POLLIN, 0};
  if (::poll(&readable, 1, static_cast<int>(wait.count())) <= 0) return std::nullopt;
  const ssize_t size = ::read(fd_, buffer_.data(), buffer_.size());
  if (size >= 0) return std::string_view(buffer_).substr(0, size);
  if (errno == EINTR || errno == EAGAIN) return std::nullopt;
  return IoError("read", name_);
}

Result<std::string> Input::ReadAll() {
  std::string all;
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const auto bytes, Read(std::chrono::hours(1)));
    if (bytes && bytes->empty()) return all;
    all += bytes.value_or("");
  }
}

Status PrintResult(std::string_view text) {
  const bool written =
      std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0;
  if (written) return Status::OK();
  // Only Ctrl-C breaks off a write, and it must end a query whose reader has stalled.
  if (errno == EINTR) return Error(Code::kCancelled, "interrupted");
  return IoError("write to", "standard output");
}

Status PrintRows(OutputFormat format, const std::vector<Field>& columns,
                 const std::vector<std::vector<Datum>>& rows) {
  ARROW_ASSIGN_OR_RAISE(const auto builder, BatchBuilder::Make(ToArrowSchema(columns)));
  for (const std::vector<Datum>& row : rows) ARROW_RETURN_NOT_OK(builder->Append(row));
  ARROW_ASSIGN_OR_RAISE(const auto batch, builder->Finish());
  RowPrinter printer(format, NamesOf(columns));
  ARROW_RETURN_NOT_OK(PrintResult(printer.Print(*batch)));
  return PrintResult(printer.Flush());
}

void PrintNote(std::string_view line) { std::fputs(fmt::format("{}\n", line).c_str(), stderr); }

void PrintError(const Status& error) { PrintNote("error: " + error.message()); }

OutputFormat OutputFormatOf(std::string_view name, OutputFormat fallback) {
  if (name.empty()) return fallback;
  if (name == "safe-csv") return OutputFormat::kSafeCsv;
  return name == "csv"    ? OutputFormat::kCsv
         : name == "json" ? OutputFormat::kJson
                          : OutputFormat::kTable;
}

}  // namespace tarn::cli
